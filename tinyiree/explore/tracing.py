"""`trace`: run the passes, and keep every step to look at."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from tinyiree.backends import DEFAULT_DEVICE
from tinyiree.errors import Error
from tinyiree.explore import pictures
from tinyiree.explore.comparison import Comparison
from tinyiree.explore.page import framed, page_html
from tinyiree.explore.pictures import Picture
from tinyiree.explore.pictures.timeline import Timeline
from tinyiree.explore.steps import Steps
from tinyiree.ir import Module
from tinyiree.ir.model_files import decoded, read_model
from tinyiree.ir.parser import parse, read_text
from tinyiree.passes.pipeline import Pipeline
from tinyiree.storage.files import write_file


def trace(
    source: str | Path | Module,
    *args: Any,
    pipeline: Pipeline | None = None,
    function: str | None = None,
    device: str = DEFAULT_DEVICE,
) -> "Trace":
    """Runs the passes on `source`. Given `args`, it can also tell the value of any name.

    Where the source leaves shapes open, the first step specializes it for `args`.
    If a pass fails, the trace holds the steps before it, and the failure as `.error`. Its
    `.program`, and the pictures that time it, run on `device`.
    """
    file = "<string>"
    if model := read_model(source):
        return Trace(model.read(), None, model.file, args, pipeline, function, device)
    if isinstance(source, PathLike):
        source, file = read_text(Path(source)), str(source)
    source = decoded(source)
    text = source if isinstance(source, str) else None
    return Trace(parse(source, file=file), text, file, args, pipeline, function, device)


class Trace(Steps):
    """The steps of one compile, `trace[0]` or `trace["bufferize"]`, and the ways to see them."""

    def dataflow(self) -> Picture:
        """The ops as a graph, with a box around each dispatch."""
        return pictures.dataflow(self)

    def arena(self) -> Picture:
        """Where each buffer lies, and for how long."""
        return pictures.arena(self)

    def tasks(self) -> Picture:
        """Which task waits for which."""
        return pictures.tasks(self)

    def timeline(self) -> Timeline:
        """What each worker did when, in one real run."""
        return pictures.timeline(self)

    def tiles(self, dispatch: str | None = None) -> Picture:
        """How one dispatch's output is cut into workgroups and tiles."""
        return pictures.tiles(self, dispatch)

    def roofline(self) -> Picture:
        """Each kernel's speed, against what arithmetic and memory allow."""
        return pictures.roofline(self)

    def compare(self, other: "Trace | Pipeline") -> Comparison:
        """This compile beside another of the program: kernels, bytes moved, arena and times."""
        if not isinstance(other, Trace | Pipeline):
            raise Error(
                f"a trace is compared with a pipeline or a trace, not a {type(other).__name__}"
            )
        if isinstance(other, Pipeline):
            program = self._source, self._text, self._file, self.arguments or ()
            other = Trace(*program, other, self.function, self._device)
        return Comparison(self, other)

    def save(self, path: str | Path) -> None:
        """Writes the explorer, as one HTML file."""
        write_file(path, self._page)

    @cached_property
    def _page(self) -> str:
        return page_html(self)

    def _repr_html_(self) -> str:
        return framed(self._page)
