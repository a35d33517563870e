"""The fast Fourier transform, as small matrix products."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from tinyiree.ir import Builder, Operation, TensorType, Value, remark
from tinyiree.ir.types import F32
from tinyiree.passes.decompose.notation import Tensor, join, stack, where
from tinyiree.passes.decompose.registry import decomposes, is_complex, operands
from tinyiree.target import current

LARGEST_RADIX = 64
LARGEST_TABLE = 1 << 19  # entries in the matrices of a stage
PASS_OVER_MEMORY = 6  # costs as much as this much more radix


@decomposes("fft")
def fft(op: Operation, builder: Builder) -> Value:
    (x,) = operands(op, builder)
    transform, lengths = op["fft_type"], op["fft_length"]
    if x.value.size == 0:
        return builder.like(op.result, 0)
    if any(n > 1 and not _stages(n, 1, False)[1] for n in lengths):
        remark(op, "a length has a large prime factor, whose transform becomes a convolution")
    sign = 1 if transform.startswith("I") else -1
    last, others = x.rank - 1, range(x.rank - len(lengths), x.rank - 1)
    if transform != "IRFFT":
        x = _along(x, last, sign, op.result.shape[last])  # RFFT keeps only half
    for axis in others:
        x = _along(x, axis, sign)
    if transform == "IRFFT":
        # The missing half of a real signal's spectrum mirrors this one, and would add as much.
        n, kept = lengths[-1], x.shape[last]
        twice = np.where(2 * np.arange(kept) % n == 0, 1, 2).astype(op.result.dtype)
        x = _padded(join(x.real * _constant(x, twice), x.imag * _constant(x, twice)), last, n)
        return (_along(x, last, sign, only_real=True).real / math.prod(lengths)).value
    return (_divided(x, math.prod(lengths)) if transform == "IFFT" else x).value


def _along(
    x: Tensor, axis: int, sign: int, count: int | None = None, only_real: bool = False
) -> Tensor:
    """y[k] = Σ x[j] exp(sign 2πi jk / n) along an axis, for the first `count` frequencies k.

    With `only_real`, the imaginary parts of y mean nothing.
    """
    before, n, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    x, count = x.reshape(math.prod(before), n, math.prod(after)), count or n
    _, radices = _stages(n, x.shape[2], not is_complex(x.value))
    rows = max(factor for factor in range(1, math.isqrt(n) + 1) if n % factor == 0)
    if n == 1 or (radices and 4 * n * radices[-1] <= LARGEST_TABLE):
        y = _in_stages(x, sign, radices or (1,), count, only_real)
    elif rows > 1:
        y = _cooley_tukey(x, sign, rows).slice(1, 0, count)
    else:
        y = _bluestein(x, sign).slice(1, 0, count)
    return y.reshape(*before, count, *after)


def _stages(n: int, inner: int, is_real: bool) -> tuple[float, tuple[int, ...]]:
    """The cheapest radices that multiply to n, after their cost. There may be none."""
    lanes = current().lanes(F32)

    @cache
    def best(n: int, is_real: bool) -> tuple[float, tuple[int, ...]]:
        choices: list[tuple[float, tuple[int, ...]]] = [(math.inf if n > 1 else 0, ())]
        for radix in (radix for radix in range(2, LARGEST_RADIX + 1) if n % radix == 0):
            # Vectors run along what later stages will join, or else along the matrix.
            width = n // radix * inner if n // radix * inner > 1 else 2 * radix
            idle = max(-(-width // lanes), 1.5) * lanes / width
            cost, later = best(n // radix, False)
            share = (radix // 2 + 1) / radix if is_real else 1
            cost += radix * idle / (2 if is_real else 1) + PASS_OVER_MEMORY
            choices.append((share * cost, (radix, *later)))
        return min(choices)

    return best(n, is_real)


def _in_stages(x: Tensor, sign: int, radices: Sequence[int], count: int, only_real: bool) -> Tensor:
    """Each stage joins `radix` transforms into one that is `radix` times as long.

    Frequency f of the short ones gives the frequencies f, f + length, ... of the long one, through
    a matrix of its own. So a stage is one batched matmul, on real and imaginary parts alike.
    """
    (batch, n, inner), is_real = x.shape, not is_complex(x.value)
    y = x if is_real else stack([x.real, x.imag], 1)
    frequencies, length, parts = np.zeros(1, int), 1, 1 if is_real else 2
    for radix in radices:
        # A real signal's spectrum mirrors itself, so half of the first stage's results will do.
        digits = np.arange(radix // 2 + 1 if parts == 1 else radix)
        frequencies = frequencies.reshape(-1, 1) + length * digits
        length *= radix
        w = _roots(sign * frequencies[..., None] * np.arange(radix), length)
        matrix = np.array([[w.real, -w.imag], [w.imag, w.real]]).transpose(2, 3, 0, 1, 4)
        matrix = matrix[:, :, : 1 if only_real and length == n else 2, :parts]
        y = _multiplied(matrix, y.reshape(batch, len(matrix), parts * radix, n // length * inner))
        parts = matrix.shape[2]

    # The frequencies lie in the order in which they arose. A missing one is read in the mirror.
    places = np.full(n, -1, np.int32)
    places[frequencies.ravel()] = np.arange(frequencies.size)
    is_mirrored = places[:count] < 0
    places = np.where(places < 0, places[-np.arange(n)], places)[:count]
    y = y.reshape(batch, frequencies.size, parts, inner)
    order = None if np.array_equal(places, range(frequencies.size)) else _constant(y, places)
    real, imag = (_taken(y.slice(2, part, part + 1), order) for part in (0, parts - 1))
    if is_mirrored.any():
        imag = where(_constant(x, is_mirrored[:, None]), -imag, imag)
    return join(real, imag)


def _multiplied(matrix: np.ndarray, y: Tensor) -> Tensor:
    batch, count, terms, inner = y.shape
    matrices = _constant(y, matrix.reshape(count, -1, terms).astype(y.dtype))
    type = TensorType((batch, count, matrices.shape[1], inner), y.dtype)
    return y.apply("einsum", matrices, type=type, einsum_config="bfjm,fkj->bfkm")


def _taken(y: Tensor, order: Tensor | None) -> Tensor:
    """`y[:, order, 0]`"""
    batch, count, _, inner = y.shape
    if order is None:
        return y.reshape(batch, count, inner)
    return y.apply(
        "gather",
        order,
        offset_dims=[0, 2],
        collapsed_slice_dims=[1, 2],
        start_index_map=[1],
        index_vector_dim=1,
        slice_sizes=[batch, 1, 1, inner],
    )


def _cooley_tukey(x: Tensor, sign: int, rows: int) -> Tensor:
    """Sees x as a table. Transforms the columns, turns each element, and transforms the rows."""
    batch, n, inner = x.shape
    table = _along(x.reshape(batch, rows, n // rows, inner), 1, sign)
    twiddles = _roots(sign * np.outer(range(rows), range(n // rows)), n)
    table = table * _constant(x, twiddles[..., None].astype(table.dtype))
    return _along(table.swap_axes(1, 2), 1, sign).reshape(*x.shape)


def _bluestein(x: Tensor, sign: int) -> Tensor:
    """Since 2jk = j² + k² - (k - j)², a transform is a convolution with a chirp.

    A convolution can be padded to a power of two, and is then a product of two transforms.
    """
    x, n = x.astype(np.result_type(x.dtype, np.complex64)), x.shape[1]
    size = 1 << (2 * n - 2).bit_length()
    distances = np.minimum(np.arange(size), size - np.arange(size))
    chirp, kernel = (
        _constant(x, _roots(powers, 2 * n).reshape(1, -1, 1).astype(x.dtype))
        for powers in (sign * np.arange(n) ** 2, -sign * distances**2)
    )
    spectrum = _along(_padded(x * chirp, 1, size), 1, -1) * _divided(_along(kernel, 1, -1), size)
    return _along(spectrum, 1, 1, n) * chirp


def _roots(powers: np.ndarray, n: int) -> np.ndarray:
    """Powers of the nth root of unity."""
    # Quarter turns are taken exactly, so that 1, i, -1 and -i come out without an error.
    quarters, rest = np.divmod(4 * (powers % n), n)
    return np.array([1, 1j, -1, -1j])[quarters] * np.exp(0.5j * np.pi * rest / n)


def _constant(x: Tensor, array: np.ndarray) -> Tensor:
    return x.wrap(x.builder.constant(array))


def _padded(x: Tensor, axis: int, size: int) -> Tensor:
    high = [size - n if d == axis else 0 for d, n in enumerate(x.shape)]
    return x.wrap(x.builder.pad(x.value, [0] * x.rank, high))


def _divided(z: Tensor, count: int) -> Tensor:
    return join(z.real / count, z.imag / count)
