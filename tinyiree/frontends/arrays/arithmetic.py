"""Elementwise functions that StableHLO lacks, or defines as C does and not as Python."""

import math

import numpy as np

from tinyiree.ir.types import BF16, F16, F32, I32, kind
from tinyiree.passes.decompose.notation import (
    Operand,
    Tensor,
    broadcast_together,
    copysign,
    exp,
    floor,
    log1p,
    maximum,
    minimum,
    sqrt,
    where,
)


def widened_type(dtype: np.dtype) -> np.dtype:
    """The type in which to compute. Rounding to 16 bits after every step would lose too much."""
    return F32 if dtype in (F16, BF16) else dtype


def product_type(dtype: np.dtype) -> np.dtype:
    """The type in which to add up products."""
    return I32 if kind(dtype) in "iu" and dtype.itemsize < 4 else widened_type(dtype)


def is_float(x: Tensor) -> bool:
    return kind(x.dtype) == "f"


def is_nan(x: Tensor) -> Tensor:
    return x != x


def nonzero(x: Tensor) -> Tensor:
    return x if kind(x.dtype) == "b" else x != 0


def clip(x: Tensor, low: "Operand | None", high: "Operand | None") -> Tensor:
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def absolute(x: Tensor) -> Tensor:
    return x if kind(x.dtype) in "bu" else abs(x)


def shift_right(x: Tensor, amount: Operand) -> Tensor:
    """Python's `>>`, which keeps the sign."""
    x, amount = broadcast_together(x, x.like(amount))
    return x >> amount if kind(x.dtype) == "u" else x.apply("shift_right_arithmetic", amount)


def power(x: Tensor, exponent: Operand) -> Tensor:
    """The frameworks have these short cuts too, and a product costs far less than a `power`."""
    match None if isinstance(exponent, Tensor) else exponent:
        case 1:
            return x
        case 2:
            return x * x
        case 3:
            return x * x * x
        case 0.5:
            return sqrt(x)
        case -0.5:
            return x.apply("rsqrt")
    return x**exponent


def truncate(x: Tensor) -> Tensor:
    return where(x < 0, x.apply("ceil"), floor(x)) if is_float(x) else x


def _rounds_other_way(remainder: Tensor, y: Tensor) -> Tensor:
    """Where rounding a quotient toward zero is not rounding it down."""
    return (remainder != 0) & ((remainder < 0) ^ (y < 0))


def modulo(x: Tensor, y: Tensor) -> Tensor:
    """Python's `%`, whose result has the sign of y. StableHLO's has the sign of x."""
    remainder = x % y
    return where(_rounds_other_way(remainder, y), remainder + y, remainder)


def floor_divide(x: Tensor, y: Tensor) -> Tensor:
    """Python's `//`. For floats `floor(x / y)` will not do: 1 // 0.1 is 9, but 1 / 0.1 is 10."""
    remainder = x % y
    quotient = (x - remainder) / y
    quotient = where(_rounds_other_way(remainder, y), quotient - 1, quotient)
    if not is_float(x):
        return quotient
    whole = where(quotient == 0, copysign(quotient.like(0), x / y), quotient)
    return where(y == 0, x / y, whole.apply("round_nearest_even"))


def log_add_exp(x: Tensor, y: Tensor) -> Tensor:
    larger, smaller = maximum(x, y), minimum(x, y)
    gap = where(larger == smaller, x.like(0), smaller - larger)  # inf - inf would be NaN
    return larger + log1p(exp(gap))


def sigmoid(x: Tensor) -> Tensor:
    return x.apply("logistic")


def tanh(x: Tensor) -> Tensor:
    return x.apply("tanh")


def relu(x: Tensor) -> Tensor:
    return maximum(x, 0)


def leaky_relu(x: Tensor, slope: Operand) -> Tensor:
    return where(x > 0, x, x * slope)


def gelu(x: Tensor, approximate: bool) -> Tensor:
    if approximate:
        return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * (1 + (x * math.sqrt(0.5)).apply("chlo.erf"))
