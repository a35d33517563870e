"""`from_jax`: a function's module, for those who want to look into it."""

import inspect
from collections.abc import Callable
from typing import Any

import jax

from tinyiree.errors import UnsupportedError
from tinyiree.frontends.jax.jitting import Jitted, name_of
from tinyiree.frontends.jax.lowering import lower
from tinyiree.frontends.jax.references import without_refs
from tinyiree.frontends.users_code import definition
from tinyiree.ir import Module
from tinyiree.ir.parser import parse


def import_function(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Module:
    decorated = Jitted, jax.stages.Wrapped
    if inspect.ismethod(function) and isinstance(function.__func__, decorated):
        args, function = (function.__self__, *args), function.__func__
    jitted: Any = function if isinstance(function, decorated) else Jitted(function)
    traced, location = jitted.trace(*args, **kwargs), definition(inspect.unwrap(function))
    if without_refs(traced.jaxpr) is not traced.jaxpr:
        error = UnsupportedError("a module cannot change a jax.Ref that was made outside", location)
        error.note = "pass its value, and return the new one. Or run the function with tinyiree.jit"
        raise error
    if len(traced.jaxpr.in_avals) > traced.in_tree.num_leaves:
        message = "this function closes over a value that JAX is tracing, so it is no constant"
        error = UnsupportedError(message, location)
        error.note = "pass that value as an argument"
        raise error
    text, origins = lower(traced.jaxpr, name_of(function), location)
    with origins.in_errors():
        module = parse(text)
    return origins.locate(module)
