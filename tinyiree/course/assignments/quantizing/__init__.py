"""Assignment 10: write a quantized convolution as arithmetic on integers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tinyiree.course.grading import (
    Assignment,
    Check,
    Example,
    Job,
    Outcome,
    Random,
    Slot,
    Work,
    convolution,
    judge,
)
from tinyiree.ir import Builder, Function, Module, TensorType
from tinyiree.ir.parser import parse
from tinyiree.ir.types import F32, I32, Quantization, kind
from tinyiree.passes.quantized import lower_op, lower_quantized
from tinyiree.passes.quantized.products import multiply_integers

PROGRAMS = 6  # for each check


@dataclass(frozen=True)
class Features:
    zero_points: bool = False
    padding: bool = False
    per_feature: bool = False


def _type(shape: tuple[int, ...], dtype: str, exponents: list[int], zero: int) -> TensorType:
    """Scales are powers of two, so that every right formula gives the same integers."""
    limits, scales = np.iinfo(dtype), tuple(2.0**each for each in exponents)
    axis = 3 if len(scales) > 1 else None
    numbers = Quantization(F32, scales, (zero,) * len(scales), (limits.min, limits.max), axis)
    return TensorType(shape, np.dtype(dtype), numbers)


def _layer(random: Random, number: int, features: Features) -> Example:
    has_scales = features.per_feature and number in (0, 2, 3)
    dtype = "uint8" if features.zero_points and number % 2 and not has_scales else "int8"
    middle = 128 * (dtype == "uint8")

    def zero_point() -> int:
        """It is odd, since an even one can be added on either side of the rounding."""
        return middle + 2 * int(random.integers(-10, 10)) + 1 if features.zero_points else 0

    inputs, outputs = (int(each) for each in random.integers(2, 4, 2))
    # Large numbers saturate, and small ones meet ties.
    reach, shift = (100, 7) if number % 3 == 2 else (6, 1)
    exponents = (-3 - random.permutation(outputs)).tolist() if has_scales else [-3]
    kernel = _type((3, 2, inputs, outputs), dtype, exponents, 0 if has_scales else zero_point())
    image = _type((2, 6, 5, inputs), dtype, [-2], zero_point())
    edges = random.permutation(4).reshape(2, 2) * features.padding
    strides = random.integers(1, 3, 2) if features.padding else np.ones(2, int)
    places = (np.add([6, 5], edges.sum(1)) - [3, 2]) // strides + 1
    result = _type((2, *places, outputs), dtype, [shift - 5], zero_point())

    fill = partial(convolution, type=result, padding=edges, window_strides=strides)
    module = Module((Function("main", Builder().region([image, kernel], fill)),))
    arguments = [
        (random.integers(-reach, reach, x.shape) + x.quantization.zero_points[0]).astype(x.dtype)
        for x in (image, kernel)
        if x.quantization
    ]
    return Example(parse(str(module)), arguments)


def sums_integers(before: Module, after: Module) -> str | None:
    for op in after.walk():
        is_quantized = any(x.tensor.quantization for x in (*op.operands, *op.results))
        if is_quantized and op.name != "stablehlo.bitcast_convert":
            return f"{op.result} is a {op.name} on quantized types. Only bitcast_convert may be."
    layers = [op for op in after.walk() if op.name == "stablehlo.convolution"]
    if not layers or any(op.result.dtype != I32 for op in layers):
        return "the sums must come from a convolution whose result is i32."
    return None


def multiplies_bytes(before: Module, after: Module) -> str | None:
    layers = [op for op in after.walk() if op.name == "stablehlo.convolution"]
    wide = (x for op in layers for x in op.operands if x.dtype.itemsize > 1)
    complaints = (f"a convolution reads {x}, which is {x.type} and not bytes." for x in wide)
    return sums_integers(before, after) or next(complaints, None)


def has_no_floats(before: Module, after: Module) -> str | None:
    floats = (op.result for op in after.walk() if kind(op.result.dtype) == "f")
    return sums_integers(before, after) or next((f"{x} is {x.type}." for x in floats), None)


def _check(features: Features, job: Job = sums_integers) -> Callable[[Work, Random], Outcome]:
    def run(work: Work, random: Random) -> Outcome:
        return judge(work, [_layer(random, n, features) for n in range(PROGRAMS)], job)

    return run


PADDED = Features(zero_points=True, padding=True)
ALL = replace(PADDED, per_feature=True)

ASSIGNMENT = Assignment(
    name="quantizing",
    number=10,
    title="A quantized convolution",
    slots=(Slot("lower_convolutions", "inline", replaces=False),),
    banned=(lower_quantized, lower_op, multiply_integers),
    checks=(
        Check("Scales, rounding and saturation", 20, _check(Features())),
        Check("Zero points", 15, _check(Features(zero_points=True))),
        Check("Padding and strides", 10, _check(PADDED)),
        Check("A scale for each feature", 15, _check(ALL)),
        Check("The products stay bytes", 20, _check(ALL, multiplies_bytes)),
        Check("No floats", 20, _check(ALL, has_no_floats)),
    ),
)
