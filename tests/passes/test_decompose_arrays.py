"""Decompositions of ops on whole arrays, against the oracle."""

import itertools

import numpy as np
import pytest

from tests.passes.decompose_support import (
    assert_close,
    assert_same_meaning,
    lowered,
    one_op,
    program,
    run,
    sample,
    scalar_region,
)
from tinyiree.ir import TensorType
from tinyiree.ir.parser import parse


def window_program(x, initial, body="add", dtype=None, **attributes):
    def fill(builder, *values):
        region = scalar_region(builder, body, dtype or x.dtype)
        return builder.ops("reduce_window", *values, regions=[region], **attributes)

    return program(fill, x, initial)


@pytest.mark.parametrize("seed", range(40))
def test_reduce_window_with_every_attribute(seed):
    draw = np.random.default_rng(seed).integers
    rank = seed % 4
    x, initial = sample(draw(2, 6, rank), "i4"), np.array(seed % 3, "i4")
    names = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
    attributes = {name: draw(1, 4, rank).tolist() for name in names}
    padding = draw(-1, 4, (rank, 2)).tolist()
    module = window_program(x, initial, padding=padding, **attributes)
    assert_same_meaning(module, x, initial)


@pytest.mark.parametrize("width, stride, dilation", [(256, 1, 1), (301, 1, 1), (333, 2, 2)])
def test_long_windows(width, stride, dilation):
    x, initial = sample([3, 1500, 4], "i4"), np.array(7, "i4")
    module = window_program(
        x,
        initial,
        window_dimensions=[2, width, 1],
        window_strides=[1, stride, 2],
        window_dilations=[1, dilation, 1],
        padding=[(0, 1), (width - 1, 0), (0, 0)],
    )
    assert not any(op.name == "tinyiree.windows" for op in lowered(module).walk())
    assert_same_meaning(module, x, initial)


def test_a_long_cumsum_is_short_and_accurate():
    x, zero = np.full(200_000, 0.1, "f4"), np.array(0, "f4")
    module = window_program(x, zero, window_dimensions=[x.size], padding=[(x.size - 1, 0)])
    module = lowered(module)
    assert sum(op.result.size for op in module.walk()) < 150 * x.size
    assert_close(*run(module, x, zero), np.cumsum(x, dtype="f8").astype("f4"), ulps=8)


def test_bodies_that_promote():
    x, zero = np.full(6, 100, "i1"), np.array(0, "i1")
    module = window_program(x, zero, dtype="i4", window_dimensions=[3])
    assert run(lowered(module), x, zero)[0].tolist() == [300] * 4


@pytest.mark.parametrize("seed", range(30))
def test_select_and_scatter(seed):
    draw = np.random.default_rng(seed).integers
    rank, direction = seed % 3, ("GE", "GT", "LE")[seed // 3 % 3]
    shape, window, strides = draw(3, 9, rank), draw(1, 7, rank), draw(1, 4, rank)
    padding = draw(-1, 4, (rank, 2))
    counts = np.maximum((shape + padding.sum(1) - window) // strides + 1, 0)
    x, source, initial = sample(shape, "i4").astype("f4"), sample(counts, "i4"), np.array(2, "f4")
    x, source = np.where(x == 3, np.nan, x).astype("f4"), source.astype("f4")

    def fill(builder, *values):
        select = scalar_region(builder, "compare", "f4", comparison_direction=direction)
        return builder.ops(
            "select_and_scatter",
            *values,
            regions=[select, scalar_region(builder, "add", "f4")],
            window_dimensions=window.tolist(),
            window_strides=strides.tolist(),
            padding=padding.tolist(),
        )

    assert_same_meaning(program(fill, x, source, initial), x, source, initial)


@pytest.mark.parametrize("k", [0, 1, 7])
def test_top_k(k):
    x = np.array([[1, np.nan, -0.0, 0, 1, -np.inf, 0], [3, 3, 3, 2, 5, 3, 3]], "f4")
    assert_same_meaning(one_op("chlo.top_k", x, k=k), x)


@pytest.mark.parametrize("name, count", [("inference", 4), ("training", 2), ("grad", 3)])
@pytest.mark.parametrize("axis", [0, 2])
def test_batch_norm(name, count, axis):
    x = sample([3, 4, 5], "f4")
    rest = [abs(sample([x.shape[axis]], "f4", seed)) + 1 for seed in range(count)]
    arrays = [x, *rest, *([sample(x.shape, "f4", 9)] if name == "grad" else [])]
    module = one_op(f"batch_norm_{name}", *arrays, epsilon=0.01, feature_index=axis)
    assert_same_meaning(module, *arrays, ulps=8, of_largest=True)


@pytest.mark.parametrize(
    "lengths",
    [(1,), (2,), (7,), (67,), (105,), (134,), (1000,), (8192,), (40000,), (3, 70, 4), (67, 33)],
)
@pytest.mark.parametrize("real, complex", [("f4", "c8"), ("f8", "c16")])
def test_fft(lengths, real, complex):
    shape, half = (2, *lengths), (2, *lengths[:-1], lengths[-1] // 2 + 1)
    z = sample(shape, complex)
    inputs = {"FFT": z, "IFFT": z, "RFFT": sample(shape, real), "IRFFT": sample(half, complex)}
    for fft_type, x in inputs.items():
        module = one_op("fft", x, fft_type=fft_type, fft_length=lengths)
        assert_same_meaning(module, x, ulps=8, of_largest=True)


def test_fft_of_a_large_prime_length_holds_no_large_matrix():
    z = sample([10007], "c8")
    module = lowered(one_op("fft", z, fft_type="FFT", fft_length=z.shape))
    padded = 4 * z.size  # at most, and the real and imaginary parts share a tensor
    assert max(op.result.size for op in module.walk()) < 2 * padded
    assert_close(*run(module, z), np.fft.fft(z), ulps=8, of_largest=True)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("dtype", ["f2", "f8", "c8"])
@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (2, 5, 5)])
def test_cholesky_reads_one_triangle(lower, dtype, shape):
    root = sample(shape, dtype)
    a = (root @ root.conj().swapaxes(-1, -2) + 3 * np.eye(shape[-1])).astype(dtype)
    unread = np.triu(np.ones(shape, bool), 1)
    a[unread if lower else unread.swapaxes(-1, -2)] = np.nan
    assert_same_meaning(one_op("cholesky", a, lower=lower), a, ulps=8, of_largest=True)


@pytest.mark.parametrize("lower, dtype", [(True, "f8"), (False, "c8")])
def test_cholesky_in_panels(lower, dtype):
    root = sample([2, 130, 130], dtype)
    a = (root @ root.conj().swapaxes(-1, -2) / 130 + np.eye(130)).astype(dtype)
    module = one_op("cholesky", a, lower=lower)
    assert sum(op.name == "stablehlo.while" for op in lowered(module).walk()) == 3
    assert_same_meaning(module, a, ulps=8, of_largest=True)
    a[:, 63, 63] = -1  # the last pivot of the first panel
    assert_same_meaning(module, a)


def test_cholesky_of_matrices_that_are_not_positive_definite():
    a = np.array([np.diag(diagonal) for diagonal in ([1, 4], [1, -1], [0, 1], [1, 0])], "f4")
    assert_same_meaning(one_op("cholesky", a, lower=True), a)


@pytest.mark.parametrize("transpose", ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])
@pytest.mark.parametrize("left, lower, unit", list(itertools.product([True, False], repeat=3)))
def test_triangular_solve(transpose, left, lower, unit):
    a = sample([2, 4, 4], "c16") + 4 * np.eye(4)
    unread = np.triu(np.ones((4, 4), bool), 0 if unit else 1)
    a[:, unread if lower else unread.T] = np.nan
    b = sample([2, 4, 3] if left else [2, 3, 4], "c16", 1)
    attributes = {"left_side": left, "lower": lower, "unit_diagonal": unit}
    module = one_op("triangular_solve", a, b, transpose_a=transpose, **attributes)
    assert_same_meaning(module, a, b, ulps=16, of_largest=True)


