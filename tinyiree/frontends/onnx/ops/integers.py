"""Quantized tensors, and products of their stored integers.

ONNX has no quantized types. A scale and a zero point are operands, and may be computed as the
model runs. So the module has none either: it spells out what `lower-quantized` would.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from tinyiree.frontends.arrays import products
from tinyiree.frontends.arrays.arithmetic import clip
from tinyiree.frontends.arrays.known import known
from tinyiree.frontends.arrays.shapes import at_least, expand_dims, full, pad, repeat
from tinyiree.frontends.arrays.windows import Window
from tinyiree.ir.ops.numerics import bit_width
from tinyiree.ir.types import I32, integer_range
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.quantized.arithmetic import accumulate, sums

MOST_TERMS = 2**31 // 255**2  # in a sum of products of bytes that is sure to fit i32


@dataclass(frozen=True)
class Quantized:
    """It stands for `(stored - zero) * scale`. The last two broadcast against the first."""

    stored: Tensor
    scale: Tensor
    zero: Tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape

    @property
    def rank(self) -> int:
        return self.stored.rank

    def reshape(self, *shape: int) -> "Quantized":
        return replace(self, stored=self.stored.reshape(*shape))

    def transposed(self) -> "Quantized":
        parts = self.stored, self.scale, self.zero
        return Quantized(*(at_least(x, 2).swap_axes(-1, -2) for x in parts))

    def floats(self) -> Tensor:
        if not _any(self.zero):
            return scaled(self.stored, self.scale)
        return scaled(self.stored.astype(I32) - self.zero.astype(I32), self.scale)


@dataclass(frozen=True, eq=False)
class Dequantized(Tensor):
    """Floats that remember their integers. If only products read them, they are never computed."""

    source: Quantized


def as_integers(x: Tensor, summed: Iterable[int] | None) -> Quantized | None:
    """The bytes behind x, if each sum along the axes `summed` has one scale. None means all."""
    if not isinstance(x, Dequantized) or bit_width(x.source.stored.dtype) != 8:
        return None
    axes = list(range(x.rank) if summed is None else summed)
    if any(at_least(x.source.scale, x.rank).shape[axis] != 1 for axis in axes):
        return None
    fits = summed is None or math.prod(x.shape[axis] for axis in axes) <= MOST_TERMS
    return x.source if fits else None


def _any(zero: Tensor) -> bool:
    """Whether a zero point may be other than 0."""
    return (array := known(zero)) is None or bool(array.any())


def _offset(zero: Tensor) -> Tensor | int:
    return zero.astype(I32) if _any(zero) else 0


def scaled(total: Tensor, scale: Tensor) -> Tensor:
    scale = scale.widened()
    return total.astype(scale.dtype) * scale


def rounded(x: Tensor, zero: Tensor) -> Tensor:
    """The stored integers, for floats that have been divided by their scale."""
    x = x.apply("round_nearest_even").widened()
    x = x + zero.astype(x.dtype) if _any(zero) else x
    return clip(x, *integer_range(zero.dtype)).astype(zero.dtype)


def multiply(x: Quantized, y: Quantized) -> Tensor:
    """Σ (x - its zero)(y - its zero), in i32, for matrices."""
    return accumulate(
        products.matmul(x.stored, y.stored, I32),
        x.shape[-1],
        _offset(x.zero),
        _offset(y.zero),
        input_sums=lambda: expand_dims(sums(x.stored, [x.rank - 1]), -1),
        weight_sums=lambda: expand_dims(sums(y.stored, [y.rank - 2]), -2),
    )


def by_feature(x: Tensor, image: Tensor) -> Tensor:
    """One number, or one for each feature, shaped to broadcast against an image."""
    return x.reshape(x.value.size, *[1] * (image.rank - 2))


def convolve(x: Quantized, kernel: Quantized, window: Window, groups: int) -> Tensor:
    """Likewise for a convolution. Its padding must stand for 0, so it is the zero point."""
    image, weights = pad(x.stored, window.padding, x.zero), kernel.stored
    window = replace(window, padding=[(0, 0)] * window.rank)

    def input_sums() -> Tensor:
        """A kernel of ones sums each window. All features of a group share that sum."""
        ones = full(image.builder, [groups, *kernel.shape[1:]], 1, weights.dtype)
        by_group = products.convolve(image, ones, window, groups, I32)
        return repeat(by_group, kernel.shape[0] // groups, 1)

    return accumulate(
        products.convolve(image, weights, window, groups, I32),
        math.prod(kernel.shape[1:]),
        _offset(x.zero.reshape()),
        _offset(by_feature(kernel.zero, image)),
        input_sums,
        weight_sums=lambda: by_feature(sums(weights, range(1, kernel.rank)), image),
    )
