"""Quantized tensors, which hold integers that stand for floats.

The array of such a tensor is its stored integers. An op that only moves elements moves those. Any
other op means: dequantize, compute as on floats, and quantize. `quantized_constraints.py` says
which ops are which.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import numpy as np
from numpy import ndarray as Array

from tinyiree.ir.core import Operation, Value
from tinyiree.ir.definitions import define
from tinyiree.ir.ops.constraints import require, require_equal, require_kind
from tinyiree.ir.ops.numerics import bit_width, convert
from tinyiree.ir.ops.quantized_constraints import (
    PRODUCTS,
    computes,
    expressed,
    is_quantized,
    retyped,
)
from tinyiree.ir.queries import subscripts
from tinyiree.ir.types import F32, F64, I64, TensorType, Type


def parameters(type: TensorType) -> tuple[Array, Array]:
    """The scales and the zero points, shaped so that they broadcast against the tensor."""
    quantization = type.quantization
    assert quantization
    shape = () if quantization.axis is None else _along(quantization.axis, type.rank)
    scales = convert(np.reshape(quantization.scales, shape), quantization.expressed)
    return scales, np.reshape(np.array(quantization.zero_points, I64), shape)


def _along(axis: int, rank: int) -> tuple[int, ...]:
    return (-1, *[1] * (rank - axis - 1))


def dequantize(x: Array, type: TensorType) -> Array:
    if not type.quantization:
        return x
    scales, zero_points = parameters(type)
    return convert(x.astype(I64) - zero_points, scales.dtype) * scales


def quantize(x: Array, type: TensorType) -> Array:
    if not type.quantization:
        return x
    scales, zero_points = parameters(type)
    low, high = convert(np.array(type.quantization.bounds), scales.dtype)
    clamped = np.minimum(np.maximum(x / scales + convert(zero_points, scales.dtype), low), high)
    return convert(np.asarray(np.rint(clamped)), type.dtype)


def _infer_quantize(op: Operation) -> list[Type]:
    (x,) = op.operands
    require(op.results and is_quantized(op.result), "", "the result's type must be quantized")
    require_kind("I1", Value(expressed(x.type), x.name), "f")
    dtypes = (Value(expressed(each.type), "").dtype for each in (x, op.result))
    require_equal("C2", "the expressed types of operand and result", *dtypes)
    require_equal("C1", "the shapes of operand and result", x.shape, op.result.shape)
    return [replace(op.result.tensor, shape=x.shape)]


@define("stablehlo.uniform_quantize", _infer_quantize, elementwise=True)
def uniform_quantize(op: Operation, x: Array) -> Array:
    """`x / scale + zero_point`, clamped, with a tie rounded to even. `x` may be quantized too."""
    return quantize(dequantize(x, op.operands[0].tensor), op.result.tensor)


def _infer_dequantize(op: Operation) -> list[Type]:
    (x,) = op.operands
    require(is_quantized(x), "I1", f"{x} must be quantized, but is {x.type}")
    return [expressed(x.type)]


@define("stablehlo.uniform_dequantize", _infer_dequantize, result_rule="C2", elementwise=True)
def uniform_dequantize(op: Operation, x: Array) -> Array:
    """`(x - zero_point) * scale`."""
    return dequantize(x, op.operands[0].tensor)


def with_quantized_types(meaning: Callable[..., Any]) -> Callable[..., Any]:
    """Extends an op's meaning on plain tensors to quantized ones."""

    @wraps(meaning)
    def extended(op: Operation, *arrays: Any) -> Any:
        if not computes(op):
            return meaning(op, *arrays)
        types = [value.tensor for value in op.operands]
        if product := integer_product(op):
            centred = [x.astype(I64) - parameters(type)[1] for x, type in zip(arrays, types)]
            sums = meaning(retyped(op, lambda type: replace(type, dtype=I64)), *centred)
            scaled = convert(np.asarray(sums), product.scales.dtype) * product.scales
            answer = convert(np.asarray(scaled), parameters(types[0])[0].dtype)
        else:
            floats = (np.asarray(dequantize(x, type)) for x, type in zip(arrays, types))
            answer = meaning(retyped(op, expressed), *floats)
        answers = answer if isinstance(answer, list) else [answer]
        return [quantize(x, result.tensor) for x, result in zip(answers, op.results)]

    return extended


@dataclass(frozen=True)
class IntegerProduct:
    """Σ sx (x - zx) sw (w - zw), seen as sx sw Σ (x - zx)(w - zw).

    The spec leaves open how a sum of floats rounds. In this form the sum does not round at all, so
    the oracle and the kernels can agree to the bit.
    """

    terms: int  # in each sum
    scales: Array  # sx sw, which broadcasts against the result
    weight_zeros: Array  # zw, likewise


def integer_product(op: Operation) -> IntegerProduct | None:
    """None unless the scales are the same all along each sum, and the sum surely fits in i64."""
    if op.name not in PRODUCTS or not all(map(is_quantized, op.operands)):
        return None
    x, weights = (value.tensor for value in op.operands)
    assert weights.quantization
    # Where each dimension of the weights lies in the result, unless it is summed over.
    if op.name == "stablehlo.convolution":
        places = {op["kernel_output_feature_dimension"]: op["output_feature_dimension"]}
    else:
        _, right, output = subscripts(op)
        places = {d: output.index(letter) for d, letter in enumerate(right) if letter in output}
    axis = weights.quantization.axis
    if axis not in (None, *places) or bit_width(weights.dtype) > 16:
        return None
    shape = () if axis is None else _along(places[axis], op.result.rank)
    (input_scale, _), (scales, zeros) = parameters(x), parameters(weights)
    wide = F64 if scales.dtype == F64 else F32  # an f16 could not hold the sum
    return IntegerProduct(
        math.prod(size for d, size in enumerate(weights.shape) if d not in places),
        np.reshape(input_scale.astype(wide) * scales.astype(wide), shape),
        zeros.reshape(shape),
    )
