"""Finds which file answers which assignment, whatever a student or a course site has named it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tinyiree.course.assignments import all_assignments
from tinyiree.course.grading.assignment import Assignment
from tinyiree.course.grading.marking import read_source
from tinyiree.errors import Error

LITTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}
NOT_WORK = {"counterexamples", "grader", "site-packages", "handout.md", "hints.md"}
ADVICE = {
    ".ipynb": "is a notebook. Copy its functions into a .py file",
    **dict.fromkeys([".zip", ".gz", ".tgz", ".tar", ".rar", ".7z"], "is an archive. Unpack it"),
}


@dataclass
class Submission:
    known: list[Assignment]  # all that its files were matched against
    files: dict[str, list[Path]] = field(default_factory=dict)  # by the name of an assignment
    passed_over: list[str] = field(default_factory=list)  # why each other file is not graded


def is_litter(name: str) -> bool:
    """What an operating system, an editor or Jupyter leaves behind."""
    return name.startswith(".") or name in LITTER


def read_submission(path: Path, own: Sequence[Assignment] = ()) -> Submission:
    """Looks at a file, or at all the files in a folder. It runs none of them."""
    submission = Submission(all_assignments(own))
    for file in _files(path, submission.passed_over) if path.is_dir() else [path]:
        try:
            for assignment in _answered_by(file, submission.known):
                submission.files.setdefault(assignment.name, []).append(file)
        except Error as error:
            submission.passed_over.append(error.message)
    return submission


def _files(folder: Path, problems: list[str]) -> Iterator[Path]:
    def complain(error: OSError) -> None:
        problems.append(f"cannot read {Path(error.filename).name}: {error.strerror}")

    def wanted(names: Sequence[str]) -> list[str]:
        return sorted(name for name in names if not is_litter(name) and name not in NOT_WORK)

    for parent, folders, files in os.walk(folder, onerror=complain):
        folders[:] = [] if "pyvenv.cfg" in files else wanted(folders)
        if "notebooks" in Path(parent).relative_to(folder).parts:  # as `course start` wrote them
            files = [name for name in files if not name.endswith((".ipynb", ".md"))]
        yield from (Path(parent, name) for name in wanted(files))


def _answered_by(file: Path, assignments: Sequence[Assignment]) -> list[Assignment]:
    """Goes by the functions that the file defines. Its name breaks a tie, or is a last resort."""
    if not file.is_file():
        raise Error(f"{file.name} is a broken link, or not an ordinary file.")
    if not file.name.lower().endswith((".py", ".py.txt")):
        raise Error(f"{file.name} {ADVICE.get(file.suffix.lower(), 'is not a .py file')}.")
    named = [each for each in assignments if each.name in file.name.lower()]
    try:
        # A pattern, since a file with a syntax error must still find its assignment.
        functions = set(re.findall(r"^def\s+(\w+)", read_source(file), re.MULTILINE))
    except Error:
        if named:
            return named  # where loading it gives the same message, as feedback
        raise
    defined = [each for each in assignments if functions.intersection(each.functions)]
    if found := [each for each in defined if each in named] or defined or named:
        return found
    raise Error(f"{file.name} defines no function that an assignment asks for.")
