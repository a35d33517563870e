"""The arena: where each buffer lies, against when it is in use."""

from dataclasses import dataclass, field

from tinyiree.explore.pictures import stages
from tinyiree.explore.pictures.axes import CHART_WIDTH, LEFT, TOP, Scale, draw_axes
from tinyiree.explore.pictures.canvas import GREY, Canvas, Link, Picture
from tinyiree.explore.quantities import byte_size
from tinyiree.explore.steps import Steps
from tinyiree.ir import Operation, Region, Value
from tinyiree.ir.memory import aligned, arena_range, inputs_and_outputs
from tinyiree.ir.remarks import counted

HEIGHT, NARROWEST_TASK = 318, 1.5
MOST_ZOOM = 4096


def arena(trace: Steps) -> Picture:
    """The buffers as `plan-memory` placed them."""
    module, function = stages.bufferized(trace, "plan-memory")
    body, uses = function.body, _Uses()
    uses.visit(body)
    places = {buffer: at for buffer in uses.spans if (at := arena_range(buffer)) is not None}
    if set(uses.spans) - set(places) - set(body.results):
        raise stages.stops_before(trace, "plan-memory")
    canvas = Canvas()
    if not (size := max((aligned(place.stop) for place in places.values()), default=0)):
        canvas.text(4, 20, "The arena is empty.", "start")
        caption = (
            "The arena is one block of memory for the values that pass from task to task. "
            f"@{function.name} needs none: it stores nothing but its results."
        )
        return Picture(canvas.svg(200, 40, "arena"), caption)

    count = max(len(uses.tasks), 1)
    right = LEFT + max(CHART_WIDTH, NARROWEST_TASK * count)
    x = Scale(0, count, LEFT, right, "task, in program order", "task", max(1, count / 6))
    top = size * 1.07  # leaves room for the loops
    y = Scale(0, top, TOP + HEIGHT, TOP, "offset in the arena", "bytes", min(size / 64, MOST_ZOOM))
    numbers = {at + 0.5: f"{at}" for at in x.ticks(40) if at < count}
    offsets = {at: byte_size(at) for at in y.ticks(36, is_binary=True)}
    draw_axes(canvas, (x, y), numbers, offsets)
    for op, (start, stop) in uses.loops.items():
        band = x(start), y.end + 1, x(stop) - x(start), 16
        group = canvas.linked(Link(f"a loop over tasks {start} to {stop - 1}", None, op.location))
        group.labelled_box(band, GREY, "while loop", "loop", fill_opacity=0.15)

    writers = {v: op for op in reversed(uses.tasks) for v in inputs_and_outputs(module, op)[1]}
    colours, in_use = stages.colours(module), [0] * (count + 1)
    for buffer, place in places.items():
        (start, stop), writer = uses.spans[buffer], writers.get(buffer)
        name, about = writer["callee"] if writer else None, byte_size(len(place))
        tooltip = f"{buffer} : {buffer.type}\n{about} at offset {place.start:,}\n"
        tooltip += f"in use from task {start} to task {stop - 1}\nfirst written by @{name}"
        group = canvas.linked(Link(tooltip, name, writer.location if writer else None))
        height = y(0) - y(aligned(len(place)))
        shape = x(start), y(place.start) - height, x(stop) - x(start), height
        type = buffer.tensor.shape_and_element
        labels = f"{buffer}\n{type}\n{about}", f"{buffer}: {about}", f"{buffer}"
        group.labelled_box(shape, colours.get(name or "", GREY), *labels)
        in_use[start:stop] = [before + aligned(len(place)) for before in in_use[start:stop]]

    apart = sum(aligned(len(place)) for place in places.values())
    caption = (
        "The arena is one block of memory for the values that pass from task to task. Each "
        "rectangle is a buffer: its height is its size (rounded up to 64 bytes), and its width "
        "the time for which it is "
        f"needed. Buffers side by side reuse the same bytes. Here the arena takes {byte_size(size)}"
        f" for {counted(len(places), 'buffer')} of {byte_size(apart)} in all, and at most "
        f"{byte_size(max(in_use))} is in use at once. Arguments, constants and results lie outside."
    )
    return Picture(canvas.svg(x.end + 20, y.start + 46, "arena"), caption)


@dataclass
class _Uses:
    """What `ir.memory.lifetimes` finds, but counted in tasks. A span excludes its end."""

    tasks: list[Operation] = field(default_factory=list)
    spans: dict[Value, tuple[int, int]] = field(default_factory=dict)
    loops: dict[Operation, tuple[int, int]] = field(default_factory=dict)  # the outermost ones

    def visit(self, region: Region, is_in_loop: bool = False) -> None:
        own = {op.result for op in region.operations if op.name == "stream.alloc"}
        for op in (*region.operations, None):
            start, is_loop = len(self.tasks), op is not None and op.name == "stream.while"
            if op and op.name == "stream.dispatch":
                self.tasks.append(op)
            for inner in op.regions if op else ():
                self.visit(inner, is_in_loop or is_loop)
            if op and is_loop and not is_in_loop:
                self.loops[op] = start, len(self.tasks)
            for value in op.inputs if op else region.results:
                if value in own:
                    self.spans[value] = self.spans.get(value, (start,))[0], len(self.tasks)
