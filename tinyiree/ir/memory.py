"""Questions about the stream stage: what is live when, and which tasks touch the same bytes."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import count, groupby

from tinyiree.ir.core import Function, Module, Operation, Region, Value, users
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.queries import FILLS, UPDATES
from tinyiree.ir.types import BufferType

ALIGNMENT = 64  # a cache line, and the widest vector


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def inputs_and_outputs(module: Module, op: Operation) -> tuple[Sequence[Value], Sequence[Value]]:
    """What a `stream.dispatch` reads, and what it writes."""
    inputs = len(module[op["callee"]].body.arguments)
    return op.operands[:inputs], op.operands[inputs:]


def kernel_parameters(module: Module, op: Operation) -> list[Value]:
    """The buffers that a dispatch's kernel takes: those that it only reads, then its outputs."""
    inputs, outputs = inputs_and_outputs(module, op)
    return [*(value for value in inputs if value not in outputs), *outputs]


def is_fused_loop(op: Operation) -> bool:
    return op.name == "stream.while" and "trips_in_a_task" in op.attributes


def task_ops(region: Region) -> Iterator[Operation]:
    """The ops that each become one task: dispatches, and loops that are a single kernel."""
    for op in region.operations:
        if op.name == "stream.dispatch" or is_fused_loop(op):
            yield op
        else:
            yield from (task for inner in op.regions for task in task_ops(inner))


def can_overwrite(dispatch: Function, argument: int, result: int) -> bool:
    """Whether a kernel stays right if it is given one buffer for this argument and this result."""
    body = dispatch.body
    source, target = body.arguments[argument], body.results[result]
    if source.type != target.type or target.made_by(*FILLS):
        return False
    if update := target.made_by(*UPDATES):
        reads = [value for op in body.operations for value in op.inputs]
        return update.operands[result] is source and reads.count(source) == 1
    # Otherwise each element must be needed only for the results at its own position.
    used_by, reached = users(body), {source}
    for op in body.operations:
        if not reached.isdisjoint(op.inputs):
            if not (is_elementwise(op) or op.name == "stablehlo.reshape"):
                return False
            reached.update(op.results)
    return bool(used_by[source]) and all(value.size == source.size for value in body.results)


def lifetimes(body: Region) -> dict[Value, tuple[int, int]]:
    """For each buffer, the first and the last moment at which it is in use.

    A buffer that is used inside a loop, but allocated outside, is live for the whole loop.
    """
    spans: dict[Value, tuple[int, int]] = {}
    clock = count()

    def visit(region: Region) -> None:
        own = {op.result for op in region.operations if op.name == "stream.alloc"}
        for op in (*region.operations, None):
            start = next(clock)
            for inner in op.regions if op else ():
                visit(inner)
            end = next(clock)
            # In the op's order and not the set's, since this order breaks ties in `plan-memory`.
            for value in filter(own.__contains__, op.inputs if op else region.results):
                spans[value] = spans.get(value, (start,))[0], end

    visit(body)
    return spans


def arena_range(value: Value) -> range | None:
    op = value.made_by("stream.alloc")
    if op is None or "offset" not in op.attributes:
        return None
    return range(op["offset"], op["offset"] + value.tensor.nbytes)


def straight_runs(region: Region) -> Iterator[list[Operation]]:
    """The dispatches between one control-flow op and the next. Only those can overlap in time."""
    for is_control_flow, ops in groupby(region.operations, key=lambda op: bool(op.regions)):
        if is_control_flow:
            yield from (run for op in ops for inner in op.regions for run in straight_runs(inner))
        else:
            yield [op for op in ops if op.name == "stream.dispatch"]


def hazards(module: Module, run: Sequence[Operation]) -> Iterator[dict[Operation, Value]]:
    """For each dispatch of a run: the earlier ones that it must wait for, each with the reason.

    A reader waits for the last writer. A writer waits for that too, and for the readers since.
    """
    ranges = [each for op in run for value in op.operands if (each := arena_range(value))]
    cuts = sorted({edge for each in ranges for edge in (each.start, each.stop)})

    def pieces(value: Value) -> Sequence[Hashable]:
        if (place := arena_range(value)) is None:
            return [value] if isinstance(value.type, BufferType) else []
        return range(bisect_left(cuts, place.start), bisect_left(cuts, place.stop))

    writer: dict[Hashable, Operation] = {}
    readers: dict[Hashable, list[Operation]] = defaultdict(list)
    for op in run:
        inputs, outputs = inputs_and_outputs(module, op)
        found = {writer[p]: value for value in op.operands for p in pieces(value) if p in writer}
        for value in inputs:
            for piece in pieces(value):
                readers[piece].append(op)
        for value in outputs:
            for piece in pieces(value):
                found.update(dict.fromkeys(readers.pop(piece, ()), value))
                writer[piece] = op
        found.pop(op, None)
        yield found
