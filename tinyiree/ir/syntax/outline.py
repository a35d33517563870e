"""Finds the functions in a text that does not parse, by matching brackets alone."""

import re
from collections.abc import Iterator

from tinyiree.ir.syntax.actions import unquote
from tinyiree.ir.syntax.source import GAP, STRING

LANDMARK = re.compile(
    rf"//.*|{STRING}|(?P<open>(?:\battributes{GAP})?[{{(])|(?P<close>[}})])"
    rf"|\b(?:\w+\.)?func\b{GAP}(?P<visibility>\w*){GAP}(?P<name>@(?:[\w.$-]+|{STRING}))"
)
LOCATION = re.compile(rf"{GAP}loc{GAP}\(")


def function_texts(text: str) -> Iterator[tuple[str, bool, int, int]]:
    """The name of each function, whether it is public, and where it starts and ends.

    A function ends with its body. If its brackets do not match, it ends where the next begins.
    """
    header, body_end, has_location = None, None, False
    brackets: list[str] = []
    for landmark in LANDMARK.finditer(text):
        if landmark["name"]:
            if header:
                yield _describe(header, body_end or landmark.start())
            header, body_end, has_location, brackets = landmark, None, False, []
        elif landmark["open"]:
            brackets.append(landmark["open"])
        elif landmark["close"] and brackets and not body_end:
            opening = brackets.pop()
            if not brackets and (opening == "{" or has_location):
                has_location = bool(LOCATION.match(text, landmark.end()))
                body_end = None if has_location else landmark.end()
    if header:
        yield _describe(header, body_end or len(text))


def _describe(header: re.Match[str], end: int) -> tuple[str, bool, int, int]:
    is_public = header["visibility"] not in ("private", "nested")
    return unquote(header["name"]), is_public, header.start(), end
