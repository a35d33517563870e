"""Programs that once went wrong in the passes or the kernels, and corners that break easily."""

import numpy as np
import pytest

import tinyiree
from tests.differential.cases import assert_equal
from tests.passes.decompose_support import program, sample, scalar_region
from tinyiree.ir import TensorType
from tinyiree.ir.types import F32
from tinyiree.target import host


def agrees(fill, *arrays, without=()):
    module, pipeline = program(fill, *arrays), tinyiree.default_pipeline()
    for name in without:
        pipeline = pipeline.without(name)
    compiled = tinyiree.compile(module, pipeline)
    assert_equal(compiled(*arrays), tinyiree.interpret(module, *arrays))
    return compiled


def total(builder, x, dimensions):
    zero, add = builder.full((), 0, x.dtype), scalar_region(builder, "add", x.dtype)
    return builder.op("reduce", x, zero, regions=[add], dimensions=dimensions)


def test_a_long_chain_of_views_and_arithmetic_is_split_into_kernels():
    def fill(builder, x):
        for _ in range(300):
            x = builder.op("add", x, 1)
            for axis in range(2):
                x = builder.op("reverse", x, dimensions=[axis])
        return x

    agrees(fill, sample((3, 5), "i4"))


def test_more_nested_loops_than_python_allows_are_refused():
    def summing(rank):
        return lambda builder, x: total(builder, x, range(rank))

    agrees(summing(21), sample((2,) * 21, "i1"))  # the last dimension runs along the lanes
    with pytest.raises(tinyiree.UnsupportedError, match="merge dimensions with a reshape"):
        agrees(summing(22), sample((2,) * 22, "i1"))


def test_sinking_a_transpose_that_moves_nothing_ends():
    def fill(builder, x):
        y = builder.op("transpose", x, permutation=[0, 1])
        return builder.op("subtract", builder.op("negate", y), y)

    agrees(fill, sample((2, 3), "i4"), without=["simplify"])


@pytest.mark.parametrize("size", [1, 5, 40])
def test_a_scatter_skips_only_the_elements_that_are_outside(size):
    def fill(builder, x, starts, updates):
        add = scalar_region(builder, "add", x.dtype)
        numbers = {"update_window_dims": [1], "scatter_dims_to_operand_dims": [0]}
        return builder.op(
            "scatter", x, starts, updates, regions=[add], index_vector_dim=1, **numbers
        )

    starts = np.array([-(2**63), -size, -1, 0, 1, size - 1, size, 2**63 - 1])
    agrees(fill, sample((size,), "i4"), starts, 1 + sample((len(starts), size), "i4"))


def test_a_divisor_and_an_index_may_be_masked_off():
    def fill(builder, x, y):
        rows = builder.op("divide", x, y)
        numbers = {"collapsed_slice_dims": [0], "start_index_map": [0], "index_vector_dim": 1}
        gathered = builder.op("gather", x, rows, slice_sizes=[1], **numbers)
        return builder.pad(rows, [3], [20], [1]), builder.pad(gathered, [-2], [7])

    agrees(fill, sample((19,), "i4") * 5, sample((19,), "i4", 1) - 2)


def test_complex_splats_and_empty_results():
    def fill(builder, z):
        splat, empty = builder.full((3,), 1 + 2j, z.dtype), builder.full((0,), 1, z.dtype)
        return splat, z, builder.op("add", z, 2j), empty, splat

    agrees(fill, sample((3,), "c8"))


def test_a_reducer_may_read_a_complex_argument():
    def fill(builder, x, z):
        def step(inner, a, b):
            return inner.op("maximum", inner.op("maximum", a, b), inner.op("imag", z))

        region = builder.region([TensorType((), F32)] * 2, step)
        return builder.op("reduce", x, builder.full((), -9, F32), regions=[region], dimensions=[0])

    agrees(fill, sample((5, 30), "f4"), np.array(9 + 1j, "c8"))


@pytest.mark.parametrize("length", [2, 67, 8192])
def test_a_kept_row_beside_a_buffer_that_is_overwritten(length):
    def fill(builder, x):
        y = builder.op("optimization_barrier", builder.op("negate", x))
        power = builder.op("power", y, 2)  # costly, and exact
        spread = builder.broadcast(total(builder, power, [1]), x.shape, [0])
        return builder.op("subtract", builder.op("add", power, y), spread)

    agrees(fill, sample((7, length), "i4").astype(F32))


def test_a_gather_from_a_scalar_repeats_it():
    text = """
    func.func @main(%x: tensor<f32>, %places: tensor<6x0xi32>) -> tensor<6xf32> {
      %y = "stablehlo.gather"(%x, %places) {
        dimension_numbers = #stablehlo.gather<index_vector_dim = 1>, slice_sizes = array<i64>
      } : (tensor<f32>, tensor<6x0xi32>) -> tensor<6xf32>
      return %y : tensor<6xf32>
    }"""
    assert tinyiree.compile(text)(np.float32(2), np.zeros((6, 0), np.int32)).tolist() == [2] * 6


@pytest.mark.skipif(not host().has("avx2"), reason="this CPU cannot run AVX2")
@pytest.mark.parametrize("dtype", ["f8", "i8", "f4"])
def test_a_load_of_which_half_a_vector_is_always_masked_off(dtype):
    def fill(builder, x, filler):
        pads = [builder.pad(x, [1, low], [1, 8 - low], filler=filler) for low in (1, 4, 5, 7)]
        return [builder.op("add", padded, padded) for padded in pads]

    arrays = np.arange(1, 376).reshape(25, 15).astype(dtype), np.array(-7, dtype)
    pipeline = tinyiree.default_pipeline().for_target("avx2")
    results = tinyiree.compile(program(fill, *arrays), pipeline)(*arrays)
    for low, result in zip((1, 4, 5, 7), results):
        assert (result == 2 * np.pad(arrays[0], [(1, 1), (low, 8 - low)], constant_values=-7)).all()
