"""From a function that JAX has traced to StableHLO text."""

import re
from collections.abc import Iterator
from traceback import extract_tb
from typing import Any

from tinyiree.errors import Error, Location, UnsupportedError
from tinyiree.frontends.locations import Frame, Origins, users_location

# For "cpu", JAX calls LAPACK. For a platform that it has never heard of, it writes plain StableHLO.
PLATFORM = "tinyiree"


def lower(traced: Any, definition: Location | None) -> tuple[str, Origins]:
    if len(traced.jaxpr.in_avals) > traced.in_tree.num_leaves:
        raise transformed(definition)  # JAX adds an argument for each tracer in the closure
    try:
        lowered = traced.lower(lowering_platforms=(PLATFORM,))
    except (NotImplementedError, ValueError) as cause:
        raise UnsupportedError(_explain(cause), _blame(traced, cause) or definition) from cause
    text = lowered.as_text()
    return text, Origins(lowered.compiler_ir(), text, definition)


def transformed(definition: Location | None) -> Error:
    error = Error(
        "a compiled function takes arrays, so it cannot be called inside jax.grad, jax.vmap, "
        "jax.jit or another traced function",
        definition,
    )
    error.note = "put tinyiree.jit outermost, as in tinyiree.jit(jax.grad(function))"
    return error


def _explain(cause: Exception) -> str:
    advice = "Move that step out of the compiled function"
    if primitive := re.search(r"rule for primitive '(\w+)' not found", str(cause)):
        return f"JAX has no plain StableHLO for `{primitive[1]}`. {advice}"
    if "PythonCallback" in str(cause):
        return f"a compiled function cannot call back into Python. {advice}"
    return f"JAX cannot lower this to plain StableHLO: {cause}"


def _blame(traced: Any, cause: Exception) -> Location | None:
    """JAX chains the stack that traced the op at fault, but only as far as the nearest `jit`."""
    chained = extract_tb(cause.__cause__.__traceback__) if cause.__cause__ else ()
    at_fault = {(frame.filename, frame.lineno, 0) for frame in chained}
    stacks = _stacks(traced.jaxpr.jaxpr, [])
    return users_location(next((each for each in stacks if at_fault.issubset(each)), ()))


def _stacks(jaxpr: Any, outer: list[Frame]) -> Iterator[list[Frame]]:
    """For each equation, the frames that traced it and the equations around it."""
    from jax.extend.core import jaxprs_in_params

    for equation in jaxpr.eqns:
        frames = getattr(equation.source_info.traceback, "frames", ())
        stack = [(frame.file_name, frame.line_num, 0) for frame in frames] + outer
        for inner in jaxprs_in_params(equation.params):
            yield from _stacks(inner, stack)
        yield stack
