"""A sum that a whole workgroup computes, as a tree in workgroup memory. With four invocations:

partial[invocation] = a share of the terms, combined       a   b   c   d
barrier; partial[0] += partial[1]; partial[2] += ...       a+b     c+d
barrier; partial[0] += partial[2]                          a+b+c+d
barrier; every invocation reads partial[0]
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from tinyiree.codegen import arithmetic
from tinyiree.codegen.contractions import multiply_add, widened_factor
from tinyiree.codegen.elements import Elements, Position
from tinyiree.codegen.gpu.invocations import Invocation, masked
from tinyiree.codegen.indices import Index, unflatten
from tinyiree.codegen.loops import Element, constant
from tinyiree.codegen.nest import Nest
from tinyiree.codegen.reductions import terms_at
from tinyiree.ir.core import Operation, Region, Value
from tinyiree.ir.queries import CONTRACTIONS, combiner, summed_extents
from tinyiree.passes.gpu.reduce_in_trees import sums_of_points
from tinyiree.passes.gpu.words import per_word
from tinyiree.tiles.primitives import neutral

Totals = Sequence[Element]  # one for each result, as an argmax has two


def reduce_together(elements: Elements, body: Region, me: Invocation, point: Index) -> None:
    """Computes each sum at `point`, and remembers it for whoever asks."""
    nest = elements.nest
    for op in sums_of_points(body, me.plan.points):
        nest.location, index = op.location, unflatten(point, op.result.shape)
        is_sum = op.name in CONTRACTIONS or combiner(op)
        totals = _sum(elements, op, index, me) if is_sum else _tournament(elements, op, index, me)
        for result, total in zip(op.results, totals):
            nest.remember((result, index), total)
    if nest.depth:
        nest.barrier()  # the next point's leaves overwrite this one's root


def _sum(elements: Elements, op: Operation, index: Position, me: Invocation) -> Totals:
    """The order of the terms is free, so neighbouring invocations take neighbouring ones."""
    nest, dtype, extents = elements.nest, op.result.dtype, summed_extents(op)
    is_product, kept_as = op.name in CONTRACTIONS, arithmetic.in_registers(dtype)
    function = arithmetic.function_for("stablehlo.add" if is_product else str(combiner(op)), dtype)
    assert function
    leaf = nest.accumulator(
        (1, 1), constant(0 if is_product else neutral(function, kept_as), kept_as)
    )
    with nest.loop("k", 0, -(-math.prod(extents) // me.plan.tree_leaves)) as k:
        term, exists = (k * me.plan.tree_leaves + me.number).within(0, math.prod(extents) - 1)
        old, position = nest.read(leaf), unflatten(term, extents)
        if is_product:
            left, right = (widened_factor(elements, op, side, index, position) for side in (0, 1))
            new = multiply_add(nest, left, right, old)
        else:
            new = nest.compute(function, old, *terms_at(elements, op, index, position))
        nest.assign([leaf], [nest.select(nest.holds(exists), new, old)])
    [total] = _tree(nest, [nest.read(leaf)], lambda both: [nest.compute(function, *both)], me)
    if not is_product:
        total = nest.compute(function, elements.at(op.operands[1], ()), total)
    return [arithmetic.rounded(nest, total, dtype)]


def _tournament(elements: Elements, op: Operation, index: Position, me: Invocation) -> Totals:
    """An argmax. Ties may go by order, so each invocation takes a stretch, and the tree keeps those
    in order. A term that meets itself changes nothing, so the last one pads the row."""
    nest, extents, play = elements.nest, summed_extents(op), partial(elements.apply, op.regions[0])
    stretch = -(-math.prod(extents) // me.plan.tree_leaves)

    def player(k: Index | int) -> Totals:
        term = nest.clamped(me.number * stretch + k, 0, math.prod(extents) - 1)
        return terms_at(elements, op, index, unflatten(term, extents))

    leaves = [nest.accumulator((1, 1), first) for first in player(0)]
    with nest.loop("k", 0, stretch) as k:
        nest.assign(leaves, play([*map(nest.read, leaves), *player(k)]))
    winner = _tree(nest, [nest.read(leaf) for leaf in leaves], play, me)
    return play([*(elements.at(start, ()) for start in op.operands[len(op.results) :]), *winner])


def _tree(nest: Nest, leaves: Totals, merge: Callable[[Totals], Totals], me: Invocation) -> Totals:
    """At each level, half as many invocations merge two neighbours. All get the root."""
    count = me.plan.tree_leaves
    buffers = [nest.allocate_shared("partial", leaf.dtype, count) for leaf in leaves]

    def load(offset: Index) -> Totals:
        return [nest.load(buffer, offset, changing=True) for buffer in buffers]

    def publish(offset: Index, totals: Totals) -> None:
        for buffer, total in zip(buffers, totals):
            nest.store(buffer, offset, total)
        nest.barrier()

    publish(me.number, leaves)
    for level in range(count.bit_length() - 1):
        gap = 2**level
        mine = masked(me.number, count // (2 * gap)) * (2 * gap)
        publish(mine, merge([*load(mine), *load(mine + gap)]))
    return load(Index())


def share_of_row(
    nest: Nest, me: Invocation, length: int, results: Sequence[Value]
) -> Iterator[Index]:
    """The elements of a point's row that this invocation stores. They make whole words."""
    if length > 1:
        yield from me.take_turns(nest, length, min(length, per_word(results)))
    else:
        with nest.when(me.number, 0):
            yield Index()
