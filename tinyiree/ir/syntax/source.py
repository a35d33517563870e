"""A program's text, and the way from an offset in it to a line and column."""

import re
from bisect import bisect_right

from tinyiree.errors import EXCERPT_WIDTH, Location

LONGEST_EXCERPTED_COLUMN = 2000
STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
STRING_OR_COMMENT = re.compile(rf"({STRING})|//[^\r\n]*")
GAP = r"(?:\s|//[^\r\n]*+)*+"  # what may stand between two tokens


class Source:
    def __init__(self, text: str, file: str) -> None:
        self.text = text
        self.file = file
        self._line_starts = [0, *(newline.end() for newline in re.finditer("\n", text))]

    def location(self, offset: int) -> Location:
        line = bisect_right(self._line_starts, offset)
        start = self._line_starts[line - 1]
        column = offset - start + 1
        # Every op keeps its location for good, and a line may hold megabytes of weights.
        if column > LONGEST_EXCERPTED_COLUMN:
            return Location(self.file, line, column)
        shown = self.text[start : offset + EXCERPT_WIDTH].partition("\n")[0]
        return Location(self.file, line, column, shown)


def brief(text: object) -> str:
    """A piece of the user's text, cut short enough for a message."""
    text = str(text)
    return text if len(text) <= 80 else f"{text[:77]}..."


def without_comments(text: str) -> str:
    """Comments become spaces, so that all else stays in its place."""
    if "//" not in text:
        return text
    return STRING_OR_COMMENT.sub(lambda found: found[1] or " " * len(found[0]), text)


def without_gaps(text: str) -> str:
    """`tensor <2 x f32>` as `tensor<2xf32>`. Two numbers stay two."""
    return re.sub(r"(?<=\d)(\s)\s*(?=\d)|\s+", r"\1", without_comments(text))
