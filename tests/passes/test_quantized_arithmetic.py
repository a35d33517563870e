"""The integer arithmetic against exact arithmetic in Python."""

import math
from fractions import Fraction

import numpy as np
import pytest

import tinyiree
from tinyiree.ir import Builder, Function, Module, Region, TensorType
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.quantized import arithmetic

RANDOM = np.random.default_rng(0)
INTEGERS = np.int32([*range(-600, 600), *RANDOM.integers(-(2**31), 2**31, 300), -(2**31)])


def run(function, x):
    builder = Builder()
    argument = builder.value(TensorType(x.shape, x.dtype))
    result = function(Tensor(builder, argument)).value
    body = Region((argument,), tuple(builder.operations), (result,))
    return tinyiree.interpret(Module((Function("main", body),)), x).tolist()


def away(x):
    return int(math.copysign(math.floor(abs(Fraction(x)) + Fraction(1, 2)), x))


# 1/6 is a little less as an f64, yet 3 times it is 0.5.
@pytest.mark.parametrize("scale", [1 / 6, 0.1, 0.3, 1 / 14, 0.5, 3.7, 1e-5, 1e-30, 1e6 / 3])
def test_rescale_once_is_the_rounded_f64_product(scale):
    expected = [away(x * scale) for x in INTEGERS.tolist()]
    assert run(lambda x: arithmetic.rescale_once(x, scale), INTEGERS) == expected


@pytest.mark.parametrize("scale", [1 / 6, 0.25, 0.75, 1e-5, 0.9999999])
def test_rescale_rounds_twice(scale):
    fraction, exponent = math.frexp(scale)
    fraction = Fraction(away(fraction * 2**31), 2**31)
    high = [math.floor(x * fraction + Fraction(1, 2)) for x in INTEGERS.tolist()]
    expected = [away(Fraction(x, 2**-exponent)) for x in high]
    assert run(lambda x: arithmetic.rescale(x, scale), INTEGERS) == expected
