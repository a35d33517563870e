"""Weights that a program stores in 8 or 16 bits are as narrow when it runs."""

from dataclasses import replace

import numpy as np
import pytest

import tinyiree
from tests.passes.decompose_support import program
from tinyiree.ir import Module
from tinyiree.ir.queries import summed_extents
from tinyiree.passes.decompose.notation import Tensor, total

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.integers(-100, 100, (70, 96))  # 70 outputs fill no whole number of panels
SCALES = 2.0 ** RANDOM.integers(-3, 1, (70, 1))


def constant_bytes(module):
    return sum(op["value"].nbytes for op in module["main"].body.walk() if "value" in op.attributes)


def constant(builder, array, dtype):
    return Tensor(builder, builder.constant(array.astype(dtype)))


@pytest.mark.parametrize(("rows", "dispatches"), [(1, 1), (5, 1), (200, 2)])
@pytest.mark.parametrize("dtype", ["int8", "float16"])
def test_a_product_reads_narrow_weights(dtype, rows, dispatches):
    def fill(builder, x):
        weights = (constant(builder, WEIGHTS, dtype).astype(x.dtype) - 3) * constant(
            builder, SCALES, x.dtype
        )
        return [builder.op("dot", x, weights.swap_axes(0, 1).value)]

    x = RANDOM.integers(-3, 4, (rows, 96)).astype("f4")
    module = program(fill, x)
    lowered = tinyiree.default_pipeline().until("flow").run(module)
    assert constant_bytes(lowered) < 1.9 * WEIGHTS.astype(dtype).nbytes
    assert sum(op.name == "flow.dispatch" for op in lowered.walk()) == dispatches
    np.testing.assert_array_equal(tinyiree.compile(module)(x), x @ ((WEIGHTS - 3) * SCALES).T)


def test_what_is_small_again_still_folds():
    def fill(builder):
        wide = constant(builder, WEIGHTS, "int8").astype(np.dtype("int32"))
        bias = constant(builder, WEIGHTS[0], "int8").astype(wide.dtype)
        return [total(wide - 3, [1]).value, (wide + 1).astype(np.dtype("int8")).value, bias.value]

    results = tinyiree.default_pipeline().until("input").run(program(fill))["main"].body.results
    for value, expected in zip(results, [(WEIGHTS - 3).sum(1), WEIGHTS + 1, WEIGHTS[0]]):
        np.testing.assert_array_equal(value.constant, expected)


def test_a_barrier_still_stops_folding():
    def fill(builder):
        hidden = constant(builder, WEIGHTS, "int8").apply("optimization_barrier")
        return [total(hidden.astype(np.dtype("int32")), [1]).value]

    simplified = tinyiree.default_pipeline().until("input").run(program(fill))
    assert simplified["main"].body.results[0].made_by("stablehlo.reduce")


@pytest.mark.parametrize("rows", [1, 5, 200])
@pytest.mark.parametrize(
    ("dtype", "low", "high", "bits"),
    [("int8", -128, 128, 8), ("int8", -8, 8, 4), ("uint8", 0, 16, 4), ("int4", -8, 8, 4)],
)
@pytest.mark.parametrize("outputs_first", [True, False])
def test_blocks_with_a_scale_and_a_zero_point_each(dtype, low, high, bits, rows, outputs_first):
    weights = RANDOM.integers(low, high, (192, 6, 32))
    scales, zeros = 2.0 ** RANDOM.integers(-3, 1, (192, 6)), RANDOM.integers(0, 4, (192, 6))
    wanted = ((weights - zeros[..., None]) * scales[..., None]).reshape(192, -1)

    def fill(builder, x):
        order, spread = ((0, 1, 2), [0, 1]) if outputs_first else ((1, 2, 0), [2, 0])
        wide = constant(builder, weights.transpose(order), dtype).astype(x.dtype)
        zero, scale = (
            constant(builder, each, type).astype(x.dtype).broadcast(wide.shape, spread)
            for each, type in ((zeros, "int8"), (scales, "float16"))
        )
        matrix = ((wide - zero) * scale).reshape(192, 192)
        return [builder.op("dot", x, (matrix.swap_axes(0, 1) if outputs_first else matrix).value)]

    x = RANDOM.integers(-3, 4, (rows, 192)).astype("f4")
    module = program(fill, x)
    lowered = tinyiree.default_pipeline().until("flow").run(module)
    assert constant_bytes(lowered) < 1.4 * (weights.size * bits // 8 + 3 * scales.size)
    if rows < 8:  # the scales are loaded in a loop of their own, and nothing is widened in memory
        [product] = (op for op in lowered.walk() if op.name == "stablehlo.einsum")
        assert summed_extents(product) == ([6, 32] if bits == 8 else [6, 8, 4])
        assert sum(op.name == "flow.dispatch" for op in lowered.walk()) == 1
    np.testing.assert_array_equal(tinyiree.compile(module)(x), x @ wanted.T)


def test_bf16_is_widened_in_the_kernel_for_any_rows_and_stored_once():
    def function(name, rows):
        def fill(builder, x):
            weights = constant(builder, WEIGHTS, "bfloat16").astype(x.dtype)
            return [builder.op("einsum", x, weights.value, einsum_config="ti,oi->to")]

        return replace(program(fill, np.ones((rows, 96), "f4"))["main"], name=name)

    compiled = tinyiree.compile(Module((function("decode", 1), function("prefill", 200))))
    [one], [other] = (graph.constants for graph in compiled._device.graphs.values())
    assert one is other and one.itemsize == 2 and len(compiled.kernel_files) == 2
    for name, rows in ("decode", 1), ("prefill", 200):
        x = RANDOM.integers(-3, 4, (rows, 96)).astype("f4")
        np.testing.assert_array_equal(compiled[name](x), x @ WEIGHTS.T)
