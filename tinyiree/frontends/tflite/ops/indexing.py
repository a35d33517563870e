"""Slices, and reads at positions that are data.

LiteRT stops at a position that is out of range. A program cannot, so the position is clamped.
"""

import numpy as np

from tinyiree.frontends.arrays.checks import axis_of, refuse_if, require
from tinyiree.frontends.arrays.indexing import from_the_start, read, take
from tinyiree.frontends.arrays.known import integers, known
from tinyiree.frontends.arrays.shapes import constant, cut, expand_dims, split_axis
from tinyiree.frontends.tflite.ops.table import Call, Operand, rule
from tinyiree.frontends.tflite.quantization import parameters
from tinyiree.ir.types import F32
from tinyiree.passes.decompose.notation import Tensor, iota, where


def _elements(vector: Tensor) -> list[Tensor]:
    return [vector.take(0, n).reshape() for n in range(vector.shape[0])]


@rule("SLICE")
def slice_of_size(call: Call, x: Operand, begin: Operand, size: Operand) -> Tensor:
    require(begin.shape == size.shape == (x.rank,), "it needs a start and a size for each axis")
    sizes = integers(size, "its size")
    if known(begin) is None and -1 not in sizes:
        return x.apply("dynamic_slice", *_elements(begin), slice_sizes=sizes)
    starts = integers(begin, "its start")
    ends = [whole if n == -1 else start + n for start, n, whole in zip(starts, sizes, x.shape)]
    return x.wrap(call.builder.slice(x.value, starts, ends))


@rule("STRIDED_SLICE")
def strided_slice(call: Call, x: Tensor, begin: Operand, end: Operand, strides: Operand) -> Tensor:
    """Python's `x[a:b:c, i, ..., None]`. Bit n of each mask says what entry n is."""
    options, steps = call.options("StridedSlice"), integers(strides, "its strides")
    require(begin.shape == end.shape == strides.shape, "its three vectors must have one length")
    require(len(steps) <= 32 and 0 not in steps, f"it cannot have the strides {steps[:32]}")

    def has(mask: str, entry: int) -> bool:
        return bool(options[f"{mask}_mask"] >> entry & 1)

    axis = 0
    for n, step in enumerate(steps):
        if has("ellipsis", n):
            axis = x.rank - sum(not has("new_axis", later) for later in range(n + 1, len(steps)))
        elif has("new_axis", n):
            x, axis = expand_dims(x, axis), axis + 1
        elif has("shrink_axis", n):  # in a loop, the position may be data
            first = 0 if step > 0 else -1
            index = constant(call.builder, first) if has("begin", n) else begin.take(0, n).reshape()
            if (place := known(index)) is None:
                x = split_axis(x.take(axis, from_the_start(index, x.shape[axis])), axis, [])
            else:
                x = split_axis(x.take(axis, range(x.shape[axis])[place]), axis, [])
        else:
            start = None if has("begin", n) else integers(begin.take(0, n), "its start")[0]
            stop = None if has("end", n) else integers(end.take(0, n), "its end")[0]
            if options["offset"] and stop is not None:
                stop += start or 0
            x, axis = cut(x, axis, start, stop, step), axis + 1
    return x


@rule("DYNAMIC_UPDATE_SLICE")
def update_slice(call: Call, x: Operand, update: Operand, begin: Operand) -> Tensor:
    require(begin.shape == (x.rank,), "it needs a start for each axis")
    return x.apply("dynamic_update_slice", update, *_elements(begin))


@rule("GATHER")
def gather(call: Call, x: Operand, index: Operand) -> Tensor:
    options = call.options("Gather")
    axis, batch = axis_of(options["axis"], x.rank), options["batch_dims"]
    batch += index.rank if batch < 0 else 0
    require(0 <= batch <= min(axis, index.rank), f"it cannot have {batch} batch axes")
    after = axis + index.rank - batch
    return x.apply(
        "gather",
        index,
        offset_dims=[*range(batch, axis), *range(after, after + x.rank - axis - 1)],
        collapsed_slice_dims=[axis],
        operand_batching_dims=range(batch),
        start_indices_batching_dims=range(batch),
        start_index_map=[axis],
        index_vector_dim=index.rank,
        slice_sizes=[1 if n < batch or n == axis else size for n, size in enumerate(x.shape)],
    )


@rule("GATHER_ND")
def gather_at_coordinates(call: Call, x: Operand, index: Operand) -> Tensor:
    require(0 < index.shape[-1] <= x.rank, f"it cannot take {index.shape[-1]} coordinates")
    return read(x, {n: split_axis(index.take(-1, n), -1, []) for n in range(index.shape[-1])})


@rule("EMBEDDING_LOOKUP")
def embedding(call: Call, index: Operand, table: Operand) -> Tensor:
    rows = take(table, index, 0)
    if table.dtype == call.result.dtype:
        return rows
    found = parameters(table)
    refuse_if(found.axis or table.dtype.itemsize != 1, "this quantization of a table")
    scales = constant(call.builder, found.scales)
    if scales.rank:
        scales = take(scales, index, 0).reshape(*index.shape, *[1] * (table.rank - 1))
    return rows.bitcast(np.dtype(np.int8)).astype(F32) * scales  # LiteRT takes it as symmetric


@rule("ONE_HOT")
def one_hot(call: Call, index: Operand, depth: Operand, on: Operand, off: Operand) -> Tensor:
    axis, [count] = (
        axis_of(call.options("OneHot")["axis"], index.rank + 1),
        integers(depth, "depth"),
    )
    require(count >= 0, "its depth must not be negative")
    shape = [*index.shape[:axis], count, *index.shape[axis:]]
    is_hot = expand_dims(index, axis) == iota(call.builder, shape, axis, index.dtype)
    return where(is_hot, on.reshape(), off.reshape())
