import pytest

import tinyiree
from tests.course.marking import assert_full_marks, assert_loses_marks, assert_no_marks, edited
from tinyiree import samples
from tinyiree.course.assignments import FOLDER
from tinyiree.course.assignments.gradients.support import find_fault


def test_the_reference_gets_full_marks():
    assert_full_marks("gradients")


def test_a_program_in_f32_is_refused_and_not_misjudged():
    with pytest.raises(tinyiree.Error, match="write the program in f64"):
        find_fault(samples.load("softmax")[0], None)


def test_shortcuts_earn_nothing():
    starter = (FOLDER / "gradients/starter.py").read_text(encoding="utf-8")
    assert_no_marks("gradients", starter, "Not written yet")
    assert_no_marks(
        "gradients", "def gradients_of(op, g, builder): return [None] * len(op.operands)"
    )
    borrowed = "import tinyiree\ndef gradients_of(op, g, builder): return tinyiree.grad('')"
    assert_no_marks("gradients", borrowed, "built-in")


@pytest.mark.parametrize(
    ("old", "new", "check", "phrase"),
    [
        (
            'builder.op("negate", builder.op("multiply", of_x, op.result))',
            'builder.op("multiply", of_x, op.result)',
            "Elementwise ops",
            "The gradient of %1 is wrong",
        ),
        (
            'np.argsort(op["permutation"])',
            'op["permutation"]',
            "Moving, repeating and summing",
            "2x2x2xf64",
        ),
        (
            "builder.reshape(ordered, x.shape)",
            "builder.reshape(summed, x.shape)",
            "Moving, repeating and summing",
            "dims = [2, 0]",
        ),
        (
            "- low - ((np.array(g.shape) - 1) * steps + 1)",
            '- op["limit_indices"]',
            "Slices and pads",
            "the operand's type, tensor<6xf64>",
        ),
        (
            'f"{output},{right}->{left}"',
            'f"{output},{right[::-1]}->{left}"',
            "Products",
            "yours = ",
        ),
        (
            "builder.transpose(flipped,",
            "builder.transpose(op.operands[1],",
            "Convolutions",
            "1x1x4x1xf64",
        ),
        (
            "padding, rhs_dilation=",
            "padding, window_strides=",
            "Strided convolutions",
            "stride = [1, 2]",
        ),
    ],
)
def test_a_mistake_gets_a_counterexample(old, new, check, phrase):
    assert_loses_marks("gradients", edited("gradients", old, new), check, "Counterexample", phrase)
