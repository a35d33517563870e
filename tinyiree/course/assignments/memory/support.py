"""The dull parts of assignment 7: they turn a student's decisions into IR."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import index

from tinyiree.errors import Error
from tinyiree.ir import Builder, Function, Module, Operation, Region, TensorType, Value
from tinyiree.ir.builder import Names
from tinyiree.ir.memory import aligned, can_overwrite
from tinyiree.ir.mistakes.arguments import described, how_to_get_a_value, mistake
from tinyiree.ir.mistakes.watching import Watched
from tinyiree.ir.updating import remove_dead_code
from tinyiree.passes.bufferize import Block
from tinyiree.passes.plan_memory import record_plan

__all__ = ["can_overwrite", "size_in_arena", "with_buffers", "with_offsets"]

ChooseOrder = Callable[[Region], Sequence[Operation]]
ChooseOverwrites = Callable[[Module, Region], Mapping[Value, Value]]


def size_in_arena(value: Value) -> int:
    """The value's bytes, rounded up to a multiple of 64."""
    return aligned(value.tensor.nbytes)


def with_offsets(function: Function, offsets: Mapping[Value, int]) -> Function:
    """Writes each buffer's offset on its `stream.alloc`, and the arena's size on the function."""
    _require_values(offsets, "place")
    if not offsets:
        return function
    offsets = {buffer: index(offset) for buffer, offset in offsets.items()}
    size = max(offset + size_in_arena(buffer) for buffer, offset in offsets.items())
    return record_plan(function, offsets, size)


def with_buffers(module: Module, order: ChooseOrder, overwrites: ChooseOverwrites) -> Module:
    """Lowers `flow` to `stream`, asking the two functions about each region. Adds what copies
    loops, branches and the function's results need."""
    kernels = {op["callee"] for op in module.walk() if op.name == "flow.dispatch"}
    copies: dict[TensorType, Function] = {}
    functions = []
    for function in module.functions:
        if function.name not in kernels:
            builder = Builder(function.location, Names(function.body))
            block = _GuidedBlock(module, copies, builder, {}, order=order, overwrites=overwrites)
            # With no unused constant left, an order that starts from the results finds every op.
            results = block.own_results(block.lower(remove_dead_code(function.body)))
            body = Region(function.body.arguments, tuple(builder.operations), results)
            function = replace(function, body=body)
        functions.append(function)
    return Module((*functions, *copies.values()))


@dataclass(kw_only=True)
class _GuidedBlock(Block):
    """The built-in lowering of control flow, with a student's choices for the dispatches."""

    order: ChooseOrder
    overwrites: ChooseOverwrites
    chosen: Mapping[Value, Value] = field(default_factory=dict)

    def lower(self, region: Region, destinations: Sequence[Value] = ()) -> list[Value]:
        with Watched(self.order) as order:
            region = _reordered(region, order(region))
        with Watched(self.overwrites) as overwrites:
            self.chosen = overwrites(self.module, region)
            _require_values(self.chosen, "choose_overwrites")
        return super().lower(region, destinations)

    def dispatch(
        self, op: Operation, wanted: dict[Value, Value], reserved: Sequence[Value]
    ) -> list[Value]:
        outputs = []
        for result in op.results:
            if (old := self.chosen.get(result)) is None:
                outputs.append(self.allocate(result, result.name))
            elif old in op.operands:
                outputs += self.buffers([old])
            else:
                raise Error(f"{result} cannot overwrite {old}: it is no operand of {op!r}")
        self.builder.ops("stream.dispatch", *self.buffers(op.operands), *outputs, **op.attributes)
        return outputs

    def nested(self) -> Block:
        return replace(self, builder=self.builder.nested())


def _require_values(answer: object, name: str) -> None:
    if not isinstance(answer, Mapping):
        raise Error(f"{name} must return a dict, not {type(answer).__name__}")
    for key in answer:
        if not isinstance(key, Value):
            message = f"{name} must return a dict whose keys are values, but has {described(key)}"
            raise mistake(message, how_to_get_a_value(key))


def _reordered(region: Region, order: Sequence[Operation]) -> Region:
    if not isinstance(order, Sequence):
        raise Error(f"choose_order must return a list of ops, not {type(order).__name__}")
    waiting = set(region.operations)
    for op in order:
        if op not in waiting:
            raise Error(f"your order has {op!r} twice, or from another region")
        if early := next((value for value in op.inputs if value.producer in waiting), None):
            raise Error(f"your order has {op!r} before the op that makes {early}", op.location)
        waiting.remove(op)
    if missing := next((op for op in region.operations if op in waiting), None):
        raise Error(f"your order leaves out {missing!r}", missing.location)
    return replace(region, operations=tuple(order))
