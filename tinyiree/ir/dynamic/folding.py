"""Shape arithmetic: works out what a value holds, when a shape needs to know."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tinyiree.ir.core import Module, Operation, Region, Value
from tinyiree.ir.definitions import definition
from tinyiree.ir.globals import LOAD, is_initializer, is_mutable
from tinyiree.ir.signatures import MOST_ELEMENTS, Arguments
from tinyiree.ir.types import TensorType, kind

REDUCE = "stablehlo.reduce"


@dataclass
class Folder:
    """Looks back from a value of the static function, through the ops that have been made."""

    module: Module
    parameters: Sequence[Value]
    arguments: Arguments
    arrays: dict[Value, np.ndarray] = field(default_factory=dict)  # all that is known so far
    _invariants: dict[Value, Value] = field(default_factory=dict)  # and how each enters its loop

    def enter_loop(self, loop: Operation, arguments: Sequence[Value]) -> None:
        """`arguments` are those of one of its regions, in the static function."""
        self._invariants.update((arguments[n], loop.operands[n]) for n in _unchanged(loop))

    def known(self, wanted: Value, may_ask: bool = False) -> np.ndarray | None:
        """The elements, or None if they depend on data. To ask for an argument is to fix it."""
        waiting = [(wanted, may_ask)]
        while waiting:
            value, may_ask = waiting[-1]
            op = value.producer
            if value in self.arrays:
                waiting.pop()
            elif original := self._original(value):
                if original in self.arrays:
                    self.arrays[value] = self.arrays[original]
                waiting.append((original, may_ask))
            elif op is None and may_ask and value in self.parameters and _may_hold_sizes(value):
                self.arrays[value] = self.arguments.value(self.parameters.index(value))
            elif op is None or not _is_foldable(op):
                return None
            elif missing := [each for each in op.operands if each not in self.arrays]:
                # The product of a shape is a size, but a count over an argument is data.
                waiting += [(each, may_ask and op.name != REDUCE) for each in missing]
            else:
                self._evaluate(op, self.arrays)
        return self.arrays[wanted]

    def _original(self, value: Value) -> Value | None:
        """Another value, if this one only hands that on."""
        if (op := value.producer) is None:
            return self._invariants.get(value)
        position = op.results.index(value)
        if op.name == "stablehlo.while":
            return op.operands[position] if position in _unchanged(op) else None
        if op.name == "stablehlo.optimization_barrier":
            return op.operands[position]
        if op.name == "stablehlo.get_tuple_element":
            bundle = op.operands[0].made_by("stablehlo.tuple")
            return bundle.operands[op["index"]] if bundle else None
        if op.name == LOAD and not any(map(is_initializer, self.module.functions)):
            variable = self.module[op["global"]]
            return None if is_mutable(variable) else variable.body.results[0]
        return None

    def _evaluate(self, op: Operation, arrays: dict[Value, np.ndarray]) -> None:
        entry = definition(op.name)
        frame = [self] if entry.uses_frame else []
        with np.errstate(all="ignore"):
            answer = entry.evaluate(op, *frame, *(arrays[each] for each in op.operands))
        answers = answer if isinstance(answer, list) else [answer]
        arrays.update(zip(op.results, map(np.asarray, answers)))

    def map(self, region: Region, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        """All that `reduce` needs of an interpreter's frame."""
        arrays = dict(zip(region.arguments, arguments))
        for op in region.operations:
            self._evaluate(op, arrays)
        return [arrays[result] for result in region.results]


def are_same(first: Value, second: Value) -> bool:
    """Whether the two come from the same values by the same steps, even if those are repeated."""
    waiting, seen = [(first, second)], set()
    while waiting:
        x, y = pair = waiting.pop()
        if x is y or pair in seen:
            continue
        if not (
            x.producer and y.producer and x.type == y.type and _do_alike(x.producer, y.producer)
        ):
            return False
        seen.add(pair)
        waiting += zip(x.producer.operands, y.producer.operands)
    return True


def _do_alike(one: Operation, other: Operation) -> bool:
    if one.name != other.name or len(one.operands) != len(other.operands):
        return False
    if one.regions or len(one.results) > 1 or not _is_foldable(one):
        return False
    if one.name == "stablehlo.constant":
        return one["value"].tobytes() == other["value"].tobytes()
    return repr(one.attributes) == repr(other.attributes)  # by text, since one may be an array


def _unchanged(loop: Operation) -> list[int]:
    body = loop.regions[1]
    return [n for n, (x, y) in enumerate(zip(body.arguments, body.results)) if x is y]


def _is_small(value: Value) -> bool:
    return isinstance(value.type, TensorType) and value.size <= MOST_ELEMENTS


def _may_hold_sizes(argument: Value) -> bool:
    return _is_small(argument) and kind(argument.dtype) in "biu"


def _is_foldable(op: Operation) -> bool:
    if op.name == REDUCE:
        body = op.regions[0].operations
        return op.inputs == op.operands and all(definition(x.name).elementwise for x in body)
    return not definition(op.name).uses_frame and all(map(_is_small, op.results))
