import shlex

import pytest
from click.testing import CliRunner

import tinyiree
from tests.explore.planting import (
    LAYER,
    LOOP,
    abs_is_negate,
    after,
    as_pass,
    ignore_batch_groups,
    program,
    triple_is_double,
)
from tests.passes import faults
from tinyiree.cli import main
from tinyiree.explore.checking import run_tests

FILTER_GRADIENT = """
func.func @main(%x: T, %g: T, %k: K) -> (K, T) {
  %h = call @activate(%x) : (T) -> T
  %d = stablehlo.convolution(%h, %g) dim_numbers = [f, 0, 1, b]x[i, 0, 1, o]->[0, 1, b, f],
    window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 6 : i64, feature_group_count = 1 : i64}
    : (T, T) -> K
  %new = stablehlo.subtract %k, %d : K
  return %new, %h : K, T
}
func.func private @activate(%x: T) -> T {
  %0 = stablehlo.tanh %x : T
  return %0 : T
}
""".replace("T", "tensor<2x8x8x6xf32>").replace("K", "tensor<3x3x1x6xf32>")


def op_names(shrunk):
    return [op.name.removeprefix("stablehlo.") for op in shrunk.module.walk()]


def verdicts(shrunk, pipeline):
    return [outcome.verdict for outcome in run_tests(shrunk.test, pipeline=pipeline)]


@pytest.mark.parametrize(
    ("text", "where", "function", "ops", "sizes"),
    [
        (LAYER, "inline", abs_is_negate, ["abs"], [1]),
        (LAYER, "schedule", abs_is_negate, ["abs"], [1]),
        (LAYER, "inline", triple_is_double, ["constant", "multiply"], [1]),
        (LOOP, "simplify", abs_is_negate, ["abs"], [1]),
        (FILTER_GRADIENT, "simplify", ignore_batch_groups, ["convolution"], [2, 2]),
    ],
    ids=["early", "late", "needs a constant", "in a loop", "batch groups"],
)
def test_the_least_program_remains(text, where, function, ops, sizes):
    pipeline = after(where, function)
    shrunk = tinyiree.shrink(text, pipeline=pipeline)
    assert op_names(shrunk) == ops
    assert [argument.size for argument in shrunk.arguments] == sizes
    again = tinyiree.blame(str(shrunk.module), *shrunk.arguments, pipeline=pipeline)
    assert again.pass_name == shrunk.blame.pass_name == function.__name__
    assert verdicts(shrunk, pipeline) == ["failed"]
    assert verdicts(shrunk, None) == ["passed"]


def test_a_quoted_line_is_said_to_be_from_before_shrinking():
    pipeline = after("inline", abs_is_negate)
    story = str(tinyiree.shrink(LAYER, pipeline=pipeline).blame)
    assert "before shrinking\n  %y = stablehlo.abs %dense : tensor<1x6x6x5xf32>" in story
    assert "shrinking" not in str(tinyiree.blame(LAYER, pipeline=pipeline))


def test_a_size_that_the_fault_needs_is_kept():
    @as_pass
    def crash_when_long(op, builder):
        assert op.name != "stablehlo.tanh" or op.result.size < 17

    def fill(builder, x):
        return builder.op("negate", builder.op("tanh", builder.reshape(x, (1000,))))

    module = program([((10, 100), "f4")], fill)
    shrunk = tinyiree.shrink(module, pipeline=after("inline", crash_when_long))
    assert (op_names(shrunk), shrunk.arguments[0].shape) == (["tanh"], (17,))
    assert shrunk.blame.kind == "exception"


def test_no_tensor_is_cropped_to_nothing():
    def crash(module):
        assert not any(op.name == "stablehlo.slice" for op in module.walk())
        return module

    text = """
    func.func @main(%x: tensor<4xf32>) -> tensor<3xf32> {
      %y = stablehlo.slice %x [1:4] : (tensor<4xf32>) -> tensor<3xf32>
      return %y : tensor<3xf32>
    }"""
    small = tinyiree.shrink(text, pipeline=tinyiree.default_pipeline().replace("inline", crash))
    assert small.module["main"].body.results[0].shape == (1,)


