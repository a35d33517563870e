"""The f32 functions that kernels compute as polynomials, against the oracle in f64."""

import numpy as np
import pytest

import tinyiree
from tests.passes.decompose_support import one_op

LIMITS = np.finfo(np.float32)
# Where a result overflows or underflows, or a formula hands over to another.
EDGES = [0, LIMITS.smallest_subnormal, LIMITS.tiny, 2**-24, 0.5**0.5, 1, 2**0.5, 8, 10.1]
EDGES += [np.pi / 2, np.pi, 2 * np.pi, 16367173 * 2.0**72]  # the f32 nearest to a root of cosine
EDGES += [87.33655, 88.72284, 89, 103.27893, 103.97208, 105, LIMITS.max, np.inf, np.nan]


def sweep():
    """Bit patterns across all of f32, and the neighbours of each edge, with both signs."""
    spread = np.arange(0, 2**31, 4099, dtype=np.int32)
    near = np.float32(EDGES).view(np.int32)[:, None] + np.arange(-50, 51, dtype=np.int32)
    sizes = np.concatenate([spread, near.ravel()]).view(np.float32)
    return np.concatenate([sizes, -sizes])


@pytest.mark.parametrize(
    "name",
    [
        *("exponential", "exponential_minus_one", "log", "log_plus_one", "tanh"),
        *("sine", "cosine", "tan", "chlo.erf", "chlo.erfc", "exp2", "log2"),
    ],
)
def test_within_six_units_in_the_last_place(name):
    x = sweep()
    got = tinyiree.compile(one_op(name, x))(x)
    with np.errstate(all="ignore"):
        wide = x.astype(np.float64)
        exact = tinyiree.interpret(one_op(name, wide), wide)
        nearest = exact.astype(np.float32)
        close = np.abs(got - exact) <= 6 * np.spacing(np.abs(nearest))
    right = (close | (got == nearest)) & (np.signbit(got) == np.signbit(exact))
    wrong = ~np.where(np.isnan(exact), np.isnan(got), right)
    assert not wrong.any(), f"at {x[wrong][:4]}: {got[wrong][:4]}, not {exact[wrong][:4]}"
