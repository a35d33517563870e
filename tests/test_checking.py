"""`tinyiree check`, and the ops with which tests check themselves."""

import numpy as np
import pytest
from click.testing import CliRunner

import tinyiree
import tinyiree.compiler
from tinyiree.cli.check import check
from tinyiree.explore.checking import run_tests


def doubling(name, expected, element="i32"):
    type = f"tensor<2x{element}>"
    return f"""func.func @{name}() {{
      %x = stablehlo.constant dense<[1, 2]> : {type}
      %y = stablehlo.add %x, %x : {type}
      check.expect_eq_const %y, dense<{expected}> : {type}
      return
    }}
    """


def run_check(tmp_path, text, *options):
    path = tmp_path / "tests.mlir"
    path.write_text(text)
    return CliRunner().invoke(check, [*options, str(path)], catch_exceptions=False)


def test_each_test_is_judged_on_its_own(tmp_path):
    text = doubling("right", [2, 4]) + doubling("wrong", [2, 5]) + doubling("tiny", [2, 4], "i2")
    text += "func.func @helper(%x: tensor<i2>) { return }"
    result = run_check(tmp_path, text)
    assert result.output.splitlines()[-1] == "1 passed, 1 failed, 1 unsupported"
    assert "at [1], got 4 but expected 5" in result.output
    assert result.exit_code == 1


def test_split_files_keep_their_line_numbers(tmp_path):
    text = doubling("same", [2, 4]) + "\n// -----\n" + doubling("same", [2, 4], "i2")
    result = run_check(tmp_path, text, "--split-input-file")
    assert result.output.splitlines()[-1] == "1 passed, 0 failed, 1 unsupported"
    assert "tests.mlir:10:" in result.output
    assert result.exit_code == 0


def test_an_unreadable_file_fails(tmp_path):
    result = CliRunner().invoke(check, [str(tmp_path / "absent.mlir")])
    assert (result.exit_code, "cannot read" in result.output) == (1, True)


def test_kernels_get_arguments_and_a_wrong_one_fails(monkeypatch):
    def faulty_compile(module, pipeline, device):
        assert [op.name for op in module.walk()] == ["stablehlo.add"]
        return lambda x: np.zeros_like(x)

    monkeypatch.setattr("tinyiree.explore.checking.compile", faulty_compile)
    (outcome,) = run_tests(doubling("right", [2, 4]))
    assert (outcome.verdict, outcome.stage) == ("failed", "kernels")


def test_a_check_that_kernels_cannot_reach_does_not_pass():
    text = """func.func @nested() {
      %index = stablehlo.constant dense<0> : tensor<i32>
      "stablehlo.case"(%index) ({
        check.expect_eq %index, %index : tensor<i32>
        stablehlo.return
      }) : (tensor<i32>) -> ()
      return
    }"""
    (outcome,) = run_tests(text)
    assert (outcome.verdict, outcome.stage) == ("unsupported", "kernels")


ULP = 2.0**-23


@pytest.mark.parametrize(
    "op, x, y, holds",
    [
        ('"check.expect_eq"(%x, %y)', np.nan, np.nan, True),
        ('"check.expect_eq"(%x, %y)', 1, 1 + ULP, False),
        ('"check.expect_almost_eq"(%x, %y)', 1, 1.00009, True),
        ('"check.expect_almost_eq"(%x, %y)', 1, 1.0002, False),
        ('"check.expect_almost_eq"(%x, %y)', 1, np.nan, False),
        ('"check.expect_almost_eq"(%x, %y)', np.inf, -np.inf, False),
        ('"check.expect_almost_eq"(%x, %y) {tolerance = 0.5}', 1, 1.4, True),
        ('"check.expect_close"(%x, %y)', -0.0, 1e-45, True),
        ('"check.expect_close"(%x, %y)', -1e-45, 1e-45, False),
        ('"check.expect_close"(%x, %y)', np.finfo("f4").max, np.inf, False),
        ('"check.expect_close"(%x, %y) {min_ulp_difference = 1}', 1, 1, False),
        ("stablehlo.custom_call @check.expect_almost_eq(%x, %y)", 1, 1.0009, True),
        ("stablehlo.custom_call @check.expect_close(%x, %y)", 1, 1 + 3 * ULP, True),
        ("stablehlo.custom_call @check.expect_close(%x, %y)", 1, 1 + 4 * ULP, False),
    ],
)
def test_tolerances(op, x, y, holds):
    text = f"""func.func @main(%x: tensor<f32>, %y: tensor<f32>) {{
      {op} : (tensor<f32>, tensor<f32>) -> ()
      return
    }}"""
    if holds:
        assert tinyiree.interpret(text, x, y) == ()
    else:
        with pytest.raises(tinyiree.Error, match=r":2:.*the check fails"):
            tinyiree.interpret(text, x, y)
