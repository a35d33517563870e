"""Pooling and its gradient: `reduce_window` and `select_and_scatter`."""

import math
from collections.abc import Sequence

from tinyiree.ir import Builder, Operation, Value, remark
from tinyiree.ir.types import I32, I64
from tinyiree.passes.decompose.notation import Tensor, iota, loop, stack, where
from tinyiree.passes.decompose.regions import apply_to_all
from tinyiree.passes.decompose.registry import decomposes, operands
from tinyiree.target import current

MOST_READS = 64  # of each element, beyond which windows should share their work
MOST_UNROLLED = 16  # elements in a window of select_and_scatter


@decomposes("reduce_window")
def reduce_window(op: Operation, builder: Builder) -> Sequence[Value]:
    """Pads, lays the windows out along new axes, and reduces those."""
    count, rank = len(op.results), op.result.rank
    inputs, initial = operands(op, builder)[:count], operands(op, builder)[count:]
    holes = [dilation - 1 for dilation in op["base_dilations"]]
    padded = [_pad(x, op["padding"], filler, holes) for x, filler in zip(inputs, initial)]
    if op.result.size * math.prod(op["window_dimensions"]) > MOST_READS * padded[0].value.size:
        remark(op, "the windows are long and overlap, so they are built up by doubling")
        for axis in reversed(range(rank)):
            padded = _reduce_by_doubling(op, padded, axis)
        starts = [each.broadcast(op.result.shape) for each in initial]
        return [each.value for each in apply_to_all(op.regions[0], *starts, *padded)]
    layout = {key: op[key] for key in ("window_dimensions", "window_strides", "window_dilations")}
    windows = [x.apply("tinyiree.windows", **layout) for x in padded]
    values = [each.value for each in (*windows, *initial)]
    return builder.ops("reduce", *values, regions=op.regions, dimensions=range(rank, 2 * rank))


def _reduce_by_doubling(op: Operation, runs: list[Tensor], axis: int) -> list[Tensor]:
    """Reduces the windows along one axis in O(n log n). A moving sum would else take O(n²).

    `runs[i]` is the reduction of `length` elements from i on. Two runs side by side make one of
    twice the length, and a window is one run for each bit that is set in its width.
    """
    (body,) = op.regions
    width, stride = op["window_dimensions"][axis], op["window_strides"][axis]
    dilation = op["window_dilations"][axis]
    span = (op.result.shape[axis] - 1) * stride + 1
    reduced: list[Tensor] = []
    for bit in range(width.bit_length()):
        length = 1 << bit
        if width & length:
            start = width % length * dilation
            piece = [x.slice(axis, start, start + span, stride) for x in runs]
            reduced = apply_to_all(body, *reduced, *piece) if reduced else piece
        if 2 * length <= width:
            shift, size = length * dilation, runs[0].shape[axis]
            first = [x.slice(axis, 0, size - shift) for x in runs]
            runs = apply_to_all(body, *first, *(x.slice(axis, shift, size) for x in runs))
    return reduced


@decomposes("select_and_scatter")
def select_and_scatter(op: Operation, builder: Builder) -> Value:
    """Finds the position that each window selects, then scatters one element for each window."""
    x, source, initial = operands(op, builder)
    dtype, size = op.result.dtype, op.result.size
    if current().is_gpu and source.value.size and x.value.size and (free := _unpooled_axes(op)):
        return _scatter_in_batches(op, x, source.astype(dtype), initial.astype(dtype), free)
    result = initial.astype(dtype).broadcast([size])
    if source.value.size > 0:
        result = result.apply(
            "scatter",
            _selected_positions(op, x).reshape(source.value.size),
            source.astype(dtype).reshape(source.value.size),
            regions=[op.regions[1]],
            update_window_dims=(),
            inserted_window_dims=(0,),
            scatter_dims_to_operand_dims=(0,),
            index_vector_dim=1,
        )
    return result.reshape(*x.shape).value


def _unpooled_axes(op: Operation) -> list[int]:
    """Those that no window moves along, if there are others too: the batch and the features."""
    steps = zip(op["window_dimensions"], op["window_strides"], op["padding"])
    free = [
        d for d, (size, stride, edges) in enumerate(steps) if size == stride == 1 and not any(edges)
    ]
    return free if len(free) < op.result.rank else []


def _scatter_in_batches(
    op: Operation, x: Tensor, source: Tensor, initial: Tensor, free: list[int]
) -> Value:
    """Tells the scatter that updates of different images and features never collide. On a GPU,
    each invocation then looks at those of one only: see `gpu/boxes.py`."""
    flat, pooled = _selected_positions(op, x), [d for d in range(x.rank) if d not in free]
    places = [where(flat < 0, -1, flat // math.prod(x.shape[d + 1 :]) % x.shape[d]) for d in pooled]
    return (
        initial.broadcast(x.shape)
        .apply(
            "scatter",
            stack(places, x.rank),
            source,
            regions=[op.regions[1]],
            update_window_dims=(),
            inserted_window_dims=pooled,
            input_batching_dims=free,
            scatter_indices_batching_dims=free,
            scatter_dims_to_operand_dims=pooled,
            index_vector_dim=x.rank,
        )
        .value
    )


def _selected_positions(op: Operation, x: Tensor) -> Tensor:
    """Positions count through x in row-major order. Padding has -1, which scatter skips."""
    builder, size = x.builder, x.value.size
    positions = iota(builder, [size], 0, I32 if size < 2**31 else I64).reshape(*x.shape)
    nowhere = x.wrap(builder.full((), -1, positions.dtype))
    padded = [_pad(x, op["padding"], None), _pad(positions, op["padding"], nowhere)]
    has_padding = any(edge > 0 for edges in op["padding"] for edge in edges)

    def challenge(number: Tensor | int, best: Tensor, best_position: Tensor) -> list[Tensor]:
        value, position = (_of_each_window(op, best.wrap(each.value), number) for each in padded)
        (keep,) = apply_to_all(op.regions[0], best, value)
        if has_padding:
            keep = (keep & (best_position >= 0)) | (position < 0)
        return [where(keep, best, value), where(keep, best_position, position)]

    # All windows advance together, an element at a time: `select` need not be associative.
    state = [_of_each_window(op, each, 0) for each in padded]
    count = math.prod(op["window_dimensions"])
    if count > MOST_UNROLLED:
        remark(op, f"a window has {count} elements, too many to unroll, so a loop visits them")
        return loop(count - 1, lambda i, *state: challenge(i + 1, *state), *state)[1]
    for number in range(1, count):
        state = challenge(number, *state)
    return state[1]


def _of_each_window(op: Operation, x: Tensor, number: Tensor | int) -> Tensor:
    """The element with this number, in row-major order, of every window."""
    for axis in reversed(range(x.rank)):
        width, stride = op["window_dimensions"][axis], op["window_strides"][axis]
        span = (op.operands[1].shape[axis] - 1) * stride + 1
        x = x.take(axis, number % width if width > 1 else 0, span).slice(axis, 0, span, stride)
        number = number // width
    return x


def _pad(
    x: Tensor, padding: Sequence[Sequence[int]], filler: Tensor | None, holes: Sequence[int] = ()
) -> Tensor:
    low, high = ([edges[side] for edges in padding] for side in (0, 1))
    return x.wrap(
        x.builder.pad(x.value, low, high, holes, None if filler is None else filler.value)
    )
