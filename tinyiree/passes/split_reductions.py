"""split-reductions: cut a long sum with few results into blocks, and then combine the blocks."""

import math
from collections.abc import Callable, Sequence
from string import ascii_letters

from tinyiree.interpreter import evaluate
from tinyiree.ir import Builder, Module, Operation, TensorType, Value, remark, rewrite
from tinyiree.ir.queries import combiner, subscripts
from tinyiree.passes.decompose.notation import Tensor, total
from tinyiree.passes.fusion import LONGEST_ROW
from tinyiree.passes.layout import reduces_rows
from tinyiree.passes.split_argmax import split_argmax

# With more terms than this, a panel of an einsum's operand no longer stays in the cache.
LONGEST_SUM, TERMS_IN_A_BLOCK = 3000, 1024
# A reduce with so few results is one worker's job, however much it reads.
FEW_RESULTS, ELEMENTS_IN_A_BLOCK, FEWEST_BLOCKS, MOST_BLOCKS = 256, 2**15, 4, 256


def split_reductions(module: Module) -> Module:
    """Works on einsums and reduces. Leaves blocks that fit the cache, and that workers can share.

    Shapes alone decide the blocks, so the result does not depend on the number of workers. An
    argmax is first split into two plain reduces: see `split_argmax.py`.

    Before:  %y = einsum "ik,kj->ij" %a, %b : (64x8192, 8192x64)
    After:   %0 = einsum "ibk,bkj->bij" (reshape %a), (reshape %b) : (64x8x1024, 8x1024x64)
             %y = reduce add %0, dimensions = [0]
    """

    def rule(op: Operation, builder: Builder) -> Value | None:
        split = {"stablehlo.einsum": split_einsum, "stablehlo.reduce": split_reduce}.get(op.name)
        # Narrower types would be rounded once for each block.
        is_wide = split and op.result.dtype.itemsize >= 4 and op.result.size
        return split(op, builder) if split and is_wide and op.operands[0].rank < 16 else None

    return rewrite(rewrite(module, split_argmax), rule)


def split_einsum(op: Operation, builder: Builder) -> Value | None:
    left, right, output = subscripts(op)
    summed = {d: size for d, size in zip(right, op.operands[1].shape) if d not in output}
    terms, spare = math.prod(summed.values()), set(ascii_letters) - set(left + right)
    if terms <= LONGEST_SUM or not spare:
        return None
    # The blocks' results should take no more memory than the operands do.
    wanted = min(terms // TERMS_IN_A_BLOCK, sum(v.size for v in op.operands) // op.result.size)
    letter = next((d for d, size in summed.items() if size >= min(wanted, 3)), next(iter(summed)))
    new = min(spare)

    def contract(operands: Sequence[Tensor]) -> Tensor:
        inputs = ",".join(letters.replace(letter, new + letter) for letters in (left, right))
        type = TensorType(
            (operands[0].shape[left.index(letter)], *op.result.shape), op.result.dtype
        )
        config = f"{inputs}->{new}{output}"
        return total(operands[0].apply("einsum", operands[1], type=type, einsum_config=config), [0])

    axes = [left.index(letter), right.index(letter)]
    parts = in_blocks(op, builder, op.operands[:2], axes, wanted, contract)
    return sum(parts[1:], parts[0]).value if parts else None


def split_reduce(op: Operation, builder: Builder) -> Value | None:
    if not (name := combiner(op)) or op.result.size > FEW_RESULTS:
        return None
    x, start = op.operands
    wanted = min(x.size // ELEMENTS_IN_A_BLOCK, MOST_BLOCKS)
    if wanted < FEWEST_BLOCKS or start.constant is None or not op["dimensions"]:
        return None
    if reduces_rows(op) and x.size // op.result.size <= LONGEST_ROW:
        return None  # these fuse with their neighbours, a row at a time
    if evaluate(op.regions[0].operations[0], [start.constant] * 2)[0] != start.constant:
        return None  # each block starts from it, so it must not matter how often it counts
    axis = max(sorted(op["dimensions"]), key=lambda d: min(x.shape[d], wanted))

    def reduce(operands: Sequence[Tensor]) -> Tensor:
        result, within = operands[0], [d + (d >= axis) for d in op["dimensions"]]
        for dimensions in within, [axis - sum(d < axis for d in op["dimensions"])]:
            regions = [builder.copy_region(op.regions[0])]
            value = builder.op(op.name, result.value, start, regions=regions, dimensions=dimensions)
            result = result.wrap(value)
        return result

    parts = in_blocks(op, builder, [x], [axis], wanted, reduce)
    if len(parts) > 1:
        return parts[0].apply(name, parts[1]).value
    return parts[0].value if parts else None


def in_blocks(
    op: Operation,
    builder: Builder,
    operands: Sequence[Value],
    axes: Sequence[int],
    wanted: int,
    combine: Callable[[Sequence[Tensor]], Tensor],
) -> list[Tensor]:
    """Splits an axis into (block, term). Gives the total of the blocks, and of any terms left."""
    extent = operands[0].shape[axes[0]]
    if (wanted := min(wanted, extent)) < 2:
        return []
    count = next((n for n in range(wanted, wanted // 2, -1) if extent % n == 0), wanted)
    remark(op, f"split: {op.result} is combined from {count} blocks")
    whole, parts = extent - extent % count, []
    for start, stop, blocks in (0, whole, count), (whole, extent, 1):
        if start < stop:
            pieces = []
            for operand, axis in zip(operands, axes):
                before, after = operand.shape[:axis], operand.shape[axis + 1 :]
                piece = Tensor(builder, operand).slice(axis, start, stop)
                pieces.append(piece.reshape(*before, blocks, (stop - start) // blocks, *after))
            parts.append(combine(pieces))
    return parts
