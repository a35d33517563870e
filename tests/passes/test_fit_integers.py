"""Products of bytes take the instructions that each CPU has, and stay exact."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import tinyiree
from tests.passes.decompose_support import program
from tinyiree.codegen.generating import generate
from tinyiree.codegen.python_source import print_kernel
from tinyiree.frontends.arrays.products import convolve_features_last
from tinyiree.frontends.arrays.windows import Window
from tinyiree.ir import TensorType
from tinyiree.ir.types import I32
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.quantized.arithmetic import fixed_point, requantize
from tinyiree.target import host, named

I8, U8 = np.dtype("i1"), np.dtype("u1")


def with_feature(name, feature):
    return replace(named(name), features=f"{named(name).features},+{feature}")


# Each target, and the instruction with which it multiplies bytes.
TARGETS = {
    "vpdpbusd": with_feature("avx512", "avx512vnni"),
    "{vex}\tvpdpbusd": with_feature("avx2", "avxvnni"),
    "dot\t": with_feature("neon", "dotprod"),
    "vpmaddwd": named("avx2"),
}


def extremes(shape, dtype, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).choice([limits.min, limits.max, 1, 77], shape).astype(dtype)


def source_for(module, target):
    lowered = tinyiree.default_pipeline().for_target(target).run(module)
    return "\n".join(each.text for each in generate(lowered, target, print_kernel).kernels)


def assert_exact(module, arrays, target):
    pipeline = tinyiree.default_pipeline().for_target(target)
    compiled = tinyiree.compile(module, pipeline, "local-task" if target == host() else "python")
    np.testing.assert_array_equal(
        compiled(*arrays), tinyiree.interpret(module, *arrays), strict=True
    )


def matmul(x, weights):
    type = TensorType((len(x), weights.shape[1]), I32)

    def fill(builder, x):
        return [
            builder.op("einsum", x, builder.constant(weights), type=type, einsum_config="ik,kj->ij")
        ]

    return program(fill, x)


@pytest.mark.parametrize("target", [host(), *TARGETS.values()], ids=["host", *TARGETS])
@pytest.mark.parametrize(("left", "right"), list(product([I8, U8], repeat=2)))
def test_any_signs_and_any_number_of_terms(left, right, target):
    x = extremes((7, 27), left)
    module = matmul(x, extremes((27, 21), right, 1))
    has_quads = target.multiplies_quads(U8, I8) or target.multiplies_quads(I8, I8)
    assert ("dot_quads(" if has_quads else "dot_pairs(") in source_for(module, target)
    assert_exact(module, [x], target)


@pytest.mark.parametrize("instruction", TARGETS)
def test_the_instruction_is_in_the_assembly(instruction):
    from tinyiree.backends import backend_for

    target, module = TARGETS[instruction], matmul(extremes((8, 64), I8), extremes((64, 32), I8))
    lowered = tinyiree.default_pipeline().for_target(target).run(module)
    *_, kernel = generate(lowered, target, print_kernel).kernels
    assert instruction in backend_for("local-task").listings(kernel, target)["assembly"]


@pytest.mark.parametrize("target", [host(), named("avx2"), TARGETS["dot\t"]], ids=lambda t: t.name)
@pytest.mark.parametrize(("groups", "dtype"), [(1, I8), (20, I8), (20, U8), (20, np.dtype("i2"))])
def test_padded_and_depthwise_convolutions(groups, dtype, target):
    image = extremes((1, 5, 6, 20), U8 if dtype.itemsize > 1 else dtype)
    kernel = extremes((20, 3, 3, 20 // groups), dtype, 1)

    def fill(builder, x):
        window = Window([3, 3], [1, 1], [(1, 1), (1, 1)], [1, 1])
        x, weights = Tensor(builder, x).astype(dtype), Tensor(builder, builder.constant(kernel))
        return [convolve_features_last(x, weights, window, groups).value]

    module = program(fill, image)
    if groups > 1 and target.has("sse2"):
        assert "dot_pairs(" in source_for(module, target)
    assert_exact(module, [image], target)


def as_phones_do(x, scale, zero, low, high):
    """gemmlowp's two roundings, in Python's own integers."""
    multiplier, exponent = map(int, fixed_point(scale))
    y, right = (x * multiplier + 2**30) >> 31, -exponent
    size = (abs(y) + (1 << right >> 1)) >> right
    return min(max((size if y > 0 else -size) + zero, low), high)


@pytest.mark.parametrize("bounds", [(-128, 127), (-5, 100)], ids=["linear", "relu"])
@pytest.mark.parametrize("scales", [[0.25], [0.3, 2**-9, 1e-8], [0.7, 0.01], [0.4999999999]])
def test_requantizing_rounds_as_phones_do(scales, bounds):
    numbers = [*range(-520, 520), 2**31 - 1, -(2**31), 2**30, 5 * 10**7, -(5 * 10**7)]
    x, scales = np.array(numbers, I32)[:, None].repeat(24, 1), np.resize(scales, 24)
    module = program(lambda b, x: [requantize(Tensor(b, x), scales, -5, I8, bounds).value], x)
    wanted = [[as_phones_do(n, scale, -5, *bounds) for scale in scales] for n in numbers]
    assert "multiply_high(" in source_for(module, host())
    assert tinyiree.interpret(module, x).tolist() == tinyiree.compile(module)(x).tolist() == wanted


def test_one_word_of_terms_is_not_flipped_for_weights_that_are_an_argument():
    text = """func.func @main(%x: tensor<64x3xui8>, %w: tensor<3x8xui8>) -> tensor<64x8xi32> {
      %y = stablehlo.dot %x, %w : (tensor<64x3xui8>, tensor<3x8xui8>) -> tensor<64x8xi32>
      return %y : tensor<64x8xi32> }"""
    pipeline = tinyiree.default_pipeline().for_target(TARGETS["vpdpbusd"])
    assert "xor" not in str(pipeline.run(tinyiree.parse(text)))
    assert tinyiree.blame(text, pipeline=pipeline, device="python") is None
