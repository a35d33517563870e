"""Sorting, which is always stable."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray as Array

from tinyiree.ir.core import Operation
from tinyiree.ir.definitions import BOOLEAN, INTEGER, Frame, define
from tinyiree.ir.ops.constraints import (
    require,
    require_equal,
    require_kind,
    require_signature,
    require_type,
    scalar,
    types_of,
)
from tinyiree.ir.ops.numerics import total_order
from tinyiree.ir.types import BOOL, I32, TensorType, Type, kind

MOST_LEVELS = 30


def _infer_sort(op: Operation) -> list[Type]:
    inputs, dimension = op.operands, op["dimension"]
    require(inputs, "C1", "needs at least one input")
    require_equal("C3", "the inputs' shapes", *(each.shape for each in inputs))
    message = f"{inputs[0].type} has no dimension {dimension}"
    require(-inputs[0].rank <= dimension < inputs[0].rank, "C4", message)
    arguments = [scalar(each.dtype) for each in inputs for _ in range(2)]
    require_signature("C5", "the comparator", op.regions[0], arguments, [scalar(BOOL)])
    return types_of(inputs)


@define(
    "stablehlo.sort",
    _infer_sort,
    operands=None,
    regions=1,
    attributes={
        "dimension": INTEGER.optional(-1),
        "is_stable": BOOLEAN.optional(False),
        "ties_broken": BOOLEAN.optional(),  # set by `decompose`: no two elements compare equal
    },
    result_rule="C2",
    uses_frame=True,
)
def sort(op: Operation, frame: Frame, *inputs: Array) -> list[Array]:
    """Sorts the inputs together along one dimension. Ties always keep their order."""
    rows = [np.moveaxis(x, op["dimension"], -1) for x in inputs]
    widths = [2**level for level in range((rows[0].shape[-1] - 1).bit_length())]
    return [np.moveaxis(x, -1, op["dimension"]) for x in _merged(op, frame, rows, widths)]


def _merged(op: Operation, frame: Frame, rows: Sequence[Array], widths: list[int]) -> list[Array]:
    """For each width in turn, merges the sorted runs of that width in pairs."""

    def precedes(left: Array, right: Array) -> Array:
        arguments = [np.take_along_axis(x, side, -1) for x in rows for side in (left, right)]
        return frame.map(op.regions[0], arguments)[0]

    shape = rows[0].shape
    places = np.arange(shape[-1])
    order = np.broadcast_to(places, shape)
    for width in (width for width in widths if width < len(places)):
        # Each element of a right-hand run searches its left neighbour for the gap it belongs in.
        right = places[places // width % 2 == 1]
        end = right // width * width
        gap = np.broadcast_to(end - width, (*shape[:-1], len(right)))
        for step in (1 << bit for bit in reversed(range(width.bit_length()))):
            rival = np.take_along_axis(order, np.minimum(gap + step, end) - 1, -1)
            gap = gap + step * ((gap + step <= end) & ~precedes(order[..., right], rival))
        # Left elements get odd ranks, and the gaps between them even ones.
        ranks = np.broadcast_to(2 * places + 1, shape).copy()
        ranks[..., right] = 2 * gap
        order = np.take_along_axis(order, np.argsort(ranks, kind="stable"), -1)
    return [np.take_along_axis(x, order, -1) for x in rows]


def _infer_merge(op: Operation) -> list[Type]:
    require(len(op.operands) > 1 and op["run"] > 0, "", "needs inputs, a level and a run above 0")
    *inputs, level = op.operands
    require_type("", level, scalar(I32))
    require_equal("", "the inputs' shapes", *(each.shape for each in inputs))
    require(inputs[0].rank == 2, "", f"takes matrices, not {inputs[0].type}")
    arguments = [scalar(each.dtype) for each in inputs for _ in range(2)]
    require_signature("", "the comparator", op.regions[0], arguments, [scalar(BOOL)])
    return types_of(inputs)


@define(
    "tinyiree.merge",
    _infer_merge,
    operands=None,
    regions=1,
    attributes={"run": INTEGER},
    uses_frame=True,
)
def merge(op: Operation, frame: Frame, *operands: Array) -> list[Array]:
    """One level of a merge sort. Each row must be made of sorted runs of `run << level` elements,
    where `level` is the last operand. They are merged in pairs, and ties keep their order."""
    *inputs, level = operands
    return _merged(op, frame, inputs, [op["run"] << int(np.clip(level, 0, MOST_LEVELS))])


def _infer_top_k(op: Operation) -> list[Type]:
    operand, k = op.operands[0], op["k"]
    require_kind("", operand, "biuf")
    message = f"the last dimension of {operand.type} does not have k = {k} elements"
    require(operand.rank and 0 <= k <= operand.shape[-1], "", message)
    return [TensorType((*operand.shape[:-1], k), dtype) for dtype in (operand.dtype, I32)]


@define("chlo.top_k", _infer_top_k, attributes={"k": INTEGER, "is_stable": BOOLEAN.optional()})
def top_k(op: Operation, x: Array) -> list[Array]:
    """The `k` largest of each row, largest first, and their indices. Floats are in total order."""
    keys = total_order(x) if kind(x.dtype) == "f" else x
    indices = np.argsort(~keys, kind="stable")[..., : op["k"]]
    return [np.take_along_axis(x, indices, -1), indices.astype(I32)]
