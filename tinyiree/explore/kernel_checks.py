"""Compares each kernel with the dispatch that it was generated from.

The interpreter runs the last stage, and at each dispatch the kernel gets the same inputs. So the
first kernel that disagrees is wrong itself, and has not inherited a difference from another.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from tinyiree.backends import Backend
from tinyiree.codegen.generating import generate
from tinyiree.explore.rounding import Difference, Noise, distance, unexplained
from tinyiree.explore.stages import Stage
from tinyiree.explore.watching import Evaluate, Watch
from tinyiree.ir import Builder, Module, Operation, Value, rewrite
from tinyiree.ir.memory import inputs_and_outputs, is_fused_loop, kernel_parameters
from tinyiree.passes.progress import Progress
from tinyiree.runtime.graph import Array, Graph, Place, Run, Task, all_tasks
from tinyiree.target import Target


@dataclass
class WrongKernel(Exception):
    dispatch: Operation
    result: int
    difference: Difference


def check_kernels(stage: Stage, backend: Backend, target: Target) -> None:
    """Raises `WrongKernel`, or the `Error` of a kernel that cannot be made or leaves its buffers.

    The kernels are a sanitizer's if there is one, so that a wrong bounds proof does no harm.
    """
    module, backend = rewrite(stage.module, _unfuse), backend.sanitizer() or backend
    executable = generate(module, target, backend.print_kernel)
    graph = executable.graphs[stage.function]
    dispatches = [op for op in module[stage.function].body.walk() if op.name == "stream.dispatch"]
    tasks = zip(dispatches, all_tasks(graph.steps), strict=True)
    graphs = {str(n): _alone(module, op, task, graph) for n, (op, task) in enumerate(tasks)}
    device = backend.load(replace(executable, graphs=graphs), 1, Progress())
    names = dict(zip(dispatches, graphs))

    def run_kernel(op: Operation, operands: Sequence[np.ndarray]) -> list[np.ndarray]:
        arrays = {value: device.upload(x) for value, x in zip(op.operands, operands)}
        device.call(names[op], [arrays[value] for value in kernel_parameters(module, op)])
        return [device.download(arrays[value]) for value in inputs_and_outputs(module, op)[1]]

    def check(op: Operation, operands: Sequence[Any], evaluate: Evaluate) -> list[Any]:
        if op not in names:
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


def _unfuse(op: Operation, builder: Builder) -> Sequence[Value] | None:
    """A loop that is one kernel is made of the same loop nests, which are checked one by one."""
    return builder.insert(replace(op, attributes={})) if is_fused_loop(op) else None


def _alone(module: Module, op: Operation, task: Task, whole: Graph) -> Graph:
    """A graph of one task, all of whose buffers are arguments, even those that it writes."""
    arguments = tuple(Array(value.shape, value.dtype) for value in kernel_parameters(module, op))
    places = tuple(Place("argument", n, each.nbytes) for n, each in enumerate(arguments))
    run = Run((replace(task, places=places, after=()),))
    return Graph((run,), arguments, (), (), 0, whole.scratch_bytes, writes_arguments=True)
