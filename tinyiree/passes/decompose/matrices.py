"""Notation for batches of matrices, real or complex."""

from collections.abc import Sequence

import numpy as np

from tinyiree.ir import Builder
from tinyiree.ir.types import kind
from tinyiree.passes.decompose.notation import Tensor, conjugate, iota, join, maximum, reduced

ROWS, COLUMNS = -2, -1  # any axes before these are a batch


def transposed(a: Tensor) -> Tensor:
    return a.swap_axes(ROWS, COLUMNS)


def adjoint(a: Tensor) -> Tensor:
    return transposed(conjugate(a))


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a.apply(
        "dot_general",
        b,
        lhs_batching_dimensions=range(a.rank - 2),
        rhs_batching_dimensions=range(a.rank - 2),
        lhs_contracting_dimensions=[a.rank - 1],
        rhs_contracting_dimensions=[a.rank - 2],
    )


def depth(builder: Builder, shape: Sequence[int]) -> Tensor:
    """How far each element lies under the diagonal."""
    return iota(builder, shape, ROWS) - iota(builder, shape, COLUMNS)


def identity(builder: Builder, shape: Sequence[int], dtype: np.dtype) -> Tensor:
    return (depth(builder, shape) == 0).astype(dtype)


def sums(a: Tensor, *axes: int) -> Tensor:
    """The axes stay, with size 1, so that the result broadcasts against `a`."""
    return _keeping_axes(a, "add", axes)


def largest(a: Tensor, *axes: int) -> Tensor:
    """The size of the largest real or imaginary part. The axes stay here too."""
    sizes = maximum(abs(a.real), abs(a.imag)) if kind(a.dtype) == "c" else abs(a)
    return _keeping_axes(sizes, "maximum", axes)


def _keeping_axes(a: Tensor, name: str, axes: Sequence[int]) -> Tensor:
    positions = [axis % a.rank for axis in axes]
    shape = [1 if axis in positions else size for axis, size in enumerate(a.shape)]
    return reduced(a, name, positions).reshape(*shape)


def squared(a: Tensor) -> Tensor:
    """|a|², which is real."""
    return (a * conjugate(a)).real


def times(a: Tensor, factor: Tensor) -> Tensor:
    """A product with a factor that may be real where `a` is complex."""
    return a * factor if a.dtype == factor.dtype else join(a.real * factor, a.imag * factor)


def over(a: Tensor, divisor: Tensor) -> Tensor:
    """Likewise, a quotient."""
    return a / divisor if a.dtype == divisor.dtype else join(a.real / divisor, a.imag / divisor)
