"""Arithmetic and rounding. Integers wrap, and f16 and bf16 round after each op."""

from fractions import Fraction

import ml_dtypes
import numpy as np
from numpy import ndarray as Array

from tinyiree.ir.ops.elementwise import elementwise
from tinyiree.ir.ops.numerics import part_type, widened
from tinyiree.ir.types import F64, kind


@elementwise("stablehlo.add", "biufc", 2)
def add(x: Array, y: Array) -> Array:
    """The sum; `or` for booleans."""
    return np.add(x, y)


@elementwise("stablehlo.subtract", "iufc", 2)
def subtract(x: Array, y: Array) -> Array:
    """The difference."""
    return np.subtract(x, y)


@elementwise("stablehlo.multiply", "biufc", 2)
def multiply(x: Array, y: Array) -> Array:
    """The product; `and` for booleans."""
    return np.multiply(x, y)


@elementwise("stablehlo.fma", "f", 3)
def fma(x: Array, y: Array, z: Array) -> Array:
    """`x * y + z`, rounded once."""
    dtype, (x, y, z) = x.dtype, np.broadcast_arrays(*map(widened, (x, y, z)))
    has_finite_product = np.isfinite(x) & np.isfinite(y)
    result = np.where(has_finite_product & np.isinf(z), z, x * y + z)
    # For narrower floats, f64 is good enough unless it lands near a tie. The rest takes fractions.
    margin = result * float(ml_dtypes.finfo(dtype).eps) / 256
    in_doubt = (dtype == F64) | ((result - margin).astype(dtype) != (result + margin).astype(dtype))
    for index in np.flatnonzero(in_doubt & has_finite_product & np.isfinite(z)):
        if exact := Fraction(x.flat[index]) * Fraction(y.flat[index]) + Fraction(z.flat[index]):
            result.flat[index] = _nearest(exact, dtype)
    return result


def _nearest(number: Fraction, dtype: np.dtype) -> float:
    """Rounds a fraction whose denominator is a power of two."""
    limits = ml_dtypes.finfo(dtype)
    exponent = number.numerator.bit_length() - number.denominator.bit_length()
    last_place = max(exponent, limits.minexp) - limits.nmant
    size = np.ldexp(float(round(abs(number) / Fraction(2) ** last_place)), last_place)
    return size if number > 0 else -size


@elementwise("chlo.square", "iufc")
def square(x: Array) -> Array:
    """`x * x`."""
    return np.multiply(x, x)


@elementwise("tinyiree.multiply_high", "i", 2)
def multiply_high(x: Array, y: Array) -> Array:
    """The first times the fraction `y / 2 ** 31`, to the nearest, with ties going up. It is made
    only for `i32`, and for a `y` that is not negative."""
    return (x.astype(np.int64) * y + 2**30) >> 31


@elementwise("chlo.mulhi", "iu", 2)
def mulhi(x: Array, y: Array) -> Array:
    """The high half of the product at twice the width."""
    return np.asarray((x.astype(object) * y.astype(object)) >> (8 * x.itemsize), x.dtype)


@elementwise("stablehlo.divide", "iufc", 2, wide=True)
def divide(x: Array, y: Array) -> Array:
    """The quotient. For integers it rounds toward zero, and `x / 0` has all bits set."""
    if kind(x.dtype) in "fc":
        return x / y
    return np.where(y == 0, ~np.zeros_like(x), np.subtract(x, np.fmod(x, y)) // y)


@elementwise("stablehlo.remainder", "iuf", 2, wide=True, undefined="c")
def remainder(x: Array, y: Array) -> Array:
    """The remainder, with the sign of `x`. For integers, `x % 0` is `x`."""
    return np.fmod(x, y) if kind(x.dtype) == "f" else np.where(y == 0, x, np.fmod(x, y))


@elementwise("stablehlo.power", "iufc", 2, wide=True)
def power(x: Array, y: Array) -> Array:
    """`x` to the `y`. A negative integer exponent gives 0, unless the base is 1 or -1."""
    if kind(x.dtype) in "fc":
        # For a lone exponent of 0.5 NumPy takes a square root, which differs at -0 and -inf.
        return np.float_power(x, y)
    exact = np.power(x, np.where(y < 0, y & 1, y))
    return np.where((y < 0) & (np.abs(x) != 1), 0, exact)


@elementwise("stablehlo.negate", "iufc")
def negate(x: Array) -> Array:
    """`-x`."""
    return np.negative(x)


@elementwise("stablehlo.abs", "ifc", result=part_type)
def absolute(x: Array) -> Array:
    """The absolute value, which for a complex number is real."""
    return np.abs(widened(x) if kind(x.dtype) == "c" else x)


@elementwise("stablehlo.sign", "ifc")
def sign(x: Array) -> Array:
    """`x / abs(x)`. Zeros and NaN stay as they are."""
    x = widened(x)
    if kind(x.dtype) == "c":
        unit = np.where(np.isnan(x), complex(np.nan, np.nan), x / np.abs(x))
        return np.where(x == 0, x, unit)
    return np.where(x == 0, x, np.sign(x))


@elementwise("stablehlo.floor", "f")
def floor(x: Array) -> Array:
    """Rounds down."""
    return np.floor(x)


@elementwise("stablehlo.ceil", "f")
def ceil(x: Array) -> Array:
    """Rounds up."""
    return np.ceil(x)


@elementwise("stablehlo.round_nearest_even", "f")
def round_nearest_even(x: Array) -> Array:
    """Rounds to the nearest integer, and a tie to the even one."""
    return np.rint(x)


@elementwise("stablehlo.round_nearest_afz", "f")
def round_nearest_afz(x: Array) -> Array:
    """Rounds to the nearest integer, and a tie away from zero."""
    whole = np.trunc(x)  # floor(x + 0.5) would be wrong just below a half, where the sum rounds up
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


@elementwise("chlo.next_after", "f", 2)
def next_after(x: Array, y: Array) -> Array:
    """The neighbour of `x` in the direction of `y`."""
    return np.where(x == y, y, np.nextafter(x, y))
