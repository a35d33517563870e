"""A sample. `python -m tests.differential.long_run --device=webgpu` does the long runs."""

from random import Random

import pytest

from tests.differential.cases import check_kernels, draw_case

pytestmark = pytest.mark.usefixtures("gpu")


def check(seeds, caplog, narrow=False):
    for seed in seeds:
        check_kernels(draw_case(Random(seed), narrow=narrow, device="webgpu"))
    # wgpu raises a validation error in the call that caused it, and logs any other.
    assert [each.message for each in caplog.records if each.levelname == "ERROR"] == []


def test_a_few(caplog):
    check(range(6), caplog)


@pytest.mark.slow
def test_more(caplog):
    check(range(6, 40), caplog)
    check(range(6), caplog, narrow=True)
