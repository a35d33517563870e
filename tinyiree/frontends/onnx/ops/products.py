"""Matrix products and convolutions.

If both factors come straight from a DequantizeLinear, the stored integers are multiplied.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tinyiree.frontends.arrays.arithmetic import is_float
from tinyiree.frontends.arrays.checks import refuse_if, require
from tinyiree.frontends.arrays.einsum import einsum
from tinyiree.frontends.arrays.normalization import affine_by_feature
from tinyiree.frontends.arrays.products import convolve, convolve_transposed, matmul
from tinyiree.frontends.arrays.windows import Window
from tinyiree.frontends.onnx.ops import integers
from tinyiree.frontends.onnx.ops.integers import Dequantized, as_integers
from tinyiree.frontends.onnx.ops.pooling import AUTO_PADS, Sizes, halves, window_of
from tinyiree.frontends.onnx.ops.table import Call, choose, rule
from tinyiree.passes.decompose.notation import Tensor


def of_matrices(multiply: Callable[[Any, Any], Tensor], x: Any, y: Any) -> Tensor:
    """As in NumPy, a vector is a row on the left and a column on the right, and loses that axis."""
    require(x.rank and y.rank, "a scalar is no matrix")
    product = multiply(
        x if x.rank > 1 else x.reshape(1, *x.shape), y if y.rank > 1 else y.reshape(*y.shape, 1)
    )
    *batch, rows, columns = product.shape
    return product.reshape(*batch, *[rows] * (x.rank > 1), *[columns] * (y.rank > 1))


def _multiply(x: Tensor, y: Tensor) -> Tensor:
    left, right = as_integers(x, [-1]), as_integers(y, [-2])
    if left and right:
        return integers.scaled(integers.multiply(left, right), left.scale * right.scale)
    return matmul(x, y)


def _transposed(x: Tensor) -> Tensor:
    swapped = x.swap_axes(-1, -2)
    if isinstance(x, Dequantized):
        return Dequantized(x.builder, swapped.value, x.source.transposed())
    return swapped


@rule("MatMul")
def multiply(call: Call, x: Tensor, y: Tensor) -> Tensor:
    return of_matrices(_multiply, x, y).astype(x.dtype)


@rule("Gemm")
def gemm(
    call: Call,
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
) -> Tensor:
    require(y.rank == 2, "the second factor must be a matrix")
    x, y = _transposed(x) if transA and x.rank > 1 else x, _transposed(y) if transB else y
    product = of_matrices(_multiply, x, y)
    product = product if alpha == 1 else _times(product, alpha)
    if bias is not None and beta:  # with a beta of 0, even NaN in the bias is ignored
        bias = bias.astype(product.dtype).broadcast(product.shape)
        product += bias if beta == 1 else _times(bias, beta)
    return product.astype(x.dtype)


def _times(x: Tensor, factor: float) -> Tensor:
    refuse_if(not is_float(x) and factor % 1, "a fraction of a product of integers")
    return x * factor


@rule("Einsum", widens=True)
def any_product(call: Call, *factors: Tensor, equation: str) -> Tensor:
    return einsum(equation, factors)


def window_for(x: Tensor, kernel: Tensor, kernel_shape: Sizes = (), **layout: Any) -> Window:
    sizes = kernel.shape[2:]
    require(tuple(kernel_shape) in ((), sizes), f"kernel_shape is not that of {kernel.value.type}")
    return window_of(x.shape[2:], sizes, **layout)


def _with_bias(y: Tensor, bias: Tensor | None) -> Tensor:
    return affine_by_feature(y, None, None if bias is None else bias.astype(y.dtype))


@rule("Conv")
def convolution(
    call: Call, x: Tensor, kernel: Tensor, bias: Tensor | None = None, *, group: int, **layout: Any
) -> Tensor:
    window = window_for(x, kernel, **layout)
    image, weights = as_integers(x, None), as_integers(kernel, range(1, kernel.rank))
    if image and weights:
        total = integers.convolve(image, weights, window, group)
        y = integers.scaled(total, image.scale * integers.by_feature(weights.scale, total))
    else:
        y = convolve(x, kernel, window, group)
    return _with_bias(y, bias).astype(x.dtype)


@rule("ConvTranspose")
def transposed_convolution(
    call: Call,
    x: Tensor,
    kernel: Tensor,
    bias: Tensor | None = None,
    *,
    group: int,
    auto_pad: str,
    output_padding: Sizes = (),
    output_shape: Sizes = (),
    **layout: Any,
) -> Tensor:
    """If the result's shape is given or implied, the padding follows from it."""
    window = window_for(x, kernel, **layout)
    extra = output_padding or [0] * window.rank
    space = [size + more for size, more in zip(window.reached(x.shape), extra, strict=True)]
    if choose(AUTO_PADS, auto_pad, "auto_pad") or output_shape:
        whole = [size + sum(edges) for size, edges in zip(space, window.padding)]
        stretched = [size * stride for size, stride in zip(x.shape[2:], window.strides)]
        space = list(output_shape[-window.rank :] or map(min, stretched, whole))
        totals = [max(have - want, 0) for have, want in zip(whole, space, strict=True)]
        window = replace(window, padding=[halves(total, auto_pad) for total in totals])
    shape = [x.shape[0], kernel.shape[1] * group, *space]
    return _with_bias(convolve_transposed(x, kernel, window, group, shape), bias).astype(x.dtype)
