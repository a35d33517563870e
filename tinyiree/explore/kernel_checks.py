"""Compares each kernel with the dispatch that it was generated from.

The interpreter runs the last stage, and at each dispatch the kernel gets the same inputs. So the
first kernel that disagrees is wrong itself, and has not inherited a difference from another.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from tinyiree.backends.cpu.building import build
from tinyiree.backends.cpu.objects import NativeFunction
from tinyiree.backends.cpu.sanitizer import run_sanitized
from tinyiree.codegen.executable import generate
from tinyiree.explore.rounding import Difference, Noise, distance, unexplained
from tinyiree.explore.stages import Stage
from tinyiree.explore.watching import Evaluate, Watch
from tinyiree.ir import Operation
from tinyiree.ir.memory import inputs_and_outputs
from tinyiree.passes.pipeline import refuse
from tinyiree.runtime.buffers import aligned_copy
from tinyiree.runtime.graph import Graph, Place, Run, all_tasks


@dataclass
class WrongKernel(Exception):
    dispatch: Operation
    result: int
    difference: Difference


def check_kernels(stage: Stage) -> None:
    """Raises `WrongKernel`, or the `Error` of a kernel that cannot be made or leaves its buffers.

    The kernels are the sanitizer's, so that even one with a wrong bounds proof does no harm.
    """
    module = stage.module
    executable = generate(module, True, refuse)
    graph = executable.graphs[stage.function]
    objects = build([kernel.source for kernel in executable.kernels], lambda source: None)
    functions = [NativeFunction(objects[kernel.source].code) for kernel in executable.kernels]
    dispatches = [op for op in module[stage.function].body.walk() if op.name == "stream.dispatch"]
    tasks = dict(zip(dispatches, all_tasks(graph.steps), strict=True))

    def run_kernel(op: Operation, operands: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Runs a graph of this one task, on copies of the buffers that it writes."""
        arrays = dict(zip(op.operands, operands))
        inputs, outputs = inputs_and_outputs(module, op)
        read = [np.ascontiguousarray(arrays[value]) for value in inputs if value not in outputs]
        written = [aligned_copy(arrays[value]) for value in outputs]
        places = tuple(Place("argument", n, x.nbytes) for n, x in enumerate(read + written))
        task = replace(tasks[op], places=places, after=())
        alone = Graph((Run((task,)),), (), (), (), 0, graph.scratch_bytes)
        run_sanitized(alone, executable.kernels, functions, read + written)
        return written

    def check(op: Operation, operands: Sequence[Any], evaluate: Evaluate) -> list[Any]:
        if op not in tasks:
            return evaluate(operands)
        got = run_kernel(op, operands)
        inputs = operands[: len(operands) - len(got)]
        expected = Watch(lambda loop: 0).run(module, op["callee"], inputs)

        def noise_effects(numbers: set[int]) -> Iterator[dict[int, np.ndarray]]:
            for run in count():
                noisy = Watch(lambda loop: 0, None, Noise(run)).run(module, op["callee"], inputs)
                yield {n: distance(noisy[n], expected[n]) for n in numbers}

        wrong = unexplained(dict(enumerate(got)), dict(enumerate(expected)), noise_effects)
        if wrong:
            raise WrongKernel(op, *next(iter(wrong.items())))
        for buffer, result in zip(operands[len(inputs) :], [x.copy() for x in expected]):
            buffer[...] = result
        return []

    Watch(lambda loop: stage.most_trips, None, check).run(module, stage.function, stage.arguments)
