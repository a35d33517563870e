"""Combining the elements along axes: into one, into running results, or into sorted order."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tinyiree.frontends.arrays.arithmetic import is_float, is_nan, nonzero
from tinyiree.frontends.arrays.shapes import full, positive_axes
from tinyiree.ir import Builder, Region, TensorType, Value
from tinyiree.ir.types import I64, kind
from tinyiree.passes.decompose.notation import Tensor, iota, maximum, minimum, where

Combine = Callable[..., Tensor | Sequence[Tensor]]
NOWHERE = np.iinfo(I64).max  # a position that loses every tie


def scalar_region(builder: Builder, dtypes: Iterable[np.dtype], function: Combine) -> Region:
    """A Python function of scalars, as the region of a `reduce`, a `scatter` or a `sort`."""

    def fill(inner: Builder, *arguments: Value) -> list[Value]:
        results = function(*(Tensor(inner, value) for value in arguments))
        return [each.value for each in ([results] if isinstance(results, Tensor) else results)]

    return builder.region([TensorType((), dtype) for dtype in dtypes], fill)


def combine_with(
    name: str, tensors: Sequence[Tensor], combine: Combine, initial: Sequence[Any], **layout: Any
) -> list[Tensor]:
    """A `reduce` or a `reduce_window`. `combine` takes an element of each tensor, twice over."""
    builder = tensors[0].builder
    starts = [full(builder, (), start, x.dtype) for x, start in zip(tensors, initial)]
    body = scalar_region(builder, [x.dtype for x in tensors] * 2, combine)
    operands = [each.value for each in (*tensors, *starts)]
    return [Tensor(builder, v) for v in builder.ops(name, *operands, regions=[body], **layout)]


def extreme(dtype: np.dtype, highest: bool) -> Any:
    if kind(dtype) in "iu":
        return np.iinfo(dtype).max if highest else np.iinfo(dtype).min
    return highest if kind(dtype) == "b" else math.inf if highest else -math.inf


def monoid(name: str, dtype: np.dtype) -> tuple[Combine, Any]:
    """For sum, prod, max or min: how to combine two elements, and the one that changes nothing."""
    return {
        "sum": (Tensor.__add__, 0),
        "prod": (Tensor.__mul__, 1),
        "max": (maximum, extreme(dtype, highest=False)),
        "min": (minimum, extreme(dtype, highest=True)),
    }[name]


def reduce(name: str, x: Tensor, axes: Iterable[int], keep: bool = False) -> Tensor:
    """The sum, prod, max or min over `axes`. With `keep`, those stay, at size 1."""
    axes, (combine, initial) = positive_axes(x, axes), monoid(name, x.dtype)
    if not axes:
        return x
    [result] = combine_with("reduce", [x], combine, [initial], dimensions=axes)
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return result.reshape(*kept) if keep else result


def count(x: Tensor, axes: Iterable[int]) -> int:
    return math.prod(x.shape[axis] for axis in positive_axes(x, axes))


def mean(x: Tensor, axes: Sequence[int], keep: bool = False) -> Tensor:
    return reduce("sum", x, axes, keep) / count(x, axes)


def norm(x: Tensor, order: float, axes: Sequence[int]) -> Tensor:
    if order == 0:
        return reduce("sum", nonzero(x).astype(abs(x).dtype), axes)
    if math.isinf(order):
        return reduce("max" if order > 0 else "min", abs(x), axes)
    size = abs(x)
    if order == 1:
        return reduce("sum", size, axes)
    if order == 2:
        return reduce("sum", size * size, axes).apply("sqrt")
    return reduce("sum", size**order, axes) ** (1 / order)


def better(
    x: Tensor, i: Tensor, y: Tensor, j: Tensor, *, largest: bool, last: bool, last_nan: bool
) -> list[Tensor]:
    """Of x at position i and y at position j, the larger or the smaller, and its position.

    NaN beats every number. A tie goes to the first, or with `last` to the last.
    """
    wins = (x > y if largest else x < y) | ((x == y) & (i > j if last else i < j))
    if is_float(x):
        wins |= is_nan(x) & (~is_nan(y) | (i > j if last_nan else i < j))
    return [where(wins, x, y), where(wins, i, j)]


def arg_best(x: Tensor, axis: int, largest: bool) -> Tensor:
    """`argmax` or `argmin`."""
    combine = partial(better, largest=largest, last=False, last_nan=False)
    tensors = [x, iota(x.builder, x.shape, axis, I64)]
    initial = extreme(x.dtype, not largest), NOWHERE
    return combine_with("reduce", tensors, combine, initial, dimensions=[axis % x.rank])[1]


def scan(
    tensors: Sequence[Tensor], combine: Combine, initial: Sequence[Any], axis: int
) -> list[Tensor]:
    """Each element combined with all before it, which is a window that ends there."""
    shape, axis = tensors[0].shape, axis % tensors[0].rank
    window = [max(size, 1) if each == axis else 1 for each, size in enumerate(shape)]
    layout = {"window_dimensions": window, "padding": [(size - 1, 0) for size in window]}
    return combine_with("reduce_window", tensors, combine, initial, **layout)


def cumulative(name: str, x: Tensor, axis: int) -> Tensor:
    combine, initial = monoid(name, x.dtype)
    return scan([x], combine, [initial], axis)[0]


def sort(x: Tensor, axis: int, descending: bool = False) -> list[Tensor]:
    """The sorted elements and their positions. NaN is the largest, and ties keep their order."""

    def before(first: Tensor, second: Tensor, *positions: Tensor) -> Tensor:
        low, high = (second, first) if descending else (first, second)
        return (low < high) | (is_nan(high) & ~is_nan(low)) if is_float(x) else low < high

    comparator = scalar_region(x.builder, [x.dtype, x.dtype, I64, I64], before)
    operands = x.value, iota(x.builder, x.shape, axis, I64).value
    results = x.builder.ops(
        "sort", *operands, regions=[comparator], dimension=axis % x.rank, is_stable=True
    )
    return [x.wrap(value) for value in results]
