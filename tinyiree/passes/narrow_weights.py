"""Weights that are stored in 8 or 16 bits, and widened as they are read.

Folding `convert(int8 weights) * scales` would store four times the bytes, and a call would have to
fetch them all. So `simplify` leaves such a recipe alone, `pack-operands` packs the narrow constant
beneath it, and `form-dispatches` copies it into the kernels that read it.
"""

import numpy as np

from tinyiree.ir import Operation, Value
from tinyiree.ir.constants import stored
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.queries import EXPENSIVE
from tinyiree.ir.types import F16
from tinyiree.passes.layout import source
from tinyiree.passes.moving_views import REARRANGEMENTS

# With fewer elements, a constant is not worth any work at run time. A vector is usually a bias.
SMALLEST_MATRIX, SMALLEST_VECTOR = 256, 8192
LONGEST_RECIPE = 64  # in ops


def are_narrow_weights(array: np.ndarray) -> bool:
    if array.itemsize > 2 or array.dtype == bool:
        return False
    array = stored(array)
    return array.size >= (SMALLEST_VECTOR if array.size in array.shape else SMALLEST_MATRIX)


def recipe(value: Value) -> list[Operation]:
    """The maps and views that make `value` from constants alone, or none if it needs more."""
    ops: list[Operation] = []
    waiting = [value]
    while waiting:
        op = waiting.pop().producer
        if op is None or len(ops) == LONGEST_RECIPE:
            return []
        ops.append(op)
        if is_elementwise(op) or op.name in REARRANGEMENTS or op.name.endswith(".broadcast_in_dim"):
            waiting += op.operands
        elif _elements(op) is None and op.name != "stablehlo.iota":
            return []
    return ops


def _elements(op: Operation) -> np.ndarray | None:
    """Those of a constant. A packed one lies behind a barrier."""
    is_packed = op.name == "stablehlo.optimization_barrier" and len(op.operands) == 1
    return op.operands[0].constant if is_packed else op.result.constant


def weights_in(ops: list[Operation]) -> list[np.ndarray]:
    return [x for op in ops if (x := _elements(op)) is not None and are_narrow_weights(x)]


def is_widened(value: Value) -> bool:
    """Whether a few cheap ops make `value` from narrower weights."""
    ops = recipe(value)
    is_wider = any(value.dtype.itemsize > x.itemsize for x in weights_in(ops))
    return is_wider and not any(op.name in EXPENSIVE for op in ops)


def is_only_converted(value: Value) -> bool:
    """Whether widening is an instruction or two. For f16, it is a dozen."""
    maps = [op for op in recipe(value) if is_elementwise(op)]
    return len(maps) == 1 and maps[0].operands[0].dtype != F16


def is_known(operand: Value) -> bool:
    """Whether it is weights, which can be laid out in any order for free."""
    return source(operand).constant is not None or is_widened(operand)
