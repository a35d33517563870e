"""A page that could not read back two results from WebGPU: IREE's issue 13809."""

from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tests.differential.cases import assert_equal
from tests.web.browsing import (
    DEVICES,
    choose_arrays,
    downloaded_results,
    expect,
    press,
    shown_results,
    type_inputs,
)

MIXED = Path(__file__).parents[1] / "cases/incidents/multiple_results_mixed.mlir"


def test_two_results(visit, pair):
    page = visit(pair)
    for device in DEVICES:
        page.get_by_label(device).check()
        for x, y in ("1.5", "2"), ("3", "0.25"):
            type_inputs(page, f"f32=-{x}", f"f32=-{y}")
            assert not press(page)
            assert shown_results(page) == [f"f32={x}", f"f32={y}"]
            expect(page.get_by_role("status")).to_contain_text(f"gave 2 results on {device}")


@pytest.mark.slow
def test_results_of_odd_sizes_and_mixed_types(visit, export, tmp_path):
    text = MIXED.read_text().replace("f64", "f32").replace("0xFFF0000000000000", "0xFF800000")
    a, d, h = np.load(MIXED.with_suffix(".inputs.npz")).values()
    page = visit(export(text))
    choose_arrays(page, inputs := [a, d.clip(-1e38, 1e38).astype(np.float32), h], tmp_path)
    for device in DEVICES:
        page.get_by_label(device).check()
        assert not press(page)
        assert_equal(downloaded_results(page), tinyiree.interpret(text, *inputs))
