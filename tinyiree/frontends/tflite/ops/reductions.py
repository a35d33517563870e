"""Sums, means and extremes along axes."""

from tinyiree.frontends.arrays.arithmetic import is_float
from tinyiree.frontends.arrays.checks import axis_of, require
from tinyiree.frontends.arrays.known import integers
from tinyiree.frontends.arrays.reductions import arg_best, count, cumulative, reduce, sort
from tinyiree.frontends.arrays.shapes import flip, pad
from tinyiree.frontends.tflite.ops.table import (
    BOOLEAN,
    NUMBERS,
    QUANTIZED,
    QUANTIZED_16,
    Call,
    Operand,
    rule,
)
from tinyiree.frontends.tflite.quantization import finish, offsets, scale_of
from tinyiree.ir.types import I64
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.quantized.arithmetic import fixed_point, multiply_fixed

MONOIDS = {
    "SUM": "sum", "MEAN": "sum", "REDUCE_PROD": "prod", "REDUCE_MAX": "max", "REDUCE_MIN": "min",
    "REDUCE_ANY": "max", "REDUCE_ALL": "min",
}  # fmt: skip


def _axes(x: Tensor, axes: Operand) -> list[int]:
    return [axis_of(axis, x.rank) for axis in integers(axes, "its axes")] if x.rank else []


@rule("SUM REDUCE_PROD", *NUMBERS)
@rule("REDUCE_MAX REDUCE_MIN", *NUMBERS, QUANTIZED, QUANTIZED_16)
@rule("REDUCE_ANY REDUCE_ALL", BOOLEAN)
def reduction(call: Call, x: Tensor, axes: Operand) -> Tensor:
    return reduce(MONOIDS[call.node.op], x, _axes(x, axes), call.options("Reducer")["keep_dims"])


@rule("MEAN", *NUMBERS)
def mean(call: Call, x: Operand, axes: Operand) -> Tensor:
    total = reduction(call, x if is_float(x) else x.astype(I64), axes)
    return (total / max(count(x, _axes(x, axes)), 1)).astype(x.dtype)


@rule("MEAN SUM", QUANTIZED, QUANTIZED_16)
def quantized_mean(call: Call, x: Operand, axes: Operand) -> Tensor:
    """A mean's division goes into the multiplier."""
    multiplier, exponent = map(int, fixed_point(scale_of(x) / scale_of(call.result)))
    terms = count(x, _axes(x, axes)) if call.node.op == "MEAN" else 1
    shift = min(terms.bit_length() - 1, 31 + exponent)
    total = reduction(call, offsets(x), axes)
    return finish(
        multiply_fixed(total, (multiplier << shift) // terms, exponent - shift), call.result
    )


@rule("ARG_MAX ARG_MIN", *NUMBERS, QUANTIZED, QUANTIZED_16, BOOLEAN)
def position_of_best(call: Call, x: Operand, axis: Operand) -> Tensor:
    [along] = _axes(x, axis)
    return arg_best(x, along, call.node.op == "ARG_MAX").astype(call.result.dtype)


@rule("TOPK_V2", *NUMBERS, QUANTIZED, QUANTIZED_16)
def top_k(call: Call, x: Operand, k: Operand) -> list[Tensor]:
    [size] = integers(k, "k")
    require(0 <= size <= x.shape[-1], f"it cannot take {size} of {x.shape[-1]} elements")
    values, places = (each.slice(-1, 0, size) for each in sort(x, -1, descending=True))
    return [values, places.astype(call.results[1].dtype)]


@rule("CUMSUM", *NUMBERS)
def cumulative_sum(call: Call, x: Operand, axis: Operand) -> Tensor:
    options, [along] = call.options("Cumsum"), _axes(x, axis)
    flipped = [along] if options["reverse"] else []
    terms = flip(x, flipped)
    if options["exclusive"]:
        terms = pad(terms, [(1, -1), *[(0, 0)] * (x.rank - along - 1)])
    return flip(cumulative("sum", terms, along), flipped)
