"""A stable sort: short rows by a network that need not be stable, and long ones by merging."""

import math
from collections.abc import Sequence
from typing import Any

from tinyiree.ir import Builder, Operation, Region, TensorType, Value, remark
from tinyiree.ir.types import I32, I64, kind
from tinyiree.passes.decompose.notation import Tensor, concatenate, loop
from tinyiree.passes.decompose.registry import decomposes, operands
from tinyiree.target import current

ENOUGH_ROWS = 4
LONGEST_NETWORK = 1024  # for a single row; four times that if rows can share its vectors
RUN = 60  # not 64: the stretches that lanes merge would then compete for the same cache lines


@decomposes("sort")
def merge_long_rows(op: Operation, builder: Builder) -> Sequence[Value] | None:
    """A network makes n log² n comparisons, on one core. A merge sort makes n log n, on all."""
    shape, axis = op.result.shape, op["dimension"] % op.result.rank
    length, count = shape[axis], math.prod(shape[:axis] + shape[axis + 1 :])
    longest = LONGEST_NETWORK * (1 if count < ENOUGH_ROWS else 4)
    if length <= longest or not count or "ties_broken" in op.attributes or current().is_gpu:
        return None
    if ignores_nan(op.regions[0]):
        remark(op, "not merged: NaN has no place in this order, so a merge might lose some")
        return None
    # A trip of the loop merges there and back again, so the number of levels must be even.
    first_level = ((length - 1) // RUN).bit_length() % 2
    block = RUN << first_level
    moved = [x.swap_axes(axis, -1) for x in operands(op, builder)]
    rows = [x.reshape(count, length) for x in moved]

    def apply(name: str, inputs: Sequence[Tensor], **attributes: Any) -> list[Tensor]:
        inner = inputs[0].builder
        regions = [inner.copy_region(op.regions[0])]
        results = inner.ops(name, *(x.value for x in inputs), regions=regions, **attributes)
        return [Tensor(inner, value) for value in results]

    def sort_blocks(start: int, stop: int) -> list[Tensor]:
        width = min(block, stop - start)
        blocks = [
            x.slice(1, start, stop).reshape(count, (stop - start) // width, width) for x in rows
        ]
        return [x.reshape(count, stop - start) for x in apply("sort", blocks, dimension=2)]

    def merge_twice(trip: Tensor, *runs: Tensor) -> Sequence[Tensor]:
        for level in 2 * trip + first_level, 2 * trip + (first_level + 1):
            merged = [x.value for x in apply("tinyiree.merge", [*runs, level], run=RUN)]
            # The barrier tells any pass, also one that knows no merge, that these are stored.
            runs = tuple(map(trip.wrap, trip.builder.ops("optimization_barrier", *merged)))
        return runs

    edges = sorted({0, length - length % block, length})
    runs = [concatenate(parts, 1) for parts in zip(*map(sort_blocks, edges, edges[1:]))]
    merged = loop(((length - 1) // block).bit_length() // 2, merge_twice, *runs)
    return [x.reshape(*moved[0].shape).swap_axes(axis, -1).value for x in merged]


def ignores_nan(comparator: Region) -> bool:
    """Whether it asks which of two floats is less, and never whether one is NaN."""
    tests = [op for op in comparator.walk() if op.name == "stablehlo.compare"]
    tests = [op for op in tests if kind(op.operands[0].dtype) == "f"]
    is_ordering = any(op["comparison_direction"] not in ("EQ", "NE") for op in tests)
    return is_ordering and not any(op.operands[0] is op.operands[1] for op in tests)


@decomposes("sort")
def break_ties_by_position(op: Operation, builder: Builder) -> Sequence[Value] | None:
    """Sorts the positions along with the data. No two elements are then equal, so any correct sort
    gives the same answer. A sort that never asked to be stable gets this too, as in the oracle."""
    if "ties_broken" in op.attributes:
        return None
    shape = op.result.shape
    axis = op["dimension"] % len(shape)
    if axis > 0 and math.prod(shape[axis + 1 :]) < ENOUGH_ROWS <= math.prod(shape[:axis]):
        return sort_columns(op, builder, axis)
    dtype = I32 if shape[axis] < 2**31 else I64
    positions = builder.op("iota", type=TensorType(shape, dtype), iota_dimension=axis)
    [comparator] = op.regions

    def compare(inner: Builder, *values: Value) -> Value:
        *elements, first, second = values
        swapped = [elements[n ^ 1] for n in range(len(elements))]
        [before], [after] = inner.inline(comparator, elements), inner.inline(comparator, swapped)
        earlier = inner.op("compare", first, second, comparison_direction="LT")
        return inner.op("select", inner.op("xor", before, after), before, earlier)

    types = [argument.type for argument in comparator.arguments] + [TensorType((), dtype)] * 2
    region = builder.region(types, compare)
    operands = *op.operands, positions
    return builder.ops("sort", *operands, regions=[region], dimension=axis, ties_broken=True)[:-1]


def sort_columns(op: Operation, builder: Builder, axis: int) -> Sequence[Value]:
    """A kernel can sort many columns at once, one in each lane, but only one row at a time."""
    shape = op.result.shape
    before, after = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    boxes = [builder.reshape(x, [before, shape[axis], after]) for x in op.operands]
    columns = [builder.transpose(box, [1, 2, 0]) for box in boxes]
    results = builder.ops("sort", *columns, regions=op.regions, dimension=0)
    return [builder.reshape(builder.transpose(x, [2, 0, 1]), shape) for x in results]
