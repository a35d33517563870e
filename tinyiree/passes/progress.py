"""The progress bar of a long compile."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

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
