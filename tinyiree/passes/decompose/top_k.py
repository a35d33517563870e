"""The k largest of each row, without sorting the row."""

from collections.abc import Sequence

import numpy as np

from tinyiree.ir import Builder, Operation, TensorType, Value, remark
from tinyiree.ir.types import I32, kind
from tinyiree.passes.decompose.bits import rank_in_total_order
from tinyiree.passes.decompose.notation import Tensor, iota, reduced, total, where
from tinyiree.passes.decompose.registry import decomposes, operands
from tinyiree.passes.decompose.stable_sort import ENOUGH_ROWS

BLOCK = 8
MOST_COUNTED = 1024  # candidates that are all compared with each other


@decomposes("chlo.top_k")
def top_k(op: Operation, builder: Builder) -> Sequence[Value]:
    (x,), k = operands(op, builder), op["k"]
    rows = x.reshape(x.value.size // x.shape[-1], x.shape[-1])
    keys = rank_in_total_order(rows) if kind(x.dtype) == "f" else rows
    if not is_long(keys, k):
        remark(op, f"the top {k} are too many of {x.shape[-1]} to leave any blocks out")
    positions = largest(keys.astype(I32) if keys.dtype.itemsize < 4 else keys, k)
    return [each.reshape(*op.result.shape).value for each in (pick(rows, positions), positions)]


def is_long(keys: Tensor, k: int) -> bool:
    return keys.shape[1] >= max(2 * k * BLOCK, 64)


def largest(keys: Tensor, k: int) -> Tensor:
    """The positions of the k largest of each row. They lie in the k blocks with the largest maxima,
    and finding those is the same problem on a shorter row."""
    builder, (rows, length) = keys.builder, keys.shape
    if not is_long(keys, k):
        return first_of(keys, iota(builder, keys.shape, 1), k)
    lowest, count = np.iinfo(keys.dtype).min, -(-length // BLOCK)
    filler = builder.full((), lowest, keys.dtype)  # it stands last, so it loses every tie
    padded = builder.pad(keys.value, [0, 0], [0, count * BLOCK - length], filler=filler)
    blocks = keys.wrap(padded).reshape(rows, count, BLOCK)

    chosen = largest(reduced(blocks, "maximum", [2], lowest), k)
    shape = rows, k, BLOCK
    positions = chosen.broadcast(shape, [0, 1]) * BLOCK + iota(builder, shape, 2)
    candidates = pick(blocks, chosen).reshape(rows, k * BLOCK)
    return first_of(candidates, positions.reshape(rows, k * BLOCK), k)


def comes_first(key: Tensor, other_key: Tensor, position: Tensor, other: Tensor) -> Tensor:
    return (key > other_key) | ((key == other_key) & (position < other))


def first_of(keys: Tensor, positions: Tensor, k: int) -> Tensor:
    """The positions that go with the k largest keys of each row, in order."""
    builder, (rows, length) = keys.builder, keys.shape
    if rows >= ENOUGH_ROWS or length > MOST_COUNTED:

        def compare(inner: Builder, *values: Value) -> Value:
            return comes_first(*(Tensor(inner, value) for value in values)).value

        types = [TensorType((), dtype) for dtype in (keys.dtype, keys.dtype, I32, I32)]
        regions = [builder.region(types, compare)]
        _, ordered = builder.ops("sort", keys.value, positions.value, regions=regions, dimension=1)
        return keys.wrap(ordered).slice(1, 0, k)

    # A sort of so few rows cannot use vectors. Counting who is ahead of each element can.
    pairs = rows, length, length
    sides = (x.broadcast(pairs, [0, axis]) for x in (keys, positions) for axis in (1, 2))
    ranks = total(comes_first(*sides).astype(I32), [1])
    table = rows, k, length
    has_rank = ranks.broadcast(table, [0, 2]) == iota(builder, table, 1)
    return total(where(has_rank, positions.broadcast(table, [0, 2]), 0), [2])


def pick(x: Tensor, positions: Tensor) -> Tensor:
    """`x[row, positions[row]]`, for each row."""
    return x.apply(
        "gather",
        positions,
        offset_dims=range(2, x.rank),
        collapsed_slice_dims=[1],
        operand_batching_dims=[0],
        start_indices_batching_dims=[0],
        start_index_map=[1],
        index_vector_dim=2,
        slice_sizes=[1, 1, *x.shape[2:]],
    )
