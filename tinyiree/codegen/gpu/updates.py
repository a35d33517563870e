"""A scatter or a dynamic_update_slice, of which each invocation writes only its own box.

`passes/gpu/boxes.py` chose the boxes. No element has two writers, so nothing races, and updates
that collide apply in the same order on every run.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from tinyiree.codegen.elements import Elements
from tinyiree.codegen.gpu.invocations import Invocation
from tinyiree.codegen.indices import Index
from tinyiree.codegen.loops import Buffer
from tinyiree.codegen.nest import Nest
from tinyiree.codegen.views import clamped_starts, index_component
from tinyiree.ir.core import Operation
from tinyiree.passes.gpu.boxes import window_shape


@dataclass
class Overlap:
    """Loops over the elements that are both in an invocation's box and in a window."""

    nest: Nest
    me: Invocation
    loops: ExitStack
    target: dict[int, Index] = field(default_factory=dict)  # the element, in the result
    is_empty: bool = False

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

    def targets(self) -> Iterator[list[Index]]:
        if not self.is_empty:
            yield [self.target[d] for d in range(len(self.target))]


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
    for target in overlap.targets():
        elements.store(outputs[0], operand, target, elements.at(update, index))


def _scatter(
    elements: Elements, op: Operation, outputs: Sequence[Buffer], overlap: Overlap
) -> None:
    nest, shape, vector = elements.nest, op.result.shape, op["index_vector_dim"]
    indices, *updates = op.operands[len(op.results) :]
    box, sizes = updates[0].shape, window_shape(op)
    batch = [axis for axis in range(len(box)) if axis not in op["update_window_dims"]]
    # For each dimension of the result, the axis of the updates that runs along it, if any does.
    pairs = zip(op["input_batching_dims"], op["scatter_indices_batching_dims"])
    axes = {d: batch[paired - (paired > vector)] for d, paired in pairs}
    spanned = [d for d in range(len(shape)) if d not in (*op["inserted_window_dims"], *axes)]
    axes.update(zip(spanned, op["update_window_dims"]))

    # Where windows do not move, a box meets the same part of each.
    moving, index = op["scatter_dims_to_operand_dims"], {}
    for d in range(len(shape)):
        if d not in moving:
            index[axes.get(d)] = overlap.along(d, Index(), sizes[d])
    # Updates apply in row-major order, so all axes up to the last that lists windows get loops.
    last = max((axis for axis in batch if axis not in index and box[axis] > 1), default=-1)
    for axis, size in enumerate(box):
        if axis not in index and (axis <= last or axis in batch):
            index[axis] = overlap.loops.enter_context(nest.loop("update", 0, size))
    for number, d in enumerate(moving):
        component = index_component(elements, indices, [index[a] for a in batch], vector, number)
        start = nest.clamped(component, -shape[d], shape[d])  # what was outside stays outside
        if d in axes and axes[d] in index:
            overlap.along(d, start + index[axes[d]], 1)
        else:
            index[axes.get(d)] = overlap.along(d, start, sizes[d])

    for target in overlap.targets():
        old = [elements.reload(*pair, target) for pair in zip(outputs, op.results)]
        new = [elements.at(each, [index[axis] for axis in range(len(box))]) for each in updates]
        for output, result, x in zip(outputs, op.results, elements.apply(op.regions[0], old + new)):
            elements.store(output, result, target, x)
