"""Reading and writing at positions that are data, which is `gather` and `scatter`.

A position that is out of range raises nothing at run time: a read is clamped and a write is lost.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from tinyiree.errors import Error
from tinyiree.frontends.arrays.reductions import Combine, scalar_region
from tinyiree.frontends.arrays.shapes import (
    at_least,
    constant,
    corner,
    expand_dims,
    full,
    moveaxis,
    pad,
)
from tinyiree.ir.types import BOOL, I64
from tinyiree.passes.decompose.notation import Tensor, broadcast_together, stack, where

Indices = Mapping[int, Tensor]  # for some axes, in order, the positions along each


def from_the_start(index: Tensor, size: int) -> Tensor:
    """A negative index counts from the end. StableHLO would clamp it to 0."""
    if (known := index.value.constant) is None:
        return where(index < 0, index + size, index)
    if (outside := known[(known < -size) | (known >= size)]).size:
        raise Error(f"index {outside[0]} is out of range for a dimension of size {size}")
    return constant(index.builder, np.where(known < 0, known + size, known), known.dtype)


def replace(old: Tensor, new: Tensor) -> Tensor:
    """The way to combine elements that is plain assignment."""
    return new


def _coordinates(indices: Indices) -> Tensor:
    """The positions, with a last axis that holds one for each indexed axis."""
    each = broadcast_together(*(index.astype(I64) for index in indices.values()))
    return expand_dims(each[0], -1) if len(each) == 1 else stack(each, each[0].rank)


def _place(indices: Indices) -> int:
    """As in NumPy, the new axes replace the indexed ones, or come first if those are apart."""
    first, last = min(indices), max(indices)
    return first if last - first + 1 == len(indices) else 0


def _other_axes(x: Tensor, indices: Indices, coordinates: Tensor) -> list[int]:
    """Where the axes of x that have no index are, in `x[indices]`."""
    place, added = _place(indices), coordinates.rank - 1
    return [axis if axis < place else axis + added for axis in range(x.rank - len(indices))]


def read(x: Tensor, indices: Indices) -> Tensor:
    """NumPy's `x[:, i, j]`, with tensors of integers that are not negative."""
    coordinates = _coordinates(indices)
    return x.apply(
        "gather",
        coordinates,
        offset_dims=_other_axes(x, indices, coordinates),
        collapsed_slice_dims=list(indices),
        start_index_map=list(indices),
        index_vector_dim=coordinates.rank - 1,
        slice_sizes=[1 if axis in indices else size for axis, size in enumerate(x.shape)],
    )


def write(x: Tensor, indices: Indices, updates: Tensor, combine: Combine = replace) -> Tensor:
    """x after `x[:, i, j] = updates`. Updates of one element are combined in their order."""
    coordinates, place = _coordinates(indices), _place(indices)
    others = [size for axis, size in enumerate(x.shape) if axis not in indices]
    shape = [*others[:place], *coordinates.shape[:-1], *others[place:]]
    updates = updates.reshape(*updates.shape[max(0, updates.rank - len(shape)) :])
    return x.apply(
        "scatter",
        coordinates,
        updates.broadcast(shape),
        regions=[scalar_region(x.builder, [x.dtype] * 2, combine)],
        update_window_dims=_other_axes(x, indices, coordinates),
        inserted_window_dims=list(indices),
        scatter_dims_to_operand_dims=list(indices),
        index_vector_dim=coordinates.rank - 1,
    )


def take(x: Tensor, index: Tensor | np.ndarray, axis: int) -> Tensor:
    index = index if isinstance(index, Tensor) else constant(x.builder, index, I64)
    return read(x, {axis % x.rank: index})


def _lines(x: Tensor, index: Tensor, axis: int) -> tuple[Tensor, list[int]]:
    """The part of x that `index` covers on the other axes, and those axes."""
    shape = [x.shape[each] if each == axis else size for each, size in enumerate(index.shape)]
    return corner(x, shape), [each for each in range(x.rank) if each != axis]


def take_along_axis(x: Tensor, index: Tensor, axis: int) -> Tensor:
    """For axis 1, `result[i, j] = x[i, index[i, j]]`."""
    axis %= x.rank
    lines, others = _lines(x, index, axis)
    return lines.apply(
        "gather",
        index,
        collapsed_slice_dims=[axis],
        operand_batching_dims=others,
        start_indices_batching_dims=others,
        start_index_map=[axis],
        index_vector_dim=index.rank,
        slice_sizes=[1] * x.rank,
    )


def put_along_axis(
    x: Tensor, index: Tensor, updates: Tensor, axis: int, combine: Combine = replace
) -> Tensor:
    """For axis 1, x after `x[i, index[i, j]] = updates[i, j]`."""
    if index.value.size == 0:
        return x
    axis %= x.rank
    lines, others = _lines(x, index, axis)
    lines = lines.apply(
        "scatter",
        index,
        corner(updates, index.shape),
        regions=[scalar_region(x.builder, [x.dtype] * 2, combine)],
        inserted_window_dims=[axis],
        input_batching_dims=others,
        scatter_indices_batching_dims=others,
        scatter_dims_to_operand_dims=[axis],
        index_vector_dim=index.rank,
    )
    return lines if lines.shape == x.shape else x.put(axis, constant(x.builder, 0, I64), lines)


def put_slice(x: Tensor, axis: int, taken: range, updates: Tensor) -> Tensor:
    """x after `x[start:stop:step] = updates` along one axis, for a step that is positive."""
    if len(taken) in (0, x.shape[axis]):
        return updates if taken else x
    if taken.step == 1 or len(taken) == 1:
        return x.put(axis, constant(x.builder, taken.start, I64), updates)
    later = x.rank - 1 - axis % x.rank
    edges = [(taken.start, x.shape[axis] - 1 - taken[-1]), *[(0, 0)] * later]
    holes = [taken.step - 1, *[0] * later]
    is_taken = pad(full(x.builder, updates.shape, True, BOOL), edges, False, holes)
    return where(is_taken, pad(updates, edges, 0, holes), x)


def windows(x: Tensor, axis: int, size: int, step: int) -> Tensor:
    """Along `axis` the windows that begin at every `step`, with their elements in a last axis."""
    starts = np.arange(0, x.shape[axis] - size + 1, step)
    return moveaxis(take(x, starts[:, None] + np.arange(size), axis), [axis % x.rank + 1], -1)


def search_sorted(sorted_rows: Tensor, x: Tensor, right: bool) -> Tensor:
    """Where each element of x would go in its row, or in the only one. It is a binary search."""
    size, x = sorted_rows.shape[-1], at_least(x, 1)
    low, high = (full(x.builder, x.shape, end, I64) for end in (0, size))
    pick = take if sorted_rows.rank == 1 else take_along_axis
    for _ in range(size.bit_length()):
        middle = (low + high) >> 1
        pivot = pick(sorted_rows, middle, -1)
        goes_up = (low < high) & ~(pivot > x if right else pivot >= x)
        low, high = where(goes_up, middle + 1, low), where(goes_up, high, middle)
    return low


def diagonal_indices(
    x: Tensor, offset: int, axes: Sequence[int]
) -> tuple[Tensor, dict[int, Tensor]]:
    """x with the two `axes` last, and the indices of a diagonal of those."""
    x = moveaxis(x, axes, -2)
    row, column = max(0, -offset), max(0, offset)
    steps = np.arange(min(x.shape[-2] - row, x.shape[-1] - column))
    rows, columns = (constant(x.builder, start + steps, I64) for start in (row, column))
    return x, {x.rank - 2: rows, x.rank - 1: columns}
