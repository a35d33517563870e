"""Roots, exponentials, trigonometry and special functions.

All are computed in double precision and rounded once, so that the oracle is more accurate than
any kernel that it judges.
"""

from types import ModuleType

import numpy as np
from numpy import ndarray as Array

from tinyiree.ir.ops.elementwise import elementwise
from tinyiree.system.interrupts import uninterrupted


def _special() -> ModuleType:
    with uninterrupted():
        import scipy.special  # slow to import, and most programs never need it

    return scipy.special


@elementwise("stablehlo.sqrt", "fc", wide=True)
def sqrt(x: Array) -> Array:
    """The square root."""
    return np.sqrt(x)


@elementwise("stablehlo.rsqrt", "fc", wide=True)
def rsqrt(x: Array) -> Array:
    """`1 / sqrt(x)`."""
    return 1 / np.sqrt(x)


@elementwise("stablehlo.cbrt", "fc", wide=True)
def cbrt(x: Array) -> Array:
    """The cube root."""
    return x ** (1 / 3) if np.iscomplexobj(x) else np.cbrt(x)


@elementwise("stablehlo.exponential", "fc", wide=True)
def exponential(x: Array) -> Array:
    """`e` to the `x`."""
    return np.exp(x)


@elementwise("stablehlo.exponential_minus_one", "fc", wide=True)
def exponential_minus_one(x: Array) -> Array:
    """`exp(x) - 1`, accurate near 0."""
    return np.expm1(x)


@elementwise("stablehlo.exp2", "fc", wide=True)
def exp2(x: Array) -> Array:
    """2 to the `x`."""
    return np.exp2(x)


@elementwise("stablehlo.log2", "fc", wide=True)
def log2(x: Array) -> Array:
    """The logarithm to base 2."""
    return np.log2(x)


@elementwise("stablehlo.log", "fc", wide=True)
def log(x: Array) -> Array:
    """The natural logarithm."""
    return np.log(x)


@elementwise("stablehlo.log_plus_one", "fc", wide=True)
def log_plus_one(x: Array) -> Array:
    """`log(1 + x)`, accurate near 0."""
    return _special().log1p(x) if np.iscomplexobj(x) else np.log1p(x)


@elementwise("stablehlo.logistic", "fc", wide=True)
def logistic(x: Array) -> Array:
    """`1 / (1 + exp(-x))`."""
    return 1 / (1 + np.exp(-x))


@elementwise("stablehlo.sine", "fc", wide=True)
def sine(x: Array) -> Array:
    """The sine."""
    return np.sin(x)


@elementwise("stablehlo.cosine", "fc", wide=True)
def cosine(x: Array) -> Array:
    """The cosine."""
    return np.cos(x)


@elementwise("chlo.tan", "fc", wide=True)
@elementwise("stablehlo.tan", "fc", wide=True)
def tan(x: Array) -> Array:
    """The tangent."""
    return np.tan(x)


@elementwise("stablehlo.tanh", "fc", wide=True)
def tanh(x: Array) -> Array:
    """The hyperbolic tangent."""
    return np.tanh(x)


@elementwise("stablehlo.atan2", "fc", 2, wide=True)
def atan2(y: Array, x: Array) -> Array:
    """The angle of the point whose `y` and `x` are the operands, in that order."""
    if np.iscomplexobj(x):
        return -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y))
    return np.arctan2(y, x)


@elementwise("chlo.asin", "fc", wide=True)
def asin(x: Array) -> Array:
    """The inverse sine."""
    return np.arcsin(x)


@elementwise("chlo.acos", "fc", wide=True)
def acos(x: Array) -> Array:
    """The inverse cosine."""
    return np.arccos(x)


@elementwise("chlo.atan", "fc", wide=True)
def atan(x: Array) -> Array:
    """The inverse tangent."""
    return np.arctan(x)


@elementwise("chlo.sinh", "fc", wide=True)
def sinh(x: Array) -> Array:
    """The hyperbolic sine."""
    return np.sinh(x)


@elementwise("chlo.cosh", "fc", wide=True)
def cosh(x: Array) -> Array:
    """The hyperbolic cosine."""
    return np.cosh(x)


@elementwise("chlo.asinh", "fc", wide=True)
def asinh(x: Array) -> Array:
    """The inverse hyperbolic sine."""
    return np.arcsinh(x)


@elementwise("chlo.acosh", "fc", wide=True)
def acosh(x: Array) -> Array:
    """The inverse hyperbolic cosine."""
    return np.arccosh(x)


@elementwise("chlo.atanh", "fc", wide=True)
def atanh(x: Array) -> Array:
    """The inverse hyperbolic tangent."""
    return np.arctanh(x)


@elementwise("chlo.erf", "f", wide=True)
def erf(x: Array) -> Array:
    """The error function."""
    return _special().erf(x)


@elementwise("chlo.erfc", "f", wide=True)
def erfc(x: Array) -> Array:
    """`1 - erf(x)`, accurate for large `x`."""
    return _special().erfc(x)


@elementwise("chlo.erf_inv", "f", wide=True)
def erf_inv(x: Array) -> Array:
    """The inverse of `erf`."""
    return _special().erfinv(x)


@elementwise("chlo.lgamma", "f", wide=True)
def lgamma(x: Array) -> Array:
    """`log(abs(gamma(x)))`."""
    return np.where(np.isinf(x), np.inf, _special().gammaln(x))


@elementwise("chlo.digamma", "f", wide=True)
def digamma(x: Array) -> Array:
    """The derivative of `lgamma`; NaN at its poles."""
    return np.where(x == 0, np.nan, _special().digamma(x))


@elementwise("chlo.zeta", "f", 2, wide=True)
def zeta(x: Array, q: Array) -> Array:
    """The Hurwitz zeta function: the sum of `(k + q) ** -x` over `k` from 0."""
    # At a pole, the limits from the two sides agree only for an even exponent.
    is_pole = (q <= 0) & (q == np.floor(q))
    return np.where(is_pole & (x > 1), np.where(x % 2 == 0, np.inf, np.nan), _special().zeta(x, q))


@elementwise("chlo.polygamma", "f", 2, wide=True)
def polygamma(n: Array, x: Array) -> Array:
    """The `n`th derivative of `digamma`; NaN unless `n` is a natural number."""
    derivative = (-1.0) ** (n + 1) * _special().gamma(n + 1) * zeta(n + 1, x)
    return np.where((n < 0) | (n != np.floor(n)), np.nan, np.where(n == 0, digamma(x), derivative))


@elementwise("chlo.bessel_i1e", "f", wide=True)
def bessel_i1e(x: Array) -> Array:
    """The modified Bessel function of order 1, times `exp(-abs(x))`."""
    return _special().i1e(x)
