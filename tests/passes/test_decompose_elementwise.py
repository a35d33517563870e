"""Elementwise decompositions, real and complex, against the oracle and NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from tests.passes.decompose_support import (
    COMPLEX,
    FLOATS,
    assert_close,
    assert_same_meaning,
    lowered,
    one_op,
    run,
    sample,
)
from tinyiree.ir import TensorType

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def edge_values(dtype):
    limits = ml_dtypes.finfo(dtype)
    eps, overflow = float(limits.eps), np.log(float(limits.max))
    sizes = [0, limits.smallest_subnormal, limits.tiny, 1e-10, 1e-4, 0.3, 0.5 - eps / 4, 0.5]
    sizes += [1 - eps / 2, 1, 1 + eps, 1.5, 2.5, 7.3, 17.9, 18.1, overflow + 0.5, 1 / eps + 1]
    sizes += [1e12, 1e30, limits.max, np.inf, np.nan]
    sizes = np.array([float(size) for size in sizes])
    return np.concatenate([sizes, -sizes]).astype(dtype)


def pairs(values):
    return np.repeat(values, values.size), np.tile(values, values.size)


def plane(parts, dtype):
    return np.array([complex(x, y) for x, y in itertools.product(parts, parts)], dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", ["sign", "is_finite", "round_nearest_afz", "chlo.square"])
def test_exact_functions_give_the_same_bits(name, dtype):
    x = edge_values(dtype)
    module = one_op(name, x)
    (got,), (want,) = run(lowered(module), x), run(module, x)
    assert_close(got, want)
    assert got[want == 0].tobytes() == want[want == 0].tobytes()  # the signs of zeros


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    "name",
    [
        *("rsqrt", "exp2", "log2"),
        *(f"chlo.{name}" for name in ("asin", "acos", "atan", "tan", "sinh", "cosh")),
        *(f"chlo.{name}" for name in ("asinh", "acosh", "atanh", "bessel_i1e")),
    ],
)
def test_real_functions(name, dtype):
    x = np.concatenate([edge_values(dtype), sample([200], dtype)])
    assert_same_meaning(one_op(name, x), x, ulps=8 if dtype.itemsize > 2 else 1)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_logistic(dtype):
    x = np.array([-np.inf, -1e4, -80, -3, 0, 1e-9, 5, 200, np.inf, np.nan]).astype(dtype)
    assert_same_meaning(one_op("logistic", x), x, ulps=2)


def test_erf_inv_in_f64_is_accurate_up_to_the_last_float_below_one():
    near_one = 1 - 2.0 ** -np.arange(1, 54)
    x = np.concatenate([edge_values(np.float64), near_one, -near_one, np.linspace(-1, 1, 101)])
    assert_same_meaning(one_op("chlo.erf_inv", x), x, ulps=4)


def test_erf_inv_in_f32_matches_xla():
    jax = pytest.importorskip("jax")
    if "chlo.erf_inv" not in jax.jit(jax.lax.erf_inv).lower(0.5).as_text():
        pytest.skip("this JAX writes out a formula of its own, and never runs XLA's")
    near_one = 1 - 2.0**-24 * np.arange(3000)
    x = np.concatenate([np.linspace(-1, 1, 20001), near_one, [2, np.nan]]).astype(np.float32)
    (got,) = run(lowered(one_op("chlo.erf_inv", x)), x)
    np.testing.assert_allclose(got, jax.lax.erf_inv(x), rtol=2e-6)


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=str)
def test_gamma_family(dtype):
    x = np.array([-40.3, -11.5, -3, -0.75, 0, 1e-8, 0.5, 1, 3.25, 60, 1e6, np.inf, np.nan], dtype)
    assert_same_meaning(one_op("chlo.digamma", x), x, ulps=64)
    for name, orders in [("chlo.zeta", [0.5, 1, 2, 2.5, 4, 20]), ("chlo.polygamma", [0, 1, 3, 9])]:
        order, at = (each.ravel() for each in np.meshgrid(np.array(orders, dtype), x))
        assert_same_meaning(one_op(name, order, at), order, at, ulps=256)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_next_after_and_total_order(dtype):
    x, y = pairs(edge_values(dtype))
    assert_same_meaning(one_op("chlo.next_after", x, y), x, y)
    for direction in ("EQ", "NE", "LT", "LE", "GT", "GE"):
        module = one_op("compare", x, y, comparison_direction=direction, compare_type="TOTALORDER")
        assert_same_meaning(module, x, y)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("exponent, mantissa", [(5, 10), (8, 7), (4, 3), (1, 0), (2, 60), (20, 1)])
def test_reduce_precision(dtype, exponent, mantissa):
    x = np.concatenate([edge_values(dtype), sample([200], dtype)])
    module = one_op("reduce_precision", x, exponent_bits=exponent, mantissa_bits=mantissa)
    assert_same_meaning(module, x)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "u4", "i8", "u8"])
def test_mulhi(dtype):
    limits = np.iinfo(dtype)
    values = [limits.min, limits.min // 3, 0, 1, limits.max // 5, limits.max]
    x, y = pairs(np.array(values, dtype))
    (got,) = run(lowered(one_op("chlo.mulhi", x, y)), x, y)
    assert got.tolist() == [a * b >> limits.bits for a, b in zip(x.tolist(), y.tolist())]


@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
@pytest.mark.parametrize("dtype", ["?", "i1", "f4", "c8"])
def test_scalar_bounds_and_predicates(shape, dtype):
    x, y, low = sample(shape, dtype), sample(shape, dtype, 1), sample((), dtype, 2)
    assert_same_meaning(one_op("clamp", low, x, y), low, x, y)
    assert_same_meaning(one_op("select", np.array(True), x, y), np.array(True), x, y)


@pytest.mark.parametrize(
    "narrow, wide, pieces",
    [("?", "u1", 8), ("?", "f8", 64), ("i1", "i4", 4), ("f2", "f8", 4), ("c8", "c16", 2)],
)
@pytest.mark.parametrize("shape", [(), (0,), (3, 2)])
def test_bitcast_between_widths(narrow, wide, pieces, shape):
    x = sample((*shape, pieces), narrow)
    together = one_op("bitcast_convert", x, types=[TensorType(shape, np.dtype(wide))])
    assert_same_meaning(together, x)
    (y,) = run(together, x)
    apart = one_op("bitcast_convert", y, types=[TensorType(x.shape, x.dtype)])
    assert_close(*run(lowered(apart), y), x)


# NumPy follows C's rules for infinities and branch cuts in these.
C_FUNCTIONS = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exponential": np.exp,
    "log": np.log,
    "sine": np.sin,
    "cosine": np.cos,
    "tan": np.tan,
    "tanh": np.tanh,
    "chlo.sinh": np.sinh,
    "chlo.cosh": np.cosh,
    **{f"chlo.a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan")},
    **{f"chlo.a{name}": getattr(np, f"arc{name}") for name in ("sinh", "cosh", "tanh")},
}


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
@pytest.mark.parametrize("name", C_FUNCTIONS)
def test_complex_functions_on_cuts_and_at_extremes(name, dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.tiny, 1e-9, 0.4, 1 - limits.eps, 1, 1.7, 30, np.log(limits.max) + 0.8]
    sizes += [1e15, limits.max / 1.5]
    z = plane([sign * float(size) for size in sizes for sign in (1, -1)], dtype)
    z = np.append(z, [complex(x, y) for x in (np.inf, -np.inf) for y in (0, 2)]).astype(dtype)
    want = C_FUNCTIONS[name](z.astype(np.complex128))
    (got,) = run(lowered(one_op(name, z)), z)
    want = want.astype(got.dtype)
    finite = np.isfinite(want)
    assert_close(got[finite], want[finite], ulps=6)
    assert not np.isfinite(got[~finite]).any()


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
@pytest.mark.parametrize(
    "name",
    [
        *("sign", "negate", "rsqrt", "cbrt", "logistic", "exponential_minus_one", "log_plus_one"),
        *("chlo.conj", "chlo.square", "real", "imag", "exp2", "log2"),
    ],
)
def test_other_complex_functions(name, dtype):
    z = np.concatenate([sample([100], dtype), sample([20], dtype) * 1e-12])
    assert_same_meaning(one_op(name, z), z, ulps=16)


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide", "power", "atan2"])
def test_complex_arithmetic(name, dtype):
    z, w = sample([100], dtype), sample([100], dtype, 1)
    assert_same_meaning(one_op(name, z, w), z, w, ulps=32)


def test_complex_division_neither_overflows_nor_underflows():
    z, w = pairs(plane([0, 1e-30, -1, 3e38], np.complex64)[1:])
    want = (z.astype(np.complex128) / w).astype(np.complex64)
    (got,) = run(lowered(one_op("divide", z, w)), z, w)
    assert_close(got[np.isfinite(want)], want[np.isfinite(want)], ulps=4)


def test_complex_order_and_powers_of_zero():
    z, w = pairs(plane([-1, 0, 2, np.nan], np.complex64))
    for name in ("maximum", "minimum"):
        assert_same_meaning(one_op(name, z, w), z, w)
    for direction in ("EQ", "NE"):
        assert_same_meaning(one_op("compare", z, w, comparison_direction=direction), z, w)
    z, w = pairs(plane([-1, 0, 2], np.complex64))
    for direction in ("LT", "LE", "GT", "GE"):
        assert_same_meaning(one_op("compare", z, w, comparison_direction=direction), z, w)
    assert_same_meaning(one_op("power", z, w), z, w, ulps=8)


@pytest.mark.parametrize("other", ["?", "u1", "f2", "f8", "c16"])
def test_convert_to_and_from_complex(other):
    z, x = plane([0, 1.5, 300], np.complex64), sample([5], other)
    assert_same_meaning(one_op("convert", z, types=[TensorType(z.shape, x.dtype)]), z)
    assert_same_meaning(one_op("convert", x, types=[TensorType(x.shape, z.dtype)]), x)
