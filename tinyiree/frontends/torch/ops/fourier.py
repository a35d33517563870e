"""The three ops under `torch.fft` and `torch.stft`. They are taken one axis at a time."""

import math
from collections.abc import Sequence

from tinyiree.frontends.torch.ops.table import Call, rule
from tinyiree.passes.decompose.notation import Tensor


def _transform(x: Tensor, how: str, axis: int, length: int) -> Tensor:
    last = x.swap_axes(axis, -1).apply("fft", fft_type=how, fft_length=[length])
    return last.swap_axes(axis, -1)


def _scaled(x: Tensor, lengths: Sequence[int], normalization: int, forward: bool) -> Tensor:
    """PyTorch divides by 1, the root of the length, or the length. Our inverse does the last."""
    factor = math.prod(lengths) ** ((not forward) - normalization / 2)
    return x if factor == 1 else x * factor


def _along_each(x: Tensor, axes: Sequence[int], forward: bool) -> Tensor:
    for axis in axes:
        x = _transform(x, "FFT" if forward else "IFFT", axis, x.shape[axis])
    return x


@rule("_fft_c2c")
def complex_to_complex(
    call: Call, x: Tensor, axes: Sequence[int], normalization: int, forward: bool
) -> Tensor:
    lengths = [x.shape[axis] for axis in axes]
    return _scaled(_along_each(x, axes, forward), lengths, normalization, forward)


@rule("_fft_r2c")
def real_to_complex(
    call: Call, x: Tensor, axes: Sequence[int], normalization: int, one_sided: bool
) -> Tensor:
    if not one_sided:
        return complex_to_complex(call, x.astype(call.dtype), axes, normalization, True)
    y = _along_each(_transform(x, "RFFT", axes[-1], x.shape[axes[-1]]), axes[:-1], True)
    return _scaled(y, [x.shape[axis] for axis in axes], normalization, True)


@rule("_fft_c2r")
def complex_to_real(
    call: Call, x: Tensor, axes: Sequence[int], normalization: int, length: int
) -> Tensor:
    half = _along_each(x, axes[:-1], False).slice(axes[-1], 0, length // 2 + 1)
    y = _transform(half, "IRFFT", axes[-1], length)
    return _scaled(y, [y.shape[axis] for axis in axes], normalization, False)
