"""A scatter or a dynamic_update_slice, of which each invocation writes only its own box.

`passes/gpu/boxes.py` chose the boxes. No element has two writers, so nothing races, and updates
that collide apply in the same order on every run.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from tinyiree.codegen.elements import Elements
from tinyiree.codegen.gpu.invocations import Invocation
from tinyiree.codegen.indices import Index
from tinyiree.codegen.loops import Buffer
from tinyiree.codegen.nest import Nest
from tinyiree.codegen.views import clamped_starts, index_component
from tinyiree.ir.core import Operation
from tinyiree.passes.gpu.boxes import update_axes


@dataclass
class Overlap:
    """Loops over the elements that are both in an invocation's box and in a window."""

    nest: Nest
    me: Invocation
    loops: ExitStack
    target: dict[int, Index] = field(default_factory=dict)  # the element, in the result
    is_empty: bool = False  # a constant index is out of range

    def along(self, d: int, start: Index, size: int) -> Index:
        """Loops over the shorter of the two, masked by the other. Gives the place in the window."""
        plan = self.me.plan
        share = plan.share[d]
        first = self.me.origin(d) + self.me.seat(d) * share
        i = self.loops.enter_context(self.nest.loop("i", 0, min(share, size)))
        if share <= size:
            offset, overlaps = (first + i - start).within(0, size - 1)
            position = start + offset
        else:
            inside, overlaps = (start + i - first).within(0, share - 1)
            offset, position = i, first + inside
        self.target[d], exists = position.within(0, plan.loops[d] - 1)
        self.is_empty |= not (overlaps and exists)
        return offset

    @property
    def element(self) -> list[Index]:
        return [self.target[d] for d in range(len(self.target))]


def update_own_box(
    elements: Elements, op: Operation, outputs: Sequence[Buffer], me: Invocation
) -> None:
    elements.nest.location = op.location
    for output, operand in zip(outputs, op.operands):
        if elements.buffers.get(operand) is not output:
            for index in me.tiles(elements.nest):
                elements.store(output, operand, index, elements.at(operand, index))
    is_scatter = op.name == "stablehlo.scatter"
    if op.operands[-1 if is_scatter else 1].size:
        with ExitStack() as loops:
            apply = _scatter if is_scatter else _update_slice
            apply(elements, op, outputs, Overlap(elements.nest, me, loops))


def _update_slice(
    elements: Elements, op: Operation, outputs: Sequence[Buffer], overlap: Overlap
) -> None:
    operand, update, *starts = op.operands
    corner = clamped_starts(elements, starts, operand.shape, update.shape)
    index = [overlap.along(d, corner[d], size) for d, size in enumerate(update.shape)]
    elements.store(outputs[0], operand, overlap.element, elements.at(update, index))


def _scatter(
    elements: Elements, op: Operation, outputs: Sequence[Buffer], overlap: Overlap
) -> None:
    nest, shape, vector = elements.nest, op.result.shape, op["index_vector_dim"]
    indices, *updates = op.operands[len(op.results) :]
    block, axes, moving = updates[0].shape, update_axes(op), op["scatter_dims_to_operand_dims"]
    batch = [axis for axis in range(len(block)) if axis not in op["update_window_dims"]]
    index: dict[int, Index] = {}  # the element, in the updates

    def meet(d: int, start: Index) -> None:
        if d in axes and axes[d] not in index:
            index[axes[d]] = overlap.along(d, start, block[axes[d]])
        else:  # the window is one element here, or a loop goes through it already
            overlap.along(d, start + index[axes[d]] if d in axes else start, 1)

    for d in range(len(shape)):
        if d not in moving:  # the box meets the same part of every window
            meet(d, Index())
    # Updates apply in row-major order, so all axes up to the last that lists windows get loops.
    last = max((axis for axis in batch if axis not in index and block[axis] > 1), default=-1)
    for axis, size in enumerate(block):
        if axis not in index and (axis <= last or axis in batch):
            index[axis] = overlap.loops.enter_context(nest.loop("update", 0, size))
    for number, d in enumerate(moving):
        start = index_component(elements, indices, [index[a] for a in batch], vector, number)
        meet(d, nest.clamped(start, -shape[d], shape[d]))  # what was outside stays outside

    if not overlap.is_empty:
        old = [elements.reload(*pair, overlap.element) for pair in zip(outputs, op.results)]
        new = [elements.at(each, [index[axis] for axis in range(len(block))]) for each in updates]
        for output, result, x in zip(outputs, op.results, elements.apply(op.regions[0], old + new)):
            elements.store(output, result, overlap.element, x)
