"""exp, 1/x and their kin in integers, by the steps of the gemmlowp library, which LiteRT uses.

A number with n `whole` bits lies in [-2 ** n, 2 ** n), and the other bits of its i32 or i16 hold
the fraction. A `high_multiply` adds the whole bits of its operands. With none, 1 is just too large,
and the largest integer stands for it.
"""

import math

import numpy as np

from tinyiree.passes.decompose.notation import Tensor, maximum, minimum, where
from tinyiree.passes.quantized.arithmetic import high_multiply, rounding_shift, shift_right


def _bits(x: Tensor) -> int:
    return 8 * x.dtype.itemsize - 1


def _number(x: Tensor, real: float, whole: int = 0) -> int:
    return min(round(real * 2 ** (_bits(x) - whole)), 2 ** _bits(x) - 1)


def _wide(x: Tensor) -> Tensor:
    return x.astype(np.dtype(f"i{2 * x.dtype.itemsize}"))


def saturate(x: Tensor, dtype: np.dtype) -> Tensor:
    return minimum(maximum(x, np.iinfo(dtype).min), np.iinfo(dtype).max).astype(dtype)


def saturating_shift(x: Tensor, count: int) -> Tensor:
    """Multiplies by 2 ** count."""
    return saturate(_wide(x) << count, x.dtype)


def exp_of_negative(x: Tensor, whole: int) -> Tensor:
    """x is -r - n/4. A Taylor series gives exp(-r), and each bit of n is one known factor."""
    fraction = _bits(x) - whole
    quarter = 1 << fraction - 2
    rest = (x & quarter - 1) - quarter
    y = saturating_shift(rest, whole) + _number(x, 1 / 8)  # the series is around -1/8
    square = high_multiply(y, y)
    terms = rounding_shift(high_multiply(square, square), 2) + high_multiply(square, y)
    terms = y + rounding_shift(high_multiply(terms, _number(x, 1 / 3)) + square, 1)
    centre = _number(x, math.exp(-1 / 8))
    result = saturate(_wide(high_multiply(terms, centre)) + centre, x.dtype)
    for power in range(-2, min(whole, 5)):
        smaller = high_multiply(result, _number(x, math.exp(-(2.0**power))))
        result = where((rest - x) & (1 << fraction + power) != 0, smaller, result)
    if whole > 5:
        result = where(x < _number(x, -32, whole), 0, result)
    return where(x == 0, _number(x, 1), result)


def _two_over_one_plus(x: Tensor) -> Tensor:
    """By three steps of Newton's method, for x in [0, 1]. The result has 2 whole bits."""
    half = ((_wide(x) + _number(x, 1) + 1) >> 1).astype(x.dtype)
    guess = high_multiply(half, _number(x, -32 / 17, 2)) + _number(x, 48 / 17, 2)
    for _ in range(3):
        miss = _number(x, 1, 2) - high_multiply(half, guess)
        guess = guess + saturating_shift(high_multiply(guess, miss), 2)
    return guess


def one_over_one_plus(x: Tensor) -> Tensor:
    return saturating_shift(_two_over_one_plus(x), 1)


def logistic(x: Tensor, whole: int) -> Tensor:
    positive = one_over_one_plus(exp_of_negative(where(x > 0, -x, x), whole))
    return where(x > 0, positive, where(x == 0, _number(x, 0.5), _number(x, 1) - positive))


def tanh(x: Tensor, whole: int) -> Tensor:
    power = exp_of_negative(where(x > 0, -x, x), whole + 1)  # one more whole bit doubles x
    positive = saturating_shift(_two_over_one_plus(power) - _number(x, 1, 2), 2)
    return where(x > 0, positive, where(x == 0, 0, -positive))


def inverse_root(x: Tensor) -> tuple[Tensor, Tensor]:
    """For an i32, a multiplier m and a count n such that 1 / sqrt(x) is m / 2 ** (31 + n)."""
    pairs = shift_right(x.apply("count_leading_zeros") - 1, 1) - 1
    scaled = where(pairs < 0, x >> 2, x << 2 * pairs)  # now in [2 ** 27, 2 ** 29)
    half, guess = rounding_shift(scaled >> 1, 1), x.like(_number(x, 1, 3))
    for _ in range(5):
        cube = saturating_shift(high_multiply(high_multiply(guess, guess), guess), 6)
        step = high_multiply(guess, _number(x, 1.5, 3)) - high_multiply(half, cube)
        guess = saturating_shift(step, 3)
    count = 11 - pairs
    multiplier = high_multiply(guess, _number(x, math.sqrt(0.5))) << maximum(-count, 0)
    return where(x <= 1, _number(x, 1), multiplier), where(x <= 1, 0, maximum(count, 0))


def times_inverse_root(x: Tensor, square: Tensor, bits: int) -> Tensor:
    """x * 2 ** bits / sqrt(square)."""
    multiplier, count = inverse_root(square)
    product = high_multiply(x << maximum(bits - count, 0), multiplier)
    return rounding_shift(product, maximum(count - bits, 0))
