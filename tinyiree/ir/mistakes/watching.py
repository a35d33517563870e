"""Calls a user's function, and notes the line at which it returned or raised."""

import inspect
import linecache
import sys
import sysconfig
import traceback
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from types import CodeType, FrameType, TracebackType
from typing import Any

from tinyiree.errors import Error, UserLine

PACKAGE = Path(__file__).parents[2]
LIBRARIES = [str(PACKAGE), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))]
MOST_LINES = 3  # of a chain of calls, the innermost

Lines = tuple[UserLine, ...]


class Watched:
    """A function that remembers where it last returned.

    As a context, it answers for any `Error` in the block: that of checking its result, say.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.code = users_code(function)
        self._frame: FrameType | None = None

    def __call__(self, *arguments: Any) -> Any:
        # A frame that is kept after its call still knows its last line. Only a profiler is shown
        # the frame, so one is installed until the call begins, unless the user has their own.
        self._frame = None
        is_watching = self.code is not None and sys.getprofile() is None
        if is_watching:
            sys.setprofile(self._keep_frame)
        try:
            return self.function(*arguments)
        except Exception as error:
            if not getattr(error, "user_lines", ()):
                vars(error)["user_lines"] = raised_at(error) or self.defined_at
            raise
        finally:
            if is_watching and self._frame is None:
                sys.setprofile(None)

    def _keep_frame(self, frame: FrameType, event: str, argument: object) -> None:
        if frame.f_code is self.code:
            self._frame = frame
            sys.setprofile(None)

    @property
    def defined_at(self) -> Lines:
        return (line_of(self.code, self.code.co_firstlineno),) if self.code else ()

    @property
    def returned_at(self) -> Lines:
        frame = self._frame
        return (line_of(frame.f_code, frame.f_lineno),) if frame else self.defined_at

    def __enter__(self) -> "Watched":
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        if isinstance(error, Error) and not error.user_lines:
            error.user_lines = self.returned_at


def users_code(function: Callable[..., Any]) -> CodeType | None:
    """The code that a call of `function` runs, unless that is tinyiree's or a library's."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return users_code(function.func)
    if not inspect.isroutine(function):
        function = type(function).__call__
    code = getattr(function, "__code__", None)
    return code if code and is_users(code, function.__globals__) else None


def is_users(code: CodeType, names: Mapping[str, Any]) -> bool:
    # The methods that `dataclass` writes have no file, but their module has one.
    file = code.co_filename
    return not _is_in_library(names.get("__file__") or file if file.startswith("<") else file)


@cache
def _is_in_library(file: str) -> bool:
    path = Path(file)
    is_installed = "site-packages" in path.parts or file.startswith("<frozen")
    return is_installed or any(map(path.is_relative_to, LIBRARIES))


def raised_at(error: BaseException) -> Lines:
    """The user's part of the traceback. Each line comes once, and not as its comprehension."""
    lines: dict[tuple[str, int], CodeType] = {}
    for frame, number in traceback.walk_tb(error.__traceback__):
        if is_users(frame.f_code, frame.f_globals):
            place = frame.f_code.co_filename, number
            lines[place] = lines.pop(place, frame.f_code)
    return tuple(line_of(code, number) for (_, number), code in lines.items())[-MOST_LINES:]


def line_of(code: CodeType, number: int) -> UserLine:
    file = code.co_filename
    text = linecache.getline(file, number).strip()
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    name_cell = getattr(shell and shell.compile, "format_code_name", None)  # since IPython 8
    cell = name_cell and name_cell(file)
    return UserLine(" ".join(cell) if cell else file, number, code.co_name, text)
