"""`fma` rounds once, and `exp2` and `log2` are exact on powers of two."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import tinyiree
from tests.passes.decompose_support import FLOATS, lowered, one_op

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def hard_triples(dtype, count=1500):
    """Every triple of edges; sums that cancel; ties; and products at each end of the range."""
    limits, random = ml_dtypes.finfo(dtype), np.random.default_rng(0)
    edges = [0, limits.smallest_subnormal, limits.tiny, 1, 1.5, limits.max, np.inf, np.nan]
    edges = [sign * float(edge) for edge in edges for sign in (1, -1)]
    triples = [[each.ravel() for each in np.meshgrid(edges, edges, edges)]]

    def near(power, bits):
        digits = random.integers(2**bits, 2 ** (bits + 1), count) * random.choice([-1, 1], count)
        return np.ldexp(digits / 2**bits, power + random.integers(-3, 4, count))

    for power in (0, limits.maxexp, limits.minexp, limits.minexp - limits.nmant):
        for bits in (limits.nmant, limits.nmant // 2 + 1):
            a, b = near(power // 2, bits), near(power // 2, bits)
            anywhere = random.integers(limits.minexp - limits.nmant, limits.maxexp, count)
            triples += [(a, b, c) for c in (-a * b, near(power, bits), near(anywhere, bits))]
    return [np.concatenate(parts).astype(dtype) for parts in zip(*triples)]


def assert_same_bits(got, want):
    same = (got.view(f"u{got.itemsize}") == want.view(f"u{got.itemsize}")) | (
        np.isnan(got) & np.isnan(want)
    )
    assert same.all(), f"at {np.flatnonzero(~same)[:4]}: {got[~same][:4]}, not {want[~same][:4]}"


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_no_float_is_nearer_than_the_oracles_fma(dtype):
    arrays = hard_triples(dtype, 60)
    result = tinyiree.interpret(one_op("fma", *arrays), *arrays)
    neighbours = [np.nextafter(result, dtype.type(end)) for end in (-np.inf, np.inf)]
    rows = np.stack([*arrays, result, *neighbours], 1).astype(np.float64)
    is_odd, finite = result.view(f"u{dtype.itemsize}") % 2, np.isfinite(rows).all(1)
    for row, odd in zip(rows[finite].tolist(), is_odd[finite]):
        a, b, c, *candidates = map(Fraction, row)
        ours, *others = (abs(a * b + c - each) for each in candidates)
        assert ours < min(others) or (ours == min(others) and not odd)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_kernels_give_the_oracles_bits_for_fma(dtype):
    arrays = hard_triples(dtype)
    module = one_op("fma", *arrays)
    assert_same_bits(tinyiree.compile(module)(*arrays), tinyiree.interpret(module, *arrays))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_whole_powers_of_two_are_exact(dtype):
    limits = ml_dtypes.finfo(dtype)
    whole = np.arange(limits.minexp - limits.nmant, limits.maxexp)
    exponents, powers = whole.astype(dtype), np.ldexp(1.0, whole).astype(dtype)
    assert_same_bits(tinyiree.interpret(lowered(one_op("exp2", exponents)), exponents), powers)
    assert_same_bits(tinyiree.interpret(lowered(one_op("log2", powers)), powers), exponents)
