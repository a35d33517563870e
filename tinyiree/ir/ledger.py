"""The bookkeeping of `rewrite`: what has replaced each value, and who uses it.

An op never changes, so one whose operand is replaced becomes a new op with new results. A value
that was looked up earlier is then stale, and the ledger knows what has taken its place.
"""

from collections import Counter, defaultdict
from functools import cached_property

from tinyiree.ir.core import Operation, Region, Value
from tinyiree.ir.updating import updated


class Ledger:
    """One for each function. An *original* is an op or a value as it was before the walk."""

    def __init__(self, body: Region) -> None:
        self._ops = ops = list(body.walk())
        self.uses = Counter([value for op in ops for value in op.operands])
        self.uses.update([value for op in ops for inner in op.regions for value in inner.results])
        self.uses.update(body.results)
        self.replacements: dict[Value, Value] = {}
        self.originals: dict[Operation, Operation] = {}  # of the ops that were updated
        self.wrapped: set[Operation] = set()  # replaced, and yet part of their replacement
        self._stands_for: dict[Value, list[Value]] = defaultdict(list)

    def read(self, originals: tuple[Value, ...]) -> tuple[Value, ...]:
        return tuple(map(self.replacements.get, originals, originals))

    def current(self, value: Value) -> Value:
        while value in self.replacements and value.producer not in self.wrapped:
            value = self.replacements[value]
        return value

    def update(self, original: Operation, regions: tuple[Region, ...]) -> Operation:
        """The op, reading the replacements of its operands."""
        op = updated(original, self.read(original.operands), regions)
        if op is not original:
            self.originals[op] = original
            for result, new in zip(original.results, op.results):
                self.uses[new], self._stands_for[new] = self.uses[result], [result]
        return op

    def record(self, original: Operation, offered: Operation, values: tuple[Value, ...]) -> None:
        """Notes that the op was offered to a rule, and that `values` are its results from now."""
        for result, stale, new in zip(original.results, offered.results, values):
            self._supersede(result, new)
            if new is not stale:
                self._supersede(stale, new)
                self._stands_for[new].append(result)
                self.uses[new] += self.uses[result]

    def preview(self, original: Operation) -> Operation:
        """`update`, out of turn. The results are stale from the start."""
        op = self.update(original, original.regions)
        for stale, result in zip(op.results, original.results):
            self._supersede(stale, result)
        return op

    def readers(self, value: Value) -> list[Operation]:
        """The original ops that read `value`, or a value that it has replaced, in order."""
        places = {at for each in (value, *self._stands_for[value]) for at in self._places[each]}
        return [self._ops[at] for at in sorted(places)]

    @cached_property
    def _places(self) -> dict[Value, list[int]]:
        places = defaultdict(list)
        for at, op in enumerate(self._ops):
            for value in op.operands:
                places[value].append(at)
        return places

    def _supersede(self, old: Value, new: Value) -> None:
        if old not in (new, self.current(new)):  # or else `current` would go round in circles
            self.replacements[old] = new
