"""Carries out the `Launches` of each function. Python walks the control flow, and the GPU the rest.

Dispatches pile up in one submission until a value must be read: a loop's flag, a branch's index,
or a result.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tinyiree.backends import Device
from tinyiree.backends.webgpu.gpu import Gpu, on_gpu
from tinyiree.backends.webgpu.launches import (
    ARENA,
    Branch,
    Dispatch,
    Launches,
    Loop,
    Span,
    Step,
    plan_launches,
    whole_words,
)
from tinyiree.codegen.executable import Executable
from tinyiree.passes.progress import Progress
from tinyiree.runtime.graph import Array, Graph


@dataclass(frozen=True, eq=False)
class GpuArray(Array):
    """An array in a buffer of its own: a weight, a piece of state, or a result."""

    buffer: Any


class WebGpuDevice(Device):
    suffix = ".wgsl"

    def __init__(self, executable: Executable, progress: Progress) -> None:
        self._launches = {name: plan_launches(graph) for name, graph in executable.graphs.items()}
        on_gpu(self._require_room)
        super().__init__(executable)
        self._functions: dict[str, _Function] = {}  # those that have been called
        self._pipelines = {}
        dispatches = [each for plan in self._launches.values() for each in _dispatches(plan.steps)]
        variants = dict.fromkeys((each.kernel, each.own_buffers) for each in dispatches)
        progress.begin("kernels", len(variants))
        for number, own_buffers in variants:
            kernel, start = self.kernels[number], time.perf_counter()
            make = partial(
                Gpu.pipeline, name=kernel.name, text=kernel.text, own_buffers=own_buffers
            )
            self._pipelines[number, own_buffers] = on_gpu(make)
            self.kernel_seconds[kernel.name] = time.perf_counter() - start
            progress.advance(kernel.name)

    def _require_room(self, gpu: Gpu) -> None:
        for name, launches in self._launches.items():
            gpu.require_room(max(launches.buffers[1:]), f"an argument or a constant of @{name}")
            gpu.require_room(launches.buffers[ARENA], f"the temporaries and results of @{name}")

    def upload(self, array: np.ndarray) -> GpuArray:
        def upload(gpu: Gpu) -> GpuArray:
            buffer = gpu.buffer(array.nbytes)
            gpu.write(buffer, 0, array)
            return GpuArray(array.shape, array.dtype, buffer)

        return on_gpu(upload)

    def download(self, array: GpuArray) -> np.ndarray:
        data = on_gpu(lambda gpu: gpu.read(array.buffer, 0, array.nbytes))
        return data.view(array.dtype).reshape(array.shape)

    def call(self, function: str, arguments: Sequence[Any]) -> list[GpuArray]:
        abandoned = threading.Event()

        def call(gpu: Gpu) -> list[GpuArray]:
            if function not in self._functions:
                plan = self.graphs[function], self._launches[function], self._pipelines
                self._functions[function] = _Function(gpu, *plan)
            return self._functions[function].call(arguments, abandoned)

        try:
            return on_gpu(call)
        finally:
            abandoned.set()  # after a Ctrl-C, this ends the loops


def _dispatches(steps: Sequence[Step]) -> Iterator[Dispatch]:
    for step in steps:
        match step:
            case Dispatch():
                yield step
            case Loop(condition, _, body):
                yield from _dispatches(condition + body)
            case Branch(_, branches):
                yield from (each for branch in branches for each in _dispatches(branch))


class _Function:
    """The buffers and bind groups of one function. Every call uses the same ones."""

    def __init__(
        self, gpu: Gpu, graph: Graph, launches: Launches, pipelines: dict[tuple[int, int], Any]
    ) -> None:
        self.gpu, self.graph, self.launches, self.pipelines = gpu, graph, launches, pipelines
        constants: list[tuple[Span, Any]] = list(zip(launches.constants, graph.constants))
        weights = {span.buffer: array.buffer for span, array in constants if span.buffer != ARENA}
        self.buffers = [weights.get(n) or gpu.buffer(x) for n, x in enumerate(launches.buffers)]
        self.encoder = gpu.device.create_command_encoder()
        for span, array in constants:
            if span.buffer == ARENA:
                self.put(span, array)
        self.submit()

        words = np.array(launches.uniforms, np.uint32)
        uniforms = gpu.buffer(words.nbytes, "UNIFORM")
        gpu.write(uniforms, 0, words)
        self.bind_groups = {}
        for each in _dispatches(launches.steps):
            whole = [(self.buffers[n], 0, launches.buffers[n]) for n in (ARENA, *each.inputs)]
            self.bind_groups[each] = gpu.bind_group([(uniforms, *each.uniform), *whole])

    def call(self, arguments: Sequence[Any], abandoned: threading.Event) -> list[GpuArray]:
        self.encoder = self.gpu.device.create_command_encoder()
        for span, array in zip(self.launches.arguments, arguments):
            self.put(span, array)
        self.run(self.launches.steps, abandoned)
        results = [
            GpuArray(x.shape, x.dtype, self.gpu.buffer(x.nbytes)) for x in self.graph.results
        ]
        copies = list(zip(self.launches.results, results))
        copies += zip(self.launches.arguments, arguments) if self.graph.writes_arguments else []
        for span, array in copies:
            self.copy(self.buffers[span.buffer], span.offset, array.buffer, 0, span.nbytes)
        self.submit()
        self.gpu.queue.on_submitted_work_done_sync()  # or calls without results would pile up
        return results

    def run(self, steps: Sequence[Step], abandoned: threading.Event) -> None:
        for step in steps:
            match step:
                case Dispatch(kernel, own_buffers, grid=grid):
                    work = self.encoder.begin_compute_pass()
                    work.set_pipeline(self.pipelines[kernel, own_buffers])
                    work.set_bind_group(0, self.bind_groups[step])
                    work.dispatch_workgroups(*grid)
                    work.end()
                case Loop(condition, flag, body):
                    self.run(condition, abandoned)
                    while self.read(flag) and not abandoned.is_set():
                        self.run(body + condition, abandoned)
                case Branch(index, branches):
                    self.run(branches[min(self.read(index), len(branches) - 1)], abandoned)

    def put(self, span: Span, array: np.ndarray | GpuArray) -> None:
        if isinstance(array, GpuArray):
            self.copy(array.buffer, 0, self.buffers[span.buffer], span.offset, span.nbytes)
        else:
            self.gpu.write(self.buffers[span.buffer], span.offset, array)

    def copy(self, source: Any, start: int, target: Any, offset: int, nbytes: int) -> None:
        self.encoder.copy_buffer_to_buffer(source, start, target, offset, whole_words(nbytes))

    def read(self, span: Span) -> int:
        self.submit()
        data = self.gpu.read(self.buffers[span.buffer], span.offset, span.nbytes)
        return int.from_bytes(data.tobytes(), "little")

    def submit(self) -> None:
        self.gpu.queue.submit([self.encoder.finish()])
        self.encoder = self.gpu.device.create_command_encoder()
