"""bufferize: give each value a buffer, and reuse one in place where that is safe."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tinyiree.errors import MissingPassError
from tinyiree.ir import Builder, Function, Module, Operation, Region, TensorType, Value, remark
from tinyiree.ir.builder import Names
from tinyiree.ir.memory import can_overwrite
from tinyiree.ir.queries import UPDATES
from tinyiree.ir.types import BufferType
from tinyiree.passes.tile_dispatches import tile


def bufferize(module: Module) -> Module:
    """Needs outlined dispatches. Leaves `stream` ops, which write to buffers and return nothing.

    A tensor never changes, and a buffer does. So a buffer can take a new value only once the old
    one is dead. Each result of the function ends up in a buffer of its own.

    Before:  %0 = flow.dispatch @f(%x)           After:  %0 = stream.alloc
             %1 = flow.dispatch @g(%0)                   stream.dispatch @f(%x, %0)
             return %1                                   stream.dispatch @g(%0, %0)     in place
                                                         return %0
    """
    kernels = {op["callee"] for op in module.walk() if op.name == "flow.dispatch"}
    copies: dict[TensorType, Function] = {}
    functions = []
    for function in module.functions:
        if function.name not in kernels:
            block = Block(module, copies, Builder(function.location, Names(function.body)), {})
            buffers = block.lower(function.body)
            block.builder.location = function.location  # a copied result is not the last op's work
            results = block.own_results(buffers)
            body = Region(function.body.arguments, tuple(block.builder.operations), results)
            function = replace(function, body=body)
        functions.append(function)
    return Module((*functions, *copies.values()))


@dataclass
class Block:
    """The state of lowering one region."""

    module: Module
    copies: dict[TensorType, Function]  # the kernels that `copy` has made, one for each type
    builder: Builder
    # Where each value is. Arguments and constants are not in it: they stand for themselves.
    buffer_of: dict[Value, Value]
    # The buffers that this region may overwrite, and the last step that needs what each holds.
    needed_until: dict[Value, int] = field(default_factory=dict)
    step: int = 0  # the position of the op that is being lowered

    def lower(self, region: Region, destinations: Sequence[Value] = ()) -> list[Value]:
        """Returns the buffers of the region's results, which are the `destinations` if it can."""
        last_use = {v: step for step, op in enumerate(region.operations) for v in op.inputs}
        last_use.update(dict.fromkeys(region.results, len(region.operations)))
        wanted = dict(zip(region.results, destinations))
        # A destination is free from the start, unless it holds a value that the region reads.
        self.needed_until = dict.fromkeys(destinations, -1)
        for value, step in last_use.items():
            if (buffer := self.buffer_of.get(value)) and buffer in self.needed_until:
                self.needed_until[buffer] = step

        for self.step, op in enumerate(region.operations):
            self.builder.location = op.location
            match op.name:
                case "stablehlo.constant":
                    self.builder.insert(op)
                    continue
                case "flow.dispatch":
                    buffers = self.dispatch(op, wanted, destinations)
                case "stablehlo.while":
                    buffers = self.loop(op)
                case "stablehlo.case":
                    buffers = self.branch(op, wanted)
                case _:
                    raise MissingPassError(
                        f"{op!r} is in no dispatch", "outline-dispatches", op.location
                    )
            for result, buffer in zip(op.results, buffers):
                self.buffer_of[result] = buffer
                self.needed_until[buffer] = last_use.get(result, self.step)
        return self.buffers(region.results)

    def dispatch(
        self, op: Operation, wanted: dict[Value, Value], reserved: Sequence[Value]
    ) -> list[Value]:
        """Each result takes the buffer where it is `wanted`, or a dead input's, or a new one."""
        kernel, inputs = self.module[op["callee"]], self.buffers(op.operands)
        outputs: list[Value] = []
        for number, result in enumerate(op.results):
            # Taking a loop's buffer for something else would cost a copy, so only an update does.
            is_update = kernel.body.results[number].made_by(*UPDATES)
            options = [wanted[result]] if result in wanted else []
            options += [buffer for buffer in inputs if is_update or buffer not in reserved]
            for buffer in options:
                reading = [n for n, each in enumerate(inputs) if each is buffer]
                is_safe = buffer not in outputs and self.dies_here(buffer)
                if is_safe and all(can_overwrite(kernel, n, number) for n in reading):
                    remark(op, f"no new buffer: {result} overwrites {buffer}, which is dead")
                    outputs.append(buffer)
                    break
            else:
                outputs.append(self.allocate(result, result.name))
        self.builder.ops("stream.dispatch", *inputs, *outputs, callee=kernel.name)
        return outputs

    def loop(self, op: Operation) -> list[Value]:
        """Each carried value has one buffer, from which a trip reads and to which it writes."""
        used, state = self.buffers(op.inputs), []
        for start in self.buffers(op.operands):
            # The loop will overwrite it, so it needs a copy if anything else reads it.
            is_free = self.dies_here(start) and used.count(start) == 1
            state.append(start if is_free else self.copy(start, self.allocate(start)))
        condition, body = op.regions
        for region in op.regions:
            self.buffer_of.update(zip(region.arguments, state))
        test = self.nested()
        flag = tuple(test.lower(condition))
        regions = Region((), tuple(test.builder.operations), flag), self.region_into(body, state)
        self.builder.ops("stream.while", regions=regions)
        return state

    def branch(self, op: Operation, wanted: dict[Value, Value]) -> list[Value]:
        """Whichever branch runs, it leaves its results in the same buffers.

        The best is that of the value which a branch updates or hands on, as nothing is then copied.
        """
        outputs: list[Value] = []
        for result in op.results:
            options = self.buffers([*self.origins(result), wanted.get(result, result)])
            taken = [*outputs, *self.buffers(op.operands)]
            free = [each for each in options if self.dies_here(each) and each not in taken]
            if free:
                remark(op, f"no new buffer: {result} overwrites {free[0]}, which is dead")
            outputs.append(free[0] if free else self.allocate(result))
        regions = [self.region_into(region, outputs) for region in op.regions]
        self.builder.ops("stream.case", *self.buffers(op.operands), regions=regions)
        return outputs

    def origins(self, value: Value) -> list[Value]:
        """The values in front of a branch from which `value` can be made without a new buffer."""
        found, waiting, seen = [], [value], {value}
        for each in waiting:
            if each in self.buffer_of:
                found.append(each)
            elif op := each.producer:
                earlier = [
                    v for v in self.overwritable(op, op.results.index(each)) if v not in seen
                ]
                waiting += earlier
                seen.update(earlier)
        return found

    def overwritable(self, op: Operation, result: int) -> list[Value]:
        """The values whose buffer an op can turn into this result."""
        match op.name:
            case "stablehlo.case":
                return [region.results[result] for region in op.regions]
            case "stablehlo.while":
                return [op.operands[result]]
            case "flow.dispatch":
                kernel = self.module[op["callee"]]
                return [v for n, v in enumerate(op.operands) if can_overwrite(kernel, n, result)]
        return []

    def region_into(self, region: Region, destinations: Sequence[Value]) -> Region:
        """Results that are elsewhere are copied, as if all at once: a loop may swap two values."""
        block = self.nested()
        sources = block.lower(region, destinations)
        block.builder.location = self.builder.location  # the copies are the loop's or the branch's
        moves = {to: source for to, source in zip(destinations, sources) if to is not source}
        for to, source in moves.items():
            if source in moves:  # another move will overwrite it, so set it aside first
                moves[to] = block.copy(source, block.allocate(source))
        for to, source in moves.items():
            block.copy(source, to)
        return Region((), tuple(block.builder.operations), ())

    def own_results(self, buffers: list[Value]) -> tuple[Value, ...]:
        """An argument, a constant or a value that is returned twice needs a copy."""
        results: dict[Value, None] = {}
        for buffer in buffers:
            is_own = buffer in self.needed_until and buffer not in results
            results[buffer if is_own else self.copy(buffer, self.allocate(buffer))] = None
        return tuple(results)

    def nested(self) -> "Block":
        return Block(self.module, self.copies, self.builder.nested(), self.buffer_of)

    def buffers(self, values: Sequence[Value]) -> list[Value]:
        return [self.buffer_of.get(value, value) for value in values]

    def dies_here(self, buffer: Value) -> bool:
        return buffer in self.needed_until and self.needed_until[buffer] <= self.step

    def allocate(self, like: Value, name: str | None = None) -> Value:
        name = name if name and "#" not in name else self.builder.names.fresh()
        buffer = Value(BufferType(like.shape, like.dtype), name)
        op = Operation("stream.alloc", (), (buffer,), {}, (), self.builder.location)
        return self.builder.insert(op)[0]

    def copy(self, source: Value, target: Value) -> Value:
        """A copy is a dispatch of a function that returns its argument."""
        type = TensorType(source.shape, source.dtype)
        if type not in self.copies:
            x, name = Value(type, "x"), f"copy_{type.shape_and_element}".replace("<", "").strip(">")
            while name in self.module:
                name += "_"
            body = Region((x,), (), (x,))
            self.copies[type] = tile(Function(name, body, False, {}, self.builder.location))
        self.builder.ops("stream.dispatch", source, target, callee=self.copies[type].name)
        remark(self.builder.operations[-1], f"copied: {source} cannot simply become {target}")
        return target
