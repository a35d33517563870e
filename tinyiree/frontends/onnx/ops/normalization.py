"""Softmax and the norms."""

import math

from tinyiree.frontends.arrays import normalization
from tinyiree.frontends.arrays.checks import axis_of, refuse_if, require
from tinyiree.frontends.arrays.normalization import affine, inverse_deviation, moments
from tinyiree.frontends.arrays.pooling import pool
from tinyiree.frontends.arrays.reductions import norm
from tinyiree.frontends.arrays.shapes import expand_dims, flatten, repeat, split_axis
from tinyiree.frontends.arrays.windows import Window
from tinyiree.frontends.onnx.ops.reductions import hardmax
from tinyiree.frontends.onnx.ops.table import Call, rule
from tinyiree.frontends.onnx.tensors import element_type
from tinyiree.ir.types import F64
from tinyiree.passes.decompose.notation import Tensor, where

MAXIMA = {
    "Softmax": normalization.softmax,
    "LogSoftmax": normalization.log_softmax,
    "Hardmax": hardmax,
}


@rule("Softmax Hardmax", widens=True)
@rule("LogSoftmax", widens=True, before=13)
def softmax(call: Call, x: Tensor, axis: int) -> Tensor:
    """Before opset 13, all axes from `axis` on count as one."""
    axis, shape = axis_of(axis, x.rank), x.shape
    if call.node.version < 13:
        x = x.reshape(*shape[:axis], math.prod(shape[axis:]))
    return MAXIMA[call.node.op](x, axis).reshape(*shape)


def standardized(x: Tensor, first_axis: int, epsilon: float) -> list[Tensor]:
    """x with a mean of 0 and a variance of 1, and the mean and inverse deviation that it had."""
    centre, variance = moments(x, range(first_axis, x.rank))
    inverse = inverse_deviation(variance, epsilon)
    return [(x - centre) * inverse, centre, inverse]


@rule("LayerNormalization")
def layer_norm(
    call: Call,
    x: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: int,
) -> list[Tensor]:
    """The standard's definition takes the variance as a difference, which loses digits."""
    y, *statistics = standardized(x.widened(), axis_of(axis, x.rank), epsilon)
    y = affine(y.astype(x.dtype), scale, offset)
    return [y, *(each.astype(element_type(stash_type)) for each in statistics)]


@rule("InstanceNormalization", widens=True)
def instance_norm(call: Call, x: Tensor, scale: Tensor, offset: Tensor, epsilon: float) -> Tensor:
    return normalization.affine_by_feature(standardized(x, 2, epsilon)[0], scale, offset)


@rule("GroupNormalization", widens=True)
def group_norm(
    call: Call,
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    epsilon: float,
    num_groups: int,
    stash_type: int = 1,
) -> Tensor:
    """Before opset 21, the features of a group share their scale and offset."""
    members = x.shape[1] // num_groups
    if call.node.version < 21:
        scale, offset = repeat(scale, members, 0), repeat(offset, members, 0)
    wide = x.astype(F64) if element_type(stash_type) == F64 else x
    y = standardized(split_axis(wide, 1, [num_groups, members]), 2, epsilon)[0]
    return normalization.affine_by_feature(y.reshape(*x.shape).astype(x.dtype), scale, offset)


@rule("BatchNormalization")
def batch_norm(
    call: Call,
    x: Tensor,
    *vectors: Tensor,
    epsilon: float,
    momentum: float,
    training_mode: int = 0,
    spatial: int = 1,
) -> list[Tensor]:
    """In training, it also gives the running statistics, moved toward those of this batch."""
    refuse_if(not spatial, "a norm that is not spatial")
    refuse_if(any(call.node.outputs[1:]) and not training_mode, "training before opset 14")
    wide = x.widened() if x.rank > 1 else expand_dims(x.widened(), 1)
    scale, offset, *running = (each.astype(wide.dtype) for each in vectors)
    centre, variance = running
    if training_mode:
        centre, variance = map(flatten, moments(wide, [0, *range(2, x.rank)]))
    y = normalization.batch_norm(wide, centre, inverse_deviation(variance, epsilon), scale, offset)
    moved = [old * momentum + new * (1 - momentum) for old, new in zip(running, (centre, variance))]
    return [y.reshape(*x.shape).astype(x.dtype), *(z.astype(vectors[-1].dtype) for z in moved)]


@rule("LpNormalization", widens=True)
def unit_length(call: Call, x: Tensor, axis: int, p: int) -> Tensor:
    require(p in (1, 2), f"p must be 1 or 2, not {p}")
    length = expand_dims(norm(x, p, [axis_of(axis, x.rank)]), axis)
    return where(length == 0, 0, x / length)


@rule("LRN", widens=True)
def local_response(
    call: Call, x: Tensor, alpha: float, beta: float, bias: float, size: int
) -> Tensor:
    ones = [1] * (x.rank - 1)
    padding = [((size - 1) // 2, size // 2), *[(0, 0)] * (x.rank - 2)]
    squares = pool("sum", x * x, Window([size, *ones[1:]], ones, padding, ones))
    return x / (bias + alpha / size * squares) ** beta
