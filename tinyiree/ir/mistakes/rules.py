"""Checks what a rule returns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from tinyiree.errors import Error, Location, UnsupportedError
from tinyiree.ir.builder import Builder
from tinyiree.ir.core import Function, Module, Operation, Region, Value
from tinyiree.ir.mistakes.arguments import described, how_to_get_a_value, mistake
from tinyiree.ir.mistakes.oversights import warn_of_oversights
from tinyiree.ir.mistakes.watching import Lines, Watched

KEEP = "return None to keep an op as it is"
# While a pass runs: for each op that a user's rule has changed, the line that did so.
_changes: ContextVar[dict[Location | None, Lines] | None] = ContextVar("changes", default=None)


def replacements(op: Operation, answer: Any, who: str = "a rule") -> tuple[Value, ...]:
    """`answer` as one value for each result of `op`."""
    is_several = isinstance(answer, Iterable) and not isinstance(answer, str | np.ndarray)
    values = tuple(answer) if is_several else (answer,)
    for thing in values:
        if not isinstance(thing, Value):
            mend = how_to_get_a_value(thing)
            if thing is op or isinstance(thing, bool | np.bool_):
                mend = f"{KEEP}, or else the value that replaces its result"
            if thing is None:
                mend = "give a value for every result, or return None alone to keep the op"
            among = " in a list" * is_several
            raise mistake(f"{who} returned {described(thing)}{among} for `{op!r}`", mend)
    if [value.type for value in values] != [result.type for result in op.results]:
        old, new = (", ".join(str(v.type) for v in side) for side in (op.results, values))
        message = f"{who} replaced {op!r}, of type {old}, by {new or 'nothing'}"
        raise mistake(message, _how_to_match(op.results, values))
    return values


def _how_to_match(results: Sequence[Value], values: Sequence[Value]) -> str:
    if len(results) != len(values):
        return f"return one value for each of the op's results, of which it has {len(results)}"
    old, new = next(pair for pair in zip(results, values) if pair[0].type != pair[1].type)
    if getattr(old.type, "dtype", None) != getattr(new.type, "dtype", None):
        return "the element type must stay: use builder.convert, or builder.like for a constant"
    return "the shape must stay: check the new ops' attributes, or end with a reshape or broadcast"


class UsersRule:
    """A user's rule, with a record of which of its lines brought each value into the program."""

    def __init__(self, rule: Callable[..., Any]) -> None:
        self.rule = Watched(rule)
        self.mentions: dict[Value, list[tuple[Operation, Lines]]] = {}
        warn_of_oversights(rule)

    def __call__(self, op: Operation, builder: Builder) -> tuple[Value, ...] | None:
        first_new = len(builder.operations)
        with self.rule:
            answer = self.rule(op, builder)
            values = None if answer is None else replacements(op, answer)
        built = builder.operations[first_new:]
        if built or values:
            lines = self.rule.returned_at
            for value in [*(values or ()), *(value for each in built for value in each.inputs)]:
                self.mentions.setdefault(value, []).append((op, lines))
            _note_change(op.location, lines)
        return values

    def check_values(self, before: Region, after: Region) -> None:
        """That the rule used no value too early. Only now is it known which uses remain."""
        for value, location in _undefined(after, set()):
            if not (mentions := self.mentions.get(value)):
                continue
            op, lines = next((m for m in mentions if m[0].location == location), mentions[0])
            if value.producer is op:
                error = mistake(
                    f"a rule's answer for `{op!r}` needs that op's own result, yet deletes the op",
                    f"{KEEP}, or else a value that is made without op.result",
                )
            elif any(_is_same(value, each) for op in before.walk() for each in op.results):
                error = mistake(
                    f"for `{op!r}`, a rule used {value}, which is not defined at that point",
                    "use only values from further up, and from no region that has ended; make a "
                    "constant anew with builder.constant(value.constant)",
                )
            else:
                _note_change(location, lines)  # the pass may yet define it
                continue
            error.location, error.user_lines = op.location, lines
            raise error


def checked_decomposition(decomposition: Callable[..., Any]) -> Callable[..., Any]:
    def checked(op: Operation, builder: Any) -> tuple[Value, ...] | None:
        who, first_new = f"the decomposition of {op.name}", len(builder.operations)
        warn_of_oversights(decomposition)
        with Watched(decomposition) as watched:
            answer = watched(op, builder)
            if answer is None and any(map(builder.use_count, op.results)):
                error = UnsupportedError(f"{op.name} cannot be compiled: {who} returned None")
                error.mend = "return the value that replaces the op's result"
                raise error
            if answer is None:
                return None
            values = replacements(op, answer, who)
            built = (value for each in builder.operations[first_new:] for value in each.inputs)
            if not set(op.results).isdisjoint([*values, *built]):
                raise mistake(f"{who} uses the op's own result", "compute it from op.operands")
        return values

    return checked


def _is_same(value: Value, other: Value) -> bool:
    """Also if one is from an updated copy of the other's op."""
    first, second = value.producer, other.producer
    is_copy = first and second and (first.name, first.location) == (second.name, second.location)
    return bool(is_copy) and value.name == other.name


def _undefined(region: Region, outer: set[Value]) -> Iterator[tuple[Value, Location | None]]:
    visible = outer | set(region.arguments)
    for op in region.operations:
        yield from ((value, op.location) for value in op.operands if value not in visible)
        for inner in op.regions:
            yield from _undefined(inner, visible.intersection(op.inputs))
        visible.update(op.results)
    yield from ((value, None) for value in region.results if value not in visible)


def _note_change(location: Location | None, lines: Lines) -> None:
    if (changes := _changes.get()) is not None:
        changes[location] = lines


@contextmanager
def answerable(function: Callable[[Module], Module]) -> Iterator[Callable[[Module], Module]]:
    """Gives a pass to call. If the block then finds its output broken, the error gets the line
    of the rule that changed the op in question, or else the line that begins the pass."""
    watched, results = Watched(function), []

    def run(module: Module) -> Module:
        results.append(watched(module))
        return results[0]

    changes: dict[Location | None, Lines] = {}
    token = _changes.set(changes)
    try:
        yield run
    except Error as error:
        if results and isinstance(results[0], Module):
            place = error.location if error.location in changes else None
            error.user_lines = changes.get(place) or watched.defined_at
        elif results:
            error.user_lines, error.mend = watched.returned_at, _how_to_end(results[0])
        raise
    finally:
        _changes.reset(token)


def _how_to_end(result: object) -> str:
    if isinstance(result, Function | list | tuple):
        return "put the functions into a module, as in Module([function])"
    return "end the pass with `return rewrite(module, rule)`, or return another Module"
