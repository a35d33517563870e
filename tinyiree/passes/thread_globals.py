"""What happens before the first pass: globals become arguments and results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tinyiree.interpreter import initial_values
from tinyiree.ir import Builder, Function, Module, Operation, Region, Value, remark
from tinyiree.ir.builder import Names
from tinyiree.ir.globals import (
    CALLS,
    LOAD,
    STORE,
    Accesses,
    is_global,
    is_initializer,
    is_mutable,
    make_global,
)
from tinyiree.ir.remarks import counted

Current = dict[str, Value]  # what each global holds at one point of a function


def thread_globals(module: Module) -> Module:
    """Leaves no load, store or initializer, so that passes may reorder and drop ops as they like.

    A global that never changes becomes a constant. A mutable one is passed in, is carried through
    calls, loops and branches, and is returned if it may have changed.

        func.func @add(%x) {                      func.func @add(%x, %0)
          %old = global_load @sum                     {reads = ["sum"], writes = ["sum"]} {
          %new = stablehlo.add %old, %x     =>      %new = stablehlo.add %0, %x
          global_store @sum = %new                  return %new
          return                                  }
        }
    """
    if not any(is_global(each) or is_initializer(each) for each in module.functions):
        return module
    has_accesses = any(op.name in (LOAD, STORE) for op in module.walk())
    if not has_accesses and not any(map(is_initializer, module.functions)):
        return module
    values, accesses = initial_values(module), Accesses(module)
    functions = []
    for function in module.functions:
        if is_mutable(function):
            functions.append(
                make_global(function.name, values[function.name], True, function.location)
            )
        elif not (is_global(function) or is_initializer(function)):
            functions.append(_Threader(module, accesses, values, {}).function(function))
    return Module(tuple(functions))


@dataclass
class _Threader:
    """Copies one function."""

    module: Module
    accesses: Accesses
    initial: Mapping[str, np.ndarray]
    copies: dict[Value, Value]

    def function(self, function: Function) -> Function:
        body, builder = function.body, Builder(function.location, Names(function.body))
        touched = self.accesses.of(body)
        if not touched:
            return function
        reads, writes = self.mutable(touched), _stored(touched)
        current = {name: builder.value(self.module[name].body.results[0].type) for name in reads}
        arguments = (*body.arguments, *current.values())
        for op in body.walk():
            if op.name == LOAD and op["global"] not in current:
                current[op["global"]] = builder.constant(self.initial[op["global"]])
        results = self.run(body, body.arguments, builder, current, writes)
        function = replace(function, body=Region(arguments, tuple(builder.operations), results))
        if not reads:
            return function
        taken = counted(len(reads), "global")
        remark(function, f"@{function.name} takes {taken}, and returns {len(writes)}")
        return function.with_attributes(reads=reads, writes=writes)

    def mutable(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in names if is_mutable(self.module[name]))

    def run(
        self,
        region: Region,
        arguments: Sequence[Value],
        builder: Builder,
        outer: Current,
        carried: Sequence[str],
    ) -> tuple[Value, ...]:
        """Copies the ops. Returns the region's results, and then the `carried` globals."""
        self.copies.update(zip(region.arguments, arguments))
        current = dict(outer)
        for op in region.operations:
            builder.location = op.location
            stored = _stored(self.accesses.of_op(op))
            results = self.operation(op, builder, current, stored)
            self.copies.update(zip(op.results, results))
            current.update(zip(stored, results[len(op.results) :]))
        return (*(self.copies[v] for v in region.results), *(current[name] for name in carried))

    def operation(
        self, op: Operation, builder: Builder, current: Current, stored: Sequence[str]
    ) -> Sequence[Value]:
        """Returns the op's results, and then the new values of the `stored` globals."""
        operands = [self.copies[value] for value in op.operands]
        if op.name == LOAD:
            return [current[op["global"]]]
        if op.name == STORE:
            return operands
        if op.name == "stablehlo.while" and stored:
            return self.loop(
                op, [*operands, *(current[n] for n in stored)], builder, current, stored
            )
        if op.name in CALLS:
            operands += [current[name] for name in self.mutable(self.accesses.of_op(op))]
        regions = []
        for region in op.regions:
            inner = builder.nested()
            returned = self.run(region, region.arguments, inner, current, stored)
            regions.append(Region(region.arguments, tuple(inner.operations), returned))
        results = (*op.results, *(builder.value(current[name].type) for name in stored))
        copy = replace(op, operands=tuple(operands), results=results, regions=tuple(regions))
        return builder.insert(copy)

    def loop(
        self,
        op: Operation,
        start: Sequence[Value],
        builder: Builder,
        current: Current,
        stored: Sequence[str],
    ) -> Sequence[Value]:
        condition, body = op.regions
        count, types = len(op.operands), [value.type for value in start]

        def run(region: Region, inner: Builder, values: Sequence[Value]) -> tuple[Value, ...]:
            now = current | dict(zip(stored, values[count:]))
            return self.run(region, values[:count], inner, now, stored)

        if not _stored(self.accesses.of(condition)):
            test = builder.region(types, lambda inner, *values: run(condition, inner, values)[0])
            step = builder.region(types, lambda inner, *values: run(body, inner, values))
            return builder.ops("while", *start, regions=[test, step])

        # A condition can return only its verdict. One that stores moves into the body.
        def trip(inner: Builder, _: Value, *values: Value) -> list[Value]:
            goes_on, *changed = run(condition, inner, values)
            values = (*values[:count], *changed)
            taken = inner.region([], lambda branch: run(body, branch, values))
            skipped = Region((), (), values)
            return [goes_on, *inner.ops("if", goes_on, regions=[taken, skipped])]

        true = builder.constant(True)
        test = builder.region([true.type, *types], lambda inner, goes_on, *values: goes_on)
        step = builder.region([true.type, *types], trip)
        return builder.ops("while", true, *start, regions=[test, step])[1:]


def _stored(touched: Mapping[str, bool]) -> tuple[str, ...]:
    return tuple(name for name, is_stored in touched.items() if is_stored)
