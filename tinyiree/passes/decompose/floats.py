"""Ops that must round with care: `exp2`, `log2` and `fma`.

Two things that floats do exactly make them possible: multiplying by a power of two, and telling
what a sum has lost.
"""

import math

import numpy as np

from tinyiree.ir import Builder, Operation, Value
from tinyiree.ir.types import BF16, F32, F64
from tinyiree.passes.decompose.notation import (
    Tensor,
    copysign,
    exp,
    join,
    log,
    maximum,
    minimum,
    where,
)
from tinyiree.passes.decompose.registry import complex_formula, decomposes, formula, operands

LOG_2 = math.log(2)
NEGLIGIBLE = 300  # a term that is this many bits below the other can only break a tie


def exponent(x: Tensor) -> Tensor:
    """floor(log2(|x|)) as an integer. All subnormals, and zero, count as just below the rest."""
    field = x.bits() << 1 >> (x.limits.nmant + 1)
    return field.astype(_integers_like(x)) - (x.limits.maxexp - 1)


def scaled(x: Tensor, power: Tensor) -> Tensor:
    """x * 2 ** power, by two factors, since one may be out of range where the result is not."""
    half = power.apply("shift_right_arithmetic", 1)
    for part in (half, power - half):
        x = x * ((part + (x.limits.maxexp - 1)) << x.limits.nmant).bitcast(x.dtype)
    return x


def _integers_like(x: Tensor) -> np.dtype:
    return np.dtype(f"i{x.dtype.itemsize}")


@formula("exp2")
def exp2(x: Tensor) -> Tensor:
    """Not exp(x * log(2)): the product's rounding would grow with x, and spoil whole powers."""
    bound = 1.5 * x.limits.maxexp
    x = minimum(maximum(x, -bound), bound)
    whole = x.apply("round_nearest_even")
    return scaled(exp((x - whole) * LOG_2), whole.astype(_integers_like(x)))


@formula("log2")
def log2(x: Tensor) -> Tensor:
    whole = exponent(x * math.sqrt(2))  # of the nearest power of two
    return whole.astype(x.dtype) + log(scaled(x, -whole)) * (1 / LOG_2)


@complex_formula("exp2")
def complex_exp2(z: Tensor) -> Tensor:
    return exp(join(z.real * LOG_2, z.imag * LOG_2))


@complex_formula("log2")
def complex_log2(z: Tensor) -> Tensor:
    natural = log(z)
    return join(natural.real / LOG_2, natural.imag / LOG_2)


@decomposes("fma")
def fused_multiply_add(op: Operation, builder: Builder) -> Value:
    """Follows Boldo and Melquiond's "Emulation of a FMA", so it is exact on any CPU."""
    a, b, c = (each.astype(F64) for each in operands(op, builder))
    if op.result.dtype == F64:
        return _fma_in_f64(a, b, c).value
    result = _to_odd(*_exact_sum(a * b, c))  # f64 has room for the whole product
    if op.result.dtype == BF16:  # which is reached through f32
        near = result.astype(F32)
        result = _to_odd(near, result - near.astype(F64))
    return result.astype(op.result.dtype).value


def _exact_sum(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The rounded sum, and what it has lost."""
    rounded = x + y
    of_y = rounded - x
    return rounded, (x - (rounded - of_y)) + (y - of_y)


def _exact_product(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The rounded product, and what it has lost. Halves of 26 bits multiply exactly."""

    def halves(whole: Tensor) -> tuple[Tensor, Tensor]:
        shifted = whole * (2**27 + 1)
        high = shifted - (shifted - whole)
        return high, whole - high

    rounded, (a, b), (c, d) = x * y, halves(x), halves(y)
    return rounded, a * c - rounded + a * d + b * c + b * d


def _to_odd(x: Tensor, lost: Tensor) -> Tensor:
    """Of the two floats around x + lost, the one whose last bit is 1.

    That bit remembers the loss, so a later rounding to fewer bits cannot take x for a tie.
    """
    bits = x.bits()
    toward_zero = where(copysign(lost.like(1), x.astype(lost.dtype)) * lost < 0, bits - 1, bits)
    return where(abs(lost) > 0, (toward_zero | 1).bitcast(x.dtype), x)


def _sum_of_three(x: Tensor, high: Tensor, low: Tensor) -> tuple[Tensor, Tensor]:
    rounded, lost = _exact_sum(x, high)
    return _exact_sum(rounded, _to_odd(*_exact_sum(lost, low)))


def _fma_in_f64(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    # Scale the product to about 1, so that nothing overflows or underflows on the way.
    of_a, of_b, of_c = exponent(a), exponent(b), exponent(c)
    power = of_a + of_b
    product = _exact_product(scaled(a, -of_a), scaled(b, -of_b))
    result, lost = _sum_of_three(scaled(c, -minimum(power, of_c + NEGLIGIBLE)), *product)
    # A subnormal has fewer bits. Adding the smallest normal number rounds at the right one.
    tiny = copysign(scaled(a.like(a.limits.tiny), -power), result)
    subnormal = copysign(abs(_sum_of_three(tiny, result, lost)[0] - tiny), result)
    result = scaled(where(abs(result) < abs(tiny), subnormal, result), power)

    c_decides = (of_c > power + NEGLIGIBLE) | ~c.apply("is_finite")
    result = where(c == 0, a * b, where(c_decides, c, result))
    is_plain = (a != 0) & (b != 0) & a.apply("is_finite") & b.apply("is_finite")
    return where(is_plain, result, a * b + c)
