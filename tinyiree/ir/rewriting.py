"""`rewrite`, the loop at the heart of most passes. Users' slips are explained in `mistakes/`."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from tinyiree.errors import Location
from tinyiree.ir.builder import Builder, Names, Results
from tinyiree.ir.core import Function, Module, Operation, Region, Value
from tinyiree.ir.mistakes import arguments, mends, oversights, rules, watching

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
    ops = list(region.walk())
    uses = Counter([value for op in ops for value in op.operands])
    uses.update([value for op in ops for inner in op.regions for value in inner.results])
    uses.update(region.results)
    checked = rules.UsersRule(rule) if watching.users_code(rule) else None
    rewriter = Rewriter(None, Names(region), _Walk(checked or rule, repeat, region, uses))
    result = remove_dead_code(rewriter.rewrite(region))
    if checked:
        checked.check_values(region, result)
    return result


def map_bodies(module: Module, change: Callable[[Function], Region]) -> Module:
    return Module(tuple(replace(each, body=change(each)) for each in module.functions))


@dataclass
class _Walk:
    """What the rewriters of one function share."""

    rule: Rule
    repeat: bool
    body: Region
    uses: Counter[Value]
    replacements: dict[Value, Value] = field(default_factory=dict)
    replaced: dict[Value, list[Value]] = field(default_factory=lambda: defaultdict(list))  # inverse
    wrapped: set[Operation] = field(default_factory=set)  # replaced, but part of the replacement
    originals: dict[Operation, Operation] = field(default_factory=dict)  # of updated ops
    answers: dict[Operation, Results] = field(default_factory=dict)  # from `Rewriter.replace`

    @cached_property
    def readers(self) -> dict[Value, dict[int, Operation]]:
        """The ops that read each value before the walk, by their place in the function."""
        readers: dict[Value, dict[int, Operation]] = defaultdict(dict)
        for place, op in enumerate(self.body.walk()):
            for value in op.operands:
                readers[value][place] = op
        return readers


class Rewriter(Builder):
    """The builder that a rule receives. It inserts in front of the op being rewritten.

    An op never changes, so one whose operand is replaced becomes a new op with new results. A
    value that was looked up earlier may thus be stale, and stands here for what took its place.
    """

    def __init__(self, location: Location | None, names: Names, walk: _Walk) -> None:
        super().__init__(location, names)
        self._walk = walk
        self._ahead: set[Operation] = set()  # of this region, from the op being rewritten on
        self._offered: Operation | None = None

    def rewrite(self, region: Region) -> Region:
        walk, self._ahead = self._walk, set(region.operations)
        for old in region.operations:
            regions = old.regions and tuple(self.nested().rewrite(inner) for inner in old.regions)
            self._offered = op = self._update(old, regions)
            values = self._keep_names(op, len(self.operations))
            self._ahead.discard(old)
            if values is old.results:
                continue
            for result, offered, new in zip(old.results, op.results, values):
                self._supersede(result, new)
                if new is not offered:
                    self._supersede(offered, new)
                    walk.replaced[new] += [result]
                    walk.uses[new] += walk.uses[result]
        return _updated_region(region, tuple(self.operations), self._read(region.results))

    def _offer(self, op: Operation) -> tuple[Value, ...]:
        walk, first_new = self._walk, len(self.operations)
        original = walk.originals.get(op, op)
        outer_location, self.location = self.location, op.location
        try:
            answer = None if original in walk.answers else walk.rule(op, self)
            if (answer := walk.answers.pop(original, answer)) is None:
                self.operations.append(op)
                return op.results
            if op in self.operations[first_new:]:
                walk.wrapped.add(op)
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
                self._walk.replacements.update(zip(values, self.operations[-1].results))
                return self.operations[-1].results
        return values

    def _read(self, values: tuple[Value, ...]) -> tuple[Value, ...]:
        return tuple(map(self._walk.replacements.get, values, values))

    def _update(self, old: Operation, regions: tuple[Region, ...]) -> Operation:
        """`old`, reading the replacements of its operands."""
        walk, op = self._walk, updated(old, self._read(old.operands), regions)
        if op is not old:
            walk.originals[op] = old
            for result, new in zip(old.results, op.results):
                walk.uses[new], walk.replaced[new] = walk.uses[result], [result]
        return op

    def _supersede(self, old: Value, new: Value) -> None:
        if self.current(new) is not old:  # or else `current` would go round in circles
            self._walk.replacements[old] = new

    def nested(self) -> "Rewriter":
        return Rewriter(self.location, self.names, self._walk)

    def insert(self, op: Operation) -> tuple[Value, ...]:
        new = updated(op, tuple(map(self.current, op.operands)), op.regions)
        for stale, result in zip(op.results, new.results) if new is not op else ():
            self._walk.replacements.setdefault(stale, result)
        return self._offer(new) if self._walk.repeat else super().insert(new)

    # For rules that look beyond one op.

    def use_count(self, value: Value) -> int:
        """How often the function uses `value`, or the values that it has replaced.

        Uses are counted before the walk, so it is 0 for an op that a rule is still building.
        """
        arguments.require_value(value, "use_count")
        return self._walk.uses[value]

    def users(self, value: Value, *, ahead: bool = False) -> list[Operation]:
        """The ops behind `use_count`, once each and in order, with their operands up to date.

        With `ahead`, only those that can still be replaced: in this region, from this op on.
        """
        arguments.require_value(value, "users")
        walk, value, found = self._walk, self.current(value), {}
        for each in value, *walk.replaced[value]:
            found.update(walk.readers[each])
        ops = [op for _, op in sorted(found.items()) if not ahead or self._is_ahead(op)]
        return [self._preview(op) for op in ops]

    def replace(self, op: Operation, values: Results) -> None:
        """Answers for this op or a later one of its region, which then is not offered."""
        arguments.require_ahead(op, self._is_ahead(self.original(op)))
        self._walk.answers[self.original(op)] = rules.replacements(op, values, "builder.replace")

    def current(self, value: Value) -> Value:
        """What has taken the place of `value`, or else `value`."""
        while value in self._walk.replacements and value.producer not in self._walk.wrapped:
            value = self._walk.replacements[value]
        return value

    def original(self, op: Operation) -> Operation:
        """`op` as it is in the module that `rewrite` was given, to look it up in a table."""
        return self._walk.originals.get(op, op)

    def _is_ahead(self, old: Operation) -> bool:
        return old in self._ahead and old not in self._walk.answers

    def _preview(self, old: Operation) -> Operation:
        if self._offered and self.original(self._offered) is old:
            return self._offered
        op = self._update(old, old.regions)
        for value, result in zip(op.results, old.results):
            self._supersede(value, result)
        return op


def updated(op: Operation, operands: tuple[Value, ...], regions: tuple[Region, ...]) -> Operation:
    if operands == op.operands and regions == op.regions:
        return op
    return Operation(op.name, operands, op.results, op.attributes, regions, op.location)


def remapped(op: Operation, mapping: dict[Value, Value]) -> Operation:
    """`op`, reading the values in `mapping` and keeping its names. Maps its results too."""
    regions = []
    for region in op.regions:
        operations = tuple(remapped(inner, mapping) for inner in region.operations)
        results = tuple(mapping.get(value, value) for value in region.results)
        regions.append(_updated_region(region, operations, results))
    new = updated(op, tuple(mapping.get(value, value) for value in op.operands), tuple(regions))
    mapping.update(zip(op.results, new.results))
    return new


def _updated_region(
    region: Region, operations: tuple[Operation, ...], results: tuple[Value, ...]
) -> Region:
    unchanged = operations == region.operations and results == region.results
    return region if unchanged else Region(region.arguments, operations, results)


def remove_dead_code(region: Region) -> Region:
    """Drops the ops whose results nothing needs. An op without results is there for its effect."""
    needed: set[Value] = set()
    dead: set[Operation] = set()

    def mark(region: Region) -> None:
        needed.update(region.results)
        for op in reversed(region.operations):
            if has_effect(op) or not needed.isdisjoint(op.results):
                needed.update(op.operands)
                for inner in op.regions:
                    mark(inner)
            else:
                dead.add(op)

    # An op that loses part of a region is a new op with new results, and so are its users.
    renewed: dict[Value, Value] = {}

    def sweep(region: Region) -> Region:
        kept = []
        for op in region.operations:
            if op not in dead:
                operands = tuple(renewed.get(value, value) for value in op.operands)
                kept.append(updated(op, operands, tuple(map(sweep, op.regions))))
                renewed.update(zip(op.results, kept[-1].results))
        results = tuple(renewed.get(value, value) for value in region.results)
        return _updated_region(region, tuple(kept), results)

    mark(region)
    return sweep(region) if dead else region


def has_effect(op: Operation) -> bool:
    return not op.results or any(
        has_effect(inner) for region in op.regions for inner in region.operations
    )
