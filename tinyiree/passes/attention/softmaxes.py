"""Recognizing a softmax along the last dimension, as each framework spells it."""

import math
from dataclasses import dataclass, field

import numpy as np

from tinyiree.interpreter import evaluate
from tinyiree.ir import Operation, Value
from tinyiree.ir.queries import combiner
from tinyiree.ir.types import F32
from tinyiree.passes.identities import splat_element

MOST_ROWS = 2**26


@dataclass
class Softmax:
    scores: Value
    operations: list[Operation] = field(default_factory=list)
    zero_rows: str | None = None  # see `tinyiree.attention`

    def take(self, value: Value, name: str) -> Operation | None:
        """The op of this name that makes `value`, past any reshapes that keep its rows."""
        while (op := value.made_by("stablehlo.reshape")) and keeps_rows(op):
            self.operations.append(op)
            value = op.operands[0]
        if op := value.made_by(f"stablehlo.{name}"):
            self.operations.append(op)
        return op

    def past_reshapes(self, value: Value) -> Value:
        while op := value.made_by("stablehlo.reshape"):
            self.operations.append(op)
            value = op.operands[0]
        return value

    def of_each_row(self, value: Value) -> Value | None:
        """What a broadcast repeats along each row. Views on the way, which `vmap` leaves, must
        cancel: that is tried on the rows' own numbers."""
        if not (spread := self.take(value, "broadcast_in_dim")):
            return None
        [value], views, shape = spread.operands, [spread], spread.result.shape
        while op := value.made_by("stablehlo.reshape", "stablehlo.transpose"):
            value, views = op.operands[0], [op, *views]
        self.operations += views
        if value.size != math.prod(shape[:-1]) or value.size > MOST_ROWS or not shape[-1]:
            return None
        numbers = np.arange(value.size).reshape(value.shape)
        for view in views:
            [numbers] = evaluate(view, [numbers])
        return value if np.array_equal(numbers[..., -1].ravel(), np.arange(value.size)) else None

    def unguarded(self, value: Value, special: float, substitute: float) -> Value | None:
        """x, if `value` is `select(x == special, substitute, x)`."""
        select = value.made_by("stablehlo.select")
        test = select.operands[0].made_by("stablehlo.compare") if select else None
        if not select or not test or test["comparison_direction"] != "EQ":
            return None
        _, instead, x = select.operands
        numbers = splat_element(test.operands[1]), splat_element(instead)
        if test.operands[0] is not x or numbers != (special, substitute):
            return None
        self.operations += select, test
        return self.past_reshapes(x)

    def is_reduce(self, value: Value, x: Value, name: str, start: float) -> bool:
        op = self.take(value, "reduce")
        return (
            op is not None
            and op.operands[0] is x
            and op["dimensions"] == (x.rank - 1,)
            and combiner(op) == f"stablehlo.{name}"
            and splat_element(op.operands[1]) == start
        )


def keeps_rows(reshape: Operation) -> bool:
    return reshape.result.shape[-1:] == reshape.operands[0].shape[-1:]


def softmax_behind(weights: Value) -> Softmax | None:
    """exp(x - top) / total, where PyTorch guards both, and its ONNX files the quotient."""
    found = Softmax(weights)
    if select := found.take(weights, "select"):
        test, zero, weights = select.operands
        compare = found.take(test, "compare")
        if not compare or compare["comparison_direction"] != "NE" or splat_element(zero) != 0:
            return None
        if compare.operands != (weights, weights):
            return None
        found.zero_rows = "UNDEFINED"

    divide = found.take(weights, "divide") if weights.dtype == F32 else None
    exponential = divide and found.take(divide.operands[0], "exponential")
    subtract = exponential and found.take(exponential.operands[0], "subtract")
    if not (divide and exponential and subtract) or "result_accuracy" in exponential.attributes:
        return None
    found.scores = subtract.operands[0]
    top, total = found.of_each_row(subtract.operands[1]), found.of_each_row(divide.operands[1])
    if not top or not total:
        return None
    if (plain_top := found.unguarded(top, -np.inf, 0)) and (plain := found.unguarded(total, 0, 1)):
        top, total, found.zero_rows = plain_top, plain, found.zero_rows or "MASKED"
    is_softmax = found.is_reduce(top, found.scores, "maximum", -np.inf) and found.is_reduce(
        total, exponential.result, "add", 0
    )
    return found if is_softmax else None
