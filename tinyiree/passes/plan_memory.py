"""plan-memory: place the buffers in one arena, sharing bytes between those never live together."""

from dataclasses import replace

import numpy as np

from tinyiree.ir import Builder, Function, Module, Operation, Value, remark
from tinyiree.ir.builder import Results
from tinyiree.ir.memory import aligned, lifetimes
from tinyiree.ir.remarks import counted
from tinyiree.ir.rewriting import rewrite_region


def plan_memory(module: Module) -> Module:
    """Needs buffers. Leaves an `offset` on each but the results, and the function's `arena_size`.

    Before:  %0 = stream.alloc : memref<64xf32>    After:  %0 = stream.alloc {offset = 0}
             %1 = stream.alloc : memref<64xf32>            %1 = stream.alloc {offset = 256}
             %2 = stream.alloc : memref<64xf32>            %2 = stream.alloc {offset = 0}
    """
    return Module(tuple(map(plan_function, module.functions)))


def plan_function(function: Function) -> Function:
    spans = lifetimes(function.body)
    for result in function.body.results:
        spans.pop(result, None)  # the caller keeps it, so it cannot be in the arena
    if not spans:
        return function
    offsets = place(spans)
    size = max(offset + aligned(buffer.tensor.nbytes) for buffer, offset in offsets.items())
    total = sum(buffer.tensor.nbytes for buffer in offsets)
    buffers = f"{counted(len(offsets), 'buffer')} of {counted(total, 'byte')} in all"
    remark(function, f"an arena of {size:,} bytes holds {buffers}")
    return record_plan(function, offsets, size)


def record_plan(function: Function, offsets: dict[Value, int], size: int) -> Function:
    """Writes each buffer's offset on its `stream.alloc`, and the arena's size on the function."""

    def annotate(op: Operation, builder: Builder) -> Results | None:
        if op.name != "stream.alloc" or op.result not in offsets:
            return None
        return builder.insert(replace(op, attributes={"offset": offsets[op.result]}))

    planned = replace(function, body=rewrite_region(function.body, annotate))
    return planned.with_attributes(arena_size=size)


def place(spans: dict[Value, tuple[int, int]]) -> dict[Value, int]:
    """Largest first, each buffer takes the lowest gap between those that are live with it."""
    offsets: dict[Value, int] = {}
    # The buffers so far, in the order of their offsets. Each is compared with all at once.
    table = np.zeros((4, len(spans)), np.int64)
    for count, buffer in enumerate(sorted(spans, key=lambda b: (-b.tensor.nbytes, spans[b]))):
        (first, last), size = spans[buffer], aligned(buffer.tensor.nbytes)
        starts, ends, born, dies = table[:, :count]
        is_rival = (born <= last) & (dies >= first)
        # There is a gap in front of each rival, and one more, of any size, after them all.
        gap_starts = np.maximum.accumulate(np.append(0, ends[is_rival]))
        fits = np.append(starts[is_rival] - gap_starts[:-1] >= size, True)
        offsets[buffer] = offset = int(gap_starts[fits.argmax()])
        at = starts.searchsorted(offset, side="right")
        table[:, at + 1 : count + 1] = table[:, at:count]
        table[:, at] = offset, offset + size, first, last
    return offsets
