"""The integer arithmetic of quantized networks, in which q stands for `scale * (q - zero_point)`.

A layer multiplies its stored integers into i32 (`accumulate`), multiplies that by a ratio of scales
(`rescale` or `rescale_once`), and adds the result's zero point (`narrow`).

A scale or a zero point is a number, or an array that broadcasts against the tensor as in NumPy.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from tinyiree.ir.types import F64, I32, I64
from tinyiree.passes.decompose.notation import (
    Tensor,
    broadcast_together,
    maximum,
    minimum,
    total,
    where,
)


def numbers(x: Tensor, elements: "Tensor | ArrayLike") -> Tensor:
    """A constant of x's element type. If all elements are equal, it stores only one."""
    if isinstance(elements, Tensor):
        return elements.astype(x.dtype)
    array = np.asarray(elements).astype(x.dtype)
    if array.size and (array == array.flat[0]).all():
        return x.wrap(x.builder.like(x.value, array.flat[0]))
    return x.wrap(x.builder.constant(array))


def centred(x: Tensor, zero_point: ArrayLike, dtype: np.dtype = I32) -> Tensor:
    wide = x.astype(dtype)
    return wide - numbers(wide, zero_point) if np.any(zero_point) else wide


def sums(x: Tensor, axes: Sequence[int]) -> Tensor:
    """In i32. Those of weights are taken here, so that no wide copy of the weights is made."""
    if (known := x.value.constant) is not None:
        return x.wrap(x.builder.constant(known.sum(tuple(axes), I32)))
    return total(x.astype(I32), axes)


def accumulate(
    products: Tensor,
    count: int,
    input_zero: Tensor | int,
    weight_zero: Tensor | np.ndarray | int,
    input_sums: Callable[[], Tensor],
    weight_sums: Callable[[], Tensor],
    bias: Tensor | None = None,
) -> Tensor:
    """Σ (x - zx)(w - zw) + bias, from the `products` Σ x w, which have `count` terms each.

    Multiplied out, that is Σ x w - zw Σ x + (bias - zx Σ w + count zx zw). The operands stay 8 bits
    wide, the bracket folds to one constant, and symmetric weights (zw = 0) need no Σ x. An input
    must have been padded with its zero point, which stands for 0. A zero point that is computed
    as the model runs is a tensor of i32.
    """
    if isinstance(input_zero, Tensor) or input_zero:
        summed = weight_sums()
        correction = (numbers(summed, weight_zero * count) - summed) * input_zero
        bias = correction if bias is None else correction + bias
    if isinstance(weight_zero, Tensor) or np.any(weight_zero):
        summed = input_sums()
        products = products - summed * numbers(summed, weight_zero)
    return products if bias is None else products + bias


def shift_right(x: Tensor, count: "Tensor | ArrayLike") -> Tensor:
    """Divides by 2 ** count, rounding down."""
    x, count = broadcast_together(x, numbers(x, count))
    return x.apply("shift_right_arithmetic", count)


def rounding_shift(x: Tensor, count: "Tensor | ArrayLike") -> Tensor:
    """Divides by 2 ** count, to the nearest. Ties go away from zero."""
    if isinstance(count, Tensor):
        mask = (x.like(1) << numbers(x, count)) - 1
    elif np.any(count):
        mask = numbers(x, (1 << np.asarray(count, I64)) - 1)
    else:
        return x
    half = (mask >> 1) + (x < 0).astype(x.dtype)
    return shift_right(x, count) + ((x & mask) > half).astype(x.dtype)


def high_multiply(x: Tensor, y: "Tensor | ArrayLike") -> Tensor:
    """x times the fraction y / 2 ** 31 (2 ** 15 for i16), to the nearest. Ties go up.

    This is Arm's "rounding doubling high multiply", but for -1 times -1, which wraps.
    """
    wide, bits = x.astype(np.dtype(f"i{2 * x.dtype.itemsize}")), 8 * x.dtype.itemsize - 1
    return shift_right(wide * numbers(wide, y) + (1 << bits - 1), bits).astype(x.dtype)


