"""A call of a compiled jaxpr is a primitive of JAX, like `add`, so it can stand wherever those do.

JAX asks a primitive for its result on arrays, for its result's type, and for its part in an outer
`jax.jit`. Those answers are here. The ones for `grad` and `vmap` are in `transforming.py`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive, jaxpr_as_fun
from jax.interpreters import mlir

from tinyiree.compiler import compile
from tinyiree.errors import Location, UnsupportedError
from tinyiree.frontends.jax.internals import internal_mutable_array_effect, weakref_lru_cache
from tinyiree.frontends.jax.lowering import PLATFORM, lower
from tinyiree.frontends.jax.values import stored_type, to_jax, to_numpy
from tinyiree.program import Program


@dataclass(frozen=True)
class Settings:
    """What a function hands on to every jaxpr that is made from it."""

    name: str
    definition: Location | None = field(repr=False)
    device: str
    workers: int | None


call = Primitive("tinyiree_call")  # call.bind(*leaves, jaxpr=..., settings=...)
call.multiple_results = True
# JAX would ask us to expand the "high" primitives inside, like `searchsorted`. `lower` does that.
call.is_high = lambda *_, **__: False


@weakref_lru_cache
def compiled(jaxpr: Any, settings: Settings) -> Callable[..., Sequence[np.ndarray]]:
    """JAX keeps a jaxpr for each signature of a function, and this a program for each jaxpr.

    The cache is JAX's own kind. Its key includes every option that JAX's tracing depends on, an
    entry lives as long as its jaxpr, and threads that ask for the same one wait for the first.
    """
    program = program_for(jaxpr, settings, ())
    return (lambda *arrays: (program(*arrays),)) if len(jaxpr.out_avals) == 1 else program


@weakref_lru_cache
def program_for(jaxpr: Any, settings: Settings, donated: tuple[int, ...]) -> Program:
    text, origins = lower(jaxpr, settings.name, settings.definition, donated)
    with origins.in_errors():  # a text, unlike a module, can skip the passes the next time
        return compile(text, device=settings.device, workers=settings.workers)


@call.def_impl
def _run(*values: Any, jaxpr: Any, settings: Settings) -> list[Any]:
    results = compiled(jaxpr, settings)(*to_numpy(values, jaxpr.in_avals))
    if jax.config.jax_debug_nans:
        _forbid("nan", np.isnan, results, settings)
    if jax.config.jax_debug_infs:
        _forbid("inf", np.isinf, results, settings)
    return to_jax(results, jaxpr.out_avals)


def _forbid(kind: str, test: np.ufunc, results: Sequence[np.ndarray], settings: Settings) -> None:
    if any(test(result).any() for result in results):
        raise FloatingPointError(f"invalid value ({kind}) encountered in {settings.name}")


@call.def_effectful_abstract_eval
def _types(*_: Any, jaxpr: Any, settings: Settings) -> tuple[Any, Any]:
    """Refs that the jaxpr makes for itself are nothing to whoever calls it."""
    return jaxpr.out_avals, jaxpr.effects - {internal_mutable_array_effect}


def _lower(context: Any, *operands: Any, jaxpr: Any, settings: Settings) -> Any:
    """Inside our own `jit`, the call is inlined. Inside JAX's, XLA's program calls back to ours."""
    if PLATFORM in context.module_context.platforms:
        return mlir.lower_fun(jaxpr_as_fun(jaxpr))(context, *operands)
    if getattr(context.module_context.axis_context, "manual_axes", None):
        error = UnsupportedError(
            "XLA cannot call a compiled function from `shard_map` or `pmap`", settings.definition
        )
        error.note = "on one device, tinyiree.jit(jax.shard_map(...)) works"
        raise error
    run = compiled(jaxpr, settings)
    given, returned = [*map(stored_type, context.avals_in)], [*map(stored_type, context.avals_out)]
    context = context.replace(avals_in=given, avals_out=returned)
    results, _, _ = mlir.emit_python_callback(
        context, run, None, operands, given, returned, has_side_effect=False, returns_token=False
    )
    return results


mlir.register_lowering(call, _lower, cacheable=False)
