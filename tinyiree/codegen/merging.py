"""One level of a merge sort, on vectors and on all cores.

The result is cut into short stretches. A binary search finds where in the two runs a stretch
begins. From there on it needs nothing of any other, so each lane merges one.
"""

from collections.abc import Sequence

from tinyiree.codegen.elements import Elements
from tinyiree.codegen.indices import Index
from tinyiree.codegen.loops import Buffer, Element, constant
from tinyiree.codegen.tiling import Box, plain_axes, tiles
from tinyiree.ir import Operation
from tinyiree.ir.ops.sorting import MOST_LEVELS
from tinyiree.ir.types import BOOL, I64


def merge(elements: Elements, op: Operation, outputs: Sequence[Buffer], box: Box) -> None:
    (rows, length), stretch = op.result.shape, 2 * op["run"]
    own = {d: (chunk // stretch if d else chunk, part) for d, (chunk, part) in box.items()}
    for row, number in tiles(elements.nest, plain_axes([rows, -(-length // stretch)], box=own)):
        _merge_stretch(elements, op, outputs, row, number)


def _merge_stretch(
    elements: Elements, op: Operation, outputs: Sequence[Buffer], row: Index, number: Index
) -> None:
    nest, compute = elements.nest, elements.nest.compute
    (*inputs, level_value), length, stretch = op.operands, op.result.shape[1], 2 * op["run"]
    one, size = constant(1, I64), constant(length, I64)

    def less(x: Element, y: Element) -> Element:
        return compute("<", x, y, dtype=BOOL)

    def read(position: Element) -> list[Element]:
        at = row, nest.clamped(position, 0, length - 1)
        return [elements.at(each, at) for each in inputs]

    def overtakes(right: Element, left: Element) -> Element:
        """Only what is strictly less does, which keeps ties in order."""
        pairs = zip(read(right), read(left))
        return elements.apply(op.regions[0], [x for pair in pairs for x in pair])[0]

    # The left run is from `start` to `middle`, and the right one from there to `end`.
    level = nest.clamped(elements.at(level_value, ()), 0, MOST_LEVELS)
    shift = nest.convert(level, I64)
    width, first = (
        compute("<<", constant(op["run"], I64), shift),
        nest.convert(number * stretch, I64),
    )
    pair = compute(">>", nest.convert(number, I64), shift)
    start = compute("*", compute("+", pair, pair), width)
    middle = compute("minimum", compute("+", start, width), size)
    end = compute("minimum", compute("+", middle, width), size)
    # With `first` elements done, the positions in the two runs add up to this.
    both = compute("+", first, middle)

    low = nest.accumulator(first.shape, compute("maximum", start, compute("-", both, end)), "low")
    high = nest.accumulator(first.shape, compute("minimum", first, middle), "high")
    with nest.loop("step", 0, length.bit_length()):
        old_low, old_high = nest.read(low), nest.read(high)
        guess = compute(">>", compute("+", old_low, old_high), one)
        rival = compute("-", compute("-", both, guess), one)
        is_done = compute("&", less(old_low, old_high), compute("~", overtakes(rival, guess)))
        new_low = nest.select(is_done, compute("+", guess, one), old_low)
        nest.assign([low, high], [new_low, nest.select(is_done, old_high, guess)])

    with nest.loop("k", 0, stretch) as k:
        left = nest.read(low)
        right = compute("-", compute("+", both, nest.convert(k, I64)), left)
        must_wait = compute("|", compute("~", less(left, middle)), overtakes(right, left))
        takes_right = compute("&", less(right, end), must_wait)
        place, exists = (number * stretch + k).within(0, length - 1)
        for output, result, x, y in zip(outputs, op.results, read(right), read(left)):
            if exists:
                elements.store(output, result, (row, place), nest.select(takes_right, x, y))
        nest.assign([low], [nest.select(takes_right, left, compute("+", left, one))])
