"""Resizing, one axis at a time. Each new element is a weighted sum of a few old ones.

Which ones, and with what weights, depends only on the sizes. So NumPy works that out here, and the
program holds it as constants. `centres` says where each new element lies among the old.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tinyiree.frontends.arrays.indexing import take, write
from tinyiree.frontends.arrays.pooling import adaptive_windows
from tinyiree.frontends.arrays.reductions import reduce
from tinyiree.frontends.arrays.shapes import constant, expand_dims, full, repeat, split_axis
from tinyiree.ir.types import I64
from tinyiree.passes.decompose.notation import Tensor, where

Filter = Callable[[np.ndarray], np.ndarray]  # from a distance to a weight


@dataclass(frozen=True)
class Taps:
    """One row for each new element: the old positions that it reads, and their weights."""

    positions: np.ndarray
    weights: np.ndarray


def triangle(distance: np.ndarray) -> np.ndarray:
    return np.maximum(0, 1 - abs(distance))


def cubic(a: float) -> Filter:
    """Keys' filter, whose slope at distance 1 is `a`."""

    def weight(distance: np.ndarray) -> np.ndarray:
        d = abs(distance)
        near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4)
        return np.where(d < 1, near, np.where(d < 2, far, 0))

    return weight


def nearest(positions: np.ndarray) -> Taps:
    return Taps(positions[:, None], np.ones((len(positions), 1)))


def interpolating(centres: np.ndarray, size: int, filter: Filter, reach: int) -> Taps:
    """Reads `reach` elements to each side. Past an edge, that is the element at the edge."""
    positions = np.floor(centres).astype(I64)[:, None] + np.arange(1 - reach, 1 + reach)
    return Taps(positions.clip(0, size - 1), filter(positions - centres[:, None]))


def smoothing(
    centres: np.ndarray,
    size: int,
    filter: Filter,
    reach: int,
    stretch: float,
    past_edges: bool = False,
) -> Taps:
    """Stretches the filter, so that a shrunken image misses nothing.

    It stops at an edge, or with `past_edges` goes on to read the element there.
    """
    steps = int(np.ceil(reach * stretch))
    positions = np.floor(centres).astype(I64)[:, None] + np.arange(1 - steps, 1 + steps)
    inside = (positions >= 0) & (positions < size)
    weights = filter((positions - centres[:, None]) / stretch) * (inside | past_edges)
    return Taps(positions.clip(0, size - 1), weights / weights.sum(1, keepdims=True))


def averaging(size: int, count: int) -> Taps:
    positions, counted = adaptive_windows(size, count)
    return Taps(positions, counted / counted.sum(1, keepdims=True))


def _weighted(x: Tensor, taps: Taps, axis: int) -> Tensor:
    """x has the rows of `taps` at `axis` and its columns next. A weight of 0 hides even an inf."""
    weights = taps.weights.reshape(*taps.weights.shape, *[1] * (x.rank - axis - 2))
    products = x * constant(x.builder, weights, x.dtype)
    return products if weights.all() else where(constant(x.builder, weights != 0), products, 0)


def resize(x: Tensor, taps: Taps, axis: int) -> Tensor:
    axis, size = axis % x.rank, x.shape[axis]
    (count, width), in_order = taps.positions.shape, taps.positions.ravel()
    if width == 1:
        if np.array_equal(in_order, np.arange(size).repeat(count // size)):
            return repeat(x, count // size, axis)  # a broadcast costs less than a gather
        return take(x, in_order, axis)
    tiled = np.array_equal(in_order, np.arange(size))
    laid_out = split_axis(x, axis, [count, width]) if tiled else take(x, taps.positions, axis)
    return reduce("sum", _weighted(laid_out, taps, axis), [axis + 1])


def resize_gradient(y: Tensor, taps: Taps, axis: int, size: int) -> Tensor:
    """Hands each element of y back to the `size` old elements, by the same weights."""
    axis %= y.rank
    zeros = full(y.builder, [*y.shape[:axis], size, *y.shape[axis + 1 :]], 0, y.dtype)
    shares = _weighted(expand_dims(y, axis + 1), taps, axis)
    return write(zeros, {axis: constant(y.builder, taps.positions, I64)}, shares, Tensor.__add__)
