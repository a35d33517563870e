import pytest
from click.testing import CliRunner

from tests.course.marking import (
    assert_full_marks,
    assert_loses_marks,
    assert_shortcuts_earn_nothing,
    edited,
)
from tinyiree.cli import main


def test_the_reference_gets_full_marks():
    assert_full_marks("quantizing")


def test_shortcuts_earn_nothing():
    assert_shortcuts_earn_nothing("quantizing")


@pytest.mark.parametrize(
    ("old", "new", "check"),
    [
        pytest.param(
            'builder.op("subtract", half, 1), is_odd',
            "half, 0",
            "Scales, rounding and saturation",
            id="ties go up",
        ),
        pytest.param(
            "convert(clamped,",
            "convert(rounded,",
            "Scales, rounding and saturation",
            id="no saturation",
        ),
        pytest.param(
            "math.prod(kernel.shape[:3]) * image_zero",
            "image_zero",
            "Zero points",
            id="the constant counts one term",
        ),
        pytest.param(
            "builder.full((), image_zero,",
            "builder.full((), 0,",
            "Padding and strides",
            id="pads with 0",
        ),
        pytest.param(
            "np.array(w.scales)", "w.scales[0]", "A scale for each feature", id="one scale for all"
        ),
    ],
)
def test_a_mistake_gets_a_counterexample(old, new, check, tmp_path):
    source = edited("quantizing", old, new)
    mark = assert_loses_marks(
        "quantizing", source, check, "changed the results", "smallest program"
    )
    # The saved test passes with the built-in pass, and its image is smaller than it was.
    assert "check.expect" in mark.counterexample and "2x6x5" not in mark.counterexample
    (file := tmp_path / "test.mlir").write_text(mark.counterexample, encoding="utf-8")
    assert "1 passed" in CliRunner().invoke(main, ["check", str(file)]).output


def test_wide_products_and_floats_lose_only_their_own_checks():
    wide = edited(
        "quantizing",
        '"convolution", image, kernel,',
        '"convolution", builder.convert(image, I32), builder.convert(kernel, I32),',
    )
    assert_loses_marks("quantizing", wide, "The products stay bytes", "and not bytes")
    floats = edited(
        "quantizing", "convert(clamped,", "convert(builder.convert(clamped, np.dtype('f4')),"
    )
    assert_loses_marks("quantizing", floats, "No floats", "xf32>")
