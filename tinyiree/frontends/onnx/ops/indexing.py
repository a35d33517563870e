"""Ops that read or write at positions that are data."""

import operator
from collections.abc import Callable

import numpy as np

from tinyiree.errors import UnsupportedError
from tinyiree.frontends.arrays.arithmetic import floor_divide, is_float, widened_type
from tinyiree.frontends.arrays.checks import axis_of, refuse_if, require
from tinyiree.frontends.arrays.indexing import (
    from_the_start,
    put_along_axis,
    read,
    replace,
    take,
    take_along_axis,
    write,
)
from tinyiree.frontends.arrays.known import known
from tinyiree.frontends.arrays.reductions import Combine
from tinyiree.frontends.arrays.shapes import constant, flatten, split_axis
from tinyiree.frontends.onnx.ops.table import Call, choose, rule
from tinyiree.ir.types import I64
from tinyiree.passes.decompose.notation import Tensor, iota, maximum, minimum, where

REDUCTIONS: dict[str, Combine] = {
    "none": replace,
    "add": operator.add,
    "mul": operator.mul,
    "max": maximum,
    "min": minimum,
}


def _scatter(put: Callable[..., Tensor], x: Tensor, updates: Tensor, reduction: str) -> Tensor:
    """`put(x, updates, combine)` does the writing. A mean counts the old element too."""
    if reduction != "mean":
        return put(x, updates, choose(REDUCTIONS, reduction, "reduction"))
    wide = widened_type(x.dtype) if is_float(x) else I64
    refuse_if(x.dtype.itemsize == 8 and not is_float(x), "a mean whose sum may not fit 64 bits")
    old, new = x.astype(wide), updates.astype(wide)
    total, count = put(old, new, operator.add), put(old.like(1), new.like(1), operator.add)
    return (total / count if is_float(x) else floor_divide(total, count)).astype(x.dtype)


@rule("Gather")
def gather(call: Call, x: Tensor, index: Tensor, axis: int) -> Tensor:
    axis = axis_of(axis, x.rank)
    index = from_the_start(index, x.shape[axis])
    if (places := index.value.constant) is not None and places.size:
        first = int(places.flat[0])
        if np.array_equal(places.ravel(), first + np.arange(places.size)):
            return split_axis(x.take(axis, first, places.size), axis, index.shape)
    return take(x, index, axis)


@rule("GatherElements")
def gather_elements(call: Call, x: Tensor, index: Tensor, axis: int) -> Tensor:
    return take_along_axis(x, from_the_start(index, x.shape[axis_of(axis, x.rank)]), axis)


@rule("ScatterElements Scatter")
def scatter_elements(
    call: Call, x: Tensor, index: Tensor, updates: Tensor, axis: int, reduction: str = "none"
) -> Tensor:
    index = from_the_start(index, x.shape[axis_of(axis, x.rank)])

    def put(old: Tensor, new: Tensor, combine: Combine) -> Tensor:
        return put_along_axis(old, index, new, axis, combine)

    return _scatter(put, x, updates, reduction)


def _coordinates(x: Tensor, index: Tensor, batch: int = 0) -> dict[int, Tensor]:
    """The last axis of `index` holds a position for each axis of x after the first `batch`."""
    shape = index.shape[:-1]
    places = [iota(x.builder, shape, axis, I64) for axis in range(batch)]
    for number in range(index.shape[-1]):
        size = x.shape[batch + number]
        places.append(from_the_start(index.take(-1, number).reshape(*shape), size))
    return dict(enumerate(places))


@rule("GatherND")
def gather_nd(call: Call, x: Tensor, index: Tensor, batch_dims: int = 0) -> Tensor:
    require(0 <= batch_dims < index.rank, f"batch_dims cannot be {batch_dims}")
    return read(x, _coordinates(x, index, batch_dims))


@rule("ScatterND")
def scatter_nd(
    call: Call, x: Tensor, index: Tensor, updates: Tensor, reduction: str = "none"
) -> Tensor:
    if index.shape[-1] == 0:  # each update is of the whole of x
        zero = iota(call.builder, [*index.shape[:-1], 1], -1, I64)
        return scatter_nd(call, x.reshape(1, *x.shape), zero, updates, reduction).reshape(*x.shape)
    places = _coordinates(x, index)
    return _scatter(lambda old, *rest: write(old, places, *rest), x, updates, reduction)


@rule("TensorScatter")
def update_cache(
    call: Call, cache: Tensor, update: Tensor, starts: Tensor | None = None, *, axis: int, mode: str
) -> Tensor:
    axis = axis_of(axis, cache.rank)
    index = iota(call.builder, update.shape, axis, I64)
    index = index if starts is None else index + starts.broadcast(update.shape, [0])
    if choose({"linear": False, "circular": True}, mode, "mode"):
        index %= cache.shape[axis]
    return put_along_axis(cache, index, update, axis)


@rule("ReverseSequence")
def reverse_sequence(
    call: Call, x: Tensor, lengths: Tensor, batch_axis: int, time_axis: int
) -> Tensor:
    time, end = (
        iota(call.builder, x.shape, time_axis, I64),
        lengths.broadcast(x.shape, [batch_axis]),
    )
    return take_along_axis(x, where(time < end, end - 1 - time, time), time_axis)


@rule("NonZero")
def nonzero(call: Call, x: Tensor) -> Tensor:
    """The result's shape depends on x. Exporters apply it to masks that follow from shapes."""
    return constant(call.builder, np.argwhere(np.atleast_1d(_mask(x))).T, I64)


@rule("Compress")
def compress(call: Call, x: Tensor, condition: Tensor, axis: int | None = None) -> Tensor:
    places = constant(call.builder, np.flatnonzero(_mask(condition)), I64)
    return gather(call, flatten(x) if axis is None else x, places, axis or 0)


def _mask(x: Tensor) -> np.ndarray:
    """A mask that is an argument is data, which must not be compiled anew for each value."""
    if (mask := known(x)) is None:
        raise UnsupportedError("the shape of its result depends on data")
    return mask
