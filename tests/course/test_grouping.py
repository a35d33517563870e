import shlex

import pytest
from click.testing import CliRunner

from tests.course.marking import (
    assert_full_marks,
    assert_loses_marks,
    assert_shortcuts_earn_nothing,
    edited,
    solution,
)
from tinyiree.cli import main
from tinyiree.course.assignments import assignment_named
from tinyiree.course.grading.reports import Sheet

# Both are right, and wasteful. Each runs before the reference, and leaves it a single group.
FIRST = """
def ungroup_convolutions(module):
    return rewrite(rewrite(module, remove_groups), rule)

def remove_groups(op, builder):
    if op.name != "stablehlo.convolution" or op["feature_group_count"] == 1:
        return None
    (image, kernel), groups = op.operands, op["feature_group_count"]
    plain, last = dict(op.attributes, feature_group_count=1), image.rank - 1

    def part(x, g):
        size = x.shape[-1] // groups
        return builder.slice(x, [0] * last + [g * size], [*x.shape[:-1], (g + 1) * size])
"""
A_MATMUL_FOR_EACH_GROUP = """
    parts = [builder.op(op.name, part(image, g), part(kernel, g), **plain) for g in range(groups)]
    return builder.op("concatenate", *parts, dimension=last)
"""
BLOCK_DIAGONAL = """
    def edge(blocks):
        return [0] * (last - 1) + [blocks * kernel.shape[-2], 0]

    blocks = [builder.pad(part(kernel, g), edge(g), edge(groups - 1 - g)) for g in range(groups)]
    return builder.op(op.name, image, builder.op("concatenate", *blocks, dimension=last), **plain)
"""


@pytest.mark.parametrize("seed", range(3))
def test_the_reference_gets_full_marks(seed):
    assert_full_marks("grouping", seed)


def test_shortcuts_earn_nothing():
    assert_shortcuts_earn_nothing("grouping")


@pytest.mark.parametrize(
    ("old", "new", "check", "phrases"),
    [
        pytest.param(
            'if op["batch_group_count"] > 1:',
            "if False:",
            "Batch groups",
            ["changed the results", "batch_group_count = "],
            id="batch groups taken for feature groups",
        ),
        pytest.param(
            "[*range(1, n + 2), 0, n + 2]",
            "[*range(1, n + 3), 0]",
            "Feature groups",
            ["changed the results", "feature_group_count = "],
            id="the groups' outputs are interleaved",
        ),
        pytest.param(
            ' or any(op["window_reversal"])',
            "",
            "No attribute is ignored",
            ["changed the results", "window_reversal"],
            id="reversal is ignored",
        ),
        pytest.param(
            'builder.transpose(op.operands[0], layout(op, "input", "batch", "feature"))',
            "op.operands[0]",
            "Any layout and type",
            ["went wrong", "of your code"],
            id="assumes NHWC",
        ),
    ],
)
def test_a_mistake_is_pointed_at(old, new, check, phrases):
    assert_loses_marks("grouping", edited("grouping", old, new), check, *phrases)


@pytest.mark.parametrize(
    ("ending", "phrase"),
    [
        (A_MATMUL_FOR_EACH_GROUP, "Make the group a batch dimension"),
        (BLOCK_DIAGONAL, "multiplications, and the built-in pass needs"),
    ],
    ids=["a matmul for each group", "block diagonal"],
)
def test_waste_is_pointed_at(ending, phrase):
    source = solution("grouping") + FIRST + ending
    assert_loses_marks("grouping", source, "One matmul, and no waste", phrase)


def test_the_printed_command_fails_until_a_fault_of_layout_is_mended(tmp_path):
    """The default pipeline would hide the fault, by giving the pass one layout only."""
    ignores_layout = """
right_rule = rule

def rule(op, builder):
    if op.name == "stablehlo.convolution" and op["output_batch_dimension"] != 0:
        return builder.full((), 0, op.result.dtype)
    return right_rule(op, builder)
"""
    source = solution("grouping") + ignores_layout
    found = assert_loses_marks("grouping", source, "Any layout and type", "a rule replaced")
    assert "in rule: return builder.full((), 0" in found.feedback
    for name, text, status in ("wrong.py", source, 1), ("right.py", solution("grouping"), 0):
        (tmp_path / name).write_text(text, encoding="utf-8")
        sheet = Sheet(assignment_named("grouping"), (found,), tmp_path / name)
        feedback = sheet.with_counterexamples(save=True).marks[0].feedback
        result = CliRunner().invoke(main, shlex.split(feedback.splitlines()[-1])[1:])
        assert result.exit_code == status, result.output
