"""`shrink`: cut a failing program down for as long as it fails in the same way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tinyiree.backends import DEFAULT_DEVICE
from tinyiree.errors import Error
from tinyiree.explore.blaming import (
    CODE_GENERATION,
    Blame,
    find_fault,
    first_stage,
    require_kernels,
)
from tinyiree.explore.cutting import (
    Candidate,
    fewer_ops,
    fewer_results,
    less_control_flow,
    without_calls,
)
from tinyiree.explore.resizing import smaller_sizes
from tinyiree.explore.self_checking import as_test
from tinyiree.explore.stages import Stage
from tinyiree.ir import Module
from tinyiree.ir.verifier import verify
from tinyiree.passes.pipeline import Pipeline, default_pipeline
from tinyiree.storage.files import write_file

# The cuts that gain most come first, since a try costs as much as the program is large.
CUTS = without_calls, fewer_ops, fewer_results, less_control_flow, smaller_sizes
LONGEST_SHOWN = 64  # elements of an argument


@dataclass(frozen=True, repr=False)
class Shrunk:
    """A small program, arguments on which it goes wrong, and what `blame` says of that."""

    module: Module
    arguments: tuple[Any, ...]
    blame: Blame
    _stage: Stage

    @property
    def test(self) -> str:
        """The text of a self-checking file, for `tinyiree check`."""
        story = "".join(f"// {line}\n" for line in self.blame.message.splitlines())
        return f"{story}{as_test(self._stage)}"

    def save(self, path: str | PathLike[str]) -> None:
        """Writes `test` to a file."""
        write_file(path, self.test)

    def __str__(self) -> str:
        names = self.module[self._stage.function].body.arguments
        with np.printoptions(threshold=LONGEST_SHOWN):
            arguments = [f"{name} = {value}" for name, value in zip(names, self.arguments)]
        arguments = [" ".join(text.split()) for text in arguments]  # NumPy gives each row a line
        return "\n".join([str(self.module).rstrip(), *arguments, str(self.blame)])

    __repr__ = __str__  # what a notebook shows


def shrink(
    source: str | Path | Module,
    *args: Any,
    pipeline: Pipeline | None = None,
    function: str = "main",
    device: str = DEFAULT_DEVICE,
    tolerance: float = 0.0,
) -> Shrunk:
    """The smallest program found on which `blame` names the same pass, for the same kind of fault.

    It cuts ops, results, loops, branches and sizes. Raises an `Error` if nothing goes wrong.
    """
    return shrink_stage(first_stage(source, args, function), pipeline, device, tolerance)


def shrink_stage(
    stage: Stage, pipeline: Pipeline | None, device: str = DEFAULT_DEVICE, tolerance: float = 0.0
) -> Shrunk:
    fault = find_fault(stage, pipeline, device, tolerance)
    if fault is None:
        require_kernels(pipeline, "shrink")
        raise Error("there is nothing to shrink: every pass and kernel is right on these arguments")
    if fault.pass_name != CODE_GENERATION:
        pipeline = (pipeline or default_pipeline()).until(fault.pass_name)
    judge = partial(find_fault, pipeline=pipeline, device=device, tolerance=tolerance)

    best, is_smaller = _as_shrunk(stage, fault), True
    while is_smaller:  # one kind of cut can make room for another
        is_smaller = False
        for cut in CUTS:
            while smaller := _first_that_fails(cut(best._stage), best, judge):
                best, is_smaller = smaller, True
    return best


def _first_that_fails(
    candidates: Iterable[Candidate], best: Shrunk, judge: Callable[[Stage], Blame | None]
) -> Shrunk | None:
    old = best._stage
    for module, arguments in candidates:
        try:
            verify(module)
            stage = Stage.run(module, old.function, arguments, lambda loop: old.most_trips)
            fault = judge(stage) if stage.results else None
        except Error:
            continue  # the cut did not leave a program that can be run and compiled
        if fault and (fault.pass_name, fault.kind) == (best.blame.pass_name, best.blame.kind):
            return _as_shrunk(stage, replace(fault, _is_shrunk=True))
    return None


def _as_shrunk(stage: Stage, fault: Blame) -> Shrunk:
    return Shrunk(stage.module, tuple(stage.arguments), fault, stage)
