"""exp, log, tanh and their relatives.

A call to the C library handles one number at a time. The f32 functions that models use most are
therefore polynomials, which work on whole vectors. Their coefficients are minimax fits on the
stated ranges, lowest power first, and the results are within 6 units in the last place.
"""

import math
from collections.abc import Callable, Sequence
from functools import wraps

from tinyiree.tiles.primitives import (
    Tile,
    absolute,
    bitcast,
    convert,
    f32,
    f64,
    fma,
    i32,
    ldexp,
    libm,
    rint,
    where,
)

# log(2) in two parts. The first has few bits, so that its product with an exponent is exact.
LOG_2_HIGH, LOG_2_LOW = 0.693359375, math.log(2) - 0.693359375

# (exp(r) - 1 - r) / r^2, for |r| < 0.36
EXP = 0.4999999, 0.16666497, 0.04166867, 0.008371496, 0.0013808848
# (log(1 + f) - f) / f^2, for 1 + f between sqrt(1/2) and sqrt(2)
LOG = (
    *(-0.49999988, 0.33333325, -0.25001585, 0.20001988, -0.16608995),
    *(0.14181472, -0.13243385, 0.12906967, -0.07623956),
)
# tanh(x) / x as a ratio of polynomials in x^2, for |x| < 9.1
TANH_ABOVE = 1.0, 0.13374458, 0.0034877902, 2.048085e-05, 1.317707e-08
TANH_BELOW = 1.0, 0.4670777, 0.02584731, 0.00032728864, 7.703857e-07
# erf(x) / x in x^2, for |x| < 1
ERF = 1.1283791, -0.37612626, 0.112835854, -0.026853813, 0.0051883296, -0.0008010208, 7.8539066e-05
# The eighth root of erfc(x) in x - 1, for x from 1 to 4. It is only good for 1 - erfc(x).
ERFC_ROOT = (
    *(0.7935802, -0.26178005, -0.040441427, 0.018629607),
    *(0.002824884, -0.0015705893, 0.00014983721),
)
# erfc(x) * exp(x^2) / t in t - 1/2, where t = 2 / (2 + x), for x from 0 to 10.1
ERFC = (
    *(0.51079136, 0.6871609, 0.55894303, 0.14574361, -0.17202252),
    *(-0.10296341, 0.09737338, 0.046486937, -0.06773146, 0.011981572),
)
# 1 / (2 pi) in pieces of 29 bits, so that the product of each with an f32 is exact as an f64.
TURNS_PER_RADIAN = tuple(
    bits / 2 ** (31 + 29 * n)
    for n, bits in enumerate(
        (0x145F306D, 0x19391054, 0x14FE13AB, 0x1D1F534D, 0x1B81B6C5, 0x05664F10, 0x1C820FF2)
    )
)
# Taylor series: sin(2 pi t) / t in t^2, for |t| <= 1/4, and (exp(x) - 1 - x) / x^2, for |x| < 1
SINE = tuple((-1) ** n * math.tau ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(7))
EXPM1 = tuple(1 / math.factorial(n) for n in range(2, 12))


def from_library(name: str) -> Callable[..., Tile]:
    def function(*arguments: Tile) -> Tile:
        return convert(libm(name, *map(f64, arguments)), arguments[0].dtype)

    function.__name__ = name
    return function


atan2, cbrt, fmod, lgamma, power = map(from_library, ("atan2", "cbrt", "fmod", "lgamma", "pow"))


def for_f32(approximation: Callable[[Tile], Tile]) -> Callable[[Tile], Tile]:
    """Uses the decorated function for f32, and its namesake in the C library for f64."""
    exact = from_library(approximation.__name__)
    return wraps(approximation)(lambda x: approximation(x) if x.dtype == f32.dtype else exact(x))


