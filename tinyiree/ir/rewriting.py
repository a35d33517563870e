"""`rewrite`, the loop at the heart of most passes. Users' slips are explained in `mistakes/`."""

from collections.abc import Callable
from dataclasses import replace

from tinyiree.errors import Location
from tinyiree.ir.builder import Builder, Names, Results
from tinyiree.ir.core import Function, Module, Operation, Region, Value
from tinyiree.ir.ledger import Ledger
from tinyiree.ir.mistakes import arguments, mends, oversights, rules, watching
from tinyiree.ir.updating import remove_dead_code, updated, updated_region

# A rule returns None to keep an op, or the values that replace its results.
Rule = Callable[[Operation, "Rewriter"], Results | None]


def rewrite(module: Module, rule: Rule, *, repeat: bool = False) -> Module:
    """Offers every op to `rule(op, builder)` in program order, and drops what becomes unused.

    The op that the rule sees already reads the replacements of its operands, and its regions are
    already rewritten. With `repeat`, the ops that the rule builds are offered to it as well.
    """
    arguments.require_module_and_rule(module, rule)
    result = map_bodies(module, lambda function: rewrite_region(function.body, rule, repeat=repeat))
    oversights.warn_if_dropped(module, result)
    return result


def rewrite_region(region: Region, rule: Rule, *, repeat: bool = False) -> Region:
    """`rewrite` for the body of one function."""
    checked = rules.UsersRule(rule) if watching.users_code(rule) else None
    rewriter = Rewriter(None, Names(region), checked or rule, repeat, Ledger(region))
    result = remove_dead_code(rewriter.rewrite(region))
    if checked:
        checked.check_values(region, result)
    return result


def map_bodies(module: Module, change: Callable[[Function], Region]) -> Module:
    return Module(tuple(replace(each, body=change(each)) for each in module.functions))


class Rewriter(Builder):
    """The builder that a rule receives. It inserts in front of the op being rewritten."""

    def __init__(
        self, location: Location | None, names: Names, rule: Rule, repeat: bool, ledger: Ledger
    ) -> None:
        super().__init__(location, names)
        self._rule, self._repeat, self._ledger = rule, repeat, ledger
        self._offered: Operation | None = None
        self._ahead: set[Operation] = set()  # the ops of this region that await an answer
        self._answers: dict[Operation, Results] = {}  # given early, with `replace`

    def rewrite(self, region: Region) -> Region:
        self._ahead = set(region.operations)
        for old in region.operations:
            regions = old.regions and tuple(self.nested().rewrite(inner) for inner in old.regions)
            self._offered = op = self._ledger.update(old, regions)
            values = self._keep_names(op, len(self.operations))
            self._ahead.discard(old)
            if values is not old.results:
                self._ledger.record(old, op, values)
        return updated_region(region, tuple(self.operations), self._ledger.read(region.results))

    def _offer(self, op: Operation) -> tuple[Value, ...]:
        original, first_new = self._ledger.originals.get(op, op), len(self.operations)
        outer_location, self.location = self.location, op.location
        try:
            answer = None if original in self._answers else self._rule(op, self)
            if (answer := self._answers.pop(original, answer)) is None:
                self.operations.append(op)
                return op.results
            if op in self.operations[first_new:]:
                self._ledger.wrapped.add(op)
            return tuple(map(self.current, rules.replacements(op, answer)))
        except Exception as cause:
            mends.note_op(cause, op)
            raise
        finally:
            self.location = outer_location

    def _keep_names(self, op: Operation, first_new: int) -> tuple[Value, ...]:
        """Offers `op`. If a new op takes its place, it takes its names, to keep diffs small."""
        values = self._offer(op)
        if len(self.operations) > first_new and self.operations[-1] is not op:
            last = self.operations[-1]
            if last.results == values:
                self.operations[-1] = replace(last, results=op.results)
                self._ledger.replacements.update(zip(values, self.operations[-1].results))
                return self.operations[-1].results
        return values

    def nested(self) -> "Rewriter":
        return Rewriter(self.location, self.names, self._rule, self._repeat, self._ledger)

    def insert(self, op: Operation) -> tuple[Value, ...]:
        new = updated(op, tuple(map(self.current, op.operands)), op.regions)
        for stale, result in zip(op.results, new.results) if new is not op else ():
            self._ledger.replacements.setdefault(stale, result)
        return self._offer(new) if self._repeat else super().insert(new)

    # For rules that look beyond one op.

    def use_count(self, value: Value) -> int:
        """How often the function uses `value`, or the values that it has replaced.

        Uses are counted before the walk, so it is 0 for an op that a rule is still building.
        """
        arguments.require_value(value, "use_count")
        return self._ledger.uses[value]

    def users(self, value: Value, *, ahead: bool = False) -> list[Operation]:
        """The ops behind `use_count`, once each and in order, with their operands up to date.

        With `ahead`, only those that can still be replaced: in this region, from this op on.
        """
        arguments.require_value(value, "users")
        present = {self.original(self._offered): self._offered} if self._offered else {}
        return [
            present.get(op) or self._ledger.preview(op)
            for op in self._ledger.readers(self.current(value))
            if op in self._ahead or not ahead
        ]

    def replace(self, op: Operation, values: Results) -> None:
        """Answers for this op or a later one of its region, which then is not offered."""
        arguments.require_ahead(op, self.original(op) in self._ahead)
        self._answers[self.original(op)] = rules.replacements(op, values, "builder.replace")
        self._ahead.remove(self.original(op))

    def current(self, value: Value) -> Value:
        """What has taken the place of a value that was looked up earlier, or else that value."""
        return self._ledger.current(value)

    def original(self, op: Operation) -> Operation:
        """`op` as it is in the module that `rewrite` was given, to look it up in a table."""
        return self._ledger.originals.get(op, op)
