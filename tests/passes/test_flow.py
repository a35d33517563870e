"""`form-dispatches` and `outline-dispatches`."""

import pytest

from tests.passes.running import loop, matmul, names, program, run_pass


def regions(after):
    return [names(op.regions[0]) for op in after.ops("flow.region")]


def test_a_bias_and_an_activation_join_their_matmul():
    body = f"""{matmul("%0", "%x", "%x")}
      %1 = stablehlo.broadcast_in_dim %bias, dims = [1] : (<8>) -> T
      %2 = stablehlo.add %0, %1 : T
      %3 = stablehlo.tanh %2 : T
      return %3 : T"""
    after = run_pass("form-dispatches", program("%x: T, %bias: <8>", "T", body))
    assert regions(after) == [["dot_general", "broadcast_in_dim", "add", "tanh"]]
    assert len(after.ops("flow.region")[0].results) == 1 and "fused: %2 with %0" in after.remarks


def test_a_matmul_does_not_recompute_a_costly_operand():
    body = f"%0 = stablehlo.exponential %x : T\n{matmul('%1', '%0', '%x')}return %1 : T"
    after = run_pass("form-dispatches", program("%x: T", "T", body))
    assert regions(after) == [["exponential"], ["dot_general"]]
    assert "not fused: %1 with %0" in after.remarks


def test_nobody_is_told_that_a_constant_was_not_fused():
    body = """
      %bias = stablehlo.constant dense<[1.0, 2.0]> : <2>
      %0 = stablehlo.add %x, %bias : <2>
      return %0 : <2>"""
    assert "not fused" not in run_pass("form-dispatches", program("%x: <2>", "<2>", body)).remarks


def test_a_softmax_is_one_dispatch():
    body = """
      %zero = stablehlo.constant dense<0.0> : <>
      %0 = stablehlo.exponential %x : <4x64>
      %1 = stablehlo.reduce(%0 init: %zero) applies stablehlo.add across dimensions = [1]
        : (<4x64>, <>) -> <4>
      %2 = stablehlo.broadcast_in_dim %1, dims = [0] : (<4>) -> <4x64>
      %3 = stablehlo.divide %0, %2 : <4x64>
      return %3 : <4x64>"""
    after = run_pass("form-dispatches", program("%x: <4x64>", "<4x64>", body))
    assert after.names == ["flow.region"]


def test_control_flow_stays_outside_and_holds_dispatches():
    text = program("%x: T", "T", loop(20, "%y = stablehlo.tanh %h : T"))
    after = run_pass("form-dispatches", text)
    assert after.names[-1] == "while"
    assert {n for region in after.ops("while")[0].regions for n in names(region)} == {"flow.region"}


def test_identical_dispatches_share_a_kernel():
    body = matmul("%0", "%x", "%w") + matmul("%1", "%0", "%w") + "return %1 : T"
    after = run_pass("outline-dispatches", program("%x: T, %w: T", "T", body), "form-dispatches")
    assert [op["callee"] for op in after.ops("flow.dispatch")] == ["matmul_8x8"] * 2
    assert len(after.module.functions) == 2 and "shares the kernel @matmul_8x8" in after.remarks


def test_dispatches_that_differ_only_in_the_sign_of_zero_do_not():
    body = """
      %plus = stablehlo.constant dense<0.0> : T
      %minus = stablehlo.constant dense<-0.0> : T
      %0 = stablehlo.divide %x, %plus : T
      %1 = stablehlo.divide %x, %minus : T
      return %0, %1 : T, T"""
    after = run_pass("outline-dispatches", program("%x: T", "T, T", body))
    assert len({op["callee"] for op in after.ops("flow.dispatch")}) == 2


def scatter(step):
    return f""""stablehlo.scatter"(%x, %i, %y) ({{ ^bb0(%a: <>, %b: <>):
        %c = stablehlo.{step} %a, %b : <>
        stablehlo.return %c : <>
      }}) {{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0, 1],
        scatter_dims_to_operand_dims = [0]>}} : (T, tensor<1xi32>, T) -> T"""


@pytest.mark.parametrize(
    "pair",
    [
        [f"stablehlo.reverse %x, dims = [{d}] : T" for d in (0, 1)],
        [scatter("add"), scatter("subtract")],
        [f"stablehlo.concatenate %x, %y, {v}, dim = 0 : (T, T, T) -> <24x8>" for v in ("%x", "%y")],
    ],
    ids=["an attribute", "a region", "an operand"],
)
def test_dispatches_that_differ_in_one_thing_do_not_share_a_kernel(pair):
    types = ", ".join(line.split()[-1] for line in pair)
    body = f"%0 = {pair[0]}\n%1 = {pair[1]}\nreturn %0, %1 : {types}"
    after = run_pass("outline-dispatches", program("%x: T, %y: T, %i: tensor<1xi32>", types, body))
    assert len({op["callee"] for op in after.ops("flow.dispatch")}) == 2


@pytest.mark.parametrize(
    ("view", "dimensions", "count"),
    [
        ("reshape %0 : (<4x4>) -> <4x4>", [0, 1], 1),
        ("reshape %0 : (<4x4>) -> <4x4>", [1, 0], 2),
        ("reverse %0, dims = [0] : <4x4>", [0, 1], 2),
    ],
)
def test_a_row_joins_its_own_sum_and_not_that_of_another(view, dimensions, count):
    body = f"""
      %0 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [2]
        : (<4x4x64>, <>) -> <4x4>
      %1 = stablehlo.{view}
      %2 = stablehlo.broadcast_in_dim %1, dims = {dimensions} : (<4x4>) -> <4x4x64>
      %3 = stablehlo.subtract %x, %2 : <4x4x64>
      return %3 : <4x4x64>"""
    after = run_pass("form-dispatches", program("%x: <4x4x64>, %zero: <>", "<4x4x64>", body))
    assert after.names == ["flow.region"] * count


def test_a_refusal_names_what_stands_in_the_way():
    body = f"""%0 = stablehlo.exponential %x : T
      {matmul("%1", "%0", "%x")}
      %2 = stablehlo.negate %0 : T
      %3 = stablehlo.optimization_barrier %2 : T
      %4 = stablehlo.add %1, %3 : T
      return %4 : T"""
    remarks = run_pass("form-dispatches", program("%x: T", "T", body)).remarks
    assert "not fused: %2 with %0, whose dispatch is closed: %1 already reads it" in remarks
    for pair in "%3 with %2", "%4 with %3":
        assert f"{pair}, since what enters or leaves a stablehlo.optimization_barrier" in remarks
