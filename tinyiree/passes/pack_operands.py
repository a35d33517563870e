"""pack-operands: lay an einsum's operands out in the order in which its tiles will read them."""

import math
from functools import partial
from string import ascii_letters

from tinyiree.ir import Builder, Module, Operation, Value, remark, rewrite
from tinyiree.ir.queries import can_sum_in_words, subscripts
from tinyiree.ir.signatures import SHARES_WEIGHTS
from tinyiree.passes.layout import source, strides
from tinyiree.passes.narrow_weights import is_known, is_only_converted, is_widened
from tinyiree.passes.panels import Panels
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
    runs: list[int] = []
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
            panels = Panels(builder, axis, tile[axes.lanes], summed, depth)
            operands[side], runs = pack(panels, operand, readers)
        else:
            remark(op, f"not packed: {operand} is read well enough as it lies")
    for run in sorted(set(runs), reverse=True):
        operands, attributes["einsum_config"] = in_runs(
            builder, operands, attributes["einsum_config"], run
        )
    return builder.op(op.name, *operands, type=op.result.type, **attributes)


def pack(panels: Panels, operand: Value, readers: int) -> tuple[Value, list[int]]:
    """Each reader widens the narrow weights that it reads. If that is much work, and there are many
    readers, it is done once a call. Also returns how many terms share a word or a scale."""
    if not is_widened(operand):
        return panels.pack(operand), []
    widened, runs = panels.pack_recipe(operand)
    if readers < REUSE_WORTH_PACKING or is_only_converted(operand):
        return widened, runs
    return panels.pack(widened), []


def in_runs(
    builder: Builder, operands: list[Value], config: str, run: int
) -> tuple[list[Value], str]:
    """Gives each `run` of terms a loop of its own, so that their scale is loaded in front of it."""
    left, right, output = config.replace(" ", "").replace("->", ",").split(",")
    last = next((letter for letter in reversed(right) if letter not in output), None)
    new = next((letter for letter in ascii_letters if letter not in config), None)
    terms = operands[1].shape[right.index(last)] if last else 0
    if not (last and new and 1 < run < terms and terms % run == 0):
        return operands, config
    split = []
    for x, axis in zip(operands, (left.index(last), right.index(last))):
        split.append(builder.reshape(x, [*x.shape[:axis], terms // run, run, *x.shape[axis + 1 :]]))
    return split, config.replace(last, last + new)


def terms_for_a_word(op: Operation) -> int:
    has_quads = current().multiplies_quads(*(value.dtype for value in op.operands))
    return 4 if has_quads and can_sum_in_words(op, 4) else 2 if can_sum_in_words(op, 2) else 1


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
