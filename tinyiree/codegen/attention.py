"""Attention in one kernel, with a running softmax.

A block of queries meets the keys a block at a time. Each query keeps the `top` of its scores so
far, the `total` of exp(score - top), and the `sums` of values with those weights. When a block
raises the top, the other two are scaled down to match. So only one block of scores ever exists.

Queries lie along the lanes, so a maximum or a sum over keys never crosses a vector, and keys and
values are read as they lie. A lone query, as in decoding, has keys along the lanes instead.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from tinyiree.codegen import arithmetic
from tinyiree.codegen.elements import Elements, Position
from tinyiree.codegen.indices import Index
from tinyiree.codegen.loops import Buffer, Element, constant
from tinyiree.codegen.reductions import combine_all
from tinyiree.codegen.tiling import Axis, Box, tiles
from tinyiree.ir.core import Operation
from tinyiree.ir.ops.attention import Attention, parts_of
from tinyiree.ir.types import BOOL, F32, I64
from tinyiree.passes.layout import strides
from tinyiree.passes.register_tiles import matmul_tile, queries_in_a_block
from tinyiree.target import current

MOST_KEYS = 132  # in a block, whose scores then stay in the first-level cache
MOST_KEYS_IF_MASKED = 66  # past the last key that counts, up to a block is wasted
UNDERFLOW = 104.0  # the exp of anything below minus this is 0 in f32
ZERO, ONE, LOWEST = (constant(number, F32) for number in (0, 1, -math.inf))


def attend(elements: Elements, op: Operation, outputs: Sequence[Buffer], box: Box) -> None:
    nest, parts = elements.nest, parts_of(op)
    sizes, result, width = parts.sizes, parts.letters[4], queries_in_a_block(op, current())
    axes = {}
    for d, letter in sorted(enumerate(result), key=lambda each: each[1] == parts.queries):
        chunk, part = box.get(d, (None, Index()))
        tile = width if letter == parts.queries else 1
        tile = tile if chunk is None or chunk % tile == 0 else 1
        if letter != parts.features:
            axes[letter] = Axis(sizes[letter], tile, tile > 1, chunk, part)

    length = keys_in_a_block(parts, width)
    counts = sizes[parts.depth], length, sizes[parts.features], 1
    scratch = [nest.allocate(F32, count * width) for count in counts]
    for index in tiles(nest, list(axes.values())):
        with nest.apart():
            _Queries(elements, op, parts, dict(zip(axes, index)), length, *scratch).attend(*outputs)


def keys_in_a_block(parts: Attention, width: int) -> int:
    """Blocks of about equal length, made of whole tiles."""
    keys, target = parts.sizes[parts.keys], current()
    if width == 1:
        return min(keys, 4 * target.lanes(F32))
    blocks = -(-keys // (MOST_KEYS_IF_MASKED if parts.last_key else MOST_KEYS))
    rows, _ = matmul_tile(MOST_KEYS, width, target)
    return min(keys, -(-keys // (blocks * rows)) * rows)


@dataclass
class _Queries:
    """One block of queries. All of its scratch memory but `sums` has a column for each."""

    elements: Elements
    op: Operation
    parts: Attention
    at: dict[str, Index]  # for each letter of the rows
    length: int  # of a block of keys
    queries: Buffer
    scores: Buffer
    sums: Buffer
    factors: Buffer  # by which each query's sums are scaled

    def __post_init__(self) -> None:
        self.nest, self.sizes = self.elements.nest, self.parts.sizes
        self.count = self.at.get(self.parts.queries, Index()).shape[1]
        self.lane = self.nest.numbering(lanes=self.count)

    def attend(self, output: Buffer) -> None:
        nest, keys = self.nest, self.sizes[self.parts.keys]
        self.copy_queries()
        for _, _, place in self.tiles_of_sums():
            nest.store(self.sums, place, ZERO)
        top = nest.accumulator((1, self.count), LOWEST, "top")
        total = nest.accumulator((1, self.count), ZERO)

        with nest.loop("block", 0, -(-keys // self.length)) as block, nest.apart():
            # A last block that is too short moves back, and ignores the keys that it meets again.
            first = start = block * self.length
            if keys % self.length:
                start = nest.clamped(first, 0, keys - self.length)
            self.multiply_by_keys(start)
            new_top = self.over_keys("maximum", nest.read(top), partial(self.score, start, first))
            # While all scores are -inf, any finite number serves.
            shift = nest.select(self.test("==", new_top, LOWEST), ZERO, new_top)
            added = self.over_keys("+", ZERO, partial(self.weight, shift))
            factor = nest.compute("decay", nest.compute("-", nest.read(top), shift))
            nest.store(self.factors, self.lane, factor)
            self.multiply_by_values(start)
            nest.assign(
                [top, total], [new_top, nest.compute("fma", nest.read(total), factor, added)]
            )
            if self.parts.last_key and keys > self.length:
                self.leave_if_the_rest_is_masked(first + self.length, nest.read(top))
        self.divide(output, nest.read(total))

    def copy_queries(self) -> None:
        """Squares of them are turned in registers."""
        side = current().lanes(F32)
        axes = [
            Axis(self.sizes[self.parts.depth], side, self.count == 1),
            Axis(self.count, side, True),
        ]
        for depth, query in tiles(self.nest, axes):
            x = self.operand(0, {self.parts.depth: depth}, query)
            self.nest.store(self.queries, depth * self.count + query, x)

    def multiply_by_keys(self, start: Index) -> None:
        nest, parts = self.nest, self.parts
        if self.count > 1:
            axis = Axis(self.length, matmul_tile(MOST_KEYS, self.count, current())[0])
        else:  # one key at a time, with its terms along the lanes, unless keys lie side by side
            in_a_row = strides(parts.key)[parts.letters[1].index(parts.keys)] == 1
            axis = Axis(self.length, self.length if in_a_row else 1, in_a_row)
        for [key] in tiles(nest, [axis]):

            def step(total: Element, position: Position, key: Index = key) -> Element:
                x = self.operand(1, {parts.keys: start + key, parts.depth: position[0]})
                return nest.compute("fma", x, self.load(self.queries, position[0]), total)

            product = combine_all(
                nest, [self.sizes[parts.depth]], (key, self.lane), "+", ZERO, step
            )
            nest.store(self.scores, key * self.count + self.lane, product)

    def over_keys(self, function: str, start: Element, term: Callable[[Index], Element]) -> Element:
        def step(total: Element, position: Position) -> Element:
            x = term(position[0])
            if function == "+":
                return self.nest.compute("+", total, x)
            return self.nest.select(self.test(">", x, total), x, total)  # a NaN shows in the total

        return combine_all(self.nest, [self.length], (self.lane,), function, start, step)

    def score(self, start: Index, first: Index, key: Index) -> Element:
        nest, parts, at = self.nest, self.parts, self.at | {self.parts.keys: start + key}
        index = [at[letter] for letter in parts.letters[3]]
        extras = [self.elements.at(each, index) for each in parts.extras]
        [x] = self.elements.apply(self.op.regions[0], [self.load(self.scores, key), *extras])
        if parts.last_key:
            is_seen = self.test("<=", nest.convert(start + key, I64), self.last_key())
            x = nest.select(is_seen, x, constant(float(self.op["masked_score"]), F32))
        is_new = (start + key - first).within(0, self.length - 1)[1]
        x = nest.select(nest.holds(is_new), x, LOWEST)
        nest.store(self.scores, key * self.count + self.lane, x)
        return x

    def weight(self, shift: Element, key: Index) -> Element:
        x = self.nest.compute("decay", self.nest.compute("-", self.load(self.scores, key), shift))
        self.nest.store(self.scores, key * self.count + self.lane, x)
        return x

    def multiply_by_values(self, start: Index) -> None:
        nest, parts = self.nest, self.parts
        for query, feature, place in self.tiles_of_sums():
            factor = nest.load(self.factors, query, changing=True)
            old = nest.compute("*", nest.load(self.sums, place, changing=True), factor)
            sums = nest.accumulator(place.shape, old, "sums")
            with nest.loop("k", 0, self.length) as key:
                weight = nest.load(self.scores, key * self.count + query, changing=True)
                value = self.operand(2, {parts.keys: start + key, parts.features: feature})
                nest.assign([sums], [nest.compute("fma", weight, value, nest.read(sums))])
            nest.store(self.sums, place, nest.read(sums))

    def leave_if_the_rest_is_masked(self, next_key: Index, top: Element) -> None:
        """A masked key may still have weight, in a row that has no better one."""
        nest, masked = self.nest, constant(float(self.op["masked_score"]) + UNDERFLOW, F32)
        is_past = self.test(">", nest.convert(next_key, I64), self.last_key())
        is_done = nest.compute("&", is_past, self.test(">", top, masked))
        with nest.when(nest.clamped(nest.compute("fold", "&", is_done), 0, 1), 1):
            nest.leave_loop()

    def divide(self, output: Buffer, total: Element) -> None:
        nest, rule = self.nest, self.op.attributes.get("zero_rows")
        nest.store(self.factors, self.lane, total)
        for query, feature, place in self.tiles_of_sums():
            total = nest.load(self.factors, query, changing=True)
            x = nest.compute(
                "*", nest.load(self.sums, place, changing=True), nest.compute("/", ONE, total)
            )
            if rule:  # NaN is unequal to 0, but not above it
                x = nest.select(self.test("!=" if rule == "MASKED" else ">", total, ZERO), x, ZERO)
            at = self.place_of(query) | {self.parts.features: feature}
            self.elements.store(output, self.op.result, [at[d] for d in self.parts.letters[4]], x)

    # Places and elements.

    def tiles_of_sums(self) -> Iterator[tuple[Index, Index, Index]]:
        features = self.sizes[self.parts.features]
        rows, lanes = matmul_tile(self.count, features, current())
        for query, feature in tiles(
            self.nest, [Axis(self.count, rows), Axis(features, lanes, True)]
        ):
            yield query, feature, query * features + feature

    def place_of(self, query: Index) -> dict[str, Index]:
        """Where the block's query of this number is."""
        letter = self.parts.queries
        return self.at | {letter: self.at.get(letter, Index()) - self.lane + query}

    def operand(self, number: int, at: dict[str, Index], query: Index | None = None) -> Element:
        at, operand = self.place_of(query or Index()) | at, self.op.operands[number]
        x = self.elements.at(operand, [at[letter] for letter in self.parts.letters[number]])
        return arithmetic.convert(self.nest, x, operand.dtype, F32)

    def last_key(self) -> Element:
        assert self.parts.last_key
        index = [self.at[letter] for letter in self.parts.letters[3][:-1]]
        return self.nest.convert(self.elements.at(self.parts.last_key, index), I64)

    def load(self, buffer: Buffer, row: Index) -> Element:
        return self.nest.load(buffer, row * self.count + self.lane, changing=True)

    def test(self, symbol: str, x: Element, y: Element) -> Element:
        return self.nest.compute(symbol, x, y, dtype=BOOL)
