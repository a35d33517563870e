"""Checks that a module makes sense. Each op's own constraints are in its definition, in ops/."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tinyiree.errors import Error
from tinyiree.ir.core import Function, Module, Operation, Region, Value
from tinyiree.ir.definitions import definition, suggestion
from tinyiree.ir.globals import (
    CALLS,
    LOAD,
    STORE,
    is_global,
    is_initializer,
    verify_access,
    verify_attributes,
    verify_order,
)
from tinyiree.ir.limits import MAX_INLINED_OPS, MAX_NESTING, check_depth, check_type
from tinyiree.ir.open_ops import is_open, verify_open
from tinyiree.ir.syntax.source import brief
from tinyiree.ir.types import Type

Seen = set[Hashable]


def verify(module: Module, seen: Seen | None = None) -> None:
    """Raises an `Error` at the first fault in `module`.

    `seen` remembers each combination of op name, types and attributes whose constraints held, so
    that they are checked once. Pass the same set, empty at first, to calls on related modules,
    such as those between passes. It holds no ops and no weights. Ops with regions, the use of
    values, and calls are checked every time.
    """
    seen = set() if seen is None else seen
    summaries: dict[str, _Summary] = {}
    # Globals go first, since the checks of other functions look at their types.
    for function in sorted(module.functions, key=is_global, reverse=True):
        if module[function.name] is not function or function.name in summaries:
            raise Error(f"redefinition of @{function.name}", module[function.name].location)
        checker = _Checker(module, function, seen)
        try:
            if function.attributes:
                verify_attributes(module, function)
            for argument in function.body.arguments:
                check_type(argument.type)
            checker.region(function.body, depth=0)
        except Error as error:
            error.location = error.location or function.location
            raise
        summaries[function.name] = checker.summary
    _check_call_graph(module, summaries)
    if any(summary.touches_globals for summary in summaries.values()):
        verify_order(module)


def callees(op: Operation) -> Iterator[str]:
    """The names of the functions that `op` refers to."""
    for attribute in ("callee", "decomposition"):
        if isinstance(name := op.attributes.get(attribute), str):
            yield name
    if isinstance(names := op.attributes.get("called_computations"), tuple):
        yield from (name for name in names if isinstance(name, str))


@dataclass
class _Summary:
    """What the call graph needs to know of a function."""

    size: int = 0
    depth: int = 0
    touches_globals: bool = False
    calls: list[tuple[Operation, str, int]] = field(default_factory=list)  # op, callee, its depth


class _Checker:
    """Checks one function."""

    def __init__(self, module: Module, function: Function, seen: Seen) -> None:
        self.module = module
        self.function = function
        self.seen = seen
        self.summary = _Summary()
        self.visible: dict[Value, bool] = {}  # every value so far; false once its region has ended

    def region(self, region: Region, depth: int) -> None:
        check_depth(depth)
        self.summary.size += len(region.operations)
        self.summary.depth = max(self.summary.depth, depth)
        self.define(region.arguments)
        for op in region.operations:
            try:
                self.use(op.operands)
                for inner in op.regions:
                    self.region(inner, depth + 1)
                self.constraints(op)
                for name in callees(op) if op.attributes else ():
                    self.call(op, name)
                    self.summary.calls.append((op, name, depth))
                if op.name in (LOAD, STORE):
                    verify_access(self.module, self.function, op)
                    self.summary.touches_globals = True
                self.define(op.results)
            except Error as error:
                error.location = error.location or op.location
                raise
        self.use(region.results)
        if depth:
            results = (result for op in region.operations for result in op.results)
            self.visible.update(dict.fromkeys((*region.arguments, *results), False))

    def define(self, values: Sequence[Value]) -> None:
        for value in values:
            if value in self.visible:
                raise Error(f"{value} is defined twice: an op or an argument appears in two places")
            self.visible[value] = True

    def use(self, values: Sequence[Value]) -> None:
        for value in values:
            if not self.visible.get(value):
                if value in self.visible:
                    raise Error(f"{value} is used outside the region that defines it")
                raise Error(f"{value} is used before it is defined, or its op was removed")

    def constraints(self, op: Operation) -> None:
        declared = [result.type for result in op.results]
        key = None if op.regions else _key(op, declared)
        if key in self.seen:
            return
        for type in declared:
            check_type(type)
        if is_open(op):
            return verify_open(op)
        inferred = list(definition(op.name).infer(op))
        if inferred != declared:
            raise Error(
                f"the result of {op.name} must be {_listed(inferred)}, "
                f"but is declared as {_listed(declared)}"
            )
        if key:
            self.seen.add(key)

    def call(self, op: Operation, name: str) -> None:
        if name not in self.module:
            known = (f"@{function.name}" for function in self.module.functions)
            raise Error(f"undefined function @{brief(name)}{suggestion(f'@{name}', known)}")
        if is_global(self.module[name]) or is_initializer(self.module[name]):
            raise Error(f"@{name} is not a function, so it cannot be called")
        if op.name not in CALLS:
            return
        body = self.module[name].body
        sides = ("takes", body.arguments, op.operands), ("returns", body.results, op.results)
        for verb, theirs, ours in sides:
            expected, given = ([value.type for value in values] for values in (theirs, ours))
            if expected != given:
                raise Error(
                    f"@{name} {verb} {_listed(expected)}, but this {op.name} has {_listed(given)}"
                )


def _key(op: Operation, declared: list[Type]) -> Hashable:
    # By repr, since 1, 1.0 and True are equal, and a faulty pass may have left a set.
    attributes = [
        (name, (value.shape, value.dtype, value.flags.writeable))
        if isinstance(value, np.ndarray)
        else (name, repr(value))
        for name, value in op.attributes.items()
    ]
    return op.name, tuple([value.type for value in op.operands]), tuple(declared), *attributes


def _listed(types: Sequence[Type]) -> str:
    return ", ".join(map(str, types)) or "nothing"


def _check_call_graph(module: Module, summaries: dict[str, _Summary]) -> None:
    """Refuses recursion, and works out by arithmetic alone what inlining would make."""
    inlined: dict[str, _Summary] = {}
    too_deep = f"calls and regions are nested too deeply: the limit is {MAX_NESTING}"

    def measure(function: Function, path: list[str]) -> _Summary:
        if function.name in inlined:
            return inlined[function.name]
        own = summaries[function.name]
        total = _Summary(own.size, own.depth)
        for op, name, depth in own.calls:
            if name in path:
                cycle = " -> ".join(f"@{each}" for each in [*path[path.index(name) :], name])
                message = f"recursive call to @{name} ({cycle}): use stablehlo.while to repeat work"
                raise Error(message, op.location)
            if len(path) > MAX_NESTING:
                raise Error(too_deep, op.location)
            callee = measure(module[name], [*path, name])
            if op.name not in CALLS:
                continue  # a dispatch stays a call
            total.size += callee.size
            total.depth = max(total.depth, depth + 1 + callee.depth)
            if total.depth > MAX_NESTING:
                raise Error(too_deep, op.location)
            if total.size > MAX_INLINED_OPS:
                raise Error(
                    f"with its calls inlined, @{function.name} would pass the limit of "
                    f"{MAX_INLINED_OPS:,} ops: use stablehlo.while to repeat work",
                    op.location,
                )
        inlined[function.name] = total
        return total

    for function in module.functions:
        measure(function, [function.name])
