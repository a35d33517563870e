"""A loop that `fuse-loops` has marked, as one kernel: the loop nests of its tasks, in a loop.

The kernel returns after a number of trips, and is called again while the loop's flag is true. An
inner loop that has run out of trips leaves its own flag true. Everything around it is then skipped,
until a later trip or call has finished it:

    for trip in range(100):
        if not inner_flag:
            flag = condition(); if not flag: break
            what comes before the inner loop
        for trip_2 in range(100):
            inner_flag = inner_condition(); if not inner_flag: break
            the inner body
        if not inner_flag:
            what comes after it
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial, reduce
from itertools import groupby

import numpy as np

from tinyiree.codegen.elements import Elements
from tinyiree.codegen.indices import Index, Variable
from tinyiree.codegen.loops import Buffer, Element, Kernel
from tinyiree.codegen.lowering import buffer_for, lower_into
from tinyiree.codegen.nest import Nest
from tinyiree.codegen.plans import read_plan
from tinyiree.errors import Error
from tinyiree.ir import Function, Module, Operation, Region, Value
from tinyiree.ir.memory import inputs_and_outputs


def loop_parameters(loop: Operation) -> list[Value]:
    return list(dict.fromkeys(loop.inputs))


def lower_loop(module: Module, loop: Operation, name: str) -> Kernel:
    buffers = {
        value: buffer_for(f"buffer{n}", value) for n, value in enumerate(loop_parameters(loop))
    }
    nest = Nest(loop.location)
    _Writer(module, nest, buffers, loop["trips_in_a_task"]).loop(loop)
    workgroup, statements = Variable("workgroup", 0, 0), nest.blocks[0].statements
    return Kernel(name, workgroup, (*buffers.values(), *nest.scratch), statements, loop.location)


def _flags(operations: Sequence[Operation]) -> list[Value]:
    """Those of all the loops among these ops, however deep."""
    ops = Region((), tuple(operations), ()).walk()
    return [op.regions[0].results[0] for op in ops if op.name == "stream.while"]


@dataclass
class _Writer:
    module: Module
    nest: Nest
    buffers: dict[Value, Buffer]
    trips: int

    def loop(self, op: Operation) -> None:
        nest, (condition, body) = self.nest, op.regions
        with nest.loop("trip", 0, self.trips):
            with self.unless(_flags(body.operations)):
                self.run(condition.operations)
                with self.unless(condition.results):
                    nest.leave_loop()
            self.run(body.operations)

    def run(self, operations: Sequence[Operation]) -> None:
        """Each op waits while a loop in another is under way."""
        for _, group in groupby(operations, key=lambda op: op if op.regions else None):
            ops = list(group)
            with self.unless(_flags([other for other in operations if other not in ops])):
                for op in ops:
                    self.write(op)

    def write(self, op: Operation) -> None:
        match op.name:
            case "stream.while":
                self.loop(op)
            case "stream.case":
                # Read as unsigned, a negative index is too large, and picks the last branch too.
                number = self.nest.convert(self.read(op.operands[0]), np.dtype(np.uint32))
                chosen = self.nest.clamped(number, 0, len(op.regions) - 1)
                for n, branch in enumerate(op.regions):
                    with self.nest.when(chosen, n):
                        self.run(branch.operations)
            case "stream.dispatch":
                function = self.module[op["callee"]]
                inputs, outputs = inputs_and_outputs(self.module, op)
                arguments = {x: self.buffers[v] for x, v in zip(function.body.arguments, inputs)}
                with self.nest.apart():
                    self.task(function, arguments, [self.buffers[value] for value in outputs])
            case _:
                raise Error(f"a loop with `trips_in_a_task` cannot hold {op.name}", op.location)

    def task(self, function: Function, inputs: dict[Value, Buffer], outputs: list[Buffer]) -> None:
        plan = read_plan(function, may_overrun=True)
        with self.nest.loop("workgroup_of_task", 0, plan.workgroups) as workgroup:
            lower_into(
                Elements(self.nest, inputs), function.body, plan, outputs, workgroup, Index()
            )

    def read(self, scalar: Value) -> Element:
        return self.nest.load(self.buffers[scalar], Index(), changing=True)

    def unless(self, flags: Sequence[Value]) -> AbstractContextManager[None]:
        if not flags:
            return self.nest.when(Index(), 0)
        is_set = reduce(partial(self.nest.compute, "|"), map(self.read, flags))
        return self.nest.when(self.nest.clamped(is_set, 0, 1), 0)
