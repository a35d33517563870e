"""Ops that move elements in a way that is known at compile time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinyiree.errors import UnsupportedError
from tinyiree.frontends.arrays import indexing, resizing, shapes
from tinyiree.frontends.torch.ops.table import Call, Number, rule
from tinyiree.passes.decompose.notation import Tensor, concatenate


@rule("view _unsafe_view view_copy squeeze.dim squeeze.dims unsqueeze")
def reshape(call: Call, x: Tensor, how: Any) -> Tensor:
    return x.reshape(*call.shape)


@rule("expand")
def expand(call: Call, x: Tensor, shape: Sequence[int], implicit: bool) -> Tensor:
    return x.broadcast(call.shape)


@rule("permute permute_copy")
def permute(call: Call, x: Tensor, order: Sequence[int]) -> Tensor:
    return shapes.transpose(x, order)


@rule("flip")
def flip(call: Call, x: Tensor, axes: Sequence[int]) -> Tensor:
    return shapes.flip(x, axes)


@rule("repeat")
def repeat(call: Call, x: Tensor, counts: Sequence[int]) -> Tensor:
    return shapes.tile(x, counts)


@rule("cat")
def cat(call: Call, tensors: Sequence[Tensor], axis: int) -> Tensor:
    """An empty vector may stand among tensors of any rank."""
    return concatenate([x.astype(call.dtype) for x in tensors if x.value.size], axis)


@rule("split_with_sizes split_with_sizes_copy")
def split(call: Call, x: Tensor, sizes: Sequence[int], axis: int) -> list[Tensor]:
    return shapes.split(x, sizes, axis)


@rule("unbind_copy.int")
def unbind(call: Call, x: Tensor, axis: int) -> list[Tensor]:
    return shapes.split(x, [1] * x.shape[axis], axis)


def _start(index: Tensor | int, size: int) -> Tensor | int:
    return indexing.from_the_start(index, size) if isinstance(index, Tensor) else index % size


@rule("select.int", run_time=["index"])
def select(call: Call, x: Tensor, axis: int, index: Tensor | int) -> Tensor:
    return x.take(axis, _start(index, x.shape[axis]))


@rule("narrow_copy")
def narrow(call: Call, x: Tensor, axis: int, start: int, length: int) -> Tensor:
    return x.take(axis, _start(start, x.shape[axis]), length)


@rule("slice.Tensor", run_time=["start", "end"])
def slice_(call: Call, x: Tensor, axis: int, start: Any, stop: Any, step: int) -> Tensor:
    if not isinstance(start, Tensor) and not isinstance(stop, Tensor):
        return shapes.cut(x, axis, start, stop, step)
    span = (call.shape[axis] - 1) * step + 1  # so the end is known, given the start
    piece = x.take(axis, _start(0 if start is None else start, x.shape[axis]), span)
    return piece.slice(axis, 0, span, step)


@rule("slice_scatter")
def slice_scatter(
    call: Call, x: Tensor, new: Tensor, axis: int, start: int | None, stop: int | None, step: int
) -> Tensor:
    return indexing.put_slice(x, axis, range(x.shape[axis])[start:stop:step], new.astype(x.dtype))


@rule("select_scatter", run_time=["index"])
def select_scatter(call: Call, x: Tensor, new: Tensor, axis: int, index: Number) -> Tensor:
    index = index if isinstance(index, Tensor) else shapes.constant(call.builder, index, np.int64)
    start = indexing.from_the_start(index, x.shape[axis])
    return x.put(axis, start, shapes.expand_dims(new.astype(x.dtype), axis))


@rule("diagonal")
def diagonal(call: Call, x: Tensor, offset: int, first: int, second: int) -> Tensor:
    return indexing.read(*indexing.diagonal_indices(x, offset, [first, second]))


@rule("diagonal_scatter")
def diagonal_scatter(
    call: Call, x: Tensor, new: Tensor, offset: int, first: int, second: int
) -> Tensor:
    axes = [first % x.rank, second % x.rank]
    written = indexing.write(*indexing.diagonal_indices(x, offset, axes), new.astype(x.dtype))
    order = [axis for axis in range(x.rank) if axis not in axes] + axes
    return shapes.transpose(written, np.argsort(order).tolist())


@rule("unfold", takes_axis=True)
def unfold(call: Call, x: Tensor, axis: int, size: int, step: int) -> Tensor:
    return indexing.windows(x, axis, size, step)


def pairs(padding: Sequence[int]) -> shapes.Padding:
    """PyTorch lists the last axis first."""
    return list(zip(padding[::2], padding[1::2]))[::-1]


@rule("constant_pad_nd")
def pad(call: Call, x: Tensor, padding: Sequence[int], filler: float) -> Tensor:
    return shapes.pad(x, pairs(padding), filler)


@rule("reflection_pad1d reflection_pad2d reflection_pad3d")
def reflect(call: Call, x: Tensor, padding: Sequence[int]) -> Tensor:
    return shapes.pad_by_reflection(x, pairs(padding))


@rule("replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward")
def replication_gradient(call: Call, y: Tensor, x: Tensor, padding: Sequence[int]) -> Tensor:
    for axis, (low, _) in enumerate(pairs(padding), -len(padding) // 2):
        sources = (np.arange(y.shape[axis]) - low).clip(0, x.shape[axis] - 1)
        y = resizing.resize_gradient(y, resizing.nearest(sources), axis, x.shape[axis])
    return y


def _strided_positions(
    call: Call, shape: Sequence[int], strides: Sequence[int], offset: int | None
) -> np.ndarray:
    """Our tensors have no strides. Finds which elements of the first operand these would hit."""
    x = call.node.args[0].meta["val"]

    def addresses(shape: Sequence[int], strides: Sequence[int], offset: int) -> np.ndarray:
        steps = np.ix_(*(np.arange(size) * stride for size, stride in zip(shape, strides)))
        return np.asarray(sum(steps, offset))

    own = addresses(x.shape, x.stride(), x.storage_offset()).ravel()
    wanted = addresses(shape, strides, x.storage_offset() if offset is None else offset)
    position = np.full(max(own.max(initial=0), wanted.max(initial=0)) + 1, -1)
    position[own] = np.arange(own.size)
    if (position[wanted] < 0).any():
        raise UnsupportedError("it reaches memory outside the tensor that it is given")
    return np.asarray(position[wanted])


@rule("as_strided as_strided_copy")
def strided(
    call: Call, x: Tensor, shape: Sequence[int], strides: Sequence[int], offset: int | None
) -> Tensor:
    positions = _strided_positions(call, shape, strides, offset)
    if np.array_equal(positions.ravel(), np.arange(x.value.size)):
        return x.reshape(*shape)
    return indexing.take(shapes.flatten(x), positions, 0)


@rule("as_strided_scatter")
def strided_scatter(
    call: Call, x: Tensor, new: Tensor, shape: Sequence[int], strides: Sequence[int], offset: Any
) -> Tensor:
    positions = shapes.constant(call.builder, _strided_positions(call, shape, strides, offset))
    return indexing.write(shapes.flatten(x), {0: positions}, new.astype(x.dtype)).reshape(*x.shape)
