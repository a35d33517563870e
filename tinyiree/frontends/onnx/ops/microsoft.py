"""The ops that ONNX Runtime's quantizer writes beside the standard's.

Most take each tensor with its scale and its zero point, and mean: dequantize, compute, quantize.
"""

from typing import Any

from tinyiree.frontends.arrays import normalization
from tinyiree.frontends.arrays.arithmetic import leaky_relu, sigmoid
from tinyiree.frontends.arrays.checks import axis_of
from tinyiree.frontends.arrays.shapes import moveaxis
from tinyiree.frontends.onnx.ops import integers
from tinyiree.frontends.onnx.ops.integers import rounded, scaled
from tinyiree.frontends.onnx.ops.pooling import average_pool, global_average
from tinyiree.frontends.onnx.ops.quantized import factor, zero_point
from tinyiree.frontends.onnx.ops.shapes import concat, flatten
from tinyiree.frontends.onnx.ops.table import Call, rule
from tinyiree.passes.decompose.notation import Tensor, where


def _floats(operands: tuple[Any, ...]) -> list[Tensor]:
    return [factor(*operands[n : n + 3]).floats() for n in range(0, len(operands), 3)]


def _stored(y: Tensor, like: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    return rounded(y / scale.reshape(), zero_point(like, zero).reshape())


@rule("com.microsoft.QLinearAdd")
def add(call: Call, *operands: Tensor) -> Tensor:
    x, y = _floats(operands[:6])
    return _stored(x + y, operands[0], *operands[6:])


@rule("com.microsoft.QLinearMul")
def multiply(call: Call, *operands: Tensor) -> Tensor:
    x, y = _floats(operands[:6])
    return _stored(x * y, operands[0], *operands[6:])


@rule("com.microsoft.QLinearWhere")
def select(call: Call, condition: Tensor, *operands: Tensor) -> Tensor:
    return _stored(where(condition, *_floats(operands[:6])), operands[0], *operands[6:])


@rule("com.microsoft.QLinearSigmoid")
def logistic(call: Call, *operands: Tensor) -> Tensor:
    return _stored(sigmoid(*_floats(operands[:3])), operands[0], *operands[3:])


@rule("com.microsoft.QLinearLeakyRelu")
def leaky(call: Call, *operands: Tensor, alpha: float = 0.01) -> Tensor:
    [x] = _floats(operands[:3])
    return _stored(leaky_relu(x, alpha), operands[0], *operands[3:])


@rule("com.microsoft.QLinearSoftmax")
def softmax(call: Call, *operands: Tensor, opset: int, axis: int = -1) -> Tensor:
    [x] = _floats(operands[:3])
    rows, axis = (x, axis_of(axis, x.rank)) if opset >= 13 else (flatten(call, x, axis), 1)
    y = normalization.softmax(rows, axis).reshape(*x.shape)
    return _stored(y, operands[0], *operands[3:])


@rule("com.microsoft.QLinearAveragePool com.microsoft.QLinearGlobalAveragePool")
def average(call: Call, *operands: Tensor, channels_last: int = 0, **layout: Any) -> Tensor:
    [x], pool = _floats(operands[:3]), global_average if "Global" in call.node.op else average_pool
    features = -1 if channels_last else 1
    y = moveaxis(pool(call, moveaxis(x, [features], 1), **layout), [1], features)
    return _stored(y, operands[0], *operands[3:])


@rule("com.microsoft.QLinearConcat")
def join(call: Call, scale: Tensor, zero: Tensor, *operands: Tensor, axis: int) -> Tensor:
    return _stored(concat(call, *_floats(operands), axis=axis), operands[0], scale, zero)


@rule("com.microsoft.QGemm")
def gemm(call: Call, *operands: Any, alpha: float = 1, transA: int = 0, transB: int = 0) -> Tensor:
    """Without a scale for the result, that is of floats."""
    x, y = factor(*operands[:3]), factor(*operands[3:6], rows=bool(transB))
    x, y = x.transposed() if transA else x, y.transposed() if transB else y
    bias, scale, zero = (*operands[6:], None, None, None)[:3]
    total = normalization.affine(integers.multiply(x, y), None, bias)
    if scale is None:
        return scaled(total, alpha * x.scale * y.scale)
    return rounded(scaled(total, alpha * x.scale * y.scale / scale), zero_point(x.stored, zero))
