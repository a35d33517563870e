"""Each builtin op against LiteRT's reference kernels. Integers must be equal, to the bit."""

import re
from pathlib import Path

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


def test_the_docs_list_every_op():
    page = (Path(__file__).parents[3] / "docs" / "tflite.md").read_text(encoding="utf-8")
    table = page.partition("## Ops")[2].partition("###")[0]
    assert sorted(re.findall(r"`([A-Z0-9_]+)`", table)) == sorted(RULES)


@pytest.mark.parametrize("op", sorted(CASES))
def test_an_op_gives_what_litert_gives(op, tmp_path):
    for graphs in models(op):
        assert_as_in_litert(tmp_path, *graphs, calls=3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "op",
    ["AVERAGE_POOL_2D", "BATCH_MATMUL", "CONCATENATION", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED",
     "QUANTIZE", "RESIZE_BILINEAR", "TRANSPOSE_CONV", "UNIDIRECTIONAL_SEQUENCE_LSTM", "WHILE"],
)  # fmt: skip
def test_kernels_give_it_too(op, tmp_path):
    cases = models(op)
    for graphs in dict.fromkeys([cases[len(cases) // 2], cases[-1]]):
        assert_as_in_litert(tmp_path, *graphs, compiled=True)
