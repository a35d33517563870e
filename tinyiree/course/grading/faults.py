"""Whose fault is an exception? One in a check must never cost a student marks."""

import traceback
from collections.abc import Collection
from pathlib import Path

from tinyiree.course.grading.assignment import Assignment, Check
from tinyiree.errors import Error
from tinyiree.ir.mistakes.watching import is_users

# In the folder of an instructor's own assignment.
PUBLIC_CHECKS, PRIVATE_CHECKS = Path("checks.py"), Path("private/more_checks.py")
SOLUTION = Path("private/solution.py")


class CheckError(Error):
    """A check is faulty, and so the grading stops."""


def files_of(check: Check, assignment: Assignment) -> list[Path]:
    own = [assignment.folder / x for x in (PUBLIC_CHECKS, PRIVATE_CHECKS) if assignment.folder]
    code = getattr(check.run, "__code__", None)
    return [*own, Path(code.co_filename)] if code else own


def is_students(error: BaseException, check_files: Collection[Path]) -> bool:
    """Whether it came out of the student's code, or is the compiler's verdict on that."""
    return isinstance(error, Error | SystemExit) or any(
        is_users(frame.f_code, frame.f_globals)
        and Path(frame.f_code.co_filename) not in check_files
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def is_surely_the_checks(error: BaseException, assignment: Assignment) -> bool:
    """For one that is not the student's. A `TypeError` may yet come from what a student's function
    returned, unless all are passes, whose results are verified before any check sees them."""
    only_passes = assignment.folder is not None and not assignment.other_functions
    return only_passes or isinstance(error, NameError | ImportError)


def as_fault(what: str, error: BaseException, check_files: Collection[Path]) -> CheckError:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename) in check_files]
    place = "".join(f"\n{each.filename}, line {each.lineno}: {each.line}" for each in own[-1:])
    cause = error.message if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    return CheckError(f"{what}. {cause}{place}")
