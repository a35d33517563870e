"""Comparing and choosing. Complex numbers are ordered by real part, then by imaginary part."""

import numpy as np
from numpy import ndarray as Array

from tinyiree.ir.core import Operation
from tinyiree.ir.definitions import define, one_of
from tinyiree.ir.ops.constraints import require, require_equal, require_kind, types_of
from tinyiree.ir.ops.elementwise import elementwise
from tinyiree.ir.ops.numerics import total_order
from tinyiree.ir.types import BOOL, TensorType, Type, kind

DIRECTIONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "GE": np.greater_equal,
    "GT": np.greater,
    "LE": np.less_equal,
    "LT": np.less,
}


def _usual_compare_type(op: Operation) -> str:
    type = op.operands[0].tensor
    letter = "f" if type.quantization else kind(type.dtype)
    return {"b": "UNSIGNED", "u": "UNSIGNED", "i": "SIGNED"}.get(letter, "FLOAT")


def _infer_compare(op: Operation) -> list[Type]:
    lhs, rhs = op.operands
    require_equal("C1", "the operands' element types", lhs.dtype, rhs.dtype)
    require_equal("C2", "the operands' shapes", lhs.shape, rhs.shape)
    allowed = [_usual_compare_type(op), *(["TOTALORDER"] if kind(lhs.dtype) == "f" else [])]
    message = f"{lhs.type} is compared as {' or '.join(allowed)}, not as {op['compare_type']}"
    require(op["compare_type"] in (*allowed, "NOTYPE"), "C3", message)
    return [TensorType(lhs.shape, BOOL)]


@define(
    "stablehlo.compare",
    _infer_compare,
    operands=2,
    attributes={
        "comparison_direction": one_of(*DIRECTIONS),
        "compare_type": one_of("FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED", "NOTYPE").optional(
            _usual_compare_type
        ),
    },
    result_rule="C2",
    elementwise=True,
)
def compare(op: Operation, x: Array, y: Array) -> Array:
    """Compares. NaN is unequal to everything, except under `TOTALORDER`, where -0 < +0 too."""
    if op["compare_type"] == "TOTALORDER":
        x, y = total_order(x), total_order(y)
    return DIRECTIONS[op["comparison_direction"]](x, y)


def _infer_select(op: Operation) -> list[Type]:
    predicate, on_true, on_false = op.operands
    require_kind("I1", predicate, "b")
    if predicate.rank:
        require_equal("C1", "the shapes of predicate and choices", predicate.shape, on_true.shape)
    require_equal("C2", "the choices' types", *types_of([on_true, on_false]))
    return [on_true.type]


@define("stablehlo.select", _infer_select, operands=3, result_rule="C2", elementwise=True)
def select(op: Operation, predicate: Array, on_true: Array, on_false: Array) -> Array:
    """The second operand where the first is true, else the third. The first may be a scalar."""
    return np.where(predicate, on_true, on_false)


@elementwise("stablehlo.maximum", "biufc", 2)
def maximum(x: Array, y: Array) -> Array:
    """The larger. NaN wins, and +0 is larger than -0."""
    if kind(x.dtype) == "f":
        return np.where((x > y) | np.isnan(x) | ((x == y) & np.signbit(y)), x, y)
    return np.maximum(x, y)


@elementwise("stablehlo.minimum", "biufc", 2)
def minimum(x: Array, y: Array) -> Array:
    """The smaller. NaN wins, and -0 is smaller than +0."""
    if kind(x.dtype) == "f":
        return np.where((x < y) | np.isnan(x) | ((x == y) & np.signbit(x)), x, y)
    return np.minimum(x, y)


def _infer_clamp(op: Operation) -> list[Type]:
    low, operand, high = op.operands
    for rule, bound in ("C1", low), ("C2", high):
        if bound.rank:
            require_equal(rule, f"the shapes of {bound} and {operand}", bound.shape, operand.shape)
    require_equal("C3", "the operands' element types", low.dtype, operand.dtype, high.dtype)
    return [operand.type]


@define("stablehlo.clamp", _infer_clamp, operands=3, result_rule="C4", elementwise=True)
def clamp(op: Operation, low: Array, x: Array, high: Array) -> Array:
    """`minimum(maximum(x, low), high)`, from `low`, `x` and `high`. A bound may be a scalar."""
    return minimum(maximum(x, low), high)


@elementwise("stablehlo.is_finite", "f", result=lambda dtype: BOOL)
def is_finite(x: Array) -> Array:
    """Whether the element is neither infinite nor NaN."""
    return np.isfinite(x)


@elementwise("chlo.is_inf", "f", result=lambda dtype: BOOL)
def is_inf(x: Array) -> Array:
    """Whether the element is infinite."""
    return np.isinf(x)


@elementwise("chlo.is_pos_inf", "f", result=lambda dtype: BOOL)
def is_pos_inf(x: Array) -> Array:
    """Whether the element is +inf."""
    return x == np.inf


@elementwise("chlo.is_neg_inf", "f", result=lambda dtype: BOOL)
def is_neg_inf(x: Array) -> Array:
    """Whether the element is -inf."""
    return x == -np.inf
