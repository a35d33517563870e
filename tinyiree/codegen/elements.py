"""The element of a value at an index. Each op has one rule, which asks its operands for theirs.

An index may hold row and lane numbers. The "element" is then a tile, and no rule needs to care.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tinyiree.codegen import arithmetic
from tinyiree.codegen.indices import Index, flatten
from tinyiree.codegen.loops import Buffer, Element, constant
from tinyiree.codegen.nest import Nest
from tinyiree.ir.core import Operation, Region, Value
from tinyiree.passes.plans import Plan

Position = tuple[Index, ...]
# A rule gives the element of an op's result, or one for each result if there are several.
Rule = Callable[["Elements", Operation, Position], Element | Sequence[Element]]
RULES: dict[str, Rule] = {}


def rule(*names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def memory_shape(value: Value) -> tuple[int, ...]:
    """A complex tensor is indexed with one more position: 0 for real, 1 for imaginary."""
    return (*value.shape, 2) if value.dtype.kind == "c" else value.shape


@dataclass
class Elements:
    nest: Nest
    buffers: dict[Value, Buffer]
    # Rows kept in scratch memory, each with the offset in its tensor at which it starts.
    kept: dict[Value, tuple[Buffer, Index]] = field(default_factory=dict)
    # Results that are stored with a border around them, and the pad that says how wide it is.
    borders: dict[Buffer, Operation] = field(default_factory=dict)
    # While a reducer or a comparator is being applied: what its values stand for.
    bound: dict[Value, Element] = field(default_factory=dict)
    plan: Plan | None = None  # that of the kernel

    def at(self, value: Value, index: Sequence[Index]) -> Element:
        nest, index, op = self.nest, tuple(index), value.producer
        if known := self.bound.get(value) or nest.recall((value, index)):
            return known
        if value.size == 0:  # asked for only where the answer is masked off
            return constant(0, arithmetic.in_registers(value.dtype))
        if value in self.kept:
            row, start = self.kept[value]
            offset = flatten(index, value.shape) - start
            if offset.low >= 0 and offset.high < row.size:
                return nest.load(row, offset, changing=True)
        if op is None:
            loaded = nest.load(self.buffers[value], flatten(index, memory_shape(value)))
            return arithmetic.decode(nest, loaded, value.dtype)
        outer_location, nest.location = nest.location, op.location
        answer = RULES.get(op.name, elementwise)(self, op, index)
        nest.location = outer_location
        answers = dict(zip(op.results, [answer] if isinstance(answer, Element) else answer))
        for result, element in answers.items():
            nest.remember((result, index), element)
        return answers[value]

    def apply(self, region: Region, arguments: Sequence[Element]) -> list[Element]:
        """Runs a region of scalar ops on tiles."""
        self.bound = dict(zip(region.arguments, arguments))
        for op in region.operations:
            if op.operands:
                self.bound[op.result] = elementwise(self, op, ())
        results = [self.at(result, ()) for result in region.results]
        self.bound = {}
        return results

    def store(self, buffer: Buffer, value: Value, index: Sequence[Index], x: Element) -> None:
        encoded = arithmetic.encode(self.nest, x, value.dtype)
        if pad := self.borders.get(buffer):
            value, index = pad.result, [i + low for i, low in zip(index, pad["edge_padding_low"])]
        self.nest.store(buffer, flatten(index, memory_shape(value)), encoded)

    def reload(self, buffer: Buffer, value: Value, index: Sequence[Index]) -> Element:
        """Reads back what the kernel has stored."""
        loaded = self.nest.load(buffer, flatten(index, value.shape), changing=True)
        return arithmetic.decode(self.nest, loaded, value.dtype)


def elementwise(elements: Elements, op: Operation, index: Position) -> Element:
    operands = [elements.at(operand, index) for operand in op.operands]
    return arithmetic.apply(elements.nest, op, *operands)
