"""A contraction whose sum is not the innermost loop, as in the order ikj.

Only a schedule written by hand asks for this. Many totals are then unfinished at once, so they
wait in scratch memory, and each step loads and stores its own:

for i in ...:
    for j in ...: totals[j] = 0
    for k in ...:
        for j in ...: totals[j] = fma(left[i, k], right[k, j], totals[j])
    for j in ...: out[i, j] = totals[j]
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from tinyiree.codegen import arithmetic
from tinyiree.codegen.contractions import multiply_add, widened_factor
from tinyiree.codegen.elements import Elements, Position
from tinyiree.codegen.indices import Index, flatten, unflatten
from tinyiree.codegen.loops import constant
from tinyiree.codegen.tiling import Axis, tiles
from tinyiree.ir.queries import summed_extents
from tinyiree.ir.types import BOOL
from tinyiree.passes.plans import Kind, Plan
from tinyiree.target import current


def summed_tiles(elements: Elements, plan: Plan, axes: Sequence[Axis]) -> Iterator[Position]:
    """Yields each tile once its sums are complete. `axes` are in the plan's order."""
    nest, op, box, cut = elements.nest, plan.root, unfinished_box(plan), -plan.loops_in_sum
    assert op  # `read_plan` has seen to that
    nest.location, dtype = op.location, arithmetic.in_registers(op.result.dtype)
    totals = nest.allocate(dtype, math.prod(box))

    def inner_tiles(outer: Position) -> Iterator[tuple[Position, Index]]:
        for inner in tiles(nest, axes[cut:]):
            place = tuple((*outer, *inner)[plan.order.index(d)] for d in range(len(axes)))
            yield place, flatten([at % size for at, size in zip(place, box)], box)

    for outer in tiles(nest, axes[:cut]):
        for _, slot in inner_tiles(outer):
            nest.store(totals, slot, constant(0, dtype))
        with ExitStack() as loops:
            term = tuple(loops.enter_context(nest.loop("k", 0, n)) for n in summed_extents(op))
            for place, slot in inner_tiles(outer):
                left, right = (widened_factor(elements, op, side, place, term) for side in (0, 1))
                total = nest.load(totals, slot, changing=True)
                nest.store(totals, slot, multiply_add(nest, left, right, total))
        for place, slot in inner_tiles(outer):
            total = nest.load(totals, slot, changing=True)
            index = unflatten(flatten(place, plan.loops), op.result.shape)
            nest.remember((op.result, index), arithmetic.rounded(nest, total, op.result.dtype))
            yield place


def unfinished_box(plan: Plan) -> list[int]:
    """A workgroup's points along the loops inside the sum, and a tile's along the others."""
    inside = plan.order[-plan.loops_in_sum :]
    sizes = (plan.workgroup[d] if d in inside else size for d, size in enumerate(plan.tile))
    return list(map(min, sizes, plan.loops))


def can_move_sum(plan: Plan) -> bool:
    op = plan.root
    if plan.kind is not Kind.CONTRACTION or not op or op.name == "stablehlo.convolution":
        return False
    is_plain = tuple(plan.loops) == op.result.shape and not plan.invocations
    return is_plain and op.result.dtype != BOOL and 0 not in summed_extents(op)


def bad_outer_sum(plan: Plan) -> str | None:
    if not plan.loops_in_sum:
        return None
    if not (plan.root and can_move_sum(plan) and plan.loops_in_sum <= len(plan.loops)):
        return "its sum must be the innermost loop"
    box, room = unfinished_box(plan), current().scratch_bytes
    if math.prod(box) * arithmetic.in_registers(plan.root.result.dtype).itemsize > room:
        return (
            f"{'x'.join(map(str, box))} totals would be unfinished at once, and a worker has "
            f"{room} bytes of scratch memory for them; make the workgroup smaller"
        )
    return None
