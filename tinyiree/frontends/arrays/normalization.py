"""Softmax, and the norms that give a tensor a mean of 0 and a variance of 1."""

from collections.abc import Sequence

from tinyiree.frontends.arrays.reductions import mean, reduce
from tinyiree.passes.decompose.notation import Tensor, exp, log


def softmax(x: Tensor, axis: int) -> Tensor:
    powers = exp(x - reduce("max", x, [axis], keep=True))  # so that none overflows
    return powers / reduce("sum", powers, [axis], keep=True)


def log_softmax(x: Tensor, axis: int) -> Tensor:
    shifted = x - reduce("max", x, [axis], keep=True)
    return shifted - log(reduce("sum", exp(shifted), [axis], keep=True))


def moments(x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The mean and the variance, shaped to broadcast against x."""
    centre = mean(x, axes, keep=True)
    deviation = x - centre  # the mean of x² less the square of the mean would lose digits
    return centre, mean(deviation * deviation, axes, keep=True)


def inverse_deviation(variance: Tensor, epsilon: float) -> Tensor:
    return (variance + epsilon).apply("rsqrt")


def affine(x: Tensor, scale: Tensor | None, offset: Tensor | None) -> Tensor:
    x = x if scale is None else x * scale
    return x if offset is None else x + offset


def affine_by_feature(x: Tensor, scale: Tensor | None, offset: Tensor | None) -> Tensor:
    spread = [None if each is None else each.broadcast(x.shape, [1]) for each in (scale, offset)]
    return affine(x, *spread)


def batch_norm(
    x: Tensor, centre: Tensor, inverse: Tensor, scale: Tensor | None, offset: Tensor | None
) -> Tensor:
    """The four vectors become two. If they are constants, that happens at compile time."""
    factor = affine(inverse, scale, None)
    return affine_by_feature(x, factor, affine(-centre, factor, offset))
