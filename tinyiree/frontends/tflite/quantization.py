"""Scales, zero points and fused activations, as LiteRT reads them.

A scale is an f32, but LiteRT works out most ratios of scales in f64. That decides the last bits of
a multiplier, so a rule says `np.float32` where LiteRT does not widen.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from tinyiree.errors import Error
from tinyiree.frontends.arrays.arithmetic import clip, tanh
from tinyiree.frontends.arrays.checks import refuse_if, require
from tinyiree.frontends.arrays.known import known
from tinyiree.frontends.arrays.shapes import constant
from tinyiree.frontends.tflite.ops.table import Operand
from tinyiree.frontends.tflite.records import Declaration, Quantization
from tinyiree.ir import Builder
from tinyiree.ir.types import F32, F64
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.quantized.arithmetic import all_values, centred, look_up, narrow, requantize

Declared = Operand | Declaration
Limits = tuple[float | None, float | None]

NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)  # the schema's numbers for fused activations
LIMITS: dict[int, Limits] = {
    NONE: (None, None),
    RELU: (0, None),
    RELU_N1_TO_1: (-1, 1),
    RELU6: (0, 6),
}


def parameters(tensor: Declared) -> Quantization:
    declared = tensor.declared if isinstance(tensor, Operand) else tensor
    if (found := declared.quantization) is None:
        raise Error(f"the tensor {declared.name} must be quantized, but has no scale")
    scales, zero_points, limits = found.scales, found.zero_points, np.iinfo(declared.dtype)
    # A channel of weights that are all 0 may have a scale of 0.
    is_sound = np.isfinite(scales) & (scales >= 0 if scales.ndim else scales > 0)
    require(is_sound.all(), f"the tensor {declared.name} has the scale {scales[~is_sound][:1]}")
    fits = limits.min <= zero_points.min() and zero_points.max() <= limits.max
    require(fits, f"the tensor {declared.name} has a zero point outside {declared.dtype}")
    return found


def _per_tensor(tensor: Declared) -> Quantization:
    found = parameters(tensor)
    refuse_if(found.scales.ndim, "a scale for each channel, on other tensors than weights,")
    return found


def scale_of(tensor: Declared) -> float:
    return float(_per_tensor(tensor).scales)


def zero_of(tensor: Declared) -> int:
    """The element that stands for 0, whether or not the tensor is quantized."""
    declared = tensor.declared if isinstance(tensor, Operand) else tensor
    return int(_per_tensor(declared).zero_points) if declared.quantization else 0


def offsets(x: Operand) -> Tensor:
    """The distances from the zero point, in i32."""
    return centred(x, zero_of(x))


def round_away(x: np.ndarray) -> np.ndarray:
    """C's `round`, for f32."""
    return np.trunc(x.astype(F64) + np.copysign(0.5, x))


def limits_of(activation: int) -> Limits:
    refuse_if(activation not in LIMITS, f"the fused activation number {activation}")
    return LIMITS[activation]


def activate(x: Tensor, activation: int) -> Tensor:
    return clip(x, *limits_of(activation))


def activate_recurrent(x: Tensor, activation: int) -> Tensor:
    """Only recurrent ops may fuse a tanh."""
    return tanh(x) if activation == TANH else activate(x, activation)


def bounds(result: Declaration, limits: Limits) -> tuple[int, int]:
    """The stored integers that lie within `limits`."""
    info, scale, zero = np.iinfo(result.dtype), scale_of(result), zero_of(result)
    ends = np.array([side if x is None else x for x, side in zip(limits, (-np.inf, np.inf))], F32)
    low, high = np.clip(zero + round_away(ends / scale), info.min, info.max)
    return int(low), int(high)


def finish(
    x: Tensor, result: Declaration, activation: int = NONE, ratio: ArrayLike | None = None
) -> Tensor:
    """Stores x, which counts steps of the result's scale, or does so once rescaled by `ratio`."""
    refuse_if(result.dtype.itemsize > 2, f"a result of {result.dtype} from quantized operands")
    stored = zero_of(result), result.dtype, bounds(result, limits_of(activation))
    return narrow(x, *stored) if ratio is None else requantize(x, ratio, *stored)


def table_of(dtype: np.dtype, function: Callable[[Tensor], Tensor]) -> np.ndarray:
    """Builds `function` of all values of a type, and runs it at once."""
    table = known(function(constant(Builder(), all_values(dtype))))
    assert table is not None
    return table


def tabulate(x: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    """`function(x)`, which the program only looks up."""
    return look_up(x, table_of(x.dtype, function))


def tabulate_real(
    x: Operand, result: Declaration, function: Callable[[np.ndarray], np.ndarray]
) -> Tensor:
    """Dequantizes, applies a function of f32, and quantizes, for each of x's values."""
    real = scale_of(x) * (all_values(x.dtype).astype(F32) - zero_of(x))
    steps = round_away(function(real).astype(F32) * (1 / scale_of(result)))
    info = np.iinfo(result.dtype)
    table = np.clip(np.nan_to_num(steps + zero_of(result), nan=info.min), info.min, info.max)
    return look_up(x, table.astype(result.dtype))
