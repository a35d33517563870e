"""A contraction whose operands go through workgroup memory, a few terms at a time.

for stage in range(terms // 16):
    left[...], right[...] = in0[...], in1[...]      # each invocation copies a part of each block
    barrier                                         # until the blocks are whole
    for k in range(16):
        total = fma(left[...], right[...], total)   # and reads what others copied
    barrier                                         # until no one needs them any more
"""

import math

from tinyiree.codegen import arithmetic
from tinyiree.codegen.contractions import multiply_add, widened_factor
from tinyiree.codegen.elements import Elements, Position
from tinyiree.codegen.gpu.invocations import Invocation, masked
from tinyiree.codegen.indices import Index, broadcast, flatten, unflatten
from tinyiree.codegen.loops import Buffer, constant
from tinyiree.ir.core import Operation
from tinyiree.ir.queries import subscripts, summed_extents
from tinyiree.passes.gpu.plans import matrix_loops
from tinyiree.passes.layout import contiguous_dimension


def contract(elements: Elements, me: Invocation, place: Position) -> None:
    """Computes the tile of the plan's root at `place`, and remembers it for whoever asks."""
    nest, plan, op = elements.nest, me.plan, me.plan.root
    found = matrix_loops(op) if op else None
    assert op and found  # `read_plan` has seen to that
    nest.location, (_, owned) = op.location, found
    dtype, depth = arithmetic.in_registers(op.result.dtype), plan.staged_terms
    blocks = [
        nest.allocate_shared(name, dtype, depth * plan.workgroup[d])
        for name, d in zip(("left", "right"), owned)
    ]
    stages = -(-math.prod(summed_extents(op)) // depth)
    total = nest.accumulator(broadcast(i.shape for i in place), constant(0, dtype))
    with nest.loop("stage", 0, stages) as stage:
        for side, d in enumerate(owned):
            _copy_block(elements, me, op, side, d, stage * depth, blocks[side])
        nest.barrier()
        with nest.loop("k", 0, depth) as k:
            offsets = [k * plan.workgroup[d] + place[d].unguarded() - me.origin(d) for d in owned]
            left, right = (nest.load(*each, changing=True) for each in zip(blocks, offsets))
            nest.assign([total], [multiply_add(nest, left, right, nest.read(total))])
        if stages > 1 or plan.share != plan.tile:
            nest.barrier()
    index = unflatten(flatten(place, plan.loops), op.result.shape)
    nest.remember((op.result, index), arithmetic.rounded(nest, nest.read(total), op.result.dtype))


def _copy_block(
    elements: Elements,
    me: Invocation,
    op: Operation,
    side: int,
    d: int,
    first: Index,
    block: Buffer,
) -> None:
    """Fills `block` with one operand's terms from `first` on, for this workgroup along loop d."""
    nest, plan, operand, extents = elements.nest, me.plan, op.operands[side], summed_extents(op)
    depth, width = plan.staged_terms, plan.workgroup[d]
    # Neighbouring invocations follow the operand's memory, whichever way that runs.
    along, letters = contiguous_dimension(operand), subscripts(op)
    is_along_sum = along is not None and letters[side][along] not in letters[2]
    for slot in me.take_turns(nest, block.size):
        k, i = (slot % depth, slot // depth) if is_along_sum else (slot // width, slot % width)
        place = [me.origin(each) for each in range(len(plan.loops))]
        place[d] = masked(place[d] + i, plan.loops[d])
        index = unflatten(flatten(place, plan.loops), op.result.shape)
        term, exists = (first + k).within(0, math.prod(extents) - 1)
        x = widened_factor(elements, op, side, index, unflatten(term, extents))
        nest.store(block, k * width + i, nest.select(nest.holds(exists), x, constant(0, x.dtype)))
