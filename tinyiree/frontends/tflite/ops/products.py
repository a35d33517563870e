"""Convolutions, matrix products and the Fourier transform.

Images are laid out as (batch, height, width, feature).
"""

import math
from dataclasses import replace

import numpy as np

from tinyiree.frontends.arrays.checks import refuse_if, require
from tinyiree.frontends.arrays.known import integers
from tinyiree.frontends.arrays.pooling import pool
from tinyiree.frontends.arrays.products import convolve_features_last, matmul
from tinyiree.frontends.arrays.shapes import expand_dims, flip, pad
from tinyiree.frontends.arrays.windows import Window
from tinyiree.frontends.tflite.layers import DENSE, I16, Product, layer, quantize_rows
from tinyiree.frontends.tflite.ops.pooling import over_features, window_of
from tinyiree.frontends.tflite.ops.table import FLOAT, QUANTIZED, Call, Operand, rule
from tinyiree.frontends.tflite.quantization import finish, parameters, scale_of, zero_of
from tinyiree.ir.types import F32, I32
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.quantized.arithmetic import (
    accumulate,
    rescale,
    sums,
)


def _convolution(
    call: Call, table: str, x: Operand, kernel: Operand, bias: Operand | None, features: int
) -> Tensor:
    """The kernel's `features` axis is its first, or in a depthwise convolution its last."""
    require(x.rank == kernel.rank == 4, "its input and its kernel must have rank 4")
    options, depth = call.options(table), kernel.shape[3 - features]
    dilations = options["dilation_h_factor"], options["dilation_w_factor"]
    window = window_of(options, x.shape[1:3], kernel.shape[1:3], dilations)
    groups, image = x.shape[3] // depth, x.wrap(x.value)
    if kernel.kind != FLOAT:  # what stands for 0 is not 0
        image = pad(x, [*window.padding, (0, 0)], zero_of(x))
        window = replace(window, padding=[(0, 0)] * 2)

    def multiply(x: Tensor, kernel: Tensor) -> Tensor:
        return convolve_features_last(x, kernel, window, groups, features)

    def input_sums(x: Tensor) -> Tensor:
        return pool("sum", expand_dims(sums(x, [3]), 3), over_features(window))

    product = Product(multiply, features, input_sums if groups == 1 else None)
    # Only LiteRT's oldest kernel for a dynamic range quantizes its input without a zero point.
    has_one_scale = kernel.kind == FLOAT or not np.ptp(parameters(kernel).scales)
    symmetric = has_one_scale and table == "Conv2D" and groups == 1
    activation = options["fused_activation_function"]
    return layer(call, product, image, x, kernel, bias, activation, symmetric)


@rule("CONV_2D", FLOAT, QUANTIZED)
def convolution(call: Call, x: Operand, kernel: Operand, bias: Operand | None = None) -> Tensor:
    return _convolution(call, "Conv2D", x, kernel, bias, features=0)


@rule("DEPTHWISE_CONV_2D", FLOAT, QUANTIZED)
def depthwise(call: Call, x: Operand, kernel: Operand, bias: Operand | None = None) -> Tensor:
    return _convolution(call, "DepthwiseConv2D", x, kernel, bias, features=3)


@rule("TRANSPOSE_CONV", FLOAT, QUANTIZED, operand=2)
def transposed_convolution(
    call: Call, shape: Operand, kernel: Operand, x: Operand, bias: Operand | None = None
) -> Tensor:
    """The gradient of the convolution that would take a tensor of `shape` to x."""
    options, sizes = call.options("TransposeConv"), integers(shape, "the result's shape")
    require(x.rank == kernel.rank == len(sizes) == 4, "its tensors must have rank 4")
    require((sizes[0], sizes[3]) == (x.shape[0], kernel.shape[0]), f"it cannot make {sizes}")
    forward = window_of(options, sizes[1:3], kernel.shape[1:3]).fitted(sizes[1:3], x.shape[1:3])
    window = Window(forward.sizes, [1, 1], forward.backward_padding, [1, 1])

    def multiply(x: Tensor, kernel: Tensor) -> Tensor:
        return convolve_features_last(x, flip(kernel, [1, 2]), window, spread=forward.strides)

    product = Product(multiply, features=0, has_padding=True)
    return layer(call, product, x, x, kernel, bias, options["fused_activation_function"], False)


@rule("FULLY_CONNECTED", FLOAT, QUANTIZED)
def fully_connected(
    call: Call, x: Operand, weights: Operand, bias: Operand | None = None
) -> Tensor:
    options = call.options("FullyConnected")
    refuse_if(options["weights_format"], "a shuffled format of weights")
    require(weights.rank == 2, "its weights must be a matrix")
    rows = x.reshape(x.value.size // weights.shape[1], weights.shape[1])
    activation = options["fused_activation_function"]
    symmetric = not options["asymmetric_quantize_inputs"]
    result = layer(call, DENSE, rows, x, weights, bias, activation, symmetric)
    return result.reshape(*x.shape[:-1], weights.shape[0]) if options["keep_num_dims"] else result


@rule("BATCH_MATMUL", FLOAT, QUANTIZED)
def batch_matmul(call: Call, x: Operand, y: Operand) -> Tensor:
    options = call.options("BatchMatMul")
    left = x.swap_axes(-1, -2) if options["adj_x"] else x
    right = y.swap_axes(-1, -2) if options["adj_y"] else y
    if x.kind == y.kind == FLOAT:
        return matmul(left, right)
    require(y.kind == QUANTIZED, f"it cannot multiply {x.dtype} by {y.dtype}")
    if x.kind == FLOAT:
        rows = left.reshape(math.prod(left.shape[:-1]), left.shape[-1])
        steps, scale, zero = quantize_rows(rows, not options["asymmetric_quantize_inputs"])
        steps = steps.astype(I16) if zero is None else steps.astype(I16) - zero.astype(I16)
        total = matmul(steps.reshape(*left.shape), right.astype(I16), I32)
        return total.astype(F32) * (scale * scale_of(y)).reshape(*left.shape[:-1], 1)
    total = accumulate(
        matmul(left, right, I32),
        left.shape[-1],
        zero_of(x),
        zero_of(y),
        lambda: expand_dims(sums(left, [left.rank - 1]), -1),
        lambda: expand_dims(sums(right, [right.rank - 2]), -2),
    )
    ratio = scale_of(x) * scale_of(y) / scale_of(call.result)
    return finish(rescale(total, ratio), call.result)


@rule("RFFT2D", FLOAT)
def real_fourier_transform(call: Call, x: Operand, lengths: Operand) -> Tensor:
    sizes = integers(lengths, "the transform's length")
    require(len(sizes) == 2 and min(sizes) > 0, f"it cannot have the lengths {sizes}")
    fitted = pad(x, [(0, size - have) for size, have in zip(sizes, x.shape[-2:], strict=True)])
    return fitted.apply("fft", fft_type="RFFT", fft_length=sizes)
