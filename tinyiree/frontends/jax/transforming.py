"""What `jax.vmap`, `jax.jvp` and `jax.grad` make of a call: JAX transforms the jaxpr inside it, and
we call the new one. So a batched function and a backward pass are tinyiree's programs too.

`grad` has no rule of its own. JAX builds it from three: `jvp` adds the tangents, partial evaluation
sets them apart from what can be computed at once, and transposing runs their linear part backward.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any

import jax
from jax.extend.core import jaxpr_as_fun
from jax.interpreters import ad, batching, partial_eval

from tinyiree.frontends.jax import internals
from tinyiree.frontends.jax.calling import Settings, call


def _batch(axis: Any, values: Any, dimensions: Any, *, jaxpr: Any, settings: Settings) -> Any:
    batched, result_dimensions = internals.batch_jaxpr2(jaxpr, axis, tuple(dimensions))
    return call.bind(*values, jaxpr=batched, settings=settings), result_dimensions


def _jvp(primals: Any, tangents: Any, *, jaxpr: Any, settings: Settings) -> Any:
    """The tangents get a call of their own, since `jax.checkpoint` cannot take one call apart.

    A tangent that is known to be zero stays an `ad.Zero`: an array of zeros, times an infinite
    slope further on, would be a NaN.
    """
    given = [type(tangent) is not ad.Zero for tangent in tangents]
    both, returned = internals.jvp_jaxpr(jaxpr, given, False)
    values = [*primals, *compress(tangents, given)]
    is_tangent = [position >= len(primals) for position in range(len(values))]
    bind = partial(call.bind, settings=settings)
    results = _in_two_calls(both, values, is_tangent, bind, bind)
    count = len(jaxpr.out_avals)
    zeros = [ad.Zero(type.to_tangent_aval()) for type in jaxpr.out_avals]
    found = iter(results[count:])
    return results[:count], [next(found) if each else zero for each, zero in zip(returned, zeros)]


def _partial_eval(trace: Any, *tracers: Any, jaxpr: Any, settings: Settings) -> Any:
    """Runs what needs only known values now, and leaves the rest in the trace for later."""

    def later(*values: Any, jaxpr: Any) -> Any:
        return trace.default_process_primitive(call, values, {"jaxpr": jaxpr, "settings": settings})

    unknown = [not tracer.is_known() for tracer in tracers]
    values = [each.pval.get_known() if each.is_known() else each for each in tracers]
    return _in_two_calls(jaxpr, values, unknown, partial(call.bind, settings=settings), later)


def _in_two_calls(
    jaxpr: Any,
    values: Sequence[Any],
    is_late: Sequence[bool],
    call_early: Callable[..., Any],
    call_late: Callable[..., Any],
) -> list[Any]:
    """The first call does all that needs no late value, and hands residuals to the second."""
    if not any(is_late):
        return call_early(*values, jaxpr=jaxpr)
    early, late, is_late_result, _ = internals.partial_eval_jaxpr_nounits(jaxpr, is_late, False)
    count = len(is_late_result) - sum(is_late_result)
    known, second = list(compress(values, (not each for each in is_late))), []
    first = call_early(*known, jaxpr=early) if early.eqns else jaxpr_as_fun(early)(*known)
    if late.out_avals or late.effects:
        second = call_late(*first[count:], *compress(values, is_late), jaxpr=late)
    results = iter(first), iter(second)
    return [next(results[each]) for each in is_late_result]


def _transpose(cotangents: Any, *values: Any, jaxpr: Any, settings: Settings) -> Any:
    linear = tuple(ad.is_undefined_primal(value) for value in values)
    given = tuple(type(cotangent) is not ad.Zero for cotangent in cotangents)
    backward, tree = _transposed(jaxpr, linear, given)
    operands = *compress(values, (not each for each in linear)), *compress(cotangents, given)
    results = call.bind(*operands, jaxpr=backward, settings=settings) if backward.out_avals else []
    return tree.unflatten(results)


@internals.weakref_lru_cache
def _transposed(jaxpr: Any, linear: tuple[bool, ...], given: tuple[bool, ...]) -> tuple[Any, Any]:
    """From residuals and the given cotangents to each argument's cotangent, or None for zero."""

    def backward(residuals: list[Any], cotangents: list[Any]) -> list[Any]:
        known, found = iter(residuals), iter(cotangents)
        arguments = [
            ad.UndefinedPrimal(type) if each else next(known)
            for type, each in zip(jaxpr.in_avals, linear)
        ]
        seeds = [next(found) if each else ad.Zero(t) for t, each in zip(jaxpr.out_avals, given)]
        results = internals.backward_pass(jaxpr.jaxpr, False, jaxpr.consts, arguments, seeds)
        return [None if type(result) is ad.Zero else result for result in results]

    residuals = list(compress(jaxpr.in_avals, (not each for each in linear)))
    traced = jax.jit(backward).trace(residuals, list(compress(jaxpr.out_avals, given)))
    return traced.jaxpr, traced.out_tree


def _checkify(*given: Any, jaxpr: Any, settings: Settings) -> Any:
    """Without a rule, `checkify` would pass over the call, and report no error from inside it."""
    count = len(given) - len(jaxpr.in_avals)
    *context, error, enabled = given[:count]  # only newer releases of JAX give a context
    flags, tree = jax.tree.flatten(error)
    values = [*flags, *given[count:]]
    checked, result_tree, _ = internals.checkify.jaxpr_to_checkify_jaxpr(
        *context, jaxpr, enabled, tree, *map(jax.typeof, values)
    )
    return result_tree.unflatten(call.bind(*values, jaxpr=checked, settings=settings))


def register() -> None:
    batching.fancy_primitive_batchers[call] = _batch
    ad.primitive_jvps[call] = _jvp
    partial_eval.custom_partial_eval_rules[call] = _partial_eval
    ad.primitive_transposes[call] = _transpose
    internals.checkify.error_checks[call] = _checkify
