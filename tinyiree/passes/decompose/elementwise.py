"""Elementwise ops that are a few simpler ones."""

import math

from tinyiree.ir import Builder, Operation, Value
from tinyiree.ir.ops.numerics import widest
from tinyiree.passes.decompose.notation import (
    Tensor,
    conjugate,
    copysign,
    exp,
    floor,
    maximum,
    minimum,
    sqrt,
    where,
)
from tinyiree.passes.decompose.registry import decomposes, formula, operands


def meet_accuracy(op: Operation, builder: Builder) -> Value:
    """An op that asks for more than the default accuracy is computed in f64, and rounded once."""
    (x,) = operands(op, builder)
    is_default = dict(op["result_accuracy"]).get("mode", "DEFAULT") == "DEFAULT"
    return (x if is_default else x.astype(widest(x.dtype))).apply(op.name).astype(x.dtype).value


@formula("clamp", at_least=None)
def clamp(low: Tensor, x: Tensor, high: Tensor) -> Tensor:
    return minimum(maximum(x, low.broadcast(x.shape)), high.broadcast(x.shape))


@decomposes("select")
def select_by_scalar(op: Operation, builder: Builder) -> Value | None:
    condition, if_true, if_false = operands(op, builder)
    if condition.shape == if_true.shape:
        return None
    return where(condition.broadcast(if_true.shape), if_true, if_false).value


@formula("sign", at_least=None)
def sign(x: Tensor) -> Tensor:
    return where(x > 0, 1, where(x < 0, -1, x))  # zeros and NaN are their own sign


@formula("chlo.square", at_least=None)
def square(x: Tensor) -> Tensor:
    return x * x


@formula("rsqrt")
def rsqrt(x: Tensor) -> Tensor:
    return 1 / sqrt(x)


@formula("logistic")
def logistic(x: Tensor) -> Tensor:
    return 1 / (1 + exp(-x))


@formula("round_nearest_afz")
def round_away_from_zero(x: Tensor) -> Tensor:
    # Not floor(|x| + 0.5): that sum rounds up for the float just below a half.
    size = abs(x)
    whole = floor(size)
    return copysign(where(size - whole >= 0.5, whole + 1, whole), x)


@formula("is_finite", at_least=None)
def is_finite(x: Tensor) -> Tensor:
    return abs(x) < math.inf


formula("chlo.conj", at_least=None)(conjugate)
