"""Grades a whole class: a report for each submission, and one table for a spreadsheet."""

import csv
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from tinyiree.course.assignments import all_assignments
from tinyiree.course.grading.assignment import Assignment
from tinyiree.course.grading.reports import Report
from tinyiree.course.grading.students import grade_submission, nothing_to_grade
from tinyiree.course.grading.submissions import is_litter, read_submission
from tinyiree.errors import Error
from tinyiree.storage.files import write_file

# What starts with a letter, and is still not text to a spreadsheet: a truth value, or a date.
CONVERTED = r"(true|false)\s*|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\W\d]*\d\s*"


def grade_class(
    folder: Path,
    output: Path,
    assignments: Sequence[Assignment],
    seed: int,
    time_limit: float,
    say: Callable[[str], None],
    own: Sequence[Assignment] = (),
) -> None:
    """Each file or folder in `folder` is one submission, and gets one row of `grades.csv`."""
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise Error(f"{output} already exists and is not empty; choose another --output")
    entries = [path for path in sorted(folder.iterdir()) if path.resolve() != output.resolve()]
    if litter := [path.name for path in entries if is_litter(path.name)]:
        say(f"Not submissions: {', '.join(litter)}")
    paths = _by_name([path for path in entries if not is_litter(path.name)])
    submissions = {name: read_submission(path, own) for name, path in paths.items()}
    found = {name for submission in submissions.values() for name in submission.files}
    assignments = assignments or [each for each in all_assignments(own) if each.name in found]
    if not (submissions and assignments):
        reasons = [why for each in submissions.values() for why in each.passed_over]
        raise nothing_to_grade(folder, reasons[:1])

    output.mkdir(parents=True, exist_ok=True)
    # Without the byte order mark, Excel misreads every letter that is not ASCII.
    with open(output / "grades.csv", "w", encoding="utf-8-sig", errors="replace", newline="") as f:
        table = csv.writer(f, quoting=csv.QUOTE_NONNUMERIC)
        table.writerow(["submission", *(each.name for each in assignments), "total", "notes"])
        for name, submission in submissions.items():
            report = grade_submission(submission, assignments, seed, time_limit)
            _save(report, folder, output / "reports" / name)
            points = [sheet.points for sheet in report.sheets]
            table.writerow([as_text(name), *points, report.points, as_text(_notes(report))])
            f.flush()  # an interrupted run keeps the rows that it has
            say(f"{name}: {report.points:g} of {report.out_of}. {_notes(report)}".rstrip())
    say(f"Wrote {output / 'grades.csv'}, and each one's feedback in {output / 'reports'}.")


def as_text(cell: str) -> str:
    """An apostrophe goes before whatever a spreadsheet may take for a formula, number or date."""
    is_safe = cell[:1].isalpha() and not re.fullmatch(CONVERTED, cell, re.IGNORECASE)
    return cell if is_safe or not cell else f"'{cell}"


def _by_name(paths: Sequence[Path]) -> dict[str, Path]:
    """Names that differ by more than their case, since they become folders."""
    named: dict[str, Path] = {}
    for path in paths:
        name = os.fsencode(path.name if path.is_dir() else path.stem).decode(errors="replace")
        while name.casefold() in map(str.casefold, named):
            name += path.suffix or "_"
        named[name] = path
    return named


def _notes(report: Report) -> str:
    """The report's notes, and any one cause that cost all the marks, such as a syntax error."""
    causes = [
        sheet.marks[0].feedback.partition("\n")[0].replace("This check", "Every check")
        for sheet in report.sheets
        if sheet.file and not sheet.points and len({mark.feedback for mark in sheet.marks}) == 1
    ]
    return " ".join([*causes, *report.notes])


def _save(report: Report, submissions: Path, folder: Path) -> None:
    sheets = [replace(s, file=s.file and s.file.relative_to(submissions)) for s in report.sheets]
    report = replace(report, sheets=tuple(sheets)).with_counterexamples(save=False)
    report.save_for_gradescope(folder / "results.json")
    write_file(folder / "feedback.txt", report.text() + "\n")
