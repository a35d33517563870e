"""Softmax and the norms. A norm also returns its mean and inverse deviation, for its gradient."""

import math
from collections.abc import Sequence

from tinyiree.errors import UnsupportedError
from tinyiree.frontends.arrays import normalization
from tinyiree.frontends.arrays.normalization import affine, inverse_deviation, moments
from tinyiree.frontends.arrays.shapes import flatten
from tinyiree.frontends.torch.ops.table import Call, rule
from tinyiree.passes.decompose.notation import Tensor

Vector = Tensor | None  # a layer may do without its scale, its offset or its statistics


@rule("_softmax", widens=True, takes_axis=True)
def softmax(call: Call, x: Tensor, axis: int, half_to_float: bool) -> Tensor:
    return normalization.softmax(x, axis)


@rule("_log_softmax", widens=True, takes_axis=True)
def log_softmax(call: Call, x: Tensor, axis: int, half_to_float: bool) -> Tensor:
    return normalization.log_softmax(x, axis)


@rule("native_layer_norm", widens=True)
def layer_norm(
    call: Call, x: Tensor, shape: Sequence[int], scale: Vector, offset: Vector, epsilon: float
) -> list[Tensor]:
    centre, variance = moments(x, range(-len(shape), 0))
    inverse = inverse_deviation(variance, epsilon)
    return [affine((x - centre) * inverse, scale, offset), centre, inverse]


@rule("native_group_norm", widens=True)
def group_norm(
    call: Call,
    x: Tensor,
    scale: Vector,
    offset: Vector,
    batch: int,
    features: int,
    area: int,
    groups: int,
    epsilon: float,
) -> list[Tensor]:
    grouped = x.reshape(batch, groups, features // groups, *x.shape[2:])
    y, *statistics = layer_norm(call, grouped, grouped.shape[2:], None, None, epsilon)
    return [normalization.affine_by_feature(y.reshape(*x.shape), scale, offset), *statistics]


@rule("_native_batch_norm_legit_no_training", widens=True)
def batch_norm_with_statistics(
    call: Call,
    x: Tensor,
    scale: Vector,
    offset: Vector,
    centre: Tensor,
    variance: Tensor,
    momentum: float,
    epsilon: float,
) -> list[Tensor]:
    inverse = inverse_deviation(variance, epsilon)
    return [normalization.batch_norm(x, centre, inverse, scale, offset), centre, inverse]


@rule("_native_batch_norm_legit_functional", widens=True)
def batch_norm(
    call: Call,
    x: Tensor,
    scale: Vector,
    offset: Vector,
    old_centre: Vector,
    old_variance: Vector,
    training: bool,
    momentum: float,
    epsilon: float,
) -> list[Tensor]:
    """The last two results are the running statistics, moved toward those of this batch."""
    if training:
        centre, variance = map(flatten, moments(x, [0, *range(2, x.rank)]))
    elif old_centre is None or old_variance is None:
        raise UnsupportedError("it has no statistics, and is not in training mode")
    else:
        centre, variance = old_centre, old_variance
    results = batch_norm_with_statistics(call, x, scale, offset, centre, variance, 0, epsilon)
    if old_centre is None or old_variance is None:
        return results
    if not training:
        return [*results, old_centre, old_variance]
    count = math.prod(x.shape[2:]) * x.shape[0]
    pairs = (old_centre, centre), (old_variance, variance * count / (count - 1))
    return results + [(1 - momentum) * old + momentum * new for old, new in pairs]


@rule("_native_batch_norm_legit.no_stats", widens=True)
def batch_norm_without_statistics(
    call: Call,
    x: Tensor,
    scale: Vector,
    offset: Vector,
    training: bool,
    momentum: float,
    epsilon: float,
) -> list[Tensor]:
    return batch_norm(call, x, scale, offset, None, None, training, momentum, epsilon)
