"""Puts an exception into words for the student whose code raised it."""

from collections.abc import Iterator, Mapping

from tinyiree.errors import Error, UserLine
from tinyiree.ir.mistakes.mends import explained


def describe(error: BaseException | None) -> str:
    """What went wrong, the line of the student's code that it came from, and what to mend."""
    if is_unwritten(error):
        headline = "Not written yet."
    elif isinstance(error, Error):
        headline = error.message
    else:
        headline = f"{type(error).__name__}: {error}"
    return f"{headline}\n{advice(error)}".strip()


def with_oversights(feedback: str, oversights: Mapping[UserLine, str]) -> str:
    """They go under the first line, since they are the likely cause of all that follows."""
    first, *rest = feedback.split("\n")
    notes = [f"See line {line.number} of your code: {text}" for line, text in oversights.items()]
    return "\n".join([first, *notes, *rest])


def is_unwritten(error: BaseException | None) -> bool:
    return isinstance(root_cause(error), NotImplementedError)


def root_cause(error: BaseException | None) -> BaseException | None:
    return [None, *_causes(error)][-1]


def advice(error: BaseException | None) -> str:
    """It names no file: a student's has another path on the grader's machine."""
    found = (explained("your code", each) for each in _causes(error))
    if not (error := next((each for each in found if each.user_lines), None)):
        return ""
    lines = [
        f"See line {line.number} of your code, in {line.function}: {line.text}".removesuffix(": ")
        for line in reversed(error.user_lines)
    ]
    return "\n".join([*lines, *[f"To mend it: {error.mend}"] * bool(error.mend)])


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """On its way out, the compiler wraps an exception in errors that say where it was."""
    while error is not None:
        yield error
        error = (error.__cause__ or error.__context__) if isinstance(error, Error) else None
