"""`grade`: marks one student's file, folder or function."""

from collections.abc import Callable, Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from tinyiree.course import own
from tinyiree.course.assignments import FOLDER, all_assignments
from tinyiree.course.grading.assignment import Assignment
from tinyiree.course.grading.isolation import TIME_LIMIT, mark_file
from tinyiree.course.grading.marking import mark, no_marks, read_source
from tinyiree.course.grading.reports import Report, Sheet
from tinyiree.course.grading.submissions import Submission, read_submission
from tinyiree.course.grading.work import Work
from tinyiree.errors import Error

Answer = str | PathLike[str] | Callable[..., Any]
LONGEST_TIME_LIMIT = 86_400
MOST_FILES_NAMED = 5


def grade(work: Answer, *, seed: int = 0, time_limit: float = TIME_LIMIT) -> Report:
    """Grades a file, a folder of files, or a function that has the name an assignment asks for.

    A file runs in a process of its own, with `time_limit` seconds for each check. A function runs
    in this process, without a limit. Another `seed` gives other programs.
    """
    check_settings(seed, time_limit)
    if callable(work):
        found = work_of(work)
        marks = tuple(mark(check, found, seed) for check in found.assignment.checks)
        return Report((Sheet(found.assignment, marks),))
    path = existing(work)
    submission = read_submission(path, own.handed_out(path))
    report = grade_submission(submission, (), int(seed), time_limit)
    if not report.sheets:
        raise nothing_to_grade(work, report.notes)
    return report.with_counterexamples(save=True)


def nothing_to_grade(path: object, reasons: Sequence[str]) -> Error:
    return Error(" ".join([f"there is nothing to grade in {path}.", *reasons]))


def check_settings(seed: int, time_limit: float) -> None:
    if not (isinstance(seed, Integral) and seed >= 0):
        raise Error(f"a seed is an integer from 0 up, not {seed!r}")
    if not (isinstance(time_limit, int | float) and 0 < time_limit <= LONGEST_TIME_LIMIT):
        raise Error(f"a time limit is a number of seconds, up to a day, not {time_limit!r}")


def existing(source: object) -> Path:
    if not isinstance(source, str | PathLike):
        raise Error(f"give a file, a folder or a function, not a {type(source).__name__}")
    if not (path := Path(source).expanduser()).exists():
        raise Error(f"cannot read {source}: there is no such file or folder")
    return path


def work_of(function: Callable[..., Any]) -> Work:
    """The function's name picks the assignment. Any others that it needs are found beside it."""
    name = getattr(function, "__name__", repr(function))
    names = {**getattr(function, "__globals__", {}), name: function}
    assignments = all_assignments()
    found = [each for each in assignments if name in each.functions] or [
        each  # a function of its starter, such as the rule of a pass
        for each in assignments
        if f"\ndef {name}(" in read_source(FOLDER / each.name / "starter.py")
        and names.keys() >= set(each.functions)
    ]
    if len(found) == 1:
        return Work(found[0], names)
    known = ", ".join(each for assignment in assignments for each in assignment.functions)
    raise Error(f"no assignment asks for a function named {name}; they ask for {known}")


def grade_submission(
    submission: Submission, assignments: Sequence[Assignment], seed: int, time_limit: float
) -> Report:
    """Grades the given assignments, or else those that the submission has a file for."""
    present = [each for each in submission.known if each.name in submission.files]
    sheets, notes = [], []
    for assignment in assignments or present:
        tries = [
            Sheet(assignment, tuple(mark_file(assignment, file, seed, time_limit)), file)
            for file in submission.files.get(assignment.name, [])
        ]
        if not tries:
            notes.append(f"No file defines {' or '.join(assignment.functions)}.")
            tries = [Sheet(assignment, tuple(no_marks(assignment.checks, notes[-1])))]
        sheets.append(max(tries, key=lambda sheet: sheet.points))
        noted = (each for each in sheets[-1].marks if each.note)
        notes += [f"The check {each.name!r} of {assignment.name} {each.note}" for each in noted]
        if len(tries) > 1:
            scores = ", ".join(f"{each.file.name} {each.points:g}" for each in tries if each.file)
            notes.append(f"Several files answer {assignment.name}, and the best counts: {scores}.")
    for other in present if assignments else ():
        if other not in assignments:
            notes.append(f"{submission.files[other.name][0].name} is for {other.name}.")
    notes += submission.passed_over[:MOST_FILES_NAMED]
    if (more := len(submission.passed_over) - MOST_FILES_NAMED) > 0:
        notes.append(f"{more} more files were not graded.")
    if not (submission.files or submission.passed_over):
        notes.append("The folder has no work in it.")
    return Report(tuple(sheets), tuple(notes))
