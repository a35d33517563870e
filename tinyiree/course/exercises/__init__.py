"""`check_answer`: the judge of the exercises in the notebooks and the labs.

A check takes a student's answer, and returns a complaint or None. It tries cases that the notebook
does not show, and its docstring says what form the answer has.
"""

from typing import Any

from tinyiree.course.exercises import (  # noqa: F401  (importing a topic registers its checks)
    deployment,
    labs,
    machine,
    passes,
    programs,
    transformations,
)
from tinyiree.course.exercises.checks import CHECKS
from tinyiree.course.grading.failures import describe, with_oversights
from tinyiree.course.verdicts import Verdict
from tinyiree.errors import Error
from tinyiree.ir.definitions import suggestion
from tinyiree.ir.mistakes.oversights import collect_oversights
from tinyiree.ir.mistakes.watching import raised_at


def check_answer(exercise: str, *answer: Any) -> Verdict:
    """Whether an answer is right, and if not, why: `check_answer("4.2", cancel_differences)`."""
    if exercise not in CHECKS:
        hint = suggestion(str(exercise), CHECKS) or ', but there are such as "4.2" and "lab 3.1"'
        raise Error(f"there is no exercise {exercise!r}{hint}")
    check = CHECKS[exercise]
    form = f"The answer is {check.__doc__}"
    if any(part is None or part is ... for part in answer):
        return Verdict(form)
    with collect_oversights() as oversights:
        try:
            complaint = check(*answer)
        except Error as error:
            complaint = "\n".join([describe(error), *_excerpt(error)])
        except Exception as error:  # in the student's function, or from an answer of another form
            complaint = describe(error) if raised_at(error) else form
    return Verdict(complaint and with_oversights(complaint, oversights))


def _excerpt(error: Error) -> list[str]:
    return [error.location.excerpt()] if error.location and error.location.source_line else []
