"""Between stored integers and the floats that they stand for. Plain types pass through."""

import numpy as np

from tinyiree.ir import TensorType
from tinyiree.ir.ops.numerics import bit_width, convert
from tinyiree.ir.ops.quantization import parameters
from tinyiree.ir.types import I32, I64
from tinyiree.passes.decompose.notation import Tensor, maximum, minimum
from tinyiree.passes.quantized.arithmetic import centred, numbers


def dequantize(x: Tensor, type: TensorType) -> Tensor:
    if not type.quantization:
        return x
    scales, zero_points = parameters(type)
    if zero_points.any():
        x = centred(x, zero_points, I32 if bit_width(x.dtype) < 32 else I64)
    x = x.astype(scales.dtype)
    return x * numbers(x, scales)


def quantize(x: Tensor, type: TensorType) -> Tensor:
    """Multiplying by the scale's reciprocal would be faster, but can land across a tie."""
    if not type.quantization:
        return x
    scales, zero_points = parameters(type)
    x = x / numbers(x, scales)
    if zero_points.any():
        x = x + numbers(x, convert(zero_points, x.dtype))
    low, high = convert(np.array(type.quantization.bounds), x.dtype)
    return minimum(maximum(x, low), high).apply("round_nearest_even").astype(type.dtype)
