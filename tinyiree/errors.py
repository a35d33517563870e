"""Places in a source text, the errors that point at them, and the commands that they advise."""

import re
import shlex
import sys
from dataclasses import dataclass, field

EXCERPT_WIDTH = 120


@dataclass(frozen=True, slots=True)
class Location:
    file: str
    line: int
    column: int
    source_line: str = field(default="", compare=False, repr=False)
    name: str = ""  # of the layer or the node, in an imported model

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}"
        return f"{place} in {self.name}" if self.name else place

    def excerpt(self) -> str:
        """The source line with a caret under the column. A line of weights is cut to fit."""
        start = max(0, self.column - EXCERPT_WIDTH * 2 // 3)
        shown = self.source_line[start : start + EXCERPT_WIDTH].rstrip()
        shown = "".join(character if character.isprintable() else " " for character in shown)
        return f"{shown}\n{' ' * (self.column - 1 - start)}^"


@dataclass(frozen=True, slots=True)
class UserLine:
    """A line of the user's Python, in a file or in a notebook's cell."""

    file: str
    number: int
    function: str
    text: str

    def __str__(self) -> str:
        place = f"{self.file}, line {self.number}, in {self.function}"
        return f"{place}: {self.text}" if self.text else place


class Error(Exception):
    """Anything that a program, an argument or a pass can get wrong."""

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.location = location
        self.note = ""  # advice, shown under the source line
        self.dispatch: str | None = None  # the one whose kernel is at fault, if any is
        self.user_lines: tuple[UserLine, ...] = ()  # the calls in a user's pass that led here
        self.mend = ""  # what to change in the last of those lines

    def advice(self) -> list[str]:
        """The lines for the author of the pass that failed."""
        return [*map(str, self.user_lines), *[f"mend: {self.mend}"] * bool(self.mend)]

    def __str__(self) -> str:
        lines = [
            f"{self.location}: error: {self.message}" if self.location else f"error: {self.message}"
        ]
        if self.location and self.location.source_line:
            lines.append(self.location.excerpt())
        lines += self.advice()
        return "\n".join([*lines, f"note: {self.note}"] if self.note else lines)


class UnsupportedError(Error):
    """The program is valid, but uses something that tinyiree does not build."""


class MissingPassError(Error):
    """A stage was handed IR on which the pass `name` has not done its work."""

    def __init__(self, symptom: str, name: str = "", location: Location | None = None) -> None:
        super().__init__(f"{symptom}: run `{name}`", location)
        self.name = name


def shell_command(*words: str) -> str:
    """A line that this machine's shell splits into `words`: sh, or cmd.exe on Windows."""
    return " ".join(map(_quoted_for_cmd if sys.platform == "win32" else shlex.quote, words))


def _quoted_for_cmd(word: str) -> str:
    """`subprocess.list2cmdline` will not do: it leaves &, ^ and % for cmd.exe to act on."""
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # Backslashes are doubled before a quote. A % is expanded even in quotes, so it goes outside.
    parts = re.sub(r'(\\+)(?=["%]|\Z)', r"\1\1", word).replace('"', '""').split("%")
    return "^%".join(f'"{part}"' for part in parts)
