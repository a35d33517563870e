"""When JAX cannot lower a jaxpr: the step at fault, by the name and line that its user knows."""

import os
import re
from collections.abc import Iterator
from traceback import extract_tb
from typing import Any

import jax
from jax.extend.core import jaxprs_in_params

from tinyiree.errors import Location, UnsupportedError
from tinyiree.frontends.users_code import Frame, users_location

Path = tuple[Any, ...]  # an equation, then the equations around it


def refusal(cause: Exception, jaxpr: Any, definition: Location | None) -> UnsupportedError:
    """JAX's message tells the primitive, which picks one of the equations that a line has made."""
    suspects = _suspects(cause, jaxpr)
    if missing := re.search(r"rule for primitive '(\w+)' not found", str(cause)):
        path = _first(suspects, "qr" if missing[1] == "geqp3" else missing[1])  # with pivoting
        step = _name(missing[1], path)
    else:
        path = _first(suspects, ".*callback")
        step = (
            _name(path[0].primitive.name, path) if "PythonCallback" in str(cause) and path else ""
        )
    if "callback" in step or "debug_print" in step:
        message = f"{step} calls back into Python, which a compiled function cannot do"
    elif step:
        message = f"JAX has no plain StableHLO for {step}"
    else:
        message = f"JAX cannot lower this to plain StableHLO: {cause}"
    location = _location(path or next(iter(suspects), ()))
    error = UnsupportedError(message, location or definition)
    error.note = "move that step out of the compiled function"
    return error


def _name(primitive: str, path: Path) -> str:
    """The primitive, and the library function that the user called, if that has another name."""
    own = next((each for each in path if _location((each,))), None)
    called = own.params["name"].strip("_") if own and own.primitive.name == "jit" else primitive
    return f"`{primitive}`" if called == primitive else f"`{primitive}` (in `{called}`)"


def _suspects(cause: Exception, jaxpr: Any) -> list[Path]:
    """JAX chains the lines that traced the op at fault, but only as far as the nearest `jit`."""
    chained = extract_tb(cause.__cause__.__traceback__) if cause.__cause__ else ()
    frames = {(frame.filename, frame.lineno, 0) for frame in chained}
    return [path for path in _paths(jaxpr.jaxpr, ()) if frames and frames.issubset(_stack(path))]


def _first(paths: list[Path], primitive: str) -> Path:
    return next((path for path in paths if re.fullmatch(primitive, path[0].primitive.name)), ())


def _paths(jaxpr: Any, outer: Path) -> Iterator[Path]:
    for equation in jaxpr.eqns:
        for inner in jaxprs_in_params(equation.params):
            yield from _paths(inner, (equation, *outer))
        yield equation, *outer


def _location(path: Path) -> Location | None:
    """JAX's own frames are never the user's, wherever JAX is installed."""
    inside = jax.__path__[0] + os.sep
    return users_location(frame for frame in _stack(path) if not frame[0].startswith(inside))


def _stack(path: Path) -> list[Frame]:
    stacks = (getattr(equation.source_info.traceback, "frames", ()) for equation in path)
    return [(frame.file_name, frame.line_num, 0) for frames in stacks for frame in frames]
