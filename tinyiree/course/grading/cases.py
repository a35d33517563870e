"""For a function that is not a pass: is it right on each of some cases?"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from tinyiree.course.grading.assignment import Outcome
from tinyiree.course.grading.failures import describe, is_unwritten
from tinyiree.course.grading.faults import is_students

Case = TypeVar("Case")


def judge_cases(cases: Iterable[Case], fault: Callable[[Case], str | None]) -> Outcome:
    """Credit for the share of cases on which `fault` has no complaint. One wrong case halves it.

    The first wrong case is shown as the counterexample, so the smallest should come first.
    """
    cases, wrong, unwritten = list(cases), [], []
    code = getattr(fault, "__code__", None)
    for case in cases:
        try:
            complaint = fault(case)
        except Exception as error:
            if not is_students(error, [Path(code.co_filename)] if code else []):
                raise
            complaint = describe(error)
            unwritten += [complaint] * is_unwritten(error)
        if complaint:
            wrong.append(f"Counterexample: {case}\n{complaint}")
    if cases and len(unwritten) == len(cases):
        return Outcome(0, unwritten[0])
    right = len(cases) - len(wrong)
    tally = f"{right} of {len(cases)} cases came out as they should."
    if wrong:
        return Outcome(
            right / len(cases) / 2, f"{tally} A wrong or missing one halves the marks.\n{wrong[0]}"
        )
    return Outcome(1, tally)
