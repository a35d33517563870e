"""Where a compile's time goes: a progress bar while it runs, and a table afterwards."""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from tinyiree.system.interrupts import uninterrupted

QUIET_SECONDS = 1.0


class Progress:
    """Shows nothing for a quick compile, and nothing where stderr is not a terminal."""

    def __init__(self, stack: ExitStack | None = None) -> None:
        self._stack, self._started = stack, time.monotonic()
        self._bar: Any = None
        self.begin("", 0)

    def begin(self, stage: str, total: int) -> None:
        self._stage, self._total, self._done = stage, total, 0

    def advance(self, finished: str) -> None:
        self._done += 1
        if self._stack and not self._bar and time.monotonic() - self._started > QUIET_SECONDS:
            with uninterrupted():
                from rich import console, progress

            columns = progress.BarColumn(), progress.MofNCompleteColumn()
            text = progress.TextColumn("{task.description}", markup=False)
            bar = progress.Progress(
                *columns, text, console=console.Console(stderr=True), transient=True
            )
            self._bar = self._stack.enter_context(bar)
            self._task = self._bar.add_task("")
        if self._bar:
            description = f"{self._stage}: {finished}"
            self._bar.update(
                self._task, description=description, completed=self._done, total=self._total
            )


@contextmanager
def progress_bar() -> Iterator[Progress]:
    with ExitStack() as stack:
        yield Progress(stack if sys.stderr and sys.stderr.isatty() else None)


class Stopwatch:
    def __init__(self) -> None:
        self.laps: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, name: str) -> None:
        now = time.perf_counter()
        self.laps[name], self._last = now - self._last, now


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
