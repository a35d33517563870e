"""Matrix products, convolutions and attention."""

import math
from collections.abc import Sequence

from tinyiree.errors import UnsupportedError
from tinyiree.frontends.arrays import products
from tinyiree.frontends.arrays.normalization import affine_by_feature
from tinyiree.frontends.arrays.products import convolve, convolve_transposed, matmul
from tinyiree.frontends.arrays.reductions import reduce
from tinyiree.frontends.arrays.shapes import corner, expand_dims, full, repeat, split_axis
from tinyiree.frontends.torch.ops.pooling import window_of
from tinyiree.frontends.torch.ops.table import Call, rule
from tinyiree.ir.types import kind
from tinyiree.passes.decompose.notation import Tensor, iota, where

Sizes = Sequence[int]


@rule("mm bmm")
def product(call: Call, x: Tensor, y: Tensor) -> Tensor:
    return matmul(x, y)


def _added(bias: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    """With a beta of 0, even NaN in the bias is ignored."""
    product, bias = product if alpha == 1 else product * alpha, bias.widened()
    return product if beta == 0 else product + (bias if beta == 1 else bias * beta)


@rule("addmm")
def add_product(
    call: Call, bias: Tensor, x: Tensor, y: Tensor, beta: float, alpha: float
) -> Tensor:
    return _added(bias, matmul(x, y), beta, alpha)


@rule("addbmm")
def add_products(
    call: Call, bias: Tensor, x: Tensor, y: Tensor, beta: float, alpha: float
) -> Tensor:
    return _added(bias, reduce("sum", matmul(x, y), [0]), beta, alpha)


@rule("addmv")
def add_product_with_vector(
    call: Call, bias: Tensor, x: Tensor, y: Tensor, beta: float, alpha: float
) -> Tensor:
    return _added(bias, matmul(x, expand_dims(y, 1)).reshape(*call.shape), beta, alpha)


@rule("_trilinear", widens=True)
def trilinear(
    call: Call,
    x: Tensor,
    y: Tensor,
    z: Tensor,
    x_lacks: Sizes,
    y_lacks: Sizes,
    z_lacks: Sizes,
    summed: Sizes,
    unrolled: int,
) -> Tensor:
    """What `nn.Bilinear` calls."""

    def expanded(factor: Tensor, lacks: Sizes) -> Tensor:
        for axis in sorted(each % (factor.rank + len(lacks)) for each in lacks):
            factor = expand_dims(factor, axis)
        return factor

    return reduce("sum", expanded(x, x_lacks) * expanded(y, y_lacks) * expanded(z, z_lacks), summed)


@rule("convolution")
def convolution(
    call: Call,
    x: Tensor,
    kernel: Tensor,
    bias: Tensor | None,
    strides: Sizes,
    padding: Sizes,
    dilations: Sizes,
    transposed: bool,
    output_padding: Sizes,  # the result's shape says as much
    groups: int,
) -> Tensor:
    window = window_of(kernel.rank - 2, kernel.shape[2:], strides, padding, dilations)
    if transposed:
        y = convolve_transposed(x, kernel, window, groups, call.shape)
    else:
        y = convolve(x, kernel, window, groups)
    return affine_by_feature(y, None, None if bias is None else bias.widened())


@rule("convolution_backward")
def convolution_gradients(
    call: Call,
    y: Tensor,
    x: Tensor,
    kernel: Tensor,
    bias_shape: Sizes | None,
    strides: Sizes,
    padding: Sizes,
    dilations: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
    wanted: Sequence[bool],
) -> list[Tensor]:
    """For the input, the kernel and the bias, given the gradient y of the result."""
    window = window_of(kernel.rank - 2, kernel.shape[2:], strides, padding, dilations)
    if transposed:
        of_input = corner(convolve(y, kernel, window, groups), x.shape)
        of_kernel = products.kernel_gradient(y, x, window, groups)
    else:
        of_input = convolve_transposed(y, kernel, window, groups, x.shape)
        of_kernel = products.kernel_gradient(x, y, window, groups)
    return [of_input, of_kernel, reduce("sum", y.widened(), [0, *range(2, y.rank)])]


def _for_each_head(shared: Tensor, query: Tensor) -> Tensor:
    """Several heads of the query may share one of the keys and values."""
    if min(query.rank, shared.rank) < 3 or not 1 < shared.shape[-3] < query.shape[-3]:
        return shared
    return repeat(shared, query.shape[-3] // shared.shape[-3], -3)


def _scale(query: Tensor, scale: float | None) -> float:
    return 1 / math.sqrt(max(query.shape[-1], 1)) if scale is None else scale


def _weights(
    query: Tensor,
    key: Tensor,
    mask: Tensor | None,
    dropout: float,
    causal: bool,
    scale: float | None,
) -> tuple[Tensor, Tensor]:
    if dropout:
        raise UnsupportedError("its dropout draws random numbers: call model.eval() first")
    scores = matmul(query, _for_each_head(key, query).swap_axes(-1, -2)) * _scale(query, scale)
    if causal:
        row, column = (iota(query.builder, scores.shape[-2:], axis) for axis in (0, 1))
        scores = where(column <= row, scores, -math.inf)
    if mask is not None and kind(mask.dtype) == "b":
        mask = where(mask, full(query.builder, mask.shape, 0, scores.dtype), -math.inf)
    return products.attention_weights(scores, None if mask is None else mask.astype(scores.dtype))


@rule("scaled_dot_product_attention", widens=True)
def attention(
    call: Call,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    dropout: float,
    causal: bool,
    scale: float | None,
    share_heads: bool,
) -> Tensor:
    weights, _ = _weights(query, key, mask, dropout, causal, scale)
    return matmul(weights, _for_each_head(value, query))


@rule("_scaled_dot_product_flash_attention_for_cpu", widens=True)
def flash_attention(
    call: Call,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float,
    causal: bool,
    mask: Tensor | None,
    scale: float | None,
) -> list[Tensor]:
    """The same op, as `torch.compile` sees it."""
    weights, log_total = _weights(query, key, mask, dropout, causal, scale)
    return [matmul(weights, _for_each_head(value, query)), log_total]


@rule("_scaled_dot_product_flash_attention_for_cpu_backward", widens=True)
def attention_gradients(
    call: Call,
    y: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    result: Tensor,
    log_total: Tensor,
    dropout: float,
    causal: bool,
    mask: Tensor | None,
    scale: float | None,
) -> list[Tensor]:
    """For the query, the key and the value, given the gradient y of the result."""
    weights, _ = _weights(query, key, mask, dropout, causal, scale)
    of_weights = matmul(y, _for_each_head(value, query).swap_axes(-1, -2))
    of_scores = weights * (of_weights - reduce("sum", y * result, [-1], keep=True))
    of_scores *= _scale(query, scale)
    by_head = matmul(of_scores.swap_axes(-1, -2), query), matmul(weights.swap_axes(-1, -2), y)
    groups = key.shape[1], query.shape[1] // key.shape[1]
    shared = [reduce("sum", split_axis(each, 1, groups), [2]) for each in by_head]
    return [matmul(of_scores, _for_each_head(key, query)), *shared]
