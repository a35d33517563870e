"""update-in-place: make a small change to a large array cost what the change costs."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

from tinyiree.ir import Module, Operation, Value, remark, rewrite
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.queries import (
    CONTROL_FLOW,
    PRODUCTS,
    UPDATES,
    VIEWS,
    combiner,
    named,
    only_adds_border,
)
from tinyiree.ir.rewriting import Rewriter
from tinyiree.ir.types import I64
from tinyiree.passes.identities import splat_element

# A part is small if its array has this many times its elements, and at least so many in all.
TIMES_LARGER, FEWEST_ELEMENTS = 8, 256
READS = named("slice dynamic_slice gather")


def update_in_place(module: Module) -> Module:
    """Needs core ops. Leaves updates that `bufferize` can do in the array's own buffer.

    The gradient of `table[i]` is one row among zeros, and a loop adds one up on each trip. That
    becomes an update of the row. A -0.0 in the other rows then stays, where adding 0.0 ends it.

    Before:  %0 = dynamic_update_slice %zeros, %row, %i
             %1 = add %sum, %0
    After:   %0 = add (dynamic_slice %sum, %i), %row
             %1 = dynamic_update_slice %sum, %0, %i
    """
    module = rewrite(module, add_parts)
    return rewrite(module, partial(store_read, at_risk=reads_at_risk(module)))


def is_small(part: Value, whole: Value) -> bool:
    return whole.size >= max(FEWEST_ELEMENTS, TIMES_LARGER * part.size) and part.size > 0


def add_parts(op: Operation, builder: Rewriter) -> Value | None:
    if op.name != "stablehlo.add":
        return None
    for dense, sparse in op.operands, op.operands[::-1]:
        if not (parts := parts_among_zeros(sparse)):
            continue
        readers = builder.users(op.result)
        if parts_among_zeros(dense) and [each.name for each in readers] == [op.name]:
            return None  # the sum of the two is sparse too, and the next add will take them all
        remark(op, f"in place: {sparse} is mostly zeros, so only part of {dense} is updated")
        for part in parts:
            dense = add_part(builder, dense, part)
        return dense
    if any(value.made_by("stablehlo.dynamic_update_slice") for value in op.operands):
        remark(op, f"not in place: {op.result} adds more than a small part among zeros")
    return None


def parts_among_zeros(value: Value, depth: int = TIMES_LARGER) -> list[Operation]:
    """If `value` is a sum of ops that each put a small part among zeros, those ops."""
    if (op := value.producer) is None:
        return []
    match op.name:
        case "stablehlo.add" if depth:
            right = parts_among_zeros(op.operands[1], depth - 1)
            left = parts_among_zeros(op.operands[0], depth - 1) if right else []
            return left + right if left else []
        case "stablehlo.dynamic_update_slice":
            zeros, part = op.operands[:2]
        case "stablehlo.pad" if only_adds_border(op):
            part, zeros = op.operands
        # Updates that meet are added in another order, which narrow floats would notice.
        case "stablehlo.scatter" if combiner(op) == "stablehlo.add" and value.dtype.itemsize >= 4:
            zeros, _, part = op.operands
        case _:
            return []
    return [op] if splat_element(zeros) == 0 and is_small(part, value) else []


def add_part(builder: Rewriter, whole: Value, op: Operation) -> Value:
    if op.name == "stablehlo.scatter":
        regions = [builder.copy_region(op.regions[0])]
        return builder.op(op.name, whole, *op.operands[1:], regions=regions, **op.attributes)
    if op.name == "stablehlo.pad":
        part, starts = op.operands[0], [builder.full((), n, I64) for n in op["edge_padding_low"]]
    else:
        _, part, *starts = op.operands
    old = builder.op("dynamic_slice", whole, *starts, slice_sizes=part.shape)
    return builder.op("dynamic_update_slice", whole, builder.op("add", old, part), *starts)


def reads_at_risk(module: Module) -> set[Operation]:
    """The small reads of arrays that another op might overwrite, if they were not in its way."""
    ops, readers = list(module.walk()), defaultdict[Value, list[Operation]](list)
    position = {op: number for number, op in enumerate(ops)}
    for op in ops:
        for value in op.operands:
            readers[value].append(op)
    updated = {op.operands[0] for op in ops if op.name in UPDATES}
    updated |= {value for op in ops if op.name in CONTROL_FLOW for value in op.operands}
    # As in a loop that takes a multiple of row i from every row.
    mapped = {value for op in ops if is_elementwise(op) for value in op.operands}
    return {
        op
        for op in ops
        if op.name in READS and is_small(op.result, whole := op.operands[0])
        if whole in updated or (whole in mapped and op.name == "stablehlo.dynamic_slice")
        if whole.constant is None and not is_multiplied_in_time(op, readers, position)
    }


def is_multiplied_in_time(
    read: Operation, readers: Mapping[Value, list[Operation]], position: Mapping[Operation, int]
) -> bool:
    """Whether only products use the read, as attention uses one layer of a cache, and all come
    before the next update. A product is computed where it stands, so it is not in the way."""
    users = list(readers[read.result])
    for op in users:
        users += readers[op.result] if op.name in VIEWS else ()
    others = [op for op in readers[read.operands[0]] if op.name not in READS | VIEWS]
    deadline = min((position[op] for op in others), default=len(position))
    in_time = (op.name in PRODUCTS | VIEWS and position[op] < deadline for op in users)
    return bool(users) and all(in_time)


def store_read(op: Operation, builder: Rewriter, at_risk: set[Operation]) -> Value | None:
    """A slice is a view, which is read where it is used. After an update, that needs a copy of the
    whole array as it was. A barrier has the slice stored instead."""
    if builder.original(op) not in at_risk:
        return None
    remark(op, f"stored: {op.result} is set aside, so that {op.operands[0]} can be updated")
    return builder.op("optimization_barrier", *builder.insert(op))
