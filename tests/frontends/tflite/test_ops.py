"""Each builtin op against LiteRT's reference kernels. Integers must be equal, to the bit."""

import numpy as np
import pytest

from tests.frontends.tflite.cases import CASES
from tests.frontends.tflite.writing import assert_as_in_litert
from tinyiree.frontends.tflite.ops.table import RULES


def models(op, seed=0):
    made = CASES[op](op, np.random.default_rng(seed))
    return [each if isinstance(each, tuple) else (each,) for each in made]


def test_every_op_has_cases():
    assert CASES.keys() == RULES.keys()


@pytest.mark.parametrize("op", sorted(CASES))
def test_an_op_gives_what_litert_gives(op, tmp_path):
    for graphs in models(op):
        assert_as_in_litert(tmp_path, *graphs, calls=3)
