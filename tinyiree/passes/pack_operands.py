"""pack-operands: lay an einsum's operands out in the order in which its tiles will read them."""

import math
from functools import partial

from tinyiree.ir import Builder, Module, Operation, Value, remark, rewrite
from tinyiree.ir.queries import can_sum_in_words, subscripts
from tinyiree.ir.signatures import SHARES_WEIGHTS
from tinyiree.passes.layout import source, strides
from tinyiree.passes.narrow_weights import is_widened, with_weights
from tinyiree.passes.register_tiles import choose_tile, tile_axes
from tinyiree.target import current

# Packing at run time costs a pass over the operand. It pays once this many tiles read the result,
# and only if the operand is too large to stay in the first-level cache as it is.
REUSE_WORTH_PACKING = 8
BYTES_WORTH_PREFETCHING = 64 * 1024


def pack_operands(module: Module) -> Module:
    """Works on einsums. Records a register tile on each, and packs the operands that gain by it.

    A tile reads a narrow panel of the right operand from top to bottom. Packed, a panel is one
    stretch of memory. Packing is ordinary IR, so for weights it folds away. The barrier makes it be
    stored, and the ops that undo it become index arithmetic inside the kernel.

    Before:  %y = einsum "ik,kj->ij" %x, %w : (64x100, 100x48)
    After:   %0 = transpose (reshape %w : 100x3x16) : 3x100x16
             %1 = optimization_barrier %0
             %2 = reshape (transpose %1 : 100x3x16) : 100x48
             %y = einsum "ik,kj->ij" %x, %2 {tile = [6, 16]}
    """
    if current().is_gpu:
        return module  # there, each workgroup packs what it needs: see `stage-operands`
    # Weights that other functions or other signatures read too must be packed alike for all.
    public = [function for function in module.functions if function.public]
    is_shared = len(public) > 1 or any(SHARES_WEIGHTS in each.attributes for each in public)
    return rewrite(module, partial(pack_einsum, shares_weights=is_shared))


def pack_einsum(
    op: Operation, builder: Builder, tile: tuple[int, ...] = (), shares_weights: bool = False
) -> Value | None:
    if op.name != "stablehlo.einsum" or 0 in (value.size for value in op.operands):
        return None
    one_width = shares_weights and any(map(is_known, op.operands))
    axes, tile = tile_axes(op), tile or choose_tile(op, current(), one_width)
    *inputs, output = subscripts(op)
    operands, attributes = list(op.operands), {**op.attributes, "tile": tile}
    for side, letters in enumerate(inputs):
        if axes.lanes is None or output[axes.lanes] not in letters:
            continue
        operand, axis = operands[side], letters.index(output[axes.lanes])
        sharing = (size for size, letter in zip(op.result.shape, output) if letter not in letters)
        readers = math.prod(sharing) // tile[axes.rows or 0]
        reason = reason_to_pack(operand, axis, tile[axes.lanes], readers)
        is_cheap = readers >= REUSE_WORTH_PACKING or is_known(operand)
        depth = terms_for_a_word(op) if is_cheap and operand.size <= source(operand).size else 1
        if depth > 1:
            attributes["in_quads" if depth == 4 else "in_pairs"] = True
            reason = f"small integers are multiplied {'four' if depth == 4 else 'two'} at a time"
        if reason:
            remark(op, f"packed {operand} in panels of {tile[axes.lanes]}: {reason}")
            summed = [letters.index(letter) for letter in inputs[1] if letter not in output]
            if operand.tensor.nbytes >= BYTES_WORTH_PREFETCHING:
                attributes["prefetched"] = side
            width = tile[axes.lanes]
            packed = partial(pack, builder, axis=axis, width=width, summed=summed, depth=depth)
            if is_widened(operand):
                # A few readers each widen what they read. For many, that is done once a call.
                operand = with_weights(builder, operand, packed)
                operands[side] = operand if readers < REUSE_WORTH_PACKING else packed(operand)
            else:
                operands[side] = packed(operand)
        else:
            remark(op, f"not packed: {operand} is read well enough as it lies")
    return builder.op(op.name, *operands, type=op.result.type, **attributes)


def terms_for_a_word(op: Operation) -> int:
    has_quads = current().multiplies_quads(*(value.dtype for value in op.operands))
    return 4 if has_quads and can_sum_in_words(op, 4) else 2 if can_sum_in_words(op, 2) else 1


def is_known(operand: Value) -> bool:
    return source(operand).constant is not None or is_widened(operand)


def reason_to_pack(operand: Value, axis: int, width: int, readers: int) -> str | None:
    memory = source(operand)
    if operand.size > memory.size:
        return None  # overlapping windows, or a broadcast: packing would multiply the data
    if is_widened(operand):
        return "its narrow weights are constant, so packing them is free"
    if strides(operand)[axis] != 1:
        return "its lanes are not neighbours in memory"
    if width == operand.shape[axis] and operand.size == memory.size:
        return None  # a single panel
    if memory.constant is not None:
        return "it is constant, so packing is free"
    if readers >= REUSE_WORTH_PACKING and memory.tensor.nbytes > current().first_cache_bytes:
        return f"{readers} tiles read each panel"
    return None


def pack(
    builder: Builder, operand: Value, axis: int, width: int, summed: list[int], depth: int
) -> Value:
    """A value equal to `operand`, that is stored as [other dimensions, panel, summed, lane].

    With a `depth` of 2 or 4, each lane holds so many terms of the sum, side by side.
    """
    shape, panels = operand.shape, -(-operand.shape[axis] // width)
    extra = [panels * width - size if d == axis else 0 for d, size in enumerate(shape)]
    padded = builder.pad(operand, [0] * operand.rank, extra)
    split = builder.reshape(padded, [*shape[:axis], panels, width, *shape[axis + 1 :]])

    others = [d for d in range(operand.rank) if d != axis and d not in summed]
    order = [*(d + (d > axis) for d in [*others, axis, *summed]), axis + 1]
    panel = builder.transpose(split, order)
    if depth == 1:
        packed = builder.op("optimization_barrier", panel)
    else:
        pairs = builder.reshape(panel, [panel.size // (depth * width), depth, width])
        stored = builder.op("optimization_barrier", builder.transpose(pairs, [0, 2, 1]))
        packed = builder.reshape(builder.transpose(stored, [0, 2, 1]), panel.shape)

    restored = builder.transpose(packed, [order.index(d) for d in range(split.rank)])
    return builder.slice(builder.reshape(restored, padded.shape), [0] * operand.rank, shape)
