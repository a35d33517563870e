"""Runs a student's file and an assignment's checks, in this process."""

import sys
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

import numpy as np

from tinyiree.course.grading.assignment import Assignment, Check, Outcome
from tinyiree.course.grading.failures import describe, with_oversights
from tinyiree.course.grading.faults import (
    SOLUTION,
    CheckError,
    as_fault,
    files_of,
    is_students,
    is_surely_the_checks,
)
from tinyiree.course.grading.work import Borrowed, Work
from tinyiree.errors import Error
from tinyiree.ir.mistakes.oversights import collect_oversights


@dataclass(frozen=True)
class Mark:
    """What one check earned. From `feedback` to `without`, the fields are its `Outcome`'s."""

    name: str
    points: float
    out_of: int
    feedback: str = ""
    counterexample: str = ""
    only: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    note: str = ""  # why the instructor should look at this mark


def read_source(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise Error(f"cannot read {path.name}: {error.strerror}") from None
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise Error(f"{path.name} is saved as UTF-16, which Python cannot run. Save it as UTF-8.")
    try:
        return decode_source(data)
    except (SyntaxError, UnicodeError):
        raise Error(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None


def run_module(name: str, path: Path, source: str) -> ModuleType:
    module = ModuleType(name)
    module.__file__, sys.modules[name] = str(path), module
    exec(compile(source, str(path), "exec"), vars(module))
    return module


def load_work(assignment: Assignment, path: Path) -> Work:
    """Runs the file as an import would, so that it can import the files beside it."""
    source, search_path = read_source(path), list(sys.path)
    sys.path.append(str(path.absolute().parent))
    try:
        module = run_module(f"tinyiree_work_{assignment.name}", path, source)
    except SyntaxError as error:
        place = Path(error.filename or path).name + (f", line {error.lineno}," * bool(error.lineno))
        raise Error(f"{place} is not valid Python: {error.msg}") from None
    except (Exception, SystemExit) as error:
        raise Error(f"{path.name} could not be loaded. {describe(error)}") from None
    finally:
        sys.path[:] = search_path
    return Work(assignment, vars(module))


def mark(check: Check, work: Work, seed: int) -> Mark:
    note = ""
    try:
        with collect_oversights() as oversights:
            outcome = _run(check, work, seed)
    except Borrowed:
        whose = "pass" if work.slots() else "code"
        outcome = Outcome(0, f"Your {whose} calls the built-in one. Write its work yourself.")
    except CheckError:
        raise
    except (Exception, SystemExit) as error:
        outcome, note = Outcome(0, describe(error)), _whose_fault(error, check, work, seed)
    points = round(check.points * float(outcome.credit), 1)
    if outcome.credit < 1:  # a fault must not round away
        points = min(points, round(check.points - 0.1, 1))
    feedback = outcome.feedback
    if outcome.credit < 1:
        feedback = with_oversights(feedback, oversights)
    for slot in (each for each in work.slots() if each.replaces):  # it runs under the old name
        feedback = feedback.replace(f"the pass {slot.built_in} ", f"your pass {slot.function} ")
    details = feedback, outcome.counterexample, outcome.only, outcome.without
    return Mark(check.name, max(points, 0.0), check.points, *details, note)


def _run(check: Check, work: Work, seed: int) -> Outcome:
    outcome = check.run(work, np.random.default_rng([seed, zlib.crc32(check.name.encode())]))
    if not (isinstance(outcome, Outcome) and 0 <= outcome.credit <= 1):
        message = f"must return an Outcome with a credit from 0 to 1, and returned {outcome!r}"
        raise CheckError(f"the check {check.name!r} {message}")
    return outcome


def _whose_fault(error: BaseException, check: Check, work: Work, seed: int) -> str:
    """Raises if it is the check's. If that cannot be told, it returns a note."""
    assignment, files = work.assignment, files_of(check, work.assignment)
    what = f"the check {check.name!r} of {assignment.name} is faulty, so the grading stops"
    is_theirs = is_students(error, files)
    if not is_theirs and is_surely_the_checks(error, assignment):
        raise as_fault(what, error, files) from None
    if assignment.folder and (assignment.folder / SOLUTION).is_file():
        try:
            _run(check, load_work(assignment, assignment.folder / SOLUTION), seed)
        except Exception as again:
            raise as_fault(f"{what}. It fails on {SOLUTION.name} too", again, files) from None
    return "" if is_theirs else f"raised {type(error).__name__} outside the submission's code."


def no_marks(checks: tuple[Check, ...], reason: str) -> list[Mark]:
    return [Mark(check.name, 0, check.points, reason) for check in checks]
