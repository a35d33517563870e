"""Softmax, and the norms along the last axis."""

import numpy as np

from tinyiree.frontends.arrays import normalization
from tinyiree.frontends.arrays.checks import refuse_if, require
from tinyiree.frontends.arrays.pooling import pool
from tinyiree.frontends.arrays.reductions import reduce
from tinyiree.frontends.arrays.windows import Window
from tinyiree.frontends.tflite.fixed_point import (
    exp_of_negative,
    one_over_one_plus,
    times_inverse_root,
)
from tinyiree.frontends.tflite.ops.table import FLOAT, QUANTIZED, Call, Operand, rule
from tinyiree.frontends.tflite.quantization import offsets, scale_of, tabulate
from tinyiree.ir.types import I32, I64
from tinyiree.passes.decompose.notation import Tensor, maximum, sqrt, where
from tinyiree.passes.quantized.arithmetic import (
    fixed_point,
    high_multiply,
    multiply_fixed,
    narrow,
    rounding_shift,
)

GAP_BITS, SUM_BITS = 5, 12  # the whole bits of softmax's exponents, and of its sum


@rule("SOFTMAX", FLOAT)
def softmax(call: Call, x: Operand) -> Tensor:
    return normalization.softmax(x * call.options("Softmax")["beta"], -1)


@rule("SOFTMAX", QUANTIZED)
def quantized_softmax(call: Call, x: Operand) -> Tensor:
    """The result always spreads [0, 1) over its type, whatever scale the file gives it."""
    dtype, beta = call.result.dtype, call.options("Softmax")["beta"]
    require(dtype.kind in "iu" and dtype.itemsize <= 2, f"its result cannot be {dtype}")
    scale = beta * scale_of(x) * 2 ** (31 - GAP_BITS)
    require(scale > 1, f"beta times the scale of its input is only {beta * scale_of(x):.3g}")
    multiplier, exponent = fixed_point(min(scale, 2**31 - 1))
    farthest = ((2**GAP_BITS - 1) << (31 - GAP_BITS)) >> int(exponent)

    def power(gap: Tensor) -> Tensor:
        gap = gap.astype(I32)
        scaled = multiply_fixed(-gap, multiplier, exponent)
        return where(gap <= farthest, exp_of_negative(scaled, GAP_BITS), 0)

    gaps = (reduce("max", x, [-1], keep=True).astype(I32) - x.astype(I32)).astype(
        np.dtype(np.uint8)
    )
    powers = tabulate(gaps, power)
    total = reduce("sum", rounding_shift(powers, SUM_BITS), [-1], keep=True)
    # The total is (1 + fraction) * 2 ** (SUM_BITS - headroom).
    headroom = total.apply("count_leading_zeros")
    shares = high_multiply(powers, one_over_one_plus((total << headroom) & 2**31 - 1))
    count = SUM_BITS + 31 - 8 * dtype.itemsize - headroom
    return narrow(rounding_shift(shares.astype(I64), count), np.iinfo(dtype).min, dtype)


@rule("LOG_SOFTMAX", FLOAT)
def log_softmax(call: Call, x: Operand) -> Tensor:
    return normalization.log_softmax(x, -1)


@rule("L2_NORMALIZATION", FLOAT, QUANTIZED)
def l2_normalization(call: Call, x: Operand) -> Tensor:
    refuse_if(call.options("L2Norm")["fused_activation_function"], "a fused activation")
    if x.kind == FLOAT:
        return x / maximum(sqrt(reduce("sum", x * x, [-1], keep=True)), 1e-6)
    steps = offsets(x)  # the result always has the scale 1/128, with 0 in the middle
    square = reduce("sum", steps * steps, [-1], keep=True)
    early = 7 if x.dtype == np.uint8 else 0  # when the factor of 128 comes in decides the rounding
    unit = times_inverse_root(steps << early, square, 7 - early)
    return narrow(unit, np.iinfo(x.dtype).min + 128, x.dtype)


@rule("LOCAL_RESPONSE_NORMALIZATION", FLOAT)
def local_response_normalization(call: Call, x: Operand) -> Tensor:
    """As in LiteRT's default kernel. Its reference kernel leaves out each window's last element."""
    options = call.options("LocalResponseNormalization")
    radius = min(options["radius"], x.shape[-1])
    energy = pool("sum", x * x, Window([2 * radius + 1], [1], [(radius, radius)], [1]))
    return x * (options["bias"] + options["alpha"] * energy) ** -options["beta"]
