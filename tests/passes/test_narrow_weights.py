"""Weights that a program stores in 8 or 16 bits are as narrow when it runs."""

import numpy as np
import pytest

import tinyiree
from tests.passes.decompose_support import program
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
