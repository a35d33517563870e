"""Ops that work inside their result: dynamic_update_slice, scatter and sort.

The result starts as a copy of the operand, unless `bufferize` has given both the same buffer.
"""

import math
from collections.abc import Callable, Sequence

from tinyiree.codegen.attention import attend
from tinyiree.codegen.elements import Elements
from tinyiree.codegen.gpu.invocations import Invocation
from tinyiree.codegen.indices import Index
from tinyiree.codegen.loops import Buffer, constant
from tinyiree.codegen.merging import merge
from tinyiree.codegen.tiling import Box, plain_axes, tiles
from tinyiree.codegen.views import clamped_starts, index_component
from tinyiree.ir.core import Operation
from tinyiree.ir.queries import FILLS
from tinyiree.ir.types import BOOL, I64
from tinyiree.passes.plans import free_dimensions


def update_own_box(
    elements: Elements, op: Operation, outputs: Sequence[Buffer], me: Invocation
) -> None:
    plan = me.plan
    cuts = zip(plan.order, plan.grid, me.corner)
    box = {d: (plan.workgroup[d], part) for d, count, part in cuts if count > 1}
    for buffer, operand in zip(outputs, op.operands):
        if elements.buffers.get(operand) is not buffer and op.name not in FILLS:
            for index in tiles(elements.nest, plain_axes(operand.shape, box=box)):
                elements.store(buffer, operand, index, elements.at(operand, index))
    elements.nest.location = op.location
    TEMPLATES[op.name](elements, op, outputs, box)


def dynamic_update_slice(
    elements: Elements, op: Operation, outputs: Sequence[Buffer], box: Box
) -> None:
    operand, update, *starts = op.operands
    corner = clamped_starts(elements, starts, operand.shape, update.shape)
    for index in tiles(elements.nest, plain_axes(update.shape, box=box)):
        target = [start + i for start, i in zip(corner, index)]
        elements.store(outputs[0], operand, target, elements.at(update, index))


def scatter(elements: Elements, op: Operation, outputs: Sequence[Buffer], box: Box) -> None:
    """Updates apply in order. Those in one window never collide, so they may share a vector."""
    nest, count, vector_dimension = elements.nest, len(op.results), op["index_vector_dim"]
    indices, updates = op.operands[count], op.operands[count + 1 :]
    shape, window = op.result.shape, op["update_window_dims"]
    last = max((d for d, size in enumerate(updates[0].shape) if size > 1), default=None)
    dropped = (*op["inserted_window_dims"], *op["input_batching_dims"])
    own = {axis: box[d] for d, axis in free_dimensions(op).items() if d in box}

    for index in tiles(nest, plain_axes(updates[0].shape, last in window, own)):
        batch = [i for d, i in enumerate(index) if d not in window]
        offsets = (index[d] for d in window)
        target = [Index() if d in dropped else next(offsets) for d in range(len(shape))]
        for d, paired in zip(op["input_batching_dims"], op["scatter_indices_batching_dims"]):
            target[d] = batch[paired - (paired > vector_dimension)]
        for number, d in enumerate(op["scatter_dims_to_operand_dims"]):
            start = index_component(elements, indices, batch, vector_dimension, number)
            target[d] += nest.clamped(start, -shape[d], shape[d])  # what was outside stays outside
        guarded = [position.within(0, size - 1) for position, size in zip(target, shape)]
        if all(condition for _, condition in guarded):
            target = [position for position, _ in guarded]
            old = [elements.reload(*pair, target) for pair in zip(outputs, op.results)]
            new = [elements.at(update, index) for update in updates]
            for output, result, x in zip(
                outputs, op.results, elements.apply(op.regions[0], old + new)
            ):
                elements.store(output, result, target, x)


def sort(elements: Elements, op: Operation, outputs: Sequence[Buffer], box: Box) -> None:
    """A bitonic network: a fixed sequence of compare-and-swaps, so all its loops are counted.

    It is not stable by itself. `decompose` breaks ties by position.
    """
    nest, shape = elements.nest, op.result.shape
    axis = op["dimension"] % len(shape)
    size, levels = shape[axis], (shape[axis] - 1).bit_length()
    if size < 2:
        return
    one, compute = constant(1, I64), nest.compute
    # All rows make the same comparisons, so rows that are neighbours in memory share a vector.
    own = {d - (d > axis): part for d, part in box.items()}
    rows = plain_axes(shape[:axis] + shape[axis + 1 :], math.prod(shape[axis + 1 :]) > 1, own)
    for others in tiles(nest, rows):
        # Level n merges sorted runs of 2^n elements in pairs, comparing across ever smaller gaps.
        with nest.loop("level", 0, levels) as level, nest.loop("step", 0, level + 1) as step:
            gap = compute("<<", one, nest.convert(level - step, I64))
            below_gap = compute("-", gap, one)
            # The first step mirrors one run, so that both count as sorted towards the middle.
            is_first = compute("inside", step, 0, 0, dtype=BOOL)
            flip = nest.select(is_first, compute("+", gap, below_gap), gap)
            with nest.loop("pair", 0, 2 ** (levels - 1)) as pair:
                number = nest.convert(pair, I64)
                low = compute("+", number, compute("&", number, compute("~", below_gap)))
                high = compute("^", low, flip)
                places = [
                    (*others[:axis], nest.clamped(each, 0, size - 1), *others[axis:])
                    for each in (low, high)
                ]
                pairs = [
                    [elements.reload(output, result, place) for place in places]
                    for output, result in zip(outputs, op.results)
                ]
                [reversed_] = elements.apply(op.regions[0], [x for a, b in pairs for x in (b, a)])
                swap = compute("&", reversed_, compute("<", high, constant(size, I64), dtype=BOOL))
                for output, result, (a, b) in zip(outputs, op.results, pairs):
                    elements.store(output, result, places[0], nest.select(swap, b, a))
                    elements.store(output, result, places[1], nest.select(swap, a, b))


TEMPLATES: dict[str, Callable[[Elements, Operation, Sequence[Buffer], Box], None]] = {
    "stablehlo.dynamic_update_slice": dynamic_update_slice,
    "stablehlo.scatter": scatter,
    "stablehlo.sort": sort,
    "tinyiree.merge": merge,
    "tinyiree.attention": attend,
}
