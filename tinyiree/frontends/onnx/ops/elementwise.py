"""Ops that work on each element alone, and broadcast as NumPy does."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce

from tinyiree.frontends.arrays import arithmetic
from tinyiree.frontends.arrays.arithmetic import absolute, is_float, is_nan, shift_right
from tinyiree.frontends.arrays.checks import refuse_if
from tinyiree.frontends.arrays.known import known
from tinyiree.frontends.onnx.ops.table import Call, Item, choose, number_of, rule
from tinyiree.frontends.onnx.tensors import element_type
from tinyiree.ir.types import BOOL, F64, I64
from tinyiree.passes.decompose.notation import Tensor, copysign, maximum, minimum, where

# Ops that StableHLO has too, under this name.
SAME = {
    **{op: op.lower() for op in ("Ceil", "Floor", "Log", "Not", "Sqrt", "Tan", "Tanh")},
    **{op: f"chlo.{op.lower()}" for op in ("Acos", "Asin", "Atan", "Cosh", "Sinh", "Erf")},
    **{op: f"chlo.{op.lower()}" for op in ("Acosh", "Asinh", "Atanh")},
    "BitwiseNot": "not",
    "Cos": "cosine",
    "Exp": "exponential",
    "Expm1": "exponential_minus_one",
    "Log1p": "log_plus_one",
    "Neg": "negate",
    "Round": "round_nearest_even",
    "Sigmoid": "logistic",
    "Sin": "sine",
}
FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    **{op: operator.methodcaller("apply", name) for op, name in SAME.items()},
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "And BitwiseAnd": operator.and_,
    "Or BitwiseOr": operator.or_,
    "Xor BitwiseXor": operator.xor,
    "Equal": operator.eq,
    "Less": operator.lt,
    "Greater": operator.gt,
    "Abs": absolute,
    "IsNaN": is_nan,
    "Where": where,
    "Relu": arithmetic.relu,
    "PRelu": arithmetic.leaky_relu,
    "Reciprocal": lambda x: 1 / x,
    "Sign": lambda x: x.apply("sign") if x.dtype.kind != "u" else minimum(x, 1),
    "Max": lambda *tensors: reduce(maximum, tensors),
    "Min": lambda *tensors: reduce(minimum, tensors),
    "Sum": lambda *tensors: reduce(operator.add, tensors),
    "Mean": lambda *tensors: reduce(operator.add, tensors) / len(tensors),
}


def _without_call(function: Callable[..., Tensor], call: Call, *operands: Tensor) -> Tensor:
    return function(*operands)


for ops, function in FUNCTIONS.items():
    rule(ops)(partial(_without_call, function))


@rule("Identity")
def identity(call: Call, x: Item) -> Item:
    return x


@rule("Dropout")
def dropout(
    call: Call,
    x: Tensor,
    ratio: Tensor | float | None = None,
    training: Tensor | None = None,
    seed: int = 0,
) -> list[Tensor]:
    if training is not None and number_of(training, "training_mode"):
        refuse_if(ratio is None or number_of(ratio, "the ratio"), "dropping at random")
    return [x, x.astype(BOOL if call.node.version >= 10 else x.dtype).like(1)]


@rule("Cast")
def cast(call: Call, x: Tensor, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    """The last two attributes concern only floats of 8 bits, which are refused."""
    return x.astype(element_type(to))


@rule("BitCast")
def bit_cast(call: Call, x: Tensor, to: int) -> Tensor:
    dtype = element_type(to)
    if BOOL in (x.dtype, dtype) and x.dtype.itemsize == dtype.itemsize:
        return x.astype(dtype)  # ONNX keeps a boolean in a byte, and StableHLO in a bit
    return x.bitcast(dtype)


@rule("BitShift")
def shift(call: Call, x: Tensor, amount: Tensor, direction: str) -> Tensor:
    return choose({"LEFT": operator.lshift, "RIGHT": shift_right}, direction, "direction")(
        x, amount
    )


@rule("Mod")
def modulo(call: Call, x: Tensor, y: Tensor, fmod: int) -> Tensor:
    if fmod:
        return x % y
    remainder = arithmetic.modulo(x, y)
    return copysign(abs(remainder), y) if is_float(x) else remainder  # a zero has that sign too


@rule("Pow")
def power(call: Call, x: Tensor, exponent: Tensor) -> Tensor:
    if not is_float(x):
        dtype = F64 if is_float(exponent) else I64
        return (x.astype(dtype) ** exponent.astype(dtype)).astype(x.dtype)
    wide = x.widened()
    is_single = exponent.value.size == 1 and exponent.rank <= x.rank
    if is_single and (number := known(exponent)) is not None:
        return arithmetic.power(wide, float(number.item())).astype(x.dtype)
    return (wide ** exponent.astype(wide.dtype)).astype(x.dtype)


@rule("IsInf")
def is_infinite(call: Call, x: Tensor, detect_negative: int, detect_positive: int) -> Tensor:
    return ((x == -math.inf) & bool(detect_negative)) | ((x == math.inf) & bool(detect_positive))


@rule("Clip")
def clip(call: Call, x: Tensor, min: Tensor | None = None, max: Tensor | None = None) -> Tensor:
    return arithmetic.clip(x, min, max)


@rule("LeakyRelu")
def leaky_relu(call: Call, x: Tensor, alpha: float) -> Tensor:
    return arithmetic.leaky_relu(x, alpha)


@rule("Gelu", widens=True)
def gelu(call: Call, x: Tensor, approximate: str) -> Tensor:
    return arithmetic.gelu(x, choose({"none": False, "tanh": True}, approximate, "approximate"))
