"""What an assignment is: the functions that a student writes, and the checks that mark them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tinyiree.passes.pipeline import Pass, Pipeline

Random = np.random.Generator


@dataclass(frozen=True)
class Outcome:
    """What one check found."""

    credit: float  # the share of the check's points, from 0 to 1
    feedback: str = ""
    counterexample: str = ""  # a test for `tinyiree check`, which fails until the work is mended
    only: tuple[str, ...] = ()  # the student's passes that it was found with, if not all
    without: tuple[str, ...] = ()  # the built-in passes that were left out


@dataclass(frozen=True)
class Check:
    """`run` gets the `Work`, and a generator that depends only on the seed and the check's name.

    An exception from the student's code costs this check's points, and becomes its feedback. One
    from the check's own code stops the grading.
    """

    name: str
    points: int
    run: Callable[[Any, Random], Outcome]


@dataclass(frozen=True)
class Slot:
    """Where a student's pass goes: in place of a built-in one, or else right after it."""

    function: str  # its name in the student's file, which no other assignment may use
    built_in: str  # a name from `default_pipeline().names`
    replaces: bool = True

    def filled(self, pipeline: Pipeline, function: Pass) -> Pipeline:
        put = pipeline.replace if self.replaces else pipeline.insert_after
        return put(self.built_in, function)


@dataclass(frozen=True)
class Assignment:
    name: str  # of its folder, and of the student's file
    number: int
    title: str
    slots: tuple[Slot, ...]
    checks: tuple[Check, ...]  # by custom, their points add up to 100
    # The student's passes may call neither the passes that they replace, nor these functions.
    banned: tuple[Callable[..., Any], ...] = ()
    other_functions: tuple[str, ...] = ()  # what the student writes that is not a pass
    folder: Path | None = None  # where an instructor's own was loaded from

    @property
    def functions(self) -> tuple[str, ...]:
        return (*(slot.function for slot in self.slots), *self.other_functions)

    @property
    def points(self) -> int:
        return sum(check.points for check in self.checks)
