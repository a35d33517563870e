"""Finding the user's own line in a stack of Python frames."""

import linecache
import os
import site
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from traceback import extract_tb
from typing import Any

from tinyiree.errors import Location

Frame = tuple[str, int, int]  # a file, a line, and the bytes before the column

LIBRARIES = tuple(
    f"{folder}{os.sep}"
    for folder in (
        *site.getsitepackages(),
        site.getusersitepackages(),
        sysconfig.get_path("stdlib"),
        Path(__file__).parents[1],
    )
)


def python_location(file: str, line: int, offset: int = 0) -> Location:
    """Without an offset, the column is where the line's code begins."""
    source_line = linecache.getline(file, line).rstrip()
    before = len(source_line.encode()[:offset].decode(errors="ignore"))
    indent = len(source_line) - len(source_line.lstrip())
    return Location(file, line, max(before, indent) + 1, source_line)


def users_location(stack: Iterable[Frame]) -> Location | None:
    """The first frame that is the user's: a line inside Flax or torch.nn tells them little.

    Code without a text is mostly what a library has generated, so it comes last.
    """
    own = (frame for frame in stack if not frame[0].startswith((*LIBRARIES, "<frozen", "<eval")))
    found = (python_location(*frame) for frame in own)
    return max(found, key=lambda location: bool(location.source_line), default=None)


def raised_at(error: BaseException) -> Location | None:
    stack = reversed(extract_tb(error.__traceback__))
    return users_location((each.filename, each.lineno or 1, each.colno or 0) for each in stack)


def definition(function: Any) -> Location | None:
    code = getattr(function, "__code__", None)
    return python_location(code.co_filename, code.co_firstlineno) if code else None
