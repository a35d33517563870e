"""An input times weights, plus a bias: of floats, of quantized tensors, or of floats with quantized
weights. In that last, "dynamic range" kind, LiteRT quantizes the floats as the model runs.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tinyiree.frontends.arrays.arithmetic import clip, product_type
from tinyiree.frontends.arrays.checks import refuse_if, require
from tinyiree.frontends.arrays.products import matmul
from tinyiree.frontends.arrays.reductions import reduce
from tinyiree.frontends.arrays.shapes import expand_dims
from tinyiree.frontends.tflite.ops.table import FLOAT, QUANTIZED, Call, Operand
from tinyiree.frontends.tflite.quantization import activate, finish, parameters, scale_of, zero_of
from tinyiree.ir.types import F32, F64, I32
from tinyiree.passes.decompose.notation import Tensor, maximum, minimum, where
from tinyiree.passes.quantized.arithmetic import (
    accumulate,
    centred,
    numbers,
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
        """Σ (x - zero)(w - weight_zero) + bias, in i32."""
        can_fold = not self.has_padding and (self.input_sums or not np.any(weight_zero))
        if not can_fold or x.dtype != weights.dtype:
            x, zero = (centred(x, zero, I16), 0) if self.has_padding else (x.astype(I16), zero)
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


DENSE = Product(
    lambda x, weights: matmul(x, weights.swap_axes(0, 1), product_type(x.dtype)),
    features=0,
    input_sums=lambda x: expand_dims(sums(x, [1]), 1),
)


def _weight_parameters(weights: Operand, product: Product) -> tuple[np.ndarray, int]:
    refuse_if(weights.kind != QUANTIZED, f"a product with {weights.kind} weights ({weights.dtype})")
    found = parameters(weights)
    if not found.scales.ndim:
        return found.scales, int(found.zero_points)
    refuse_if(found.axis != product.features, f"a scale for each place along axis {found.axis}")
    refuse_if(found.zero_points.any(), "a zero point for each channel")
    return found.scales, 0


def quantize_rows(x: Tensor, symmetric: bool) -> tuple[Tensor, Tensor, Tensor | None]:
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
        steps, scale, zero = quantize_rows(x, symmetric)
        if zero is None:
            total = product.multiply(steps, signed)
        elif product.has_padding:
            total = product.multiply(steps.astype(I16) - zero.astype(I16), signed.astype(I16))
        else:
            total = product.multiply(steps, signed) - zero * product.weight_sums(signed)
        result = total.astype(F32) * (scale * numbers(scale, scales))
    return result if bias is None else result + bias


def layer(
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
    if is_dense:
        return finish(rescale_once(total, ratio), call.result, activation)
    return finish(total, call.result, activation, ratio)
