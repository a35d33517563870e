"""The ops between floats and stored integers, and those that multiply the integers."""

from typing import Any

import numpy as np

from tinyiree.frontends.arrays.checks import axis_of, refuse_if
from tinyiree.frontends.arrays.normalization import affine_by_feature
from tinyiree.frontends.arrays.shapes import corner, expand_dims, full, repeat
from tinyiree.frontends.onnx.ops import integers
from tinyiree.frontends.onnx.ops.integers import Dequantized, Quantized, rounded, scaled
from tinyiree.frontends.onnx.ops.products import of_matrices, window_for
from tinyiree.frontends.onnx.ops.table import Call, rule
from tinyiree.frontends.onnx.tensors import element_type
from tinyiree.ir.types import F32, kind
from tinyiree.passes.decompose.notation import Tensor


def _spread(numbers: Tensor, x: Tensor, axis: int, block: int) -> Tensor:
    """Scales or zero points: one for all of x, for each place along `axis`, or for each block."""
    if numbers.value.size == 1:
        return numbers.reshape()
    axis = axis_of(axis, x.rank)
    if block:
        return corner(repeat(numbers, block, axis), x.shape)
    return numbers.reshape(*(size if each == axis else 1 for each, size in enumerate(x.shape)))


def zero_point(x: Tensor, zero: Tensor | None, dtype: np.dtype | None = None) -> Tensor:
    return full(x.builder, (), 0, dtype or x.dtype) if zero is None else zero


@rule("QuantizeLinear com.microsoft.QuantizeLinear")
def quantize(
    call: Call,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,  # integers always do
) -> Tensor:
    zero = zero_point(x, zero, element_type(output_dtype) if output_dtype else np.dtype(np.uint8))
    scale, zero = (_spread(each, x, axis, block_size) for each in (scale, zero))
    dtype = element_type(precision) if precision else scale.dtype
    refuse_if(kind(dtype) != "f", "dividing by a scale in integers")
    return rounded(x.astype(dtype) / scale.astype(dtype), zero)


@rule("DequantizeLinear com.microsoft.DequantizeLinear")
def dequantize(
    call: Call,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    numbers = scale.widened(), zero_point(x, zero)
    source = Quantized(x, *(_spread(each, x, axis, block_size) for each in numbers))
    floats = source.floats().astype(element_type(output_dtype) if output_dtype else scale.dtype)
    return Dequantized(call.builder, floats.value, source)


def factor(
    x: Tensor, scale: Tensor | None, zero: Tensor | None, *, rows: bool = False
) -> Quantized:
    """A vector of scales has one for each column of a matrix, or with `rows` for each row."""

    def shaped(numbers: Tensor) -> Tensor:
        if numbers.value.size == 1:
            return numbers.reshape()
        return expand_dims(numbers, 1) if rows and numbers.rank == 1 else numbers

    scale = full(x.builder, (), 1, F32) if scale is None else scale
    return Quantized(x, shaped(scale), shaped(zero_point(x, zero)))


@rule("MatMulInteger")
def multiply_integers(
    call: Call, x: Tensor, y: Tensor, x_zero: Tensor | None = None, y_zero: Tensor | None = None
) -> Tensor:
    return of_matrices(
        integers.multiply, factor(x, None, x_zero, rows=True), factor(y, None, y_zero)
    )


@rule("ConvInteger")
def convolve_integers(
    call: Call,
    x: Tensor,
    kernel: Tensor,
    x_zero: Tensor | None = None,
    kernel_zero: Tensor | None = None,
    *,
    group: int,
    **layout: Any,
) -> Tensor:
    image, weights = factor(x, None, x_zero), factor(kernel, None, kernel_zero)
    return integers.convolve(image, weights, window_for(x, kernel, **layout), group)


@rule("QLinearMatMul")
def multiply_quantized(call: Call, *operands: Tensor) -> Tensor:
    """Each factor comes with its scale and its zero point. Then come those of the result."""
    x, y = factor(*operands[0:3], rows=True), factor(*operands[3:6])
    result = factor(operands[0], *operands[6:8], rows=True)

    def multiply(x: Quantized, y: Quantized) -> Tensor:
        ratio = x.scale * y.scale / result.scale
        return rounded(scaled(integers.multiply(x, y), ratio), result.zero)

    return of_matrices(multiply, x, y)


@rule("QLinearConv")
def convolve_quantized(call: Call, *operands: Tensor, **attributes: Any) -> Tensor:
    x, x_scale, x_zero, kernel, kernel_scale, kernel_zero, scale, zero, *bias = operands
    total = convolve_integers(call, x, kernel, x_zero, kernel_zero, **attributes)
    ratio = x_scale.reshape() * integers.by_feature(kernel_scale, total) / scale.reshape()
    total = affine_by_feature(total, None, bias[0] if bias else None)
    return rounded(scaled(total, ratio), zero.reshape())
