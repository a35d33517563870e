"""Fourier transforms. ONNX keeps a complex number's two parts along a last axis."""

from tinyiree.frontends.arrays.checks import axis_of, require
from tinyiree.frontends.arrays.indexing import windows
from tinyiree.frontends.arrays.shapes import expand_dims, pad
from tinyiree.frontends.onnx.ops.table import Call, Numbers, number_of, rule
from tinyiree.passes.decompose.notation import Tensor, join, stack


@rule("DFT", widens=True)
def transform(
    call: Call,
    x: Tensor,
    length: Tensor | None = None,
    axis: Numbers | None = None,
    *,
    inverse: int,
    onesided: int,
) -> Tensor:
    """One side of a spectrum is enough for a real signal, whichever way the transform goes."""
    require(x.shape[-1] in (1, 2), "the last axis must hold one or two parts of a number")
    axis = axis_of(-2 if axis is None else number_of(axis, "the axis"), x.rank)
    parts = [x.take(-1, n).reshape(*x.shape[:-1]).swap_axes(axis, -1) for n in range(x.shape[-1])]
    size, to_real = x.shape[axis], inverse and onesided
    count = 2 * (size - 1) if to_real else size
    count = count if length is None else number_of(length, "the length")
    parts = [pad(part, [(0, (count // 2 + 1 if to_real else count) - size)]) for part in parts]
    z = join(parts[0], parts[1] if len(parts) == 2 else 0)
    how = "IRFFT" if to_real else "IFFT" if inverse else "FFT"
    z = z.apply("fft", fft_type=how, fft_length=[count])
    if to_real:
        return expand_dims(z.swap_axes(axis, -1), -1)
    z = (z.slice(-1, 0, count // 2 + 1) if onesided else z).swap_axes(axis, -1)
    return stack([z.real, z.imag], z.rank)


@rule("STFT", widens=True)
def short_time_transform(
    call: Call,
    x: Tensor,
    step: Tensor,
    window: Tensor | None = None,
    length: Tensor | None = None,
    *,
    onesided: int,
) -> Tensor:
    size = x.shape[1] if window is None else window.shape[0]
    size = size if length is None else number_of(length, "the frame's length")
    x = x if x.rank == 3 else expand_dims(x, 2)  # PyTorch's exporter leaves that axis out
    frames = windows(x, 1, size, number_of(step, "the frame's step"))
    frames = frames if window is None else frames * window
    return transform(call, frames.swap_axes(-1, -2), inverse=0, onesided=onesided)
