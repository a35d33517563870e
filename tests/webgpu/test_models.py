"""Programs whose integers must be right to the last bit, and the command line."""

import numpy as np
import pytest
from click.testing import CliRunner

import tinyiree
from tests.differential.cases import assert_equal
from tinyiree.cli import main

pytestmark = pytest.mark.usefixtures("gpu")


@pytest.mark.slow
def test_random_numbers_are_jaxs_own():
    jax = pytest.importorskip("jax")

    def draw(seed):
        first, second, third = jax.random.split(jax.random.key(seed), 3)
        return (
            jax.random.bits(first, (33,), "uint8"),
            jax.random.uniform(second, (5, 7)),
            jax.random.randint(third, (9,), -5, 1000),
            jax.random.permutation(first, 20),
        )

    got = tinyiree.jit(draw, device="webgpu")(7)
    assert_equal(tuple(map(np.asarray, got)), tuple(map(np.asarray, draw(7))))


def test_run_can_verify():
    done = CliRunner().invoke(main, ["run", "--sample=conv_relu", "--device=webgpu", "--verify"])
    assert done.exit_code == 0, done.output
