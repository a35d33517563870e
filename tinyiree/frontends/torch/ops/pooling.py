"""Pooling over the last two or three axes, and its gradients. PyTorch does one axis as two."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tinyiree.frontends.arrays import pooling, resizing
from tinyiree.frontends.arrays.windows import Window
from tinyiree.frontends.torch.ops.table import Call, rule
from tinyiree.passes.decompose.notation import Tensor

Sizes = Sequence[int]


def window_of(
    rank: int, sizes: Sizes, strides: Sizes, padding: Sizes, dilations: Sizes = (1,)
) -> Window:
    """A list of one number holds for every axis. Without strides, windows lie side by side."""
    sizes, strides, padding, dilations = (
        list(each) * (rank // len(each)) for each in (sizes, strides or sizes, padding, dilations)
    )
    return Window(sizes, strides, [(edge, edge) for edge in padding], dilations)


def max_pool(
    call: Call,
    x: Tensor,
    sizes: Sizes,
    strides: Sizes,
    padding: Sizes,
    dilations: Sizes,
    round_up: bool,  # the result's shape says as much
    *,
    rank: int,
) -> list[Tensor]:
    window = window_of(rank, sizes, strides, padding, dilations).covering(x.shape, call.shape)
    return [pooling.pool("max", x, window), pooling.max_positions(x, window)]


def max_pool_gradient(
    call: Call,
    y: Tensor,
    x: Tensor,
    sizes: Sizes,
    strides: Sizes,
    padding: Sizes,
    dilations: Sizes,
    round_up: bool,
    positions: Tensor,
    *,
    rank: int,
) -> Tensor:
    return pooling.max_pool_gradient(y, positions, x.shape, rank)


def average_pool(
    call: Call,
    x: Tensor,
    sizes: Sizes,
    strides: Sizes,
    padding: Sizes,
    round_up: bool,
    count_padding: bool,
    divisor: int | None,
    *,
    rank: int,
) -> Tensor:
    window = window_of(rank, sizes, strides, padding)
    sums = pooling.pool("sum", x, window.covering(x.shape, call.shape))
    return sums / (divisor or pooling.divisors(sums, window, x.shape, count_padding))


def average_pool_gradient(
    call: Call,
    y: Tensor,
    x: Tensor,
    sizes: Sizes,
    strides: Sizes,
    padding: Sizes,
    round_up: bool,
    count_padding: bool,
    divisor: int | None,
    *,
    rank: int,
) -> Tensor:
    window = window_of(rank, sizes, strides, padding)
    shares = y / (divisor or pooling.divisors(y, window, x.shape, count_padding))
    return pooling.sum_pool_gradient(shares, window, x.shape)


def adaptive_average_pool(call: Call, x: Tensor, sizes: Sizes, *, rank: int) -> Tensor:
    for axis in range(-rank, 0):
        x = resizing.resize(x, resizing.averaging(x.shape[axis], call.shape[axis]), axis)
    return x


def adaptive_average_pool_gradient(call: Call, y: Tensor, x: Tensor, *, rank: int) -> Tensor:
    for axis in range(-rank, 0):
        taps = resizing.averaging(x.shape[axis], y.shape[axis])
        y = resizing.resize_gradient(y, taps, axis, x.shape[axis])
    return y


def adaptive_max_pool(call: Call, x: Tensor, sizes: Sizes, *, rank: int) -> list[Tensor]:
    return pooling.adaptive_max_pool(x, call.shape[-rank:])


def adaptive_max_pool_gradient(
    call: Call, y: Tensor, x: Tensor, positions: Tensor, *, rank: int
) -> Tensor:
    return pooling.max_pool_gradient(y, positions, x.shape, rank)


FOR_EACH_RANK: dict[str, Callable[..., Any]] = {
    "max_pool{}d_with_indices": max_pool,
    "max_pool{}d_with_indices_backward": max_pool_gradient,
    "avg_pool{}d": average_pool,
    "avg_pool{}d_backward": average_pool_gradient,
    "_adaptive_avg_pool{}d": adaptive_average_pool,
    "_adaptive_avg_pool{}d_backward": adaptive_average_pool_gradient,
    "adaptive_max_pool{}d": adaptive_max_pool,
    "adaptive_max_pool{}d_backward": adaptive_max_pool_gradient,
}
for name, function in FOR_EACH_RANK.items():
    for rank in 2, 3:
        rule(name.format(rank), widens=True)(partial(function, rank=rank))
