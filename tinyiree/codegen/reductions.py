"""Loops that combine many elements into one, and the rule for `reduce`."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from tinyiree.codegen import arithmetic
from tinyiree.codegen.elements import Elements, Position, rule
from tinyiree.codegen.indices import Index, Shape, broadcast
from tinyiree.codegen.loops import Element, constant
from tinyiree.codegen.nest import Nest
from tinyiree.ir.core import Operation
from tinyiree.ir.queries import combiner, summed_extents
from tinyiree.target import current
from tinyiree.tiles.primitives import neutral

# A running float total loses more of each term as it grows. Longer sums go in blocks of this many.
LONGEST_RUN = 2048
# One addition must wait for the one before, so several vectors of totals keep the CPU busy.
VECTORS_IN_FLIGHT = 4

Fold = Callable[[Element, Position], Element]  # folds the term at a position into a total
Range = tuple[Index | int, ...]  # a start, then one or more stops


def accumulate(
    nest: Nest, ranges: Sequence[Range], shape: Shape, start: Element, step: Fold
) -> Element:
    total = nest.accumulator(shape, start)
    with ExitStack() as loops:
        position = tuple(loops.enter_context(nest.loop("k", *each)) for each in ranges)
        nest.assign([total], [step(nest.read(total), position)])
    return nest.read(total)


def accumulate_in_blocks(
    nest: Nest, extents: Sequence[int], shape: Shape, function: str, start: Element, step: Fold
) -> Element:
    """`accumulate`, with a fresh total for each block of a long sum. Shapes alone fix the order."""
    ranges: list[Range] = [(0, extent) for extent in extents]
    if math.prod(extents) <= LONGEST_RUN or function != "+" or start.dtype.kind != "f":
        return accumulate(nest, ranges, shape, start, step)
    cut = max(d for d in range(len(extents)) if math.prod(extents[d:]) > LONGEST_RUN)
    length = LONGEST_RUN // math.prod(extents[cut + 1 :])

    def add_block(total: Element, outer: Position) -> Element:
        first = outer[-1] * length
        inner = [(first, first + length, extents[cut]), *ranges[cut + 1 :]]
        block = accumulate(nest, inner, shape, start, lambda t, at: step(t, (*outer[:-1], *at)))
        return nest.compute("+", total, block)

    blocks = [*extents[:cut], -(-extents[cut] // length)]
    return accumulate_in_blocks(nest, blocks, shape, function, start, add_block)


def combine_all(
    nest: Nest, extents: Sequence[int], index: Position, function: str, start: Element, step: Fold
) -> Element:
    """Runs `step` over a box of terms, in any order. `start` is the identity of `function`.

    If the result at `index` is a tile, each of its lanes has its own total. If it is a single
    number, the lanes share out the terms of the last dimension, and are combined at the end.
    """
    shape = broadcast(i.shape for i in index)
    last = max((d for d, extent in enumerate(extents) if extent > 1), default=None)
    if 0 in extents:
        return start
    with nest.lifted(max((i.depth for i in index), default=0)):
        if shape != (1, 1) or last is None:
            return accumulate_in_blocks(nest, extents, shape, function, start, step)

        def stretch(first: int, count: int, lanes: int) -> Element:
            def spread(total: Element, at: Position) -> Element:
                along = at[last] * lanes + nest.numbering(lanes=lanes) + first
                return step(total, (*at[:last], along, *at[last + 1 :]))

            box = [*extents[:last], count, *extents[last + 1 :]]
            totals = accumulate_in_blocks(nest, box, (1, lanes), function, start, spread)
            return nest.compute("fold", function, totals)

        lanes = VECTORS_IN_FLIGHT * current().lanes(start.dtype)
        whole, rest = divmod(extents[last], lanes)
        parts = [stretch(0, whole, lanes)] if whole else []
        parts += [stretch(whole * lanes, 1, rest)] if rest else []
        return nest.compute(function, *parts) if len(parts) > 1 else parts[0]


def terms_at(
    elements: Elements, op: Operation, index: Position, position: Position
) -> list[Element]:
    """What each input of a reduce gives to the term at `position` of the result at `index`."""
    inputs, kept, reduced = op.operands[: len(op.results)], iter(index), iter(position)
    source = [next(reduced if d in op["dimensions"] else kept) for d in range(inputs[0].rank)]
    return [elements.at(each, source) for each in inputs]


@rule("stablehlo.reduce")
def reduce(elements: Elements, op: Operation, index: Position) -> Sequence[Element]:
    nest, dtype, extents = elements.nest, op.result.dtype, summed_extents(op)
    starts = [elements.at(start, ()) for start in op.operands[len(op.results) :]]
    terms = partial(terms_at, elements, op, index)

    if 0 in extents:
        return starts
    # The fast path: an op such as add or maximum gives the same answer in any order.
    if (name := combiner(op)) and (function := arithmetic.function_for(name, dtype)):
        start = constant(neutral(function, starts[0].dtype), starts[0].dtype)
        total = combine_all(
            nest,
            extents,
            index,
            function,
            start,
            lambda t, at: nest.compute(function, t, *terms(at)),
        )
        return [arithmetic.rounded(nest, nest.compute(function, starts[0], total), dtype)]

    shape = broadcast(i.shape for i in index)
    captured = [elements.at(value, ()) for value in op.inputs[len(op.operands) :]]
    with nest.lifted(max(each.depth for each in (*index, *starts, *captured))):
        totals = [nest.accumulator(shape, start) for start in starts]
        with ExitStack() as loops:
            position = tuple(loops.enter_context(nest.loop("k", 0, size)) for size in extents)
            arguments = [*map(nest.read, totals), *terms(position)]
            nest.assign(totals, elements.apply(op.regions[0], arguments))
        return [nest.read(total) for total in totals]
