"""The last stage: a module of the stream stage becomes kernel sources and task graphs."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, groupby

import numpy as np

from tinyiree.codegen import bounds
from tinyiree.codegen.executable import Access, Executable, PrintedKernel
from tinyiree.codegen.fused_loops import loop_parameters, lower_loop
from tinyiree.codegen.gpu import barriers
from tinyiree.codegen.gpu.counting import refuse_long_loops
from tinyiree.codegen.loops import Kernel
from tinyiree.codegen.lowering import lower
from tinyiree.codegen.python_source import identifier
from tinyiree.errors import Error, MissingPassError, UnsupportedError
from tinyiree.ir import Function, Module, Operation, Region, Value
from tinyiree.ir.garbage import collector_paused
from tinyiree.ir.lowered import require_lowered
from tinyiree.ir.memory import (
    aligned,
    arena_range,
    inputs_and_outputs,
    is_fused_loop,
    kernel_parameters,
)
from tinyiree.ir.queries import CONTROL_FLOW
from tinyiree.ir.signatures import SHARES_WEIGHTS
from tinyiree.ir.types import ELEMENT_NAMES
from tinyiree.passes.costs import bytes_moved, operation_count
from tinyiree.passes.pipeline import refuse
from tinyiree.passes.reproducer import opt_command, reproducible
from tinyiree.passes.tile_dispatches import LONGEST_WORKGROUP
from tinyiree.runtime.graph import Array, Case, Graph, Place, Run, Step, Task, While
from tinyiree.target import Target, current, targeting


def generate(
    module: Module,
    target: Target,
    print_kernel: Callable[[Kernel], str],
    on_fault: Callable[[Error], None] = refuse,
) -> Executable:
    """`on_fault` hears of each kernel that cannot be proven safe."""
    generator = _Generator(module, print_kernel, on_fault)
    command = opt_command("--passes=", "--compile-to=executable")
    with targeting(target), reproducible("code generation", module, command), collector_paused():
        graphs = {f.name: generator.graph(f) for f in module.functions if f.public}
    is_one_of_many = any(SHARES_WEIGHTS in each.attributes for each in module.functions)
    return Executable(target, tuple(generator.kernels), graphs, is_one_of_many)


@dataclass
class _Generator:
    module: Module
    print_kernel: Callable[[Kernel], str]
    on_fault: Callable[[Error], None]
    kernels: list[PrintedKernel] = field(default_factory=list)
    numbers: dict[tuple, int] = field(default_factory=dict)
    variants: Counter[str] = field(default_factory=Counter)
    places: dict[Value, Place] = field(default_factory=dict)

    def graph(self, function: Function) -> Graph:
        body, constants, arena_bytes = function.body, list[np.ndarray](), 0
        journals = [op for op in body.operations if "journal_of" in op.attributes]
        given = [*body.arguments, *(op.result for op in journals)]
        fresh = [value for value in body.results if not value.made_by("stream.take")]
        for kind, values in (("argument", given), ("result", fresh)):
            for number, value in enumerate(values):
                self.places[value] = Place(kind, number, value.tensor.nbytes)  # type: ignore[arg-type]
        for op in body.walk():
            if op.name == "stablehlo.constant":
                self.places[op.result] = Place("constant", len(constants), op["value"].nbytes)
                constants.append(op["value"])
            elif op.name == "stream.take":
                self.places[op.result] = self.place(op.operands[0], op)
            elif op.name == "stream.alloc" and (span := arena_range(op.result)) is not None:
                self.places.setdefault(op.result, Place("arena", span.start, len(span)))
                arena_bytes = max(arena_bytes, aligned(span.stop))
        steps = tuple(self.steps(body))
        # A function that only returns its arguments has no op at which `steps` would notice.
        buffers = {op.result for op in body.operations if op.name == "stream.alloc"}
        for value in fresh:
            if value not in buffers:
                symptom = f"the result {value} has no buffer yet"
                raise MissingPassError(symptom, "bufferize", function.location)
        arguments, results = (
            tuple(Array(value.shape, value.dtype) for value in side) for side in (given, fresh)
        )
        scratch_bytes = max((kernel.scratch_bytes for kernel in self.kernels), default=0)
        graph = Graph(steps, arguments, results, tuple(constants), arena_bytes, scratch_bytes)
        returned = enumerate(self.places[value] for value in body.results)
        in_place = tuple((n, place.number) for n, place in returned if place.kind == "argument")
        return replace(
            graph, in_place=in_place, journals=tuple(op["journal_of"] for op in journals[::2])
        )

    def steps(self, region: Region) -> Iterator[Step]:
        memory = "stream.alloc", "stream.take", "stablehlo.constant"
        work = [op for op in region.operations if op.name not in memory]
        for name, group in groupby(work, key=lambda op: op.name):
            ops = list(group)
            if name == "stream.dispatch":
                positions = {op.attributes.get("task"): n for n, op in enumerate(ops)}
                yield Run(tuple(self.task(op, positions) for op in ops))
                continue
            for op in ops:
                if is_fused_loop(op):
                    flag = self.place(op.regions[0].results[0], op)
                    yield While((Run((self.loop_task(op),)),), flag, ())
                    continue
                if name not in ("stream.while", "stream.case"):
                    raise self.not_lowered(op)
                regions = tuple(tuple(self.steps(inner)) for inner in op.regions)
                if name == "stream.while":
                    yield While(regions[0], self.place(op.regions[0].results[0], op), regions[1])
                else:
                    yield Case(self.place(op.operands[0], op), regions)

    def not_lowered(self, op: Operation) -> Error:
        if op.name in CONTROL_FLOW or any(x.name == "flow.dispatch" for x in self.module.walk()):
            return MissingPassError(f"{op.name} has no buffers yet", "bufferize", op.location)
        return MissingPassError(f"{op.name} is in no dispatch", "outline-dispatches", op.location)

    def place(self, value: Value, user: Operation) -> Place:
        if value not in self.places:
            raise MissingPassError(f"{value} has no place in memory", "plan-memory", user.location)
        return self.places[value]

    def task(self, op: Operation, positions: dict[int | None, int]) -> Task:
        if "task" not in op.attributes or "after" not in op.attributes:
            raise MissingPassError(f"@{op['callee']} is not a task yet", "schedule", op.location)
        function, (inputs, outputs) = self.module[op["callee"]], inputs_and_outputs(self.module, op)
        in_place = {n: outputs.index(value) for n, value in enumerate(inputs) if value in outputs}
        key = function.name, *in_place.items()
        if key not in self.numbers:
            self.numbers[key] = len(self.kernels)
            try:
                self.kernels.append(self.kernel(function, in_place))
            except Error as error:
                error.dispatch = function.name
                raise
        return Task(
            self.numbers[key],
            tuple(self.place(value, op) for value in kernel_parameters(self.module, op)),
            self.kernels[self.numbers[key]].workgroups,
            function.attributes.get("cost", 0),
            tuple(positions[number] for number in op["after"]),
            op.location,
        )

    def loop_task(self, loop: Operation) -> Task:
        """The loop runs until it ends or has made its trips. Its flag then says which."""
        body = Region((), (loop,), ())
        functions = [
            self.module[op["callee"]] for op in body.walk() if op.name == "stream.dispatch"
        ]
        name = f"loop_{len(self.kernels)}"
        self.kernels.append(
            self.printed(name, functions, partial(lower_loop, self.module, loop, name))
        )
        places = tuple(self.place(value, loop) for value in loop_parameters(loop))
        return Task(len(self.kernels) - 1, places, 1, LONGEST_WORKGROUP, (), loop.location)

    def kernel(self, function: Function, in_place: dict[int, int]) -> PrintedKernel:
        self.variants[function.name] += 1  # one for each way in which it overwrites its inputs
        variant = self.variants[function.name]
        name = function.name if variant == 1 else f"{function.name}_v{variant}"
        printed = self.printed(name, [function], partial(lower, function, in_place))
        first_output = len(function.body.arguments) - len(in_place)
        outputs = [n for n in range(len(function.body.results)) if n not in in_place.values()]
        return replace(
            printed, dispatch=function.name, outputs=tuple(first_output + n for n in outputs)
        )

    def printed(
        self, name: str, functions: list[Function], make: Callable[[], Kernel]
    ) -> PrintedKernel:
        """Makes the loop nest of these dispatches, proves it safe and prints it."""
        for function in functions:
            require_lowered(function.body.walk())
            _refuse_missing_types(function, current())
        try:
            kernel = replace(make(), name=name)
        except RecursionError:
            raise Error(f"@{name} has too many ops for one kernel", functions[0].location) from None
        for fault in chain(bounds.faults(kernel), barriers.faults(kernel)):
            self.on_fault(fault)
        refuse_long_loops(kernel, current())
        accesses = [
            Access(
                f"{type(each).__name__.lower()} of {each.buffer.name}",
                each.buffer.size,
                each.location,
            )
            for each in kernel.accesses
        ]
        return PrintedKernel(
            identifier(name),
            self.print_kernel(kernel),
            workgroups=kernel.workgroup.high + 1,
            scratch_bytes=kernel.scratch_bytes,
            accesses=tuple(accesses),
            operations=sum(operation_count(function.body) for function in functions),
            bytes_moved=sum(bytes_moved(function.body) for function in functions),
        )


def _refuse_missing_types(function: Function, target: Target) -> None:
    for op in function.body.walk() if target.missing_types else ():
        for value in (*op.operands, *op.results):
            if (element := ELEMENT_NAMES[value.dtype]) in target.missing_types:
                error = UnsupportedError(f"the target {target.name} has no {element}", op.location)
                error.note = (
                    "give the program a type that it has. If this op has one already, tinyiree "
                    f"needs {element} to compute it, and it can only run on another device"
                )
                raise error
