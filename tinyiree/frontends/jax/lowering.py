"""From a jaxpr, which is what JAX makes of a function by tracing it, to StableHLO text."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
from jax.extend.core import jaxpr_as_fun, primitives
from jax.interpreters import mlir

from tinyiree.errors import Location
from tinyiree.frontends.jax import internals
from tinyiree.frontends.jax.locations import Origins
from tinyiree.frontends.jax.refusals import refusal

# For "cpu", JAX calls LAPACK. For a platform that it has never heard of, it writes plain StableHLO.
PLATFORM = "tinyiree"
NARROWEST_PANEL, WIDEST_PANEL, MOST_PANELS = 32, 128, 8  # each is a loop of its own to compile


def lower(
    jaxpr: Any, name: str, definition: Location | None, donated: Sequence[int] = ()
) -> tuple[str, Origins]:
    """@main takes all of the jaxpr's arguments, used or not, and no others."""

    def function(*args: Any) -> Any:
        return jaxpr_as_fun(jaxpr)(*args)

    function.__name__ = name
    parameters = mlir.LoweringParameters(
        override_lowering_rules=RULES,
        hoist_constants_as_args=False,  # or closed-over weights would become arguments
    )
    traced = jax.jit(function, keep_unused=True).trace(*jaxpr.in_avals)
    try:
        lowered = traced.lower(lowering_platforms=(PLATFORM,), _private_parameters=parameters)
    except (NotImplementedError, ValueError) as cause:
        raise refusal(cause, traced.jaxpr, definition) from cause
    if donated:
        module = lowered.compiler_ir()
        with module.context:
            main = mlir.ir.SymbolTable(module.operation)["main"]
            main.attributes["donated"] = mlir.ir.DenseI64ArrayAttr.get(donated)
    text = lowered.as_text()
    return text, Origins(lowered.compiler_ir(), text, definition)


def _eigh(context: Any, matrix: Any, *, lower: bool, subset_by_index: Any, **_: Any) -> Any:
    """JAX has a rule for each real platform, and none for the rest. This call is the TPU's."""
    _require_whole(subset_by_index, context.avals_in[0])
    sort, iterations, tolerance = 1, 100, 1e-6
    settings = f"{int(lower)},{sort},{iterations},{tolerance}"
    return _custom_call("Eigh", context, matrix, settings)


def _svd(context: Any, matrix: Any, *, subset_by_index: Any, **_: Any) -> Any:
    """JAX's own rule would do, but it writes thousands of ops."""
    _require_whole(subset_by_index, context.avals_in[0])
    return _custom_call("tinyiree.svd", context, matrix)


def _lu(context: Any, matrix: Any) -> Any:
    """JAX's own rule, with narrower panels: each step of one goes over all of the panel."""
    shape = context.avals_in[0].shape
    width = min(max(NARROWEST_PANEL, -(-min(shape[-2:]) // MOST_PANELS)), WIDEST_PANEL)
    factor = partial(internals.lu_in_panels, block_size=width)
    for _ in shape[:-2]:
        factor = jax.vmap(factor)
    return mlir.lower_fun(factor)(context, matrix)


def _require_whole(subset: tuple[int, int] | None, matrix: Any) -> None:
    if subset not in (None, (0, min(matrix.shape[-2:]))):
        raise NotImplementedError("subset_by_index is only for TPUs. Slice the results instead")


def _custom_call(target: str, context: Any, operand: Any, settings: str = "") -> Any:
    types = [
        mlir.ir.RankedTensorType.get(result.shape, mlir.dtype_to_ir_type(result.dtype))
        for result in context.avals_out
    ]
    call = internals.custom_call(
        target, result_types=types, operands=[operand], backend_config=settings, api_version=1
    )
    return call.results


# `lax.platform_dependent` is a `platform_index` and a `cond`. Both list each branch's platforms.
Branches = Sequence[tuple[str, ...] | None]


def _platform_index(context: Any, *, platforms: Branches) -> Any:
    rule = internals.generic_rule(internals.platform_index_p)
    return rule(context, platforms=_as_on_a_cpu(platforms))


def _cond(context: Any, *operands: Any, **parameters: Any) -> Any:
    if branches := parameters.get("branches_platforms"):
        parameters["branches_platforms"] = _as_on_a_cpu(branches)
    return internals.generic_rule(primitives.cond_p)(context, *operands, **parameters)


def _as_on_a_cpu(branches: Branches) -> Branches:
    """Unless a branch is meant for us, we take the one that `jax.jit` takes on a CPU."""
    if any(PLATFORM in platforms for platforms in branches if platforms):
        return branches
    return tuple((PLATFORM,) if each and "cpu" in each else each for each in branches)


RULES = (
    (primitives.eigh_p, _eigh),
    (jax.lax.linalg.lu_p, _lu),
    (primitives.svd_p, _svd),
    (internals.platform_index_p, _platform_index),
    (primitives.cond_p, _cond),
)
