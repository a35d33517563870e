"""Arithmetic, comparisons and logic."""

import operator
from collections.abc import Callable
from functools import reduce

from tinyiree.frontends.arrays.arithmetic import floor_divide, is_float, modulo
from tinyiree.frontends.arrays.checks import require
from tinyiree.frontends.tflite.ops.table import (
    BOOLEAN,
    COMPLEX,
    FLOAT,
    NUMBERS,
    QUANTIZED,
    QUANTIZED_16,
    Call,
    Operand,
    rule,
)
from tinyiree.frontends.tflite.quantization import activate, finish, offsets, scale_of
from tinyiree.passes.decompose.notation import Tensor, atan2, floor, maximum, minimum, where
from tinyiree.passes.quantized.arithmetic import rescale

Binary = Callable[[Tensor, Tensor], Tensor]

OF_FLOATS = {
    "CEIL": "ceil", "COS": "cosine", "EXP": "exponential", "FLOOR": "floor", "LOG": "log",
    "ROUND": "round_nearest_even", "RSQRT": "rsqrt", "SIN": "sine", "SQRT": "sqrt",
}  # fmt: skip
OF_NUMBERS = {"ABS": "abs", "NEG": "negate", "SIGN": "sign"}
OF_COMPLEX = {"COMPLEX_ABS": "abs", "IMAG": "imag", "REAL": "real"}
ARITHMETIC: dict[str, Binary] = {
    "ADD": operator.add, "DIV": operator.truediv, "MUL": operator.mul, "SUB": operator.sub,
}  # fmt: skip
BINARY: dict[str, Binary] = {
    "ATAN2": atan2,
    "FLOOR_DIV": lambda x, y: floor(x / y) if is_float(x) else floor_divide(x, y),
    "FLOOR_MOD": modulo,
    "POW": operator.pow,
    "SQUARED_DIFFERENCE": lambda x, y: (x - y) * (x - y),
}
COMPARISONS: dict[str, Binary] = {
    "EQUAL": operator.eq, "GREATER": operator.gt, "GREATER_EQUAL": operator.ge,
    "LESS": operator.lt, "LESS_EQUAL": operator.le, "NOT_EQUAL": operator.ne,
}  # fmt: skip


@rule(" ".join(OF_FLOATS), FLOAT)
@rule(" ".join(OF_NUMBERS), *NUMBERS)
@rule(" ".join(OF_COMPLEX), COMPLEX)
def unary(call: Call, x: Operand) -> Tensor:
    return x.apply((OF_FLOATS | OF_NUMBERS | OF_COMPLEX)[call.node.op])


@rule("ABS", QUANTIZED)
def quantized_abs(call: Call, x: Operand) -> Tensor:
    return finish(rescale(abs(offsets(x)), scale_of(x) / scale_of(call.result)), call.result)


@rule("SQUARE", *NUMBERS)
def square(call: Call, x: Operand) -> Tensor:
    return x * x


def _activation(call: Call) -> int:
    return call.options(call.node.op.title())["fused_activation_function"]


@rule(" ".join(ARITHMETIC), *NUMBERS)
def arithmetic(call: Call, x: Operand, y: Operand) -> Tensor:
    return activate(ARITHMETIC[call.node.op](x, y), _activation(call))


def _on_one_scale(x: Operand, y: Operand, bits: int) -> tuple[Tensor, Tensor, float]:
    """Both on a common scale, with so many more `bits` that little is lost; and that scale."""
    require(x.dtype == y.dtype, f"one operand is {x.dtype}, and the other {y.dtype}")
    common = 2 * max(scale_of(x), scale_of(y))
    first, second = (rescale(offsets(z) << bits, scale_of(z) / common) for z in (x, y))
    return first, second, common / 2**bits


@rule("ADD SUB", QUANTIZED)
def quantized_add(call: Call, x: Operand, y: Operand) -> Tensor:
    first, second, scale = _on_one_scale(x, y, 20)
    steps = rescale(ARITHMETIC[call.node.op](first, second), scale / scale_of(call.result))
    return finish(steps, call.result, _activation(call))


@rule("SQUARED_DIFFERENCE", QUANTIZED)
def quantized_squared_difference(call: Call, x: Operand, y: Operand) -> Tensor:
    first, second, scale = _on_one_scale(x, y, 7)
    gap = first - second
    return finish(rescale(gap * gap, scale * scale / scale_of(call.result)), call.result)


@rule("MUL", QUANTIZED, QUANTIZED_16)
def quantized_multiply(call: Call, x: Operand, y: Operand) -> Tensor:
    steps = rescale(offsets(x) * offsets(y), scale_of(x) * scale_of(y) / scale_of(call.result))
    return finish(steps, call.result, _activation(call))


@rule(" ".join(BINARY), *NUMBERS)
def binary(call: Call, x: Operand, y: Operand) -> Tensor:
    return BINARY[call.node.op](x, y)


@rule("ADD_N", *NUMBERS)
def add_all(call: Call, *terms: Operand) -> Tensor:
    return reduce(operator.add, terms)


@rule("MAXIMUM MINIMUM", *NUMBERS, QUANTIZED, QUANTIZED_16)
def extremum(call: Call, x: Operand, y: Operand) -> Tensor:
    """Like the ops that only move elements, LiteRT's take all scales to be the same."""
    return (maximum if call.node.op == "MAXIMUM" else minimum)(x, y)


@rule(" ".join(COMPARISONS), *NUMBERS, BOOLEAN)
def compare(call: Call, x: Operand, y: Operand) -> Tensor:
    return COMPARISONS[call.node.op](x, y)


@rule(" ".join(COMPARISONS), QUANTIZED)
def quantized_compare(call: Call, x: Operand, y: Operand) -> Tensor:
    first, second = (rescale(offsets(z) << 8, scale_of(z)) for z in (x, y))
    return COMPARISONS[call.node.op](first, second)


@rule("LOGICAL_AND LOGICAL_OR", BOOLEAN)
def logical(call: Call, x: Operand, y: Operand) -> Tensor:
    return x & y if call.node.op == "LOGICAL_AND" else x | y


@rule("LOGICAL_NOT", BOOLEAN)
def logical_not(call: Call, x: Operand) -> Tensor:
    return ~x


@rule("SELECT SELECT_V2", BOOLEAN)
def select(call: Call, condition: Tensor, x: Operand, y: Operand) -> Tensor:
    if call.node.op == "SELECT" and condition.rank == 1:  # it then chooses whole rows
        condition = condition.reshape(*condition.shape, *[1] * (x.rank - 1))
    return where(condition, x, y)
