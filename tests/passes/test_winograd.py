"""`winograd` fires where it pays, and keeps the accuracy that docs/limits.md states."""

import numpy as np
import pytest

import tinyiree
from tests.passes.decompose_support import program
from tests.passes.running import run_pass
from tests.passes.test_optimizations import assert_matches_oracle, small_integers
from tests.passes.test_preprocessing import NCHW, NHWC, convolution
from tinyiree.passes.costs import operation_count

SAME = "pad = [[1, 1], [1, 1]]"
EVEN = convolution("1x14x14x64", "3x3x64x64", "1x12x12x64")


def test_it_takes_fewer_multiplications():
    after = run_pass("winograd", EVEN)
    assert "16 matmuls" in after.remarks and not after.ops("convolution")
    direct = operation_count(tinyiree.parse(EVEN)["main"].body)
    assert operation_count(after.module["main"].body) < 0.65 * direct


@pytest.mark.parametrize(
    "text",
    [
        EVEN,
        convolution("2x9x7x64", "3x3x64x70", "2x9x7x70", NHWC, SAME),
        convolution("1x65x13x14", "64x65x3x3", "1x64x11x12", NCHW),
    ],
    ids=["even", "odd and padded", "NCHW"],
)
def test_whole_numbers_stay_exact(text):
    assert "16 matmuls" in str(tinyiree.trace(text)["winograd"].remarks)
    assert_matches_oracle(text)


def test_constant_weights_are_transformed_at_compile_time():
    (image, kernel), body = small_integers(EVEN), tinyiree.parse(EVEN)["main"].body
    module = program(lambda b, x: b.inline(body, [x, b.constant(kernel)]), image)
    lowered = tinyiree.default_pipeline().until("flow").run(module)
    assert sum(op.name == "flow.dispatch" for op in lowered.walk()) == 3
    np.testing.assert_array_equal(
        tinyiree.compile(module)(image), tinyiree.interpret(module, image)
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (convolution("1x9x9x64", "3x3x64x64", "1x7x7x64"), "too small"),
        (convolution("1x14x14x16", "3x3x16x64", "1x12x12x64"), "too few channels"),
        (convolution("1x25x25x64", "3x3x64x64", "1x12x12x64", NHWC, "stride = [2, 2]"), ""),
        (EVEN.replace("f32", "bf16"), ""),
    ],
)
def test_others_stay_direct(text, reason):
    step = tinyiree.trace(text)["winograd"]
    assert "convolution" in str(step.after) and reason in str(step.remarks)


def test_an_error_is_small_beside_the_sums_own_terms_and_stays_in_its_window():
    random = np.random.default_rng(0)
    image, kernel = (random.standard_normal(x.shape, np.float32) for x in small_integers(EVEN))
    image[0, 3, 4], image[0, 9, 8] = 1e12, np.inf
    got, wanted = tinyiree.compile(EVEN)(image, kernel), tinyiree.interpret(EVEN, image, kernel)
    np.testing.assert_array_equal(np.isfinite(got), np.isfinite(wanted))
    terms = tinyiree.interpret(EVEN, abs(image), abs(kernel))
    is_finite = np.isfinite(wanted)
    assert (abs(got[is_finite] - wanted[is_finite]) <= 1e-6 * terms[is_finite]).all()
