"""Ops that work on the bits of a number."""

import math

import numpy as np

from tinyiree.ir import Builder, Operation, Value
from tinyiree.ir.types import BOOL, kind
from tinyiree.passes.decompose.notation import (
    Tensor,
    copysign,
    iota,
    sign_bit,
    total,
    unsigned,
    where,
)
from tinyiree.passes.decompose.registry import decomposes, formula, operands


@decomposes("compare")
def compare_in_total_order(op: Operation, builder: Builder) -> Value | None:
    if op["compare_type"] != "TOTALORDER":
        return None
    x, y = map(rank_in_total_order, operands(op, builder))
    return x.apply("compare", y, comparison_direction=op["comparison_direction"]).value


def rank_in_total_order(x: Tensor) -> Tensor:
    """Read as integers, floats are in order already, except that negative ones run backwards."""
    bits = x.bitcast(np.dtype(f"i{x.dtype.itemsize}"))
    return where(bits < 0, bits ^ (sign_bit(x.dtype) - 1), bits)


@formula("chlo.next_after", at_least=None)
def next_after(x: Tensor, target: Tensor) -> Tensor:
    bits = x.bits()
    away_from_zero = (target > x) == (x > 0)
    neighbour = where(away_from_zero, bits + 1, bits - 1).bitcast(x.dtype)
    smallest = bits.like(1).bitcast(x.dtype)
    neighbour = where(x == 0, copysign(smallest, target), neighbour)
    return where((x < target) | (x > target), neighbour, where(x == target, target, math.nan))


@decomposes("reduce_precision")
def reduce_precision(op: Operation, builder: Builder) -> Value:
    (x,) = operands(op, builder)
    bits, limits = x.bits(), x.limits
    if (dropped := limits.nmant - op["mantissa_bits"]) > 0:
        # Adding just under half a unit, and the last bit that stays, rounds ties to even.
        bits = bits + ((1 << (dropped - 1)) - 1) + ((bits >> dropped) & 1)
        bits = bits >> dropped << dropped
    if op["exponent_bits"] < limits.nexp:
        bias, new_bias = (2 ** (count - 1) - 1 for count in (limits.nexp, op["exponent_bits"]))
        exponent = bits << 1 >> (limits.nmant + 1)
        zero = bits & sign_bit(x.dtype)
        infinity = zero | ((2**limits.nexp - 1) << limits.nmant)
        bits = where(exponent > bias + new_bias, infinity, bits)
        bits = where(exponent <= bias - new_bias, zero, bits)
    not_a_number = x if op["mantissa_bits"] else math.inf  # NaN needs a bit of mantissa
    return where(x == x, bits.bitcast(x.dtype), not_a_number).value


@decomposes("bitcast_convert")
def bitcast_between_widths(op: Operation, builder: Builder) -> Value | None:
    """The narrow side has one more axis, which counts the pieces from the lowest bits up."""
    (x,) = operands(op, builder)
    result = op.result
    if x.rank == result.rank:
        return None
    narrow, wide = (result, x.value) if result.rank > x.rank else (x.value, result)
    word = unsigned(wide.dtype)
    shifts = iota(builder, narrow.shape, -1, word) * (8 * word.itemsize // narrow.shape[-1])
    if wide is result:
        pieces = (x if x.dtype == BOOL else x.bits()).astype(word)
        return total(pieces << shifts, [wide.rank]).bitcast(result.dtype).value
    pieces = x.bits().broadcast(narrow.shape, range(wide.rank)) >> shifts
    if result.dtype == BOOL:
        return ((pieces & 1) == 1).value
    return pieces.astype(unsigned(result.dtype)).bitcast(result.dtype).value


@formula("chlo.mulhi")
def multiply_high(x: Tensor, y: Tensor) -> Tensor:
    """The upper half of the full product."""
    if x.dtype.itemsize < 8:
        wide = np.dtype(f"{kind(x.dtype)}{2 * x.dtype.itemsize}")
        return (x.astype(wide) * y.astype(wide)) >> (8 * x.dtype.itemsize)
    # There is no wider type, so multiply as on paper, with two digits of 32 bits.
    a, b, digit = x.bits(), y.bits(), 2**32 - 1
    a_high, a_low, b_high, b_low = a >> 32, a & digit, b >> 32, b & digit
    first = a_high * b_low + ((a_low * b_low) >> 32)
    second = a_low * b_high + (first & digit)
    high = (a_high * b_high + (first >> 32) + (second >> 32)).bitcast(x.dtype)
    if kind(x.dtype) == "u":
        return high
    return high - where(x < 0, y, 0) - where(y < 0, x, 0)  # a negative factor was 2**64 too large
