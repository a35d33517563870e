"""Where the time goes: in a call, by dispatch, and in a compile, by pass and by kernel."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tinyiree.backends.cpu.scheduling.recording import Recorder
from tinyiree.codegen.executable import KernelInfo
from tinyiree.errors import Location
from tinyiree.roofline import peak_bandwidth, peak_flops
from tinyiree.runtime.graph import Graph, all_tasks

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


def profile(
    graph: Graph, kernels: Sequence[KernelInfo], recorder: Recorder, arguments: Sequence[np.ndarray]
) -> Profile:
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
                work = runs * kernel.operations, runs * kernel.bytes_moved
                yield DispatchProfile(kernel.source.name, location, runs, seconds, *work, number)

    return Profile(float(np.median(times)), tuple(dispatches()))


@dataclass(frozen=True, repr=False)
class CompileTimes:
    """In seconds. What came from the cache shows the time that it took when it was made."""

    total: float  # on the clock; kernels may have been compiled side by side
    passes: Mapping[str, float]  # each with its verification, between `parse` and `generate`
    kernels: Mapping[str, float]

    @property
    def summary(self) -> str:
        return f"Compiling took {self.total:.2f} s. Cached work shows what it first took."

    def __repr__(self) -> str:
        slowest_first = sorted(self.kernels.items(), key=lambda item: -item[1])
        lines = [self.summary]
        for title, rows in ("pass", list(self.passes.items())), ("kernel", slowest_first):
            lines += ["", f"       ms  {title}"]
            lines += [f"{seconds * 1e3:9.1f}  {name}" for name, seconds in rows]
            lines += [f"{sum(seconds for _, seconds in rows) * 1e3:9.1f}  in all"]
        return "\n".join(lines)
