"""What JAX prints must give in the interpreter what it gives in XLA."""

from functools import partial

import numpy as np
import pytest

import tinyiree
from tests.ir.ops.support import assert_same, one_op, sample, tensor
from tinyiree.ir.types import BF16, F16, F32

jax = pytest.importorskip("jax")
lax, jnp = jax.lax, jax.numpy
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(autouse=True)
def wide_types():
    with jax.enable_x64():
        yield


def agrees(function, *arguments, tolerance=2e-5):
    # For a CPU, JAX prints calls to LAPACK in place of linear algebra.
    lowered = (
        jax.jit(function, keep_unused=True).trace(*arguments).lower(lowering_platforms=("tpu",))
    )
    results = tinyiree.interpret(lowered.as_text(), *arguments)
    expected = jax.tree.leaves(jax.jit(function)(*arguments))
    for got, wanted in zip(jax.tree.leaves(results), expected, strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        if got.dtype.kind in "iub" or not tolerance:
            assert_same(got, np.asarray(wanted))
        else:
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


SPECIAL = np.array([0, -0.0, 0.3, -0.7, 1, -1, 2, -2, 2.5, -3.5, 11, np.inf, -np.inf, np.nan], F32)
ANALYTIC = "sqrt rsqrt exp expm1 log log1p logistic sin cos tan tanh asin acos atan sinh cosh"
ANALYTIC += " asinh acosh atanh square sign abs"


@pytest.mark.parametrize("names", [ANALYTIC, "cbrt erf erfc erf_inv lgamma digamma bessel_i1e"])
def test_real_functions(names):
    agrees(lambda x: [getattr(lax, name)(x) for name in names.split()], SPECIAL)


def test_complex_functions():
    names = [*ANALYTIC.split(), "conj", "real", "imag"]
    agrees(lambda x: [getattr(lax, name)(x) for name in names], sample((20,), "c8"))


@pytest.mark.parametrize("name", ["pow", "atan2", "rem", "zeta", "polygamma"])
def test_functions_of_two_arguments(name):
    finite = SPECIAL[np.isfinite(SPECIAL)] if name in ("zeta", "polygamma") else SPECIAL
    first = finite[finite >= 1] if name == "zeta" else finite  # below 1, the series diverges
    x, y = np.meshgrid(first, finite)
    # At digamma's pole, JAX 0.10 gives NaN, JAX 0.12 gives -inf, and SciPy follows the sign of 0.
    is_agreed = (x != 0) | (y != 0) | (name != "polygamma")
    agrees(getattr(lax, name), x[is_agreed], y[is_agreed], tolerance=2e-4)


@pytest.mark.parametrize("dtype", [F16, BF16, F32], ids=str)
def test_bit_exact_float_ops(dtype):
    x = np.concatenate([sample((200,)) * 10 ** np.linspace(-3, 4, 200), SPECIAL[2:]]).astype(dtype)
    formats = [(5, 10), (4, 3), (2, 1), (8, 7), (1, 2), (11, 52)]
    agrees(lambda x: [lax.reduce_precision(x, *format) for format in formats], x, tolerance=0)
    agrees(lambda x, y: (lax.nextafter(x, y), lax.top_k(x, 9)), x, x[::-1], tolerance=0)


@pytest.mark.parametrize("seed", range(16))
def test_convolution(seed):
    random = np.random.default_rng(seed)
    spatial = seed % 4
    feature_groups, batch_groups = [(1, 1), (2, 1), (1, 2), (3, 1)][seed // 4]
    layouts = [tuple(random.permutation(spatial + 2).tolist()) for _ in range(3)]
    image = [2 * batch_groups, 2 * feature_groups, *random.integers(4, 8, spatial)]
    kernel = [6, 2, *random.integers(1, 4, spatial)]
    x, w = (sample(np.take(s, np.argsort(layout))) for s, layout in zip((image, kernel), layouts))
    strides, left, right = random.integers(1, 3, (3, spatial)).tolist()
    padding = random.integers(-1, 3, (spatial, 2)).tolist()
    numbers = lax.ConvDimensionNumbers(*layouts)
    details = strides, padding, left, right, numbers, feature_groups, batch_groups
    agrees(lambda x, w: lax.conv_general_dilated(x, w, *details), x, w)


def max_pool(x):
    return lax.reduce_window(x, -np.inf, lax.max, (2, 3), (2, 1), ((1, 0), (1, 2)))


def dilated_sum(x):
    return lax.reduce_window(x, 0.0, lax.add, (2, 2), (1, 2), ((0, 1), (2, 0)), (2, 1), (1, 3))


def window_at(x, start):
    return lax.dynamic_slice(x, (start,), (2,))


def positive_definite(x):
    return x @ x.conj().mT + 3 * np.eye(x.shape[-1], dtype=x.dtype)


X, ROWS = sample((5, 6)), np.array([3, -2, 0, 9, 3])
PROGRAMS = {
    "pooling": (lambda x: (max_pool(x), dilated_sum(x), lax.cummax(x, 1)), X),
    "pooling gradient": (jax.grad(lambda x: (max_pool(x) ** 2).sum()), X.round()),
    "argmax": (lambda x: (x.argmax(0), x.argmin()), sample((40, 30)).round()),
    "sort": (lambda x: (jnp.sort(x), jnp.argsort(x, descending=True)), SPECIAL),
    "sort by two keys": (lambda x: lax.sort((x > 0, x), 0, num_keys=2), X),
    "batched gather": (jax.vmap(window_at), X, ROWS),
    "batched gather across": (jax.vmap(window_at, (1, 0), 1), X.T, ROWS),
    "batched scatter": (jax.vmap(jax.grad(lambda x, i: window_at(x, i).prod())), X, ROWS % 5),
    "scatters": (lambda x, i: (x.at[i].max(-x), x.at[i, 1:4].mul(x[:, :3])), X, ROWS),
    "empty": (lambda x: (x.T @ x, x.sum(0), x.max(1), jnp.pad(x, 1)), X[:0]),
    "products": (partial(jnp.einsum, "abcd,dbea->ebc"), sample((2, 3, 4, 5)), sample((5, 3, 6, 2))),
    "narrow products": (partial(lax.dot, preferred_element_type="i4"), *[sample((4, 4), "u1")] * 2),
    "boolean products": (lambda x: (x > 1) @ (x > 0).T, X),
    "real transforms": (lambda x: (jnp.fft.rfft2(x), jnp.fft.irfft2(x + 1j, (5, 11))), X),
    "complex transforms": (lambda x: (jnp.fft.fftn(x), jnp.fft.ifft(x)), sample((2, 3, 5), "c8")),
    "cholesky": (lax.linalg.cholesky, positive_definite(sample((2, 4, 4), "c8"))),
    "cholesky that fails": (lax.linalg.cholesky, np.diag([1.0, -1.0, 1.0])),
    "bitcasts": (lambda x: (lax.bitcast_convert_type(x, "u1"), x.view("i8")), X),
    "control": (
        lambda x, i: lax.scan(lambda c, k: (lax.switch(k, [jnp.sin, abs], c), c), x, i),
        X,
        ROWS,
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    agrees(*PROGRAMS[name])


def test_triangular_solve_in_every_variant():
    names = ["left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal"]
    variants = [dict(zip(names, map(bool, flags))) for flags in np.ndindex((2,) * 5)]
    a, b = positive_definite(sample((2, 3, 3), "c16")), sample((2, 3, 3), "c16", 1)
    agrees(lambda a, b: [lax.linalg.triangular_solve(a, b, **each) for each in variants], a, b)


@pytest.mark.parametrize(
    "algorithm, words", [("THREE_FRY", 2), ("DEFAULT", 2), ("PHILOX", 2), ("PHILOX", 3)]
)
@pytest.mark.parametrize(
    "shape, dtype", [((), "u4"), ((3, 5, 3), "u4"), ((3, 2, 6), "u1"), ((3, 3), "u8"), ((0,), "u2")]
)
def test_random_bits_equal_xlas(algorithm, words, shape, dtype):
    from jax.extend.backend import get_backend, get_compile_options

    state = np.array([0x123456789ABCDEF, 2**64 - 2, 7][:words], "u8")  # the counter will carry
    types = [tensor(state.shape, "u8"), tensor(shape, dtype)]
    module = one_op("rng_bit_generator", state, types=types, rng_algorithm=algorithm)
    backend = get_backend("cpu")
    program = backend.compile_and_load(
        str(module), backend.devices()[:1], get_compile_options(1, 1)
    )
    for got, expected in zip(
        tinyiree.interpret(module, state), program.execute([jnp.array(state)])
    ):
        assert_same(got, np.asarray(expected))


def test_conversion_to_bf16_rounds_through_f32():
    just_above_a_tie = np.array([2**30 + 2**22 + 1])
    agrees(lambda x: (x.astype(BF16), x.astype("f8").astype(BF16)), just_above_a_tie, tolerance=0)