def test_it_does_not_slip_to_another_fault():
    @as_pass
    def two_faults(op, builder):
        if op.name == "stablehlo.abs":
            assert op.result.size > 3
            return builder.op("negate", *op.operands)

    shrunk = tinyiree.shrink(LAYER, pipeline=after("inline", two_faults))
    assert shrunk.blame.kind == "wrong value" and shrunk.arguments[0].size > 3


def test_a_wrong_kernel_is_shrunk(monkeypatch):
    faults.shift_accesses(monkeypatch, "store", 1)
    shrunk = tinyiree.shrink(faults.CHAIN)
    assert (shrunk.blame.pass_name, op_names(shrunk)) == ("code generation", ["dot_general"])
    assert {argument.size for argument in shrunk.arguments} == {1}


def test_a_wrong_memory_plan_is_shrunk():
    pipeline, _ = faults.BAD_MEMORY["misaligned"]
    shrunk = tinyiree.shrink(faults.CHAIN, pipeline=pipeline)
    assert shrunk.blame.pass_name == "plan-memory" and len(op_names(shrunk)) < 3
    assert verdicts(shrunk, pipeline) == ["failed"]


def test_a_right_program_cannot_be_shrunk():
    with pytest.raises(tinyiree.Error, match="nothing to shrink"):
        tinyiree.shrink(LAYER, pipeline=tinyiree.default_pipeline().until("input"))


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.mlir").write_text(LAYER)
    (tmp_path / "planted.py").write_text("from tests.explore.planting import abs_is_negate\n")
    flag = "--insert-after=inline=planted.py:abs_is_negate"

    def run(line):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        return result.exit_code, result.output

    status, output = run(f"blame m.mlir {flag}")
    assert status == 1 and "abs_is_negate changed" in output and "at m.mlir:11:" in output
    assert run("blame m.mlir --seed=3")[0] == 0
    status, output = run(f"shrink m.mlir {flag} -o small.mlir")
    assert status == 0 and "shrunk from 5 ops to 1" in output
    assert run(f"check small.mlir {flag}")[0] == 1
    assert run("check small.mlir") == (0, "1 passed, 0 failed, 0 unsupported\n")

    assert "would overwrite" in run(f"shrink m.mlir {flag} -o ./m.mlir")[1]
    assert (tmp_path / "m.mlir").read_text() == LAYER
    assert "no folder" in run(f"shrink m.mlir {flag} -o nowhere/small.mlir")[1]
    assert "cannot write" in run(f"shrink m.mlir {flag} -o .")[1]


STATEFUL = """
ml_program.global private mutable @total(dense<[1.0, 2.0]> : T) : T
func.func @add(%x: T) {
  %old = ml_program.global_load @total : T
  %size = stablehlo.abs %x : T
  %new = stablehlo.add %old, %size : T
  ml_program.global_store @total = %new : T
  return
}
func.func @test() {
  %x = stablehlo.constant dense<[3.0, -4.0]> : T
  call @add(%x) : (T) -> ()
  %total = ml_program.global_load @total : T
  check.expect_eq_const %total, dense<[4.0, 6.0]> : T
  return
}
""".replace("T", "tensor<2xf32>")


def test_a_fault_that_reaches_only_a_global():
    text, pipeline = STATEFUL.partition("func.func @test")[0], after("inline", abs_is_negate)
    assert tinyiree.blame(text) is None
    assert tinyiree.blame(text, [3, -4], pipeline=pipeline).value == "%size"
    shrunk = tinyiree.shrink(text, pipeline=pipeline)
    assert (op_names(shrunk), verdicts(shrunk, pipeline)) == (["abs"], ["failed"])


def test_check_runs_a_test_with_globals_through_the_given_passes():
    for pipeline, verdict in [(None, "passed"), (after("inline", abs_is_negate), "failed")]:
        assert [each.verdict for each in run_tests(STATEFUL, pipeline=pipeline)] == [verdict]


def test_a_wrong_inliner_keeps_its_call():
    @as_pass
    def forget_calls(op, builder):
        return op.operands if op.name == "func.call" else None

    pipeline = tinyiree.default_pipeline().replace("inline", forget_calls)
    shrunk = tinyiree.shrink(FILTER_GRADIENT, pipeline=pipeline)
    assert (shrunk.blame.pass_name, op_names(shrunk)) == ("inline", ["func.call", "tanh"])
