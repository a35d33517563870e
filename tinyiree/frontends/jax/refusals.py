"""When JAX cannot lower a jaxpr: the step at fault, by the name and line that its user knows."""

import os
from collections.abc import Iterator
from traceback import extract_tb
from typing import Any

import jax
from jax.extend.core import jaxprs_in_params

from tinyiree.errors import Location, UnsupportedError
from tinyiree.frontends.users_code import Frame, users_location

Path = tuple[Any, ...]  # an equation, then the equations around it


def refusal(cause: Exception, jaxpr: Any, definition: Location | None) -> UnsupportedError:
    path = _at_fault(cause, jaxpr)
    step = _name(path) if path else "this function"
    if "PythonCallback" in str(cause) or (path and path[0].primitive.name.startswith("debug_")):
        message = f"{step} calls back into Python, which a compiled function cannot do"
    elif "rule for primitive" in str(cause):
        message = f"JAX has no plain StableHLO for {step}"
    else:
        message = f"JAX cannot lower {step} to plain StableHLO: {cause}"
    error = UnsupportedError(message, _location(path) or definition)
    error.note = "move that step out of the compiled function"
    return error


def _name(path: Path) -> str:
    """The primitive, and the library function that the user called, if that is another name."""
    primitive = path[0].primitive.name
    own = next((each for each in path if _location((each,))), path[0])
    called = own.params["name"].strip("_") if own.primitive.name == "jit" else primitive
    return f"`{primitive}`" if called == primitive else f"`{primitive}` (in `{called}`)"


def _at_fault(cause: Exception, jaxpr: Any) -> Path:
    """JAX chains the stack that traced the op at fault, but only as far as the nearest `jit`."""
    chained = extract_tb(cause.__cause__.__traceback__) if cause.__cause__ else ()
    frames = {(frame.filename, frame.lineno, 0) for frame in chained}
    paths = _paths(jaxpr.jaxpr, ()) if frames else ()
    return next((path for path in paths if frames.issubset(_stack(path))), ())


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
