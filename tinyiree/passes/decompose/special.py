"""CHLO's functions of real numbers.

The textbook formula for most of them overflows or cancels somewhere. Those here do not.
"""

import math
from fractions import Fraction

from tinyiree.ir.types import F64
from tinyiree.passes.decompose.notation import (
    Tensor,
    atan2,
    copysign,
    exp,
    expm1,
    floor,
    log,
    log1p,
    polynomial,
    sqrt,
    tan,
    where,
)
from tinyiree.passes.decompose.registry import formula

HUGE = 2.0**30  # beyond this, x * x + 1 is x * x


@formula("chlo.tan", at_least=None)
def tangent(x: Tensor) -> Tensor:
    return tan(x)


@formula("chlo.asin")
def asin(x: Tensor) -> Tensor:
    return atan2(x, sqrt((1 - x) * (1 + x)))


@formula("chlo.acos")
def acos(x: Tensor) -> Tensor:
    return atan2(sqrt((1 - x) * (1 + x)), x)


@formula("chlo.atan")
def atan(x: Tensor) -> Tensor:
    return atan2(x, 1)


@formula("chlo.sinh")
def sinh(x: Tensor) -> Tensor:
    size = abs(x)
    grown = expm1(size)
    return copysign(_or_half_exp(size, 0.5 * (grown + grown / (grown + 1))), x)


@formula("chlo.cosh")
def cosh(x: Tensor) -> Tensor:
    size = abs(x)
    grown = exp(size)
    return _or_half_exp(size, 0.5 * (grown + 1 / grown))


def _or_half_exp(size: Tensor, usual: Tensor) -> Tensor:
    """`usual`, except where exp(size) overflows, while half of it may not."""
    root = exp(0.5 * size)
    return where(size > math.log(size.limits.max) - 1, 0.5 * root * root, usual)


@formula("chlo.asinh")
def asinh(x: Tensor) -> Tensor:
    size, square = abs(x), x * x
    usual = log1p(size + square / (1 + sqrt(1 + square)))
    return copysign(where(size > HUGE, log(size) + math.log(2), usual), x)


@formula("chlo.acosh")
def acosh(x: Tensor) -> Tensor:
    excess = x - 1
    return where(x > HUGE, log(x) + math.log(2), log1p(excess + sqrt(excess) * sqrt(x + 1)))


@formula("chlo.atanh")
def atanh(x: Tensor) -> Tensor:
    size = abs(x)
    return copysign(0.5 * log1p(2 * size / (1 - size)), x)


# The coefficients that Mike Giles published in "Approximating the erfinv function".
# fmt: off
ERF_INV_CENTRE = (2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087,
                  -0.00125372503, -0.00417768164, 0.246640727, 1.50140941)
ERF_INV_TAIL = (-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773,
                -0.0076224613, 0.00943887047, 1.00167406, 2.83297682)
# fmt: on


@formula("chlo.erf_inv")
def erf_inv(x: Tensor) -> Tensor:
    """One of two polynomials, as in XLA, so that a seed gives the same normal samples."""
    w = -log1p(-(x * x))
    central = w < 5
    coefficients = [where(central, x.like(a), b) for a, b in zip(ERF_INV_CENTRE, ERF_INV_TAIL)]
    y = polynomial(where(central, w - 2.5, sqrt(w) - 3), coefficients) * x
    if x.dtype == F64:
        y = copysign(_refine_erf_inv(abs(x), abs(y)), x)
    return where(abs(x) == 1, x * math.inf, y)


def _refine_erf_inv(x: Tensor, y: Tensor) -> Tensor:
    """Halley's method, which triples the correct digits of y at each step."""
    rest = 1 - x
    depth = -log(rest)
    # The polynomials end where f32 does. Further out, erfc(y) is near exp(-y²) / (y √π).
    y = where(depth > 16, sqrt(depth - 0.5 * log(math.pi * depth)), y)
    for _ in range(2):
        error = where(x < 0.5, y.apply("chlo.erf") - x, rest - y.apply("chlo.erfc"))
        step = error * exp(y * y) * (math.sqrt(math.pi) / 2)
        y = y - step / (1 + y * step)
    return y


