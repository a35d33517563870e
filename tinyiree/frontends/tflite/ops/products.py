"""Convolutions and matrix products: of floats, of quantized tensors, or of floats with quantized
weights. In that last, "hybrid" kind, LiteRT quantizes the floats as the model runs.

Images are laid out as (batch, height, width, feature), and results have their features last.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tinyiree.frontends.arrays.arithmetic import clip, product_type
from tinyiree.frontends.arrays.known import integers
from tinyiree.frontends.arrays.pooling import pool
from tinyiree.frontends.arrays.products import convolve_features_last, matmul
from tinyiree.frontends.arrays.reductions import reduce
from tinyiree.frontends.arrays.shapes import expand_dims, flip, pad
from tinyiree.frontends.arrays.windows import Window
from tinyiree.frontends.tflite.ops.pooling import over_features, window_of
from tinyiree.frontends.tflite.ops.table import (
    FLOAT,
    QUANTIZED,
    Call,
    Operand,
    refuse_if,
    require,
    rule,
)
from tinyiree.frontends.tflite.quantization import activate, finish, parameters, scale_of, zero_of
from tinyiree.ir.types import F32, F64, I32
from tinyiree.passes.decompose.notation import Tensor, maximum, minimum, where
from tinyiree.passes.quantized.arithmetic import (
    accumulate,
    centred,
    numbers,
    rescale,
    rescale_once,
    sums,
)

I8, I16 = np.dtype(np.int8), np.dtype(np.int16)


@dataclass(frozen=True)
class Product:
    """One way to multiply an input by weights."""

    multiply: Callable[[Tensor, Tensor], Tensor]
    features: int  # the weights' axis of output features; the others are summed over
    # Σ x for each result, if that is cheap. Otherwise a zero point is taken off the weights.
    input_sums: Callable[[Tensor], Tensor] | None = None
    has_padding: bool = False  # with zeros, so the input's zero point must be taken off first

    def accumulate(
        self,
        x: Tensor,
        zero: int,
        weights: Tensor,
        weight_zero: np.ndarray | int,
        bias: Tensor | None,
    ) -> Tensor:
        if (
            self.has_padding
            or x.dtype != weights.dtype
            or (np.any(weight_zero) and not self.input_sums)
        ):
            x, zero = centred(x, zero, I16), 0
            weights, weight_zero = centred(weights, weight_zero, I16), 0
        input_sums = self.input_sums or (lambda x: x)
        count = weights.value.size // weights.shape[self.features]
        products = self.multiply(x, weights)
        return accumulate(
            products,
            count,
            zero,
            weight_zero,
            lambda: input_sums(x),
            lambda: self.weight_sums(weights),
            bias,
        )

    def weight_sums(self, weights: Tensor) -> Tensor:
        return sums(weights, [axis for axis in range(weights.rank) if axis != self.features])


def _weight_parameters(weights: Operand, product: Product) -> tuple[np.ndarray, int]:
    refuse_if(weights.kind != QUANTIZED, f"a product with {weights.kind} weights ({weights.dtype})")
    found = parameters(weights)
    if not found.scales.ndim:
        return found.scales, int(found.zero_points)
    refuse_if(found.axis != product.features, f"a scale for each place along axis {found.axis}")
    refuse_if(found.zero_points.any(), "a zero point for each channel")
    return found.scales, 0


def _quantize_rows(x: Tensor, symmetric: bool) -> tuple[Tensor, Tensor, Tensor | None]:
    """x as i8, with a scale and perhaps a zero point for each place along its first axis."""
    others = range(1, x.rank)
    if symmetric:
        reach = reduce("max", abs(x), others, keep=True)
        reach = where(reach == 0, 127, reach)
        return (x * (127 / reach)).apply("round_nearest_afz").astype(I8), reach / 127, None
    low = minimum(reduce("min", x, others, keep=True), 0)
    high = maximum(reduce("max", x, others, keep=True), 0)
    scale = where(low == high, 1, (high - low) / 255)
    zero = clip((-128 - low / scale).apply("round_nearest_afz"), -128, 127)
    steps = (zero + x * (1 / scale)).apply("round_nearest_afz")
    return clip(steps, -128, 127).astype(I8), scale, zero.astype(I32)


def real_product(
    product: Product, x: Tensor, weights: Operand, bias: Tensor | None, symmetric: bool
) -> Tensor:
    """Of floats, with float or quantized weights."""
    if weights.kind == FLOAT:
        result = product.multiply(x, weights)
    else:
        scales, _ = _weight_parameters(weights, product)  # LiteRT takes the weights as symmetric
        signed = weights.bitcast(I8)  # the first converters called these uint8
        steps, scale, zero = _quantize_rows(x, symmetric)
        if zero is None:
            total = product.multiply(steps, signed)
        elif product.has_padding:
            total = product.multiply(steps.astype(I16) - zero.astype(I16), signed.astype(I16))
        else:
            total = product.multiply(steps, signed) - zero * product.weight_sums(signed)
        result = total.astype(F32) * (scale * numbers(scale, scales))
    return result if bias is None else result + bias


def _layer(
    call: Call,
    product: Product,
    x: Tensor,
    source: Operand,
    weights: Operand,
    bias: Operand | None,
    activation: int,
    symmetric: bool,
) -> Tensor:
    """x is the operand `source`, padded or reshaped."""
    if bias is not None:
        features = weights.shape[product.features]
        require(bias.value.size == features, f"{features} features have {bias.value.size} biases")
    offset = None if bias is None else bias.reshape(bias.value.size)
    if source.kind == FLOAT:
        return activate(real_product(product, x, weights, offset, symmetric), activation)

    scales, weight_zero = _weight_parameters(weights, product)
    total = product.accumulate(x, zero_of(source), weights, weight_zero, offset)
    is_dense = call.node.op == "FULLY_CONNECTED"
    ratio = scale_of(source) * scales.astype(F64) / scale_of(call.result)
    require(ratio.max() < 2**25, f"its scales have the ratio {ratio.max():.3g}")
    return finish((rescale_once if is_dense else rescale)(total, ratio), call.result, activation)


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
    scales = kernel.declared.quantization.scales if kernel.declared.quantization else 0
    symmetric = table == "Conv2D" and groups == 1 and np.ptp(scales) == 0
    return _layer(
        call, product, image, x, kernel, bias, options["fused_activation_function"], bool(symmetric)
    )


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
    return _layer(call, product, x, x, kernel, bias, options["fused_activation_function"], False)


DENSE = Product(
    lambda x, weights: matmul(x, weights.swap_axes(0, 1), product_type(x.dtype)),
    features=0,
    input_sums=lambda x: expand_dims(sums(x, [1]), 1),
)


@rule("FULLY_CONNECTED", FLOAT, QUANTIZED)
def fully_connected(
    call: Call, x: Operand, weights: Operand, bias: Operand | None = None
) -> Tensor:
    options = call.options("FullyConnected")
    refuse_if(options["weights_format"], "a shuffled format of weights")
    require(weights.rank == 2, "its weights must be a matrix")
    rows = x.reshape(x.value.size // weights.shape[1], weights.shape[1])
    activation, symmetric = (
        options["fused_activation_function"],
        not options["asymmetric_quantize_inputs"],
    )
    result = _layer(call, DENSE, rows, x, weights, bias, activation, symmetric)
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
        steps, scale, zero = _quantize_rows(rows, not options["asymmetric_quantize_inputs"])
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
