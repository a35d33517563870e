"""Maxima and averages of windows, and their gradients."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from tinyiree.frontends.arrays.indexing import put_along_axis, take
from tinyiree.frontends.arrays.reductions import NOWHERE, better, combine_with, extreme, monoid
from tinyiree.frontends.arrays.shapes import constant, full, split_axis
from tinyiree.frontends.arrays.windows import Window
from tinyiree.ir.types import I64
from tinyiree.passes.decompose.notation import Tensor, iota

_LARGER = partial(better, largest=True, last=False, last_nan=True)


def pool(name: str, x: Tensor, window: Window) -> Tensor:
    """The sum or the max of each window."""
    combine, initial = monoid(name, x.dtype)
    return combine_with("reduce_window", [x], combine, [initial], **window.attributes(x.rank))[0]


def _positions(x: Tensor, rank: int) -> Tensor:
    """Counts through the last `rank` axes in row-major order."""
    space = x.shape[-rank:]
    return iota(x.builder, [math.prod(space)], 0, I64).reshape(*space).broadcast(x.shape)


def max_positions(x: Tensor, window: Window) -> Tensor:
    """Where in its image the maximum of each window is."""
    tensors, initial = [x, _positions(x, window.rank)], [extreme(x.dtype, False), NOWHERE]
    return combine_with("reduce_window", tensors, _LARGER, initial, **window.attributes(x.rank))[1]


def max_pool_gradient(y: Tensor, positions: Tensor, shape: Sequence[int], rank: int) -> Tensor:
    """Adds each element of y to the place in a tensor of `shape` that its maximum came from."""
    y, positions = (
        split_axis(z, -rank, [math.prod(z.shape[-rank:])], rank) for z in (y, positions)
    )
    zeros = full(y.builder, [*shape[:-rank], math.prod(shape[-rank:])], 0, y.dtype)
    return put_along_axis(zeros, positions, y, -1, Tensor.__add__).reshape(*shape)


def divisors(y: Tensor, window: Window, shape: Sequence[int], count_padding: bool) -> Tensor:
    """For each average in y, how many elements its window holds of a tensor of `shape`."""
    counts = []
    for axis in range(-window.rank, 0):
        low, high = window.padding[axis]
        starts = np.arange(y.shape[axis]) * window.strides[axis] - low
        covered = starts[:, None] + np.arange(window.sizes[axis]) * window.dilations[axis]
        first, end = (-low, shape[axis] + high) if count_padding else (0, shape[axis])
        counts.append(((covered >= first) & (covered < end)).sum(1))
    table = reduce(np.multiply.outer, counts)
    return y.like(table.flat[0]) if np.ptp(table) == 0 else constant(y.builder, table, y.dtype)


def sum_pool_gradient(y: Tensor, window: Window, shape: Sequence[int]) -> Tensor:
    """Each element of a tensor of `shape` gets the sum of y over the windows that hold it."""
    padding = window.fitted(shape, y.shape).backward_padding
    layout = replace(window, strides=[1] * window.rank, padding=padding).attributes(y.rank)
    layout["base_dilations"] = window.attributes(y.rank)["window_strides"]
    return combine_with("reduce_window", [y], Tensor.__add__, [0], **layout)[0]


def adaptive_windows(size: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` windows that cover an axis as evenly as they can, overlapping if they must.

    Gives the positions in each, and which of those count: a short window repeats its last one.
    """
    starts = np.arange(count)[:, None] * size // count
    ends = -(-np.arange(1, count + 1)[:, None] * size // count)
    positions = starts + np.arange((ends - starts).max())
    return np.minimum(positions, ends - 1), positions < ends


def adaptive_max_pool(x: Tensor, counts: Sequence[int]) -> list[Tensor]:
    """The maxima of `adaptive_windows` along the last axes, and their positions."""
    tensors, initial = [x, _positions(x, len(counts))], [extreme(x.dtype, False), NOWHERE]
    for axis, count in enumerate(counts, x.rank - len(counts)):
        laid_out = [take(each, adaptive_windows(x.shape[axis], count)[0], axis) for each in tensors]
        tensors = combine_with("reduce", laid_out, _LARGER, initial, dimensions=[axis + 1])
    return tensors