@formula("chlo.bessel_i1e", at_least=F64)
def bessel_i1e(x: Tensor) -> Tensor:
    """exp(-|x|) I₁(x), from the power series near 0 and the asymptotic series far from it."""
    # The series is in (x / 16)², since the coefficients of (x / 2)² are too small for an f32.
    series = [64**k / (math.factorial(k) * math.factorial(k + 1)) for k in range(32)]
    asymptotic = [1 / math.sqrt(2 * math.pi)]
    for k in range(1, 26):
        asymptotic.append(asymptotic[-1] * ((2 * k - 1) ** 2 - 4) / (8 * k))
    size = abs(x)
    half = 0.5 * size
    near = polynomial(half * half / 64, series[::-1]) * half * exp(-size)
    far = polynomial(1 / size, asymptotic[::-1]) / sqrt(size)
    return copysign(where(size < 18, near, far), x)


# The functions below are infinite sums. Each adds its first terms one by one, and the rest by the
# Euler-Maclaurin formula, which needs the Bernoulli numbers B₂, B₄, ...
FIRST_TERMS = 10
BERNOULLI = [
    float(Fraction(each)) for each in ("1/6", "-1/30", "1/42", "-1/30", "5/66", "-691/2730", "7/6")
]


@formula("chlo.digamma", at_least=F64)
def digamma(x: Tensor) -> Tensor:
    positive = where(x < 0, 1 - x, x)
    far = positive + FIRST_TERMS
    inverse_square = 1 / (far * far)
    series = [number / (2 * k) for k, number in enumerate(BERNOULLI, 1)]
    result = log(far) - 0.5 / far - inverse_square * polynomial(inverse_square, series[::-1])
    for k in reversed(range(FIRST_TERMS)):
        result = result - 1 / (positive + k)
    # Reflection. The whole periods come off before the product with π can round.
    fraction = x - x.apply("round_nearest_even")
    result = where(x < 0, result - math.pi / tan(math.pi * fraction), result)
    return where((x <= 0) & (fraction == 0), math.nan, result)


@formula("chlo.zeta", at_least=F64)
def zeta(s: Tensor, q: Tensor) -> Tensor:
    """The sum of (q + k) ** -s over k = 0, 1, 2, ..."""
    fraction, even = q - floor(q), s % 2 == 0
    result = _zeta_of_positive(s, where(q < 0, fraction, q))
    # The terms in which q + k is negative are, but for their sign, a difference of two such sums.
    negative = _zeta_of_positive(s, 1 - fraction) - _zeta_of_positive(s, 1 - q)
    result = where(q < 0, result + where(even, negative, -negative), result)
    result = where((q <= 0) & (fraction == 0), where(even, s.like(math.inf), math.nan), result)
    undefined = (s < 1) | ((q <= 0) & (s != floor(s)))
    return where(s == 1, math.inf, where(undefined, math.nan, result))


def _zeta_of_positive(s: Tensor, q: Tensor) -> Tensor:
    far, exponent = q + FIRST_TERMS, -s
    inverse_square = 1 / (far * far)
    series = s.like(0)
    for k in range(len(BERNOULLI), 0, -1):
        series = series * inverse_square * (s + (2 * k - 1)) * (s + 2 * k)
        series = series + BERNOULLI[k - 1] / math.factorial(2 * k)
    power = far ** (1 - s)
    rest = power * (1 / (s - 1) + 0.5 / far + series * s * inverse_square)
    result = where(power == 0, 0, rest)
    for k in reversed(range(FIRST_TERMS)):
        result = result + (q + k) ** exponent
    return result


@formula("chlo.polygamma", at_least=F64)
def polygamma(n: Tensor, x: Tensor) -> Tensor:
    """The nth derivative of digamma."""
    size = exp((n + 1).apply("chlo.lgamma")) * zeta(n + 1, x)
    result = where(n == 0, digamma(x), where(n % 2 == 0, -size, size))
    return where((n < 0) | (n != floor(n)), math.nan, result)
