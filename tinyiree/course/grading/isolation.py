"""Marks a file in a process of its own, so that a hang or a crash costs only marks.

The child writes a line for each check that it finishes. If it dies, the check that it was on earns
nothing, and a new child goes on with the next.
"""

import faulthandler
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TextIO

from tinyiree.course import own
from tinyiree.course.assignments import assignment_named
from tinyiree.course.grading.assignment import Assignment
from tinyiree.course.grading.faults import CheckError
from tinyiree.course.grading.marking import Mark, load_work, mark, no_marks
from tinyiree.errors import Error

TIME_LIMIT = 120  # seconds, for loading the file and for each check
SECONDS_TO_START = 60
MOST_CHARACTERS = 20_000  # of one check's feedback


def mark_file(assignment: Assignment, path: Path, seed: int, time_limit: float) -> list[Mark]:
    marks: list[Mark] = []
    while left := assignment.checks[len(marks) :]:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            folder = Path(name)
            home = assignment.folder and str(assignment.folder)
            order = [assignment.name, home, str(path.absolute()), seed, len(marks), time_limit]
            status = _run_child(order, folder, SECONDS_TO_START + time_limit * (len(left) + 1))
            if (folder / "fault").exists():
                error = CheckError((folder / "fault").read_text("utf-8", "replace"))
                error.note = f"it happened while grading {path}"
                raise error
            marks += _finished(folder / "marks")[: len(left)]
            left = assignment.checks[len(marks) :]
            cause = _cause_of_death(folder / "stack", status, path, time_limit)
            if (folder / "marks").exists():
                lost = no_marks(left[:1], f"This check {cause}")
                marks += [replace(each, note=cause.partition("\n")[0]) for each in lost]
            else:
                marks += no_marks(left, f"Loading {path.name} {cause}")
    return marks


def _run_child(order: Sequence[object], folder: Path, seconds: float) -> int | None:
    """The exit status, or None if the child outlived its own watchdog and had to be stopped."""
    settings = {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "PYTHONUTF8": "1",  # whatever the student prints can be encoded
        "PYTHONBREAKPOINT": "0",  # and a forgotten `breakpoint()` costs nothing
    }
    try:
        return subprocess.run(
            [sys.executable, "-B", "-P", "-c", f"import {__name__} as child; child.serve()"],
            input=json.dumps(order).encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            env=os.environ | settings,
            timeout=seconds,
        ).returncode
    except subprocess.TimeoutExpired:
        return None


def _finished(file: Path) -> list[Mark]:
    marks = []
    with suppress(OSError, ValueError, TypeError):  # a crash may have cut the last line short
        for line in file.read_bytes().splitlines():
            marks.append(Mark(**json.loads(line)))
    return marks


def _cause_of_death(file: Path, status: int | None, path: Path, time_limit: float) -> str:
    stack = file.read_text(errors="replace") if file.exists() else ""
    if status is None or stack.startswith("Timeout"):
        cause = f"took more than {time_limit:g} seconds, and was stopped."
    else:
        cause = f"ended Python, by a crash or a call to exit (status {status})."
    name = path.name.encode("ascii", "backslashreplace").decode()  # as `faulthandler` spells it
    if frame := re.search(rf'[/\\]{re.escape(name)}", line (\d+) in (\S+)', stack):
        cause += f"\nIt was at line {frame[1]} of your code, in {frame[2]}."
    return cause


def serve() -> None:
    """The child. `faulthandler` is its watchdog, which works inside native code too."""
    name, home, file, seed, first, time_limit = json.load(sys.stdin)
    folder = Path.cwd()
    try:
        assignment = own.load(Path(home)) if home else assignment_named(name)
        _mark_all(assignment, first, Path(file), seed, time_limit, folder)
    except CheckError as error:
        (folder / "fault").write_text(error.message, "utf-8", "replace")
    os._exit(0)  # without waiting for any thread that the student's code started


def _mark_all(
    assignment: Assignment, first: int, file: Path, seed: int, time_limit: float, folder: Path
) -> None:
    checks = assignment.checks[first:]
    with open(folder / "stack", "w") as stack:
        faulthandler.enable(stack)
        faulthandler.dump_traceback_later(time_limit, exit=True, file=stack)
        try:
            work = load_work(assignment, file)
        except Error as error:
            with open(folder / "marks", "w") as results:
                for each in no_marks(checks, error.message):
                    _write(each, results)
        else:
            with open(folder / "marks", "w") as results:
                for check in checks:
                    faulthandler.dump_traceback_later(time_limit, exit=True, file=stack)
                    _write(mark(check, work, seed), results)


def _write(mark: Mark, results: TextIO) -> None:
    feedback = mark.feedback[:MOST_CHARACTERS].encode(errors="replace").decode()
    print(json.dumps({**asdict(mark), "feedback": feedback}), file=results, flush=True)
