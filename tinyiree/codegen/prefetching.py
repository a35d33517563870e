"""Asking for memory before it is needed, so that it arrives while the kernel computes."""

import math
from collections.abc import Iterable, Iterator, Sequence

from tinyiree.codegen.elements import Elements, Position
from tinyiree.codegen.indices import Index, Variable, flatten
from tinyiree.codegen.loops import Buffer
from tinyiree.ir.core import Operation, Value
from tinyiree.ir.queries import subscripts
from tinyiree.passes.plans import Kind, Plan
from tinyiree.target import current

LINE = 64  # bytes
SMALLEST_BUFFER = 8192  # bytes; anything less is a scale or a bias
# With fewer tiles to a panel, memory is busy all along. It must only be asked this far ahead.
FEWEST_READERS, STREAMING_DISTANCE = 3, 4096
BEYOND_THE_CACHES = 8 * 2**20  # bytes


def prefetch_panels(
    elements: Elements, op: Operation, index: Position, position: Position, extents: Sequence[int]
) -> None:
    """The first tile that reads a panel of packed weights would wait for memory, and the tiles
    below would leave memory idle. So each step of a tile asks for a little of the next panel."""
    plan, (*inputs, output), shape = elements.plan, subscripts(op), op.result.shape
    if (side := op.attributes.get("prefetched")) not in (0, 1) or not current().can_prefetch:
        return
    if not plan or plan.loops != shape or plan.lanes < 0 or plan.tile != op.attributes.get("tile"):
        return  # the operand was packed for other loops
    tile = [_first(at) // size for at, size in zip(index, plan.tile)]
    counts = [-(-extent // size) for extent, size in zip(shape, plan.tile)]
    own = [output.index(letter) for letter in inputs[side] if letter in output]
    own.sort(key=lambda d: d == plan.lanes)
    panel, panels = flatten([tile[d] for d in own], [counts[d] for d in own]), 1

    # A worker stays with a panel for all its rows, or only for those of one workgroup.
    reader, readers = Index(), 1
    for d in plan.order:
        if d in own:
            panels *= counts[d]
        else:
            is_outer = plan.order.index(d) < plan.order.index(plan.lanes)
            count = -(-plan.workgroup[d] // plan.tile[d]) if is_outer else counts[d]
            reader, readers = reader * count + tile[d] % count, readers * count
    together = -(-plan.workgroup[plan.lanes] // plan.tile[plan.lanes])
    if readers < FEWEST_READERS:
        reader, readers = Index(), 1

    for buffer in (elements.buffers[argument] for argument in _arguments(op.operands[side])):
        size, line = buffer.size // panels, LINE // buffer.dtype.itemsize
        if buffer.size * buffer.dtype.itemsize < SMALLEST_BUFFER:
            continue
        # Where a step's share is far less than a line, a loop further out does the asking.
        steps = [readers, *extents]
        while len(steps) > 2 and size <= 2 * line * math.prod(steps[:-1]):
            steps.pop()
        share = -(-size // math.prod(steps))
        ahead = together * size if readers > 1 else STREAMING_DISTANCE // LINE * line
        start = panel * size + flatten([reader, *position], steps) * share + ahead
        for offset in range(0, share, line):
            elements.nest.prefetch(buffer, start + offset)


def prefetch_streams(
    elements: Elements, plan: Plan, point: Index, outputs: Iterable[Buffer]
) -> None:
    """A plain map over arrays that no cache holds asks for a tile further on in each."""
    if plan.kind is Kind.MAP and len(plan.loops) == 1 and not plan.root and current().can_prefetch:
        for buffer in dict.fromkeys([*elements.buffers.values(), *outputs]):
            itemsize = buffer.dtype.itemsize
            if buffer.size == plan.points and buffer.size * itemsize >= BEYOND_THE_CACHES:
                elements.nest.prefetch(buffer, point + STREAMING_DISTANCE // itemsize)


def _first(index: Index) -> Index:
    """That of a tile's first row and lane."""
    scalar = (t for t in index.terms if not isinstance(t[0], Variable) or t[0].shape == (1, 1))
    first = Index(tuple(scalar), index.constant)
    return first if first.shape == (1, 1) else Index()


def _arguments(value: Value) -> Iterator[Value]:
    if value.producer is None:
        yield value
    for operand in value.producer.operands if value.producer else ():
        yield from _arguments(operand)
