"""A student's functions, and the pipeline that runs them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any

from tinyiree.course.grading.assignment import Assignment, Slot
from tinyiree.errors import Error
from tinyiree.ir.definitions import suggestion
from tinyiree.passes.pipeline import BUILT_IN, Pipeline, default_pipeline


class Borrowed(BaseException):
    """A student's pass called the built-in one. Like an interrupt, this ends the whole check."""


@dataclass(frozen=True)
class Work:
    """What a check is given."""

    assignment: Assignment
    names: Mapping[str, Any]  # all that the student's file defines

    def function(self, name: str) -> Callable[..., Any]:
        if not callable(self.names.get(name)):
            raise Error(f"you have not defined the function {name}{suggestion(name, self.names)}")
        return self.names[name]

    def guarded(self, name: str) -> Callable[..., Any]:
        """The function, such that a call of anything that the assignment bans ends the check."""
        function = self.function(name)
        replaced = [BUILT_IN[slot.built_in] for slot in self.assignment.slots if slot.replaces]

        @wraps(function)
        def on_its_own(*arguments: Any) -> Any:
            with _disabled([*replaced, *self.assignment.banned]):
                return function(*arguments)

        return on_its_own

    def pipeline(self, *only: str) -> Pipeline:
        """The whole pipeline with the student's passes in it: all, or only the named functions."""
        pipeline = default_pipeline()
        for slot in self.slots(*only):
            pipeline = slot.filled(pipeline, self.guarded(slot.function))
        return pipeline

    def slots(self, *only: str) -> list[Slot]:
        return [slot for slot in self.assignment.slots if not only or slot.function in only]

    def last_pass(self, *only: str) -> str:
        """The name that the student's last pass has in the pipeline."""
        slot = self.slots(*only)[-1]
        return slot.built_in if slot.replaces else self.function(slot.function).__name__


@contextmanager
def _disabled(functions: Sequence[Callable[..., Any]]) -> Iterator[None]:
    """Swaps out the functions' code, since a student may have imported them under any name."""
    saved = [(function, function.__code__) for function in functions]
    try:
        for function in functions:
            function.__code__ = _refuse.__code__
        yield
    finally:
        for function, code in saved:
            function.__code__ = code


def _refuse(*arguments: Any, **keywords: Any) -> None:
    from tinyiree.course.grading.work import Borrowed  # this runs with another module's globals

    raise Borrowed
