"""Cumulative sums, products and maxima, which arrive as a `reduce_window` as long as the row."""

import math

import numpy as np

from tinyiree.interpreter import evaluate
from tinyiree.ir import Builder, Operation, Value, remark
from tinyiree.ir.queries import combiner
from tinyiree.passes.decompose.notation import Tensor, where
from tinyiree.passes.decompose.registry import decomposes, operands
from tinyiree.passes.layout import source

BLOCK = 16


@decomposes("reduce_window")
def scan_in_blocks(op: Operation, builder: Builder) -> Value | None:
    """Scans each block by itself, and adds the total of all earlier blocks. Those totals are a scan
    as well, of a far shorter row. So the work is linear in the length."""
    long = [axis for axis, width in enumerate(op["window_dimensions"]) if width > 1]
    if len(long) != 1 or not is_scan(op, axis := long[0]):
        return None
    if not (name := combiner(op)) or not can_repeat_start(op):
        remark(op, "not scanned in blocks: that needs a plain op, such as add, and its identity")
        return None
    x, start = operands(op, builder)
    is_backward = op["padding"][axis][0] == 0
    if is_backward:
        x = x.apply("reverse", dimensions=[axis])
    rows = x.reshape(math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :]))
    result = scan(op, name, rows, start, inclusive=True).reshape(*x.shape)
    return (result.apply("reverse", dimensions=[axis]) if is_backward else result).value


def is_scan(op: Operation, axis: int) -> bool:
    length = op.operands[0].shape[axis]
    steps = (*op["window_strides"], *op["base_dilations"], *op["window_dilations"])
    return (
        op["window_dimensions"][axis] == length > 2 * BLOCK
        and op["padding"][axis] in ((length - 1, 0), (0, length - 1))
        and sum(any(edges) for edges in op["padding"]) == 1
        and set(steps) == {1}
        and op.result.dtype.kind != "c"
    )


def can_repeat_start(op: Operation) -> bool:
    start = source(op.operands[1]).constant
    if start is None or start.ndim:
        return False
    return bool(evaluate(op.regions[0].operations[0], [start, start])[0] == start)


def scan(op: Operation, name: str, x: Tensor, start: Tensor, inclusive: bool) -> Tensor:
    """Along the middle one of three axes. Unless `inclusive`, each element leaves itself out."""
    builder, (before, length, after) = x.builder, x.shape
    block = length if length <= 2 * BLOCK else BLOCK
    count = -(-length // block)

    def combined(terms: Tensor) -> Tensor:
        regions = [builder.copy_region(op.regions[0])]
        return terms.apply("reduce", start, regions=regions, dimensions=[2])

    padded = builder.pad(x.value, [0, 0, 0], [0, count * block - length, 0], filler=start.value)
    blocks = x.wrap(padded).reshape(before, count, block, after)
    pairs = before, count, block, block, after  # each term, beside each result of its block
    counts = x.wrap(builder.constant(np.triu(np.ones((block, block), bool), not inclusive)))
    terms = blocks.broadcast(pairs, [0, 1, 2, 4])
    result = combined(where(counts.broadcast(pairs, [2, 3]), terms, start.broadcast(pairs)))
    if count > 1:
        earlier = scan(op, name, combined(blocks), start, inclusive=False)
        result = result.apply(name, earlier.broadcast(result.shape, [0, 1, 3]))
    return result.reshape(before, count * block, after).slice(1, 0, length)