def fixed_point(scale: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """A multiplier of 31 bits and an exponent: scale is multiplier / 2 ** 31 * 2 ** exponent."""
    fraction, exponent = np.frexp(np.asarray(scale, F64))
    multiplier = (np.sign(fraction) * np.floor(abs(fraction) * 2**31 + 0.5)).astype(I64)
    carry = multiplier == 2**31
    multiplier, exponent = multiplier >> carry, exponent.astype(I64) + carry
    return multiplier * (exponent >= -31), exponent * (exponent >= -31)


def multiply_fixed(
    x: Tensor, multiplier: ArrayLike, exponent: ArrayLike, offset: int = 0, is_relu: bool = False
) -> Tensor:
    """Adds `offset` at the end. With `is_relu`, a result below that need only stay below it."""
    left, right = np.maximum(exponent, 0), np.maximum(np.negative(exponent), 0).astype(I64)
    x = high_multiply(x << numbers(x, left) if left.any() else x, multiplier)
    # The product is no larger than the multiplier. So there is mostly room to round by adding.
    addend = (1 << right >> 1) + (offset << right)
    has_room = x.dtype == I32 and (np.abs(multiplier) + np.abs(addend) + 1 < 2**31).all()
    if not has_room or not (is_relu or right.all()):
        return rounding_shift(x, right) + offset if offset else rounding_shift(x, right)
    ties_away = x if is_relu else x + shift_right(x, 31)
    return shift_right(ties_away + numbers(x, addend), right)


def rescale(x: Tensor, scale: ArrayLike) -> Tensor:
    """An i32 times a real number, as phones compute it. It rounds twice."""
    return multiply_fixed(x, *fixed_point(scale))


def rescale_once(x: Tensor, scale: ArrayLike) -> Tensor:
    """C's `round((double) x * scale)` as an i64, to the bit but without f64. 0 < scale < 2 ** 25.

    The scale's 53 bits are multiplied in two halves, since the product has up to 84.
    """
    fraction, exponent = np.frexp(np.asarray(scale, F64))
    upper, lower = np.divmod((fraction * 2**53).astype(I64), 2**26)
    size = abs(x.astype(I64))
    high, low = size * numbers(size, upper), size * numbers(size, lower)
    # An f64 keeps 53 bits of the product, and rounding to those can lift it onto a tie.
    half_of_last_bit = size.like(1) << (36 - (high + (low >> 26)).apply("count_leading_zeros"))
    product, count = high + ((low + half_of_last_bit) >> 26), np.minimum(27 - exponent, 62)
    rounded = ((product >> numbers(size, count - 1)) + 1) >> 1
    return where(x < 0, -rounded, rounded)


def narrow(
    x: Tensor, zero_point: ArrayLike, dtype: np.dtype, bounds: tuple[int, int] | None = None
) -> Tensor:
    """Adds the zero point and saturates. A ReLU costs nothing: it only moves the `bounds`."""
    low, high = bounds or (np.iinfo(dtype).min, np.iinfo(dtype).max)
    x = x + numbers(x, zero_point) if np.any(zero_point) else x
    return minimum(maximum(x, low), high).astype(dtype)


def requantize(
    x: Tensor, scale: ArrayLike, zero_point: int, dtype: np.dtype, bounds: tuple[int, int]
) -> Tensor:
    """`rescale` and then `narrow`, in fewer ops."""
    steps = multiply_fixed(x, *fixed_point(scale), zero_point, is_relu=bounds[0] >= zero_point)
    return narrow(steps, 0, dtype, bounds)


def all_values(dtype: np.dtype) -> np.ndarray:
    """Those of a narrow integer type, in the order of a table for `look_up`."""
    return np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)


def look_up(x: Tensor, table: np.ndarray) -> Tensor:
    """Any function of one narrow integer, given its result for each of `all_values`."""
    return x.wrap(x.builder.constant(table)).apply(
        "gather",
        centred(x, np.iinfo(x.dtype).min),
        collapsed_slice_dims=[0],
        start_index_map=[0],
        index_vector_dim=x.rank,
        slice_sizes=[1],
    )
