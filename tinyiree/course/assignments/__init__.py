"""The assignments. Each is a folder here, whose `__init__.py` sets `ASSIGNMENT`."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from tinyiree.course.grading import Assignment
from tinyiree.errors import Error

FOLDER = Path(__file__).parent


def names() -> list[str]:
    return sorted(path.parent.name for path in FOLDER.glob("*/__init__.py"))


def assignment_named(name: str, own: Sequence[Assignment] = ()) -> Assignment:
    """`own` are an instructor's, from `course/own.py`."""
    if name in names():
        return import_module(f"{__name__}.{name}").ASSIGNMENT
    if found := next((each for each in own if each.name == name), None):
        return found
    known = ", ".join(each.name for each in all_assignments(own))
    raise Error(f"there is no assignment named {name!r}; choose from {known}")


def all_assignments(own: Sequence[Assignment] = ()) -> list[Assignment]:
    return sorted([*map(assignment_named, names()), *own], key=lambda each: each.number)
