"""Rules for Fourier transforms, triangular systems and Cholesky factors."""

from tinyiree.ir import Operation
from tinyiree.ir.types import kind
from tinyiree.passes.decompose.matrices import depth, matmul, transposed
from tinyiree.passes.decompose.notation import Tensor, iota, where
from tinyiree.passes.gradients.registry import Gradients, gradient_of


@gradient_of("fft")
def fft(op: Operation, g: Tensor, x: Tensor) -> Gradients:
    """A transform's matrix is symmetric, so the gradient is the same transform of g."""
    lengths, last = op["fft_length"], x.rank - 1
    if op["fft_type"] == "RFFT":  # the first half of an FFT
        missing = [0] * last + [lengths[-1] - g.shape[last]]
        g = g.wrap(g.builder.pad(g.value, [0] * x.rank, missing))
        return [g.apply("fft", fft_type="FFT", fft_length=lengths).real]
    if (
        op["fft_type"] == "IRFFT"
    ):  # an IFFT, in which most elements stand for their mirror images too
        whole = g.astype(x.dtype).apply("fft", fft_type="IFFT", fft_length=lengths)
        half, k = whole.slice(last, 0, x.shape[last]), iota(g.builder, x.shape, last)
        return [where((k == 0) | (2 * k == lengths[-1]), half, half + half)]
    return [g.apply("fft", **op.attributes)]


@gradient_of("triangular_solve")
def triangular_solve(op: Operation, g: Tensor, a: Tensor, b: Tensor) -> Gradients:
    """For A X = B, the gradient of B solves Aᵀ G = g, and that of A is -G Xᵀ."""
    if kind(g.dtype) == "c":
        return None
    x, is_plain = g.wrap(op.result), op["transpose_a"] == "NO_TRANSPOSE"
    other_way = {**op.attributes, "transpose_a": "TRANSPOSE" if is_plain else "NO_TRANSPOSE"}
    of_b = a.apply(op.name, g, **other_way)
    of_a = -(matmul(of_b, transposed(x)) if op["left_side"] else matmul(transposed(x), of_b))
    diagonal = 0 if op["unit_diagonal"] else 1
    return _triangle(of_a if is_plain else transposed(of_a), op["lower"], diagonal), of_b


@gradient_of("cholesky")
def cholesky(op: Operation, g: Tensor, a: Tensor) -> Gradients:
    """For A = L Lᵀ, dL = L Φ(L⁻¹ dA L⁻ᵀ), where Φ keeps the lower triangle and half the diagonal.
    This is that map, transposed. An element of A's triangle stands for its mirror image too."""
    if kind(g.dtype) == "c":
        return None
    factor = g.wrap(op.result)
    if not op["lower"]:
        factor, g = transposed(factor), transposed(g)
    s = _triangle(matmul(transposed(factor), g), True, 0.5)
    for left_side, form in (True, "TRANSPOSE"), (False, "NO_TRANSPOSE"):
        system = {"left_side": left_side, "transpose_a": form, "unit_diagonal": False}
        s = factor.apply("triangular_solve", s, lower=True, **system)
    return [_triangle(s + transposed(s), op["lower"], 0.5)]


def _triangle(a: Tensor, lower: bool, diagonal: float) -> Tensor:
    """One triangle of `a`, and its diagonal times a factor."""
    below = depth(a.builder, a.shape)
    return where(below == 0, diagonal * a, where(below > 0 if lower else below < 0, a, 0))
