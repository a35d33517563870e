"""How much work a dispatch is. Good to a factor of two or three, which is all that is asked."""

import math

from tinyiree.ir import Operation, Region, Value
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.ops.attention import parts_of
from tinyiree.ir.queries import CONTRACTIONS, EXPENSIVE, PRODUCTS, UPDATES, summed_extents

# What one core does in a nanosecond.
OPERATIONS_IN_A_CONTRACTION, OPERATIONS_ELSEWHERE, BYTES = 80, 30, 30
OPERATIONS_IN_AN_EXPONENTIAL = 16


def operations(op: Operation) -> int:
    if op.name == "stablehlo.convolution":
        kernel = op.operands[1]
        terms = kernel.size // max(kernel.shape[op["kernel_output_feature_dimension"]], 1)
        return 2 * op.result.size * terms
    if op.name in CONTRACTIONS:
        return 2 * op.result.size * math.prod(summed_extents(op))
    if op.name == "tinyiree.attention":
        parts = parts_of(op)
        depth, keys, features = (parts.sizes[d] for d in (parts.depth, parts.keys, parts.features))
        return 2 * op.result.size // features * keys * (depth + features)
    if op.name == "stablehlo.reduce":
        return op.operands[0].size * len(op.regions[0].operations)
    return op.result.size if is_elementwise(op) else 0


def operation_count(body: Region) -> int:
    return sum(map(operations, body.operations))


def bytes_moved(body: Region) -> int:
    """Each buffer counts once. One that is only sliced or updated counts as those parts."""
    total = 0
    for argument in body.arguments:
        parts = [_part(op, argument) for op in body.operations if argument in op.operands]
        total += min(
            argument.tensor.nbytes, sum(part.tensor.nbytes for part in parts or [argument])
        )
    for result in body.results:
        update = result.made_by(*UPDATES)
        part = _part(update, update.operands[0]) if update else result
        total += part.size * result.dtype.itemsize
    return total


def _part(op: Operation, value: Value) -> Value:
    """Something as large as what `op` touches of `value`."""
    if op.name == "stablehlo.dynamic_update_slice":
        return op.operands[1]
    if op.name == "stablehlo.scatter":
        return op.operands[-1]
    return op.result if op.name.endswith(("slice", "gather")) else value


def nanoseconds(body: Region) -> int:
    total = bytes_moved(body) // BYTES
    for op in body.operations:
        rate = OPERATIONS_IN_A_CONTRACTION if op.name in PRODUCTS else OPERATIONS_ELSEWHERE
        weight = OPERATIONS_IN_AN_EXPONENTIAL if op.name in EXPENSIVE else 1
        total += operations(op) * weight // rate
        if op.name == "stablehlo.sort":
            total += op.result.size * op.result.shape[op["dimension"]].bit_length() ** 2 // 2
        elif op.name == "tinyiree.merge":
            total += 2 * op.result.size * len(op.results)
        elif op.name == "stablehlo.scatter":
            total += op.operands[-1].size
    return total
