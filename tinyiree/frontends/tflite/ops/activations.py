"""Activation functions. A quantized one has only 256 inputs, so most become a table."""

import math
from collections.abc import Callable

import numpy as np

from tinyiree.frontends.arrays.arithmetic import clip, gelu, sigmoid, tanh
from tinyiree.frontends.arrays.checks import require
from tinyiree.frontends.tflite.fixed_point import saturating_shift, times_inverse_root
from tinyiree.frontends.tflite.ops.table import FLOAT, QUANTIZED, QUANTIZED_16, Call, Operand, rule
from tinyiree.frontends.tflite.quantization import (
    Limits,
    bounds,
    finish,
    offsets,
    scale_of,
    tabulate,
    tabulate_real,
    zero_of,
)
from tinyiree.ir.types import F32, F64, I32
from tinyiree.passes.decompose.notation import Tensor, expm1, where
from tinyiree.passes.quantized.arithmetic import (
    centred,
    fixed_point,
    high_multiply,
    multiply_fixed,
    narrow,
    rescale,
    rounding_shift,
)

I16 = np.dtype(np.int16)
RELUS: dict[str, Limits] = {
    "RELU": (0, None),
    "RELU6": (0, 6),
    "RELU_N1_TO_1": (-1, 1),
    "RELU_0_TO_1": (0, 1),
}


@rule(" ".join(RELUS), FLOAT)
def relu(call: Call, x: Operand) -> Tensor:
    return clip(x, *RELUS[call.node.op])


@rule(" ".join(RELUS), QUANTIZED, QUANTIZED_16)
def quantized_relu(call: Call, x: Operand) -> Tensor:
    result = call.result
    steps = rescale(offsets(x), scale_of(x) / scale_of(result))
    return narrow(steps, zero_of(result), result.dtype, bounds(result, RELUS[call.node.op]))


@rule("LEAKY_RELU", FLOAT)
def leaky_relu(call: Call, x: Operand) -> Tensor:
    return where(x > 0, x, x * call.options("LeakyRelu")["alpha"])


@rule("LEAKY_RELU", QUANTIZED, QUANTIZED_16)
def quantized_leaky_relu(call: Call, x: Operand) -> Tensor:
    alpha, steps = call.options("LeakyRelu")["alpha"], offsets(x)
    above = rescale(steps, scale_of(x) / scale_of(call.result))
    below = rescale(steps, scale_of(x) * alpha / scale_of(call.result))
    return finish(where(steps >= 0, above, below), call.result)


@rule("PRELU", FLOAT)
def prelu(call: Call, x: Operand, alpha: Operand) -> Tensor:
    return where(x >= 0, x, x * alpha)


@rule("PRELU", QUANTIZED)
def quantized_prelu(call: Call, x: Operand, alpha: Operand) -> Tensor:
    steps = offsets(x)
    above = rescale(steps, scale_of(x) / scale_of(call.result))
    below = rescale(steps * offsets(alpha), scale_of(x) * scale_of(alpha) / scale_of(call.result))
    return finish(where(steps >= 0, above, below), call.result)


@rule("HARD_SWISH", FLOAT)
def hard_swish(call: Call, x: Operand) -> Tensor:
    return x * clip(x + 3, 0, 6) / 6


@rule("HARD_SWISH", QUANTIZED)
def quantized_hard_swish(call: Call, x: Operand) -> Tensor:
    """x times a gate, which rises from 0 at -3 to 1 at 3. LiteRT works both out in 16 bits."""

    def short_fixed_point(scale: np.float32) -> tuple[int, int]:
        multiplier, exponent = fixed_point(scale)
        return min((int(multiplier) + 2**15) >> 16, 2**15 - 1), int(exponent)

    fine_scale = np.float32(scale_of(x)) / 128
    to_gate, gate_exponent = short_fixed_point(fine_scale / np.float32(3 / 2**15))
    to_result, exponent = short_fixed_point(fine_scale / scale_of(call.result))
    require(exponent <= 0, "the result's scale must be more than 1/128 of the operand's")

    def compute(stored: Tensor) -> Tensor:
        fine = centred(stored, zero_of(x), I16) * 128
        gate = high_multiply(saturating_shift(fine, min(max(gate_exponent - 1, 0), 15)), to_gate)
        gate = saturating_shift(gate, int(gate_exponent > 0)).astype(I32)
        gate = (rounding_shift(gate, max(-gate_exponent, 0)) + 2**15) >> 1
        product = gate * high_multiply(fine, to_result).astype(I32) / 2**15
        return finish(rounding_shift(product, -exponent), call.result)

    return tabulate(x, compute)


@rule("ELU", FLOAT)
def elu(call: Call, x: Operand) -> Tensor:
    return where(x < 0, expm1(x), x)


@rule("GELU", FLOAT)
def float_gelu(call: Call, x: Operand) -> Tensor:
    return gelu(x, call.options("Gelu")["approximate"])


@rule("LOGISTIC", FLOAT)
def logistic(call: Call, x: Operand) -> Tensor:
    return sigmoid(x)


@rule("TANH", FLOAT)
def float_tanh(call: Call, x: Operand) -> Tensor:
    return tanh(x)


def _as_in_c(function: Callable[..., np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    """C's functions of f32 all but always round correctly, and NumPy's do not."""
    return lambda x: function(x.astype(F64)).astype(F32)


TABULATED: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "ELU": lambda x: np.where(x < 0, _as_in_c(np.expm1)(x), x),
    "EXP": _as_in_c(np.exp),
    "LOG": _as_in_c(np.log),
    "LOGISTIC": lambda x: 1 / (1 + _as_in_c(np.exp)(-x)),
    "TANH": _as_in_c(np.tanh),
}


@rule(" ".join(TABULATED), QUANTIZED)
def tabulated(call: Call, x: Operand) -> Tensor:
    return tabulate_real(x, call.result, TABULATED[call.node.op])


@rule("GELU", QUANTIZED)
def quantized_gelu(call: Call, x: Operand) -> Tensor:
    def compute(x: np.ndarray) -> np.ndarray:
        if call.options("Gelu")["approximate"]:
            inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)
            return 0.5 * x * (1 + _as_in_c(np.tanh)(inner))
        return 0.5 * x * _as_in_c(np.vectorize(math.erfc))(x * -math.sqrt(0.5))

    return tabulate_real(x, call.result, compute)


@rule("RSQRT", QUANTIZED)
def quantized_rsqrt(call: Call, x: Operand) -> Tensor:
    """LiteRT stops at a negative number. A program cannot, and gives what it gives for 0."""
    multiplier, exponent = fixed_point(1 / (math.sqrt(scale_of(x)) * scale_of(call.result)))

    def compute(stored: Tensor) -> Tensor:
        steps = centred(stored, zero_of(x))
        root = multiply_fixed(
            times_inverse_root(steps.like(1), steps, 20), multiplier, exponent - 20
        )
        return where(steps > 0, finish(root, call.result), np.iinfo(call.result.dtype).max)

    return tabulate(x, compute)
