"""A `jax.Ref` is an array that a function may change, and a program changes none of its arguments.

So the program takes each ref's value and returns its final value, which we then store in the ref.
"""

from collections.abc import Sequence
from typing import Any

import jax

from tinyiree.frontends.jax.calling import Settings, call
from tinyiree.frontends.jax.internals import weakref_lru_cache


def without_refs(jaxpr: Any) -> Any:
    """The jaxpr itself, unless it takes or closes over a ref. JAX removes those made inside it."""
    return _purified(jaxpr) or jaxpr


def call_with_refs(jaxpr: Any, values: Sequence[Any], settings: Settings) -> list[Any]:
    if (pure := _purified(jaxpr)) is None:
        return call.bind(*values, jaxpr=jaxpr, settings=settings)
    values = [*filter(_is_ref, jaxpr.consts), *values]
    contents = [value[...] if _is_ref(value) else value for value in values]
    results = call.bind(*contents, jaxpr=pure, settings=settings)
    count = len(jaxpr.out_avals)
    for ref, final in zip(filter(_is_ref, values), results[count:]):
        ref[...] = final
    return results[:count]


@weakref_lru_cache
def _purified(jaxpr: Any) -> Any:
    """Takes the closed-over refs' values first, and returns the final values of all refs last."""
    types = [*map(jax.typeof, filter(_is_ref, jaxpr.consts)), *jaxpr.in_avals]
    is_ref = [isinstance(type, jax.ref.AbstractRef) for type in types]
    if not any(is_ref):
        return None

    def pure(*contents: Any) -> list[Any]:
        values = [jax.new_ref(each) if ref else each for each, ref in zip(contents, is_ref)]
        rest = iter(values)
        constants = [next(rest) if _is_ref(each) else each for each in jaxpr.consts]
        results = jax.core.eval_jaxpr(jaxpr.jaxpr, constants, *rest)
        return [*results, *(jax.freeze(value) for value in values if _is_ref(value))]

    contents = [type.inner_aval if ref else type for type, ref in zip(types, is_ref)]
    return jax.jit(pure).trace(*contents).jaxpr


def _is_ref(value: Any) -> bool:
    return isinstance(jax.typeof(value), jax.ref.AbstractRef)
