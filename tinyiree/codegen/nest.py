"""Builds a loop nest.

Each computation goes into the outermost open block where its operands exist, and is made only
once. So a rule can ask for whatever it needs, wherever it is: the maximum of a softmax row, asked
for inside the loop over that row, ends up in front of that loop.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from tinyiree.codegen.indices import Index, Shape, Variable, Within, as_index, broadcast
from tinyiree.codegen.loops import (
    Assign,
    Barrier,
    Break,
    Buffer,
    Compute,
    Constant,
    Element,
    IfEqual,
    Load,
    Loop,
    Operand,
    Prefetch,
    Register,
    Statement,
    Store,
    constant,
)
from tinyiree.errors import Location, UnsupportedError
from tinyiree.ir.types import BOOL

DEEPEST_NEST = 20  # Python allows no more loops inside one another
LANES_IN_A_WORD = {"pairs": 2, "quads": 4}


@dataclass
class Block:
    floor: int  # nothing is lifted above this depth, because an `if` stands there
    statements: list[Statement] = field(default_factory=list)
    known: dict[Hashable, Element] = field(default_factory=dict)


class Nest:
    def __init__(self, location: Location | None) -> None:
        self.blocks = [Block(floor=0)]
        self.location = location  # of the op being lowered, for loads and stores
        self.scratch: list[Buffer] = []
        self.shared: list[Buffer] = []
        self._names: Counter[str] = Counter()
        self._numberings: dict[Shape, Index] = {(1, 1): Index()}

    @property
    def depth(self) -> int:
        return len(self.blocks) - 1

    def name(self, stem: str) -> str:
        self._names[stem] += 1
        return stem if self._names[stem] == 1 else f"{stem}_{self._names[stem]}"

    def recall(self, key: Hashable) -> Element | None:
        return next((block.known[key] for block in self.blocks if key in block.known), None)

    def remember(self, key: Hashable, element: Element) -> None:
        self.blocks[element.depth].known[key] = element

    # Values.

    def compute(self, function: str, *operands: Operand, dtype: np.dtype | None = None) -> Element:
        """The result has the type of the last operand that has one, unless `dtype` is given."""
        if known := self.recall(key := (function, operands, dtype)):
            return known
        tiles = [each for each in operands if isinstance(each, Element | Index)]
        dtype = dtype or [each.dtype for each in tiles if isinstance(each, Element)][-1]
        rows, lanes = broadcast(each.shape for each in tiles)
        shape = (1, 1) if function == "fold" else (rows, lanes // LANES_IN_A_WORD.get(function, 1))
        depth = max(self.blocks[-1].floor, *(each.depth for each in tiles))
        target = Register(self.name("v"), dtype, shape, depth)
        self.blocks[depth].statements.append(Compute(target, function, operands))
        self.remember(key, target)
        return target

    def convert(self, x: Element | Index, dtype: np.dtype) -> Element:
        if not isinstance(x, Index) and x.dtype == dtype:
            return x
        return self.compute("convert", x, dtype=dtype)

    def holds(self, *conditions: Within | bool) -> Element:
        """Whether all the conditions from `Index.within` are met."""
        guards = [each for each in conditions if isinstance(each, Within)]
        if not guards or False in conditions:
            return constant(all(conditions), BOOL)
        first, *rest = (self.compute("inside", g.of, g.low, g.high, dtype=BOOL) for g in guards)
        for other in rest:
            first = self.compute("&", first, other)
        return first

    def select(self, condition: Element, x: Element, y: Element) -> Element:
        if isinstance(condition, Constant):
            return x if condition.number else y
        return self.compute("where", condition, x, y)

    def clamped(self, x: Element | Index, low: int, high: int) -> Index:
        """The only way to make an index from data."""
        if low == high or isinstance(x, Constant):
            return as_index(min(max(int(x.number), low), high) if isinstance(x, Constant) else low)
        if isinstance(x, Register) and x.dtype == np.uint64:  # it might turn negative as an i64
            x = self.compute("minimum", x, constant(high, x.dtype))
        depth = max(self.blocks[-1].floor, x.depth)
        target = Variable(self.name("index"), low, high, depth, x.shape)
        self.blocks[depth].statements.append(Compute(target, "clamp", (x, low, high)))
        return as_index(target)

    def numbering(self, rows: int = 1, lanes: int = 1) -> Index:
        """0, 1, 2, ... down the rows of a tile, or along its lanes."""
        if (rows, lanes) not in self._numberings:
            kind, count = ("row", rows) if rows > 1 else ("lane", lanes)
            variable = Variable(f"{kind}{count}", 0, count - 1, shape=(rows, lanes))
            self.blocks[0].statements.insert(0, Compute(variable, f"{kind}s", (count,)))
            self._numberings[rows, lanes] = as_index(variable)
        return self._numberings[rows, lanes]

    # Memory.

    def load(self, buffer: Buffer, offset: Index, *, changing: bool = False) -> Element:
        """A load from memory that the kernel is `changing` stays where it is asked for."""
        if not changing and (known := self.recall((buffer, offset))):
            return known
        depth = self.depth if changing else max(self.blocks[-1].floor, offset.depth)
        target = Register(self.name("v"), buffer.dtype, offset.shape, depth)
        self.blocks[depth].statements.append(Load(target, buffer, offset, self.location))
        if not changing:
            self.remember((buffer, offset), target)
        return target

    def store(self, buffer: Buffer, offset: Index, value: Element) -> None:
        self.blocks[-1].statements.append(Store(buffer, offset, value, self.location))

    def prefetch(self, buffer: Buffer, offset: Index) -> None:
        depth = max(self.blocks[-1].floor, offset.depth)
        self.blocks[depth].statements.append(Prefetch(buffer, offset))

    def allocate(self, dtype: np.dtype, size: int) -> Buffer:
        self.scratch.append(Buffer(self.name("scratch"), dtype, size, scratch=True))
        return self.scratch[-1]

    def allocate_shared(self, stem: str, dtype: np.dtype, size: int) -> Buffer:
        self.shared.append(Buffer(self.name(stem), dtype, size, shared=True))
        return self.shared[-1]

    def barrier(self) -> None:
        self.blocks[-1].statements.append(Barrier(self.location))

    # Accumulators.

    def accumulator(self, shape: Shape, start: Element, stem: str = "total") -> Register:
        target = Register(self.name(stem), start.dtype, shape, self.depth)
        self.blocks[-1].statements.append(Compute(target, "full", (*shape, start)))
        return target

    def read(self, accumulator: Register) -> Register:
        """Its value at this point. What is computed from that is neither lifted nor shared."""
        return replace(accumulator, depth=self.depth)

    def assign(self, accumulators: Sequence[Register], values: Sequence[Element]) -> None:
        """Assigns all at once: a value may be another accumulator, or a smaller tile."""
        names = {accumulator.name for accumulator in accumulators}
        values = [
            self.accumulator(accumulator.shape, value, "next")
            if value.shape != accumulator.shape or getattr(value, "name", None) in names
            else value
            for accumulator, value in zip(accumulators, values)
        ]
        self.blocks[-1].statements += map(Assign, accumulators, values)

    # Blocks.

    @contextmanager
    def loop(self, stem: str, start: Index | int, *stops: Index | int) -> Iterator[Index]:
        start, limits = as_index(start), [as_index(stop) for stop in stops]
        if all((limit - start).low >= 1 for limit in limits) and start + 1 in limits:
            yield start  # exactly one trip
            return
        if self.depth >= DEEPEST_NEST:
            message = f"a kernel would need more than {DEEPEST_NEST} loops inside one another"
            raise UnsupportedError(f"{message}; merge dimensions with a reshape", self.location)
        first = min(limits, key=lambda limit: limit.high)
        limits = [each for each in limits if each is first or each.low < first.high]
        counter = Variable(self.name(stem), start.low, first.high - 1, self.depth + 1)
        self.blocks.append(Block(self.blocks[-1].floor))
        yield as_index(counter)
        body = self.blocks.pop().statements
        self.blocks[-1].statements.append(Loop(counter, start, tuple(limits), body))

    @contextmanager
    def when(self, index: Index, number: int) -> Iterator[None]:
        if index == as_index(number):
            yield
            return
        self.blocks.append(Block(floor=self.depth + 1))
        yield
        body = self.blocks.pop().statements
        self.blocks[-1].statements.append(IfEqual(index, number, body))

    def leave_loop(self) -> None:
        self.blocks[-1].statements.append(Break())

    @contextmanager
    def apart(self) -> Iterator[None]:
        """Nothing is lifted out of here or remembered later, since memory changes around it."""
        self.blocks.append(Block(floor=self.depth + 1))
        yield
        body = self.blocks.pop().statements
        self.blocks[-1].statements += body

    @contextmanager
    def lifted(self, depth: int) -> Iterator[None]:
        """Builds in front of the open blocks that are deeper than `depth`."""
        depth = max(depth, self.blocks[-1].floor)
        self.blocks, inner = self.blocks[: depth + 1], self.blocks[depth + 1 :]
        yield
        self.blocks += inner
