"""A rule of `split-reductions`: an argmax is a maximum, and then the first position that has it.

As one reduce of pairs it must go in order, an element at a time. The two plain ones use vectors.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from tinyiree.interpreter import evaluate
from tinyiree.ir import Operation, Value, remark
from tinyiree.ir.rewriting import Rewriter
from tinyiree.ir.types import kind
from tinyiree.passes.decompose.notation import Tensor, reduced, where
from tinyiree.passes.layout import last_long_dimension

SHORTEST_ROW = 32


def split_argmax(op: Operation, builder: Rewriter) -> Sequence[Value] | None:
    if op.name != "stablehlo.reduce" or len(op.results) != 2 or not op.result.size:
        return None
    x, positions = (Tensor(builder, value) for value in op.operands[:2])
    counter, axis = positions.value.made_by("stablehlo.iota"), last_long_dimension(x.shape)
    if axis is None or op["dimensions"] != (axis,) or x.shape[axis] < SHORTEST_ROW:
        return None  # if it is another axis, each lane can take a column
    if not counter or counter["iota_dimension"] != axis or kind(positions.dtype) not in "iu":
        return None
    nowhere, is_float = np.iinfo(positions.dtype).max, kind(x.dtype) == "f"
    if x.shape[axis] > nowhere or not (name := what_it_finds(op)):
        remark(op, f"not split: {op.result} is no argmax or argmin that takes the first of a tie")
        return None
    if is_float and builder.use_count(op.result):
        remark(op, f"not split: {op.result} is used, and a tie of 0.0 and -0.0 might end otherwise")
        return None

    remark(op, f"split: {op.results[1]} is the first position that holds the {name}")
    best = reduced(x, name, [axis], op.operands[2].constant)
    is_best = x == best.broadcast(x.shape, [d for d in range(x.rank) if d != axis])
    if is_float:
        is_best |= x != x  # NaN beats every number
    return best.value, reduced(where(is_best, positions, nowhere), "minimum", [axis], nowhere).value


def what_it_finds(op: Operation) -> str | None:
    """Each framework writes this reducer in its own way. But one that only compares and chooses can
    tell no more than the order of its inputs, so trying it on every order shows what it does."""
    dtype, (start, first) = op.result.dtype, (value.constant for value in op.operands[2:])
    if start is None or first is None or dtype.kind not in "fiu" or not only_chooses(op):
        return None
    if dtype.kind == "f":
        numbers = [-np.inf, 1, 2, np.inf, np.nan]
    else:
        numbers = [np.iinfo(dtype).min, 1, 2, np.iinfo(dtype).max]
    rows = np.array([*product(numbers, repeat=3)], dtype)
    positions = np.indices(rows.shape, first.dtype)[1]
    trial = replace(op, attributes={"dimensions": (1,)})
    values, found = evaluate(trial, [rows, positions, start, first])
    for name, best, where_best in ("maximum", np.max, np.argmax), ("minimum", np.min, np.argmin):
        if (found == where_best(rows, 1)).all() and np.array_equal(values, best(rows, 1), True):
            return name
    return None


def only_chooses(op: Operation) -> bool:
    """Whether the reducer compares elements with elements and positions with positions, and does
    nothing else with either but choose among them."""
    (body,) = op.regions
    if op.inputs != op.operands or "TOTALORDER" in (
        each.attributes.get("compare_type") for each in body.operations
    ):
        return False
    roles = dict(zip(body.arguments, ["element", "position"] * 2))
    for step in body.operations:
        given = [roles.get(value, "something else") for value in step.operands]
        match step.name.removeprefix("stablehlo."), given:
            case "compare", [left, right] if left == right != "something else":
                roles[step.result] = "truth"
            case "and" | "or" | "xor" | "not", _ if set(given) == {"truth"}:
                roles[step.result] = "truth"
            case "select", ["truth", left, right] if left == right:
                roles[step.result] = left
    return [roles.get(value) for value in body.results] == ["element", "position"]
