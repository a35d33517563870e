"""Changes of element type: casts, and the ways into and out of quantized tensors."""

from tinyiree.frontends.arrays.arithmetic import clip, nonzero
from tinyiree.frontends.tflite.ops.table import (
    BOOLEAN,
    COMPLEX,
    FLOAT,
    NUMBERS,
    QUANTIZED,
    QUANTIZED_16,
    Call,
    Operand,
    rule,
)
from tinyiree.frontends.tflite.quantization import finish, offsets, parameters, scale_of
from tinyiree.ir.types import BOOL, F32, I32
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.quantized.arithmetic import centred, numbers, rescale


@rule("CAST", *NUMBERS, BOOLEAN, QUANTIZED, QUANTIZED_16)
def cast(call: Call, x: Operand) -> Tensor:
    return nonzero(x) if call.result.dtype == BOOL else x.astype(call.result.dtype)


@rule("CAST", COMPLEX)
def cast_complex(call: Call, x: Operand) -> Tensor:
    return (x if call.result.dtype.kind == "c" else x.real).astype(call.result.dtype)


@rule("DENSIFY")
def densify(call: Call, x: Operand) -> Tensor:
    return x  # sparse weights were filled out as they were read


@rule("DEQUANTIZE", FLOAT)
def widen(call: Call, x: Operand) -> Tensor:
    return x.astype(F32)


@rule("DEQUANTIZE", QUANTIZED, QUANTIZED_16)
def dequantize(call: Call, x: Operand) -> Tensor:
    found = parameters(x)
    along = (-1, *[1] * (x.rank - found.axis - 1)) if found.scales.ndim else ()
    real = centred(x, found.zero_points.reshape(along), F32)
    return real * numbers(real, found.scales.reshape(along))


@rule("QUANTIZE", FLOAT)
def quantize(call: Call, x: Operand) -> Tensor:
    steps = (x / scale_of(call.result)).apply("round_nearest_afz")
    return finish(clip(steps, -(2**30), 2**30).astype(I32), call.result)


@rule("QUANTIZE", QUANTIZED, QUANTIZED_16)
def requantize(call: Call, x: Operand) -> Tensor:
    ratio = scale_of(x) / scale_of(call.result)
    return finish(offsets(x) if ratio == 1 else rescale(offsets(x), ratio), call.result)
