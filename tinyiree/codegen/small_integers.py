"""The fast path for products of small integers, which takes several terms of the sum in each step.

Two i16 or four bytes fit where one i32 does, and many CPUs multiply and add those in one
instruction. Each lane of the total then needs a word of terms from each operand.
"""

from collections.abc import Sequence

import numpy as np

from tinyiree.codegen.elements import Elements, Position
from tinyiree.codegen.loops import Element, constant
from tinyiree.codegen.nest import Nest
from tinyiree.codegen.prefetching import prefetch_panels
from tinyiree.codegen.reductions import combine_all
from tinyiree.ir.core import Operation
from tinyiree.ir.queries import can_sum_in_words, subscripts
from tinyiree.ir.types import I32


def terms_in_a_word(op: Operation) -> int:
    """As many as the operands were packed for."""
    count = 4 if op.attributes.get("in_quads") else 2 if op.attributes.get("in_pairs") else 1
    return count if can_sum_in_words(op, count) else 1


def repeat_lanes(elements: Elements, index: Position, times: int) -> Position | None:
    """The same tile with each lane repeated, if its lanes are neighbours in the last dimension."""
    *others, last = index
    nest, count = elements.nest, last.shape[1]
    first = last - nest.numbering(lanes=count)
    if count == 1 or any(each.shape[1] > 1 for each in (*others, first)):
        return None
    return *others, first + nest.numbering(lanes=times * count) // times


def sum_in_words(
    elements: Elements, op: Operation, index: Position, wide: Position, extents: Sequence[int]
) -> Element:
    """`wide` is `index` with its lanes repeated. Each gives a term of the word."""
    nest, (*inputs, output), count = elements.nest, subscripts(op), terms_in_a_word(op)
    summed = [letter for letter in inputs[1] if letter not in output]
    steps = [*extents[:-1], extents[-1] // count]

    def step(total: Element, position: Position) -> Element:
        prefetch_panels(elements, op, index, position, steps)
        factors = []
        for operand, letters in zip(op.operands, inputs):
            lanes = wide[-1].shape[1] if output[-1] in letters else count
            at = dict(zip(output, wide)) | dict(zip(summed, position))
            at[summed[-1]] = position[-1] * count + nest.numbering(lanes=lanes) % count
            tile = elements.at(operand, [at[d] for d in letters])
            if tile.shape[1] < lanes:  # the operand is a broadcast
                tile = nest.accumulator((tile.shape[0], lanes), tile, "spread")
            word = np.dtype(f"{operand.dtype.kind}4") if count == 4 else I32
            factors.append(nest.compute("quads" if count == 4 else "pairs", tile, dtype=word))
        if count == 4:
            return nest.compute("dot_quads", *factors, total)
        return nest.compute("+", total, nest.compute("dot_pairs", *factors))

    return combine_all(nest, steps, index, "+", constant(0, I32), step)


def add_single_products(nest: Nest, left: Element, right: Element, total: Element) -> Element:
    """Neighbouring lanes of a depthwise convolution belong to different sums, so a word holds only
    one term. With a zero beside it, x86 still multiplies and adds that in one instruction."""
    lower_half = nest.compute("&", right, constant(0xFFFF, I32))
    return nest.compute("+", total, nest.compute("dot_pairs", left, lower_half))