@pytest.mark.parametrize("algorithm, words", [("THREE_FRY", 2), ("PHILOX", 3), ("DEFAULT", 2)])
@pytest.mark.parametrize(
    "shape, dtype",
    [((), "u4"), ((0,), "u4"), ((3, 5), "u4"), ((3, 4, 2), "u1"), ((7,), "u8"), ((), "u8")],
)
def test_random_bits(algorithm, words, shape, dtype):
    state = np.array([0x0123456789ABCDEF, 2**64 - 2, 5][:words], "u8")  # the counter will wrap
    types = [TensorType(state.shape, state.dtype), TensorType(shape, np.dtype(dtype))]
    module = one_op("rng_bit_generator", state, types=types, rng_algorithm=algorithm)
    assert_same_meaning(module, state)


@pytest.mark.parametrize("algorithm", ["RNG_THREE_FRY", "RNG_DEFAULT"])
def test_random_bits_match_xla(algorithm):
    jax = pytest.importorskip("jax")
    key, algorithm = np.array([1, 2, 3, 4], "u4"), getattr(jax.lax.RandomAlgorithm, algorithm)
    generate = jax.jit(lambda key: jax.lax.rng_bit_generator(key, (3, 7), algorithm=algorithm))
    module = lowered(parse(generate.lower(key).as_text()))
    for got, want in zip(run(module, key), generate(key), strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("body", ["add", "multiply", "maximum"])
def test_complex_reduce_and_scatter(body):
    z, one, indices = sample([4], "c8"), np.array(1, "c8"), np.array([2, 0, 2, 9], "i4")

    def fill(builder, z, one, indices):
        initial = one if body == "multiply" else builder.like(one, 0 if body == "add" else -np.inf)
        regions = [scalar_region(builder, body, "c8") for _ in range(2)]
        reduced = builder.op("reduce", z, initial, regions=regions[:1], dimensions=[0])
        layout = {"inserted_window_dims": [0], "scatter_dims_to_operand_dims": [0]}
        return reduced, builder.op(
            "scatter", z, indices, z, regions=regions[1:], index_vector_dim=1, **layout
        )

    module = program(fill, z, one, indices)
    assert_same_meaning(module, z, one, indices, ulps=4)
    sums = [op for op in lowered(module).walk() if op.name == "stablehlo.reduce"]
    assert len(sums) == (2 if body == "add" else 1)


def test_complex_sort():
    keys, z = sample([9], "i4"), sample([9], "c8")

    def by_imaginary_part(inner, _, __, a, b):
        return inner.op(
            "compare", inner.op("imag", a), inner.op("imag", b), comparison_direction="LT"
        )

    def fill(builder, *values):
        types = [TensorType((), value.dtype) for value in values for _ in range(2)]
        comparator = builder.region(types, by_imaginary_part)
        return builder.ops("sort", *values, regions=[comparator], dimension=0)

    assert_same_meaning(program(fill, keys, z), keys, z)
