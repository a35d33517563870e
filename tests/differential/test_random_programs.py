"""Short runs on random programs. `long_run.py` does the long ones."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tinyiree
from tests.differential.cases import assert_equal, check_kernels, draw_case
from tests.differential.long_run import run

# Hypothesis makes each of the generator's choices, so it can shrink a program that fails.
programs = st.randoms(use_true_random=False).map(draw_case)
seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


@settings(seeded, max_examples=60)
@given(programs)
def test_kernels_agree_with_the_interpreter(case):
    check_kernels(case)


def test_kernels_agree_on_evenly_drawn_programs():
    """Hypothesis favours simple choices. These programs are larger."""
    assert run(range(100)) == (100, [])


def test_kernels_agree_on_quantized_programs():
    assert run(range(12), narrow=True) == (12, [])


@pytest.mark.slow
def test_kernels_agree_on_more_quantized_programs():
    assert run(range(12, 80), narrow=True) == (68, [])


@settings(seeded, max_examples=100)
@given(programs)
def test_passes_keep_the_meaning_and_print_what_parses(case):
    lowered = tinyiree.default_pipeline().run(tinyiree.parse(case.text))
    assert_equal(*(tinyiree.interpret(text, *case.arguments) for text in (str(lowered), case.text)))


def test_the_interpreter_agrees_with_xla():
    pytest.importorskip("jax")
    compared, failed = run(range(100), xla=True)
    assert not failed
    assert compared >= 90


def test_the_comparison_is_exact():
    x = np.array([1, np.nan, 0], np.float32)
    assert_equal(x, x * np.float32([1, -1, -1]))
    for wrong in np.nextafter(x, 2), np.nan_to_num(x), x.astype(np.float64), x[None]:
        with pytest.raises(AssertionError):
            assert_equal(wrong, x)


def test_kernels_agree_where_special_rules_fire():
    assert run(range(8), cliffs=True) == (8, [])


@pytest.mark.slow
def test_kernels_agree_on_more_programs_where_special_rules_fire():
    assert run(range(8, 50), cliffs=True) == (42, [])
