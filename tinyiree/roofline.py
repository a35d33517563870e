"""How fast each dispatch of a call runs, beside what one core of this machine can do at best."""

import time
import timeit
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tinyiree.backends import DEFAULT_DEVICE, Device, backend_for
from tinyiree.codegen.executable import Executable, PrintedKernel
from tinyiree.errors import Location
from tinyiree.ir.types import F32
from tinyiree.passes.progress import Progress
from tinyiree.runtime.buffers import allocate
from tinyiree.runtime.graph import Array, Graph, Place, Run, Task, all_tasks
from tinyiree.target import host

STEPS, ROWS = 400_000, 12  # enough independent totals to hide the latency of a multiply-add
MULTIPLY_ADDS = """\
from tinyiree.tiles import Buffer, f32, fma, lanes, rows


def multiply_adds(workgroup, memory: Buffer(f32, {rows} * {lanes})):
    everything = {lanes} * rows({rows}) + lanes({lanes})
    x, total = memory[lanes({lanes})], memory[everything]
    for step in range({steps}):
        total = fma(x, total, x)
    memory[everything] = total
"""


@cache
def peak_flops() -> float:
    """Operations on f32 in a second, in a loop that does nothing but multiply and add."""
    lanes = host().lanes(F32)
    text = MULTIPLY_ADDS.format(rows=ROWS, lanes=lanes, steps=STEPS)
    memory = np.zeros(ROWS * lanes, F32)
    task = Task(0, (Place("argument", 0, memory.nbytes),), 1, 0, ())
    graph = Graph((Run((task,)),), (Array(memory.shape, F32),), (), (), 0, 0)
    executable = Executable(host(), (PrintedKernel("multiply_adds", text),), {"main": graph})
    device = backend_for(DEFAULT_DEVICE).load(executable, 1, Progress())
    seconds = min(timeit.repeat(lambda: device.call("main", [memory]), number=1, repeat=12))
    return 2 * STEPS * ROWS * lanes / seconds


def peak_bandwidth(nbytes: int) -> float:
    """Bytes read and written in a second by a plain copy that touches about `nbytes` of them."""
    return _copy_rate(min(max(nbytes.bit_length() - 1, 16), 27))


@cache
def _copy_rate(exponent: int) -> float:
    source, target = allocate(2**exponent).reshape(2, -1).view(np.int64)
    source.fill(1)
    seconds = min(timeit.repeat(lambda: np.copyto(target, source), number=1, repeat=10))
    return 2**exponent / seconds


PROFILE_SECONDS = 0.3  # calls are repeated for this long, and each dispatch's median counts


@dataclass(frozen=True)
class DispatchProfile:
    """All figures are totals for one call, in which a dispatch inside a loop runs many times."""

    name: str
    location: Location | None
    runs: int
    seconds: float  # summed over the workers
    operations: int
    bytes_moved: int
    task: int  # its place among the function's dispatches

    @property
    def gflops(self) -> float:
        """For each core."""
        return self.operations / self.seconds / 1e9

    @property
    def share_of_peak(self) -> float:
        """Of a core's arithmetic or of its memory bandwidth, whichever is nearer to its limit."""
        bandwidth = peak_bandwidth(self.bytes_moved // self.runs)
        return max(self.operations / peak_flops(), self.bytes_moved / bandwidth) / self.seconds


@dataclass(frozen=True, repr=False)
class Profile:
    seconds: float  # of one call, on the clock
    dispatches: tuple[DispatchProfile, ...]  # in program order

    @property
    def summary(self) -> str:
        busy = sum(each.seconds for each in self.dispatches)
        return (
            f"A call takes {self.seconds * 1e3:.3f} ms, and keeps the workers busy for "
            f"{busy * 1e3:.3f} ms in all. One core peaks at {peak_flops() / 1e9:.0f} GFLOP/s."
        )

    def __repr__(self) -> str:
        busy = sum(each.seconds for each in self.dispatches)
        heading = "       ms  share   runs  GFLOP/s  MB moved  of peak   line  dispatch"
        lines = [self.summary, "", heading]
        for each in sorted(self.dispatches, key=lambda each: -each.seconds):
            lines.append(
                f"{each.seconds * 1e3:9.3f}{each.seconds / busy:7.1%}{each.runs:7}"
                f"{each.gflops:9.1f}{each.bytes_moved / 1e6:10.3f}{each.share_of_peak:9.0%}"
                f"{each.location.line if each.location else '':7}  {each.name}"
            )
        return "\n".join(lines)


def profile(device: Device, function: str, arguments: Sequence[np.ndarray]) -> Profile:
    graph, kernels, recorder = device.graphs[function], device.kernels, device.recorder(function)
    counts = recorder(arguments).workgroups  # a first call, which also warms the caches
    times, busy = list[float](), []
    while sum(times) < PROFILE_SECONDS and len(times) < 1000:
        start = time.perf_counter()
        busy.append(recorder(arguments).busy)
        times.append(time.perf_counter() - start)

    def dispatches() -> Iterator[DispatchProfile]:
        measured = zip(all_tasks(graph.steps), counts, np.median(busy, 0))
        for number, (task, count, nanoseconds) in enumerate(measured):
            if runs := int(count) // task.workgroups:
                kernel, seconds = kernels[task.kernel], max(float(nanoseconds), 1) / 1e9
                location = task.origin if isinstance(task.origin, Location) else None
                counted = runs if kernel.dispatch else 0  # a fused loop does not count its trips
                work = counted * kernel.operations, counted * kernel.bytes_moved
                yield DispatchProfile(kernel.name, location, runs, seconds, *work, number)

    return Profile(float(np.median(times)), tuple(dispatches()))
