"""The types and functions that WGSL lacks, against the oracle."""

import numpy as np
import pytest

import tinyiree
from tests.differential.cases import assert_equal
from tests.differential.families import BINARY, DIRECTIONS, UNARY
from tests.differential.test_edges import MORE, REAL, edges
from tests.differential.test_functions import sweep
from tests.passes.decompose_support import one_op, program
from tinyiree.ir.types import ELEMENT_TYPES, F64, kind

pytestmark = pytest.mark.usefixtures("gpu")
TINY = np.finfo(np.float32).tiny
TYPES = [dtype for dtype in REAL if dtype != F64]


def on_gpu(module, *arrays):
    return tinyiree.compile(module, device="webgpu")(*arrays)


def is_subnormal(x):
    """WGSL lets a device take these for zero."""
    return (x != 0) & (np.abs(x.astype(np.float64)) < TINY)


def slow(*names):
    return [pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", ["i1", *slow("i8", "ui16", "i32", "i64", "ui64", "f16", "f32")])
def test_every_pair_of_edges(name):
    dtype = ELEMENT_TYPES[name]

    def fill(builder, x, y):
        names = dict.fromkeys(f"{BINARY[kind(dtype)]} {MORE[kind(dtype)]}".split())
        return [
            *(builder.op(name, x, y) for name in names),
            *(builder.op(name, x) for name in UNARY[kind(dtype)].split()),
            *(builder.op("compare", x, y, comparison_direction=way) for way in DIRECTIONS),
            *(builder.convert(x, target) for target in TYPES),
        ]

    numbers = edges(dtype)
    numbers = numbers[~is_subnormal(numbers)]
    arrays = [each.ravel() for each in np.meshgrid(numbers, numbers)]
    module = program(fill, *arrays)
    for got, wanted in zip(on_gpu(module, *arrays), tinyiree.interpret(module, *arrays)):
        kept = ~(is_subnormal(wanted) & (got == 0))
        assert_equal(got[kept], wanted[kept])


def test_long_division_of_all_sizes():
    numbers = np.random.default_rng(0)
    x, y = numbers.integers(0, 2**64, (2, 100_000), np.uint64)
    x, y = (each >> numbers.integers(0, 64, x.size, np.uint64) for each in (x, y))
    y = np.maximum(y, 1)
    x[::3] -= x[::3] % y[::3]  # where a guess that is too small shows
    assert_equal(on_gpu(one_op("divide", x, y), x, y), x // y)


def assert_within(units, name, *arrays, floor=0.0):
    got = on_gpu(one_op(name, *arrays), *arrays)
    with np.errstate(all="ignore"):
        wide = [x.astype(np.float64) for x in arrays]
        exact = tinyiree.interpret(one_op(name, *wide), *wide)
        nearest = exact.astype(np.float32)
        close = np.abs(got - exact) <= units * np.spacing(np.abs(nearest)) + floor
        is_tiny = np.any([is_subnormal(x) for x in (*arrays, exact)], axis=0)
    wrong = ~(np.where(np.isnan(exact), np.isnan(got), close | (got == nearest)) | is_tiny)
    at = [x[wrong][:4] for x in arrays]
    assert not wrong.any(), f"{wrong.sum()} at {at}: {got[wrong][:4]}, not {exact[wrong][:4]}"


@pytest.mark.parametrize(
    "name",
    [
        *("exponential", "sine", "cbrt"),
        *slow("exponential_minus_one", "log", "log_plus_one", "tanh", "cosine", "tan"),
        *slow("chlo.erf", "chlo.erfc", "exp2", "log2", "logistic"),
    ],
)
def test_functions_are_within_six_units_in_the_last_place(name):
    assert_within(6, name, sweep())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["chlo.digamma", "chlo.bessel_i1e"])
def test_formulas_that_a_cpu_works_out_in_f64(name):
    assert_within(16, name, np.geomspace(1e-3, 1e3, 10_000, dtype=np.float32), floor=1e-6)


def test_lgamma():
    x = np.abs(sweep())
    assert_within(8, "chlo.lgamma", x)
    assert_within(8, "chlo.lgamma", -x, floor=2e-6)  # its terms cancel near its roots


@pytest.mark.parametrize(("name", "units"), [("power", 1), ("atan2", 4), ("remainder", 0)])
def test_functions_of_two_numbers(name, units):
    numbers = np.random.default_rng(0)
    special = np.meshgrid(*[edges(np.dtype(np.float32))] * 2)
    anything = numbers.choice(sweep(), (2, 20_000))
    usual = numbers.normal(size=(2, 20_000)) * [[3], [30]]
    near_one = [1 + numbers.normal(size=20_000) / 1000, numbers.normal(size=20_000) * 30_000]
    parts = zip(special, anything, usual, near_one)
    x, y = (np.concatenate([each.ravel() for each in part], dtype=np.float32) for part in parts)
    assert_within(units, name, x, y)


def test_powers_that_an_f32_holds_are_exact():
    x, y = (each.ravel() for each in np.meshgrid(np.arange(-15, 16), np.arange(7)))
    floats = x.astype(np.float32), y.astype(np.float32)
    assert_equal(on_gpu(one_op("power", *floats), *floats), (x**y).astype(np.float32))


def test_the_driver_may_not_take_floats_for_real_numbers():
    def fill(builder, x):
        zero, large = (builder.constant(np.full(4, each, np.float32)) for each in (0, 2**24))
        return [
            builder.op("subtract", builder.op("add", x, large), large),
            builder.op("subtract", x, x),
            builder.op("multiply", x, zero),
            builder.op("divide", zero, x),
            builder.op("compare", x, x, comparison_direction="EQ"),
        ]

    x = np.float32([0.25, np.inf, np.nan, 0])
    module = program(fill, x)
    assert_equal(on_gpu(module, x), tinyiree.interpret(module, x))


def test_constant_expressions_that_wgsl_would_reject():
    def fill(builder):
        def apply(name, dtype, *numbers):
            return builder.op(name, *(builder.constant(np.array(n, dtype)) for n in numbers))

        return [
            apply("divide", np.float32, 1, 0),
            apply("multiply", np.float32, 3.4028235e38, 2),
            apply("sqrt", np.float32, -1),
            apply("add", np.int32, 2**31 - 1, 1),
            apply("negate", np.int32, -(2**31)),
            apply("subtract", np.uint32, 0, 1),
            apply("divide", np.int32, 1, 0),
            apply("shift_left", np.int32, 1, 32),
        ]

    module = program(fill)
    unfolded = tinyiree.default_pipeline().without("simplify").without("simplify-packed")
    assert_equal(tinyiree.compile(module, unfolded, "webgpu")(), tinyiree.interpret(module))