def polynomial(x: Tile, coefficients: Sequence[float]) -> Tile:
    total = convert(coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def clip(x: Tile, low: float, high: float) -> Tile:
    """Lets NaN through, and is one instruction a side."""
    x = where(x < low, low, x)
    return where(x > high, high, x)


def _exp(x: Tile, correction: Tile | None = None) -> Tile:
    """exp(x + correction) = 2^n * exp(r), where n is an integer and r is small."""
    shifter = 1.5 * 2**23  # from 2^23 on, an f32 has no fraction, so adding this rounds
    n = fma(x if correction is None else x + correction, 1 / math.log(2), shifter) - shifter
    r = fma(n, -LOG_2_LOW, fma(n, -LOG_2_HIGH, x))
    r = r if correction is None else r + correction
    return ldexp(polynomial(r, (1.0, 1.0, *EXP)), n)


@for_f32
def exp(x: Tile) -> Tile:
    return _exp(clip(x, -105.0, 89.0))


def decay(x: Tile) -> Tile:
    """exp(x) for an f32 that is not above 0, as in a softmax. What would be subnormal is 0."""
    x = where(x < -88.0, -88.0, x)
    shifter = 1.5 * 2**23 + 127  # leaves the biased exponent in the low bits
    shifted = fma(x, 1 / math.log(2), shifter)
    n = shifted - shifter
    r = fma(n, -LOG_2_LOW, fma(n, -LOG_2_HIGH, x))
    return polynomial(r, (1.0, 1.0, *EXP)) * bitcast(bitcast(shifted, i32) << 23, f32)


@for_f32
def expm1(x: Tile) -> Tile:
    near = where(x == 0.0, x, fma(x * x, polynomial(x, EXPM1), x))
    return where(absolute(x) < 1.0, near, exp(x) - 1.0)


@for_f32
def log(x: Tile) -> Tile:
    """log(2^n * (1 + f)) = n * log(2) + log(1 + f)"""
    subnormal = x < 2.0**-126
    bits = bitcast(where(subnormal, x * 2.0**23, x), i32)
    exponent = (bits - 0x3F3504F3) >> 23  # those are the bits of sqrt(1/2)
    f = bitcast(bits - (exponent << 23), f32) - 1.0
    n = f32(where(subnormal, exponent - 23, exponent))
    result = fma(n, LOG_2_HIGH, fma(f * f, polynomial(f, LOG), n * LOG_2_LOW) + f)
    special = where(x == 0.0, -math.inf, where(x < 0.0, math.nan, x))
    return where((x > 0.0) & (x < math.inf), result, special)


@for_f32
def log1p(x: Tile) -> Tile:
    rounded = x + 1.0
    kept = rounded - 1.0  # what the addition left of x; the ratio below makes up for the rest
    return where((kept == 0.0) | (x == math.inf), x, log(rounded) * (x / kept))


@for_f32
def tanh(x: Tile) -> Tile:
    square = x * x
    ratio = x * polynomial(square, TANH_ABOVE) / polynomial(square, TANH_BELOW)
    # Up to here the ratio stays below 1. Beyond, tanh is 1 to within 4 units in the last place.
    return where(square > 64.0, _with_sign_of(x, f32(1.0)), ratio)


@for_f32
def erfc(x: Tile) -> Tile:
    size = absolute(x)
    size = where(size > 10.1, 10.1, size)
    t = 2.0 / (size + 2.0)
    # exp would magnify the rounding error of x^2, so square the upper 12 bits exactly.
    upper = bitcast(bitcast(size, i32) & -4096, f32)
    bell = _exp(-upper * upper, (upper - size) * (upper + size))
    tail = t * polynomial(t - 0.5, ERFC) * bell
    return where(x < 0.0, 2.0 - tail, tail)


@for_f32
def erf(x: Tile) -> Tile:
    size = absolute(x)
    tail = polynomial(where(size > 4.0, 4.0, size) - 1.0, ERFC_ROOT)
    for _ in range(3):
        tail = tail * tail
    far = _with_sign_of(x, 1.0 - tail)
    return where(size < 1.0, x * polynomial(x * x, ERF), far)


def _sine(x: Tile, turns: float) -> Tile:
    """sin(x + turns * 2 pi), as an f64. Whole turns drop out exactly, however large x is."""
    wide, angle = f64(x), f64(0.0)
    for piece in TURNS_PER_RADIAN:
        product = wide * piece
        angle = angle + (product - rint(product))
    angle = angle - rint(angle + turns) + turns
    angle = where(angle > 0.25, 0.5 - angle, where(angle < -0.25, -0.5 - angle, angle))
    return angle * polynomial(angle * angle, SINE)


@for_f32
def sin(x: Tile) -> Tile:
    return where(x == 0.0, x, f32(_sine(x, 0.0)))


@for_f32
def cos(x: Tile) -> Tile:
    return f32(_sine(x, 0.25))


@for_f32
def tan(x: Tile) -> Tile:
    return where(x == 0.0, x, f32(_sine(x, 0.0) / _sine(x, 0.25)))


def _with_sign_of(x: Tile, size: Tile) -> Tile:
    return bitcast(bitcast(size, i32) | (bitcast(x, i32) & -(2**31)), f32)
