"""`simplify`, `unroll-loops` and `hoist-invariants`."""

import numpy as np
import pytest

import tinyiree
from tests.passes.running import loop, matmul, names, program, run_pass
from tinyiree.ir import Builder, Function, Module, Region
from tinyiree.ir.constants import is_splat
from tinyiree.passes.simplify import simplify


def test_simplify_folds_shares_and_drops():
    body = """
      %c = stablehlo.constant dense<[1.0, 2.0]> : <2>
      %0 = stablehlo.add %c, %c : <2>
      %1 = stablehlo.multiply %x, %0 : <2>
      %2 = stablehlo.multiply %x, %0 : <2>
      %unused = stablehlo.tanh %x : <2>
      %3 = stablehlo.add %1, %2 : <2>
      return %3 : <2>"""
    after = run_pass("simplify", program("%x: <2>", "<2>", body))
    assert after.names == ["multiply", "add"]
    assert [op["value"].tolist() for op in after.ops("constant")] == [[2, 4]]
    assert "folded: %0" in after.remarks and "shared: %2 repeats %1" in after.remarks


@pytest.mark.parametrize(("zero", "left"), [("-0.0", []), ("0.0", ["add"])])
def test_only_negative_zero_is_neutral_in_a_sum(zero, left):
    body = (
        f"%c = stablehlo.constant dense<{zero}> : T\n%0 = stablehlo.add %x, %c : T\nreturn %0 : T"
    )
    assert run_pass("simplify", program("%x: T", "T", body)).names == left


def test_a_folded_splat_is_a_splat():
    body = "%c = stablehlo.constant dense<2.0> : T\n%0 = stablehlo.sqrt %c : T\nreturn %0 : T"
    after = run_pass("simplify", program("", "T", body))
    assert after.names == [] and is_splat(after.ops("constant")[0]["value"])


def test_folding_makes_no_large_constant():
    body = """
      %c = stablehlo.constant dense<[1.0, 2.0]> : <2>
      %z = stablehlo.constant dense<0.0> : <>
      %0 = stablehlo.pad %c, %z, low = [0], high = [998], interior = [0] : (<2>, <>) -> <1000>
      return %0 : <1000>"""
    after = run_pass("simplify", program("", "<1000>", body))
    assert after.names == ["pad"] and "not folded: %0" in after.remarks


def test_folding_runs_no_loop():
    body = "%x = stablehlo.constant dense<1.0> : T" + loop(2**31 - 1, "%y = stablehlo.tanh %h : T")
    assert names(simplify(tinyiree.parse(program("", "T", body)))["main"].body) == ["while"]


@pytest.mark.parametrize("trips", [0, 1, 3])
def test_a_short_loop_is_unrolled(trips):
    text = program("%x: T", "T", loop(trips, "%y = stablehlo.tanh %h : T"))
    after = run_pass("unroll-loops", text)
    assert after.names == ["tanh"] * trips and f"unrolled: {trips} trip" in after.remarks


def test_a_long_loop_stays():
    after = run_pass("unroll-loops", program("%x: T", "T", loop(200, "%y = stablehlo.tanh %h : T")))
    assert after.names == ["while"] and "not unrolled: 200 trips" in after.remarks


def test_what_is_the_same_on_every_trip_is_hoisted():
    body = "%t = stablehlo.transpose %w, dims = [1, 0] : (T) -> T\n" + matmul("%y", "%h", "%t")
    after = run_pass("hoist-invariants", program("%x: T, %w: T", "T", loop(2, body)))
    assert after.names == ["transpose", "while"] and "hoisted: %t" in after.remarks
    assert names(after.ops("while")[0].regions[1]) == ["add", "dot_general"]


def constant(elements, shape):
    return f"stablehlo.constant dense<{elements}> : <{shape}>"


def test_work_inside_a_loop_is_not_shared_with_what_comes_after_it():
    inside = "%t = stablehlo.tanh %x : T\n%y = stablehlo.add %h, %t : T"
    body = loop(2, inside).replace("return %end#1", "%u = stablehlo.tanh %x : T\nreturn %end#1, %u")
    assert run_pass("simplify", program("%x: T", "T, T", body + ", T")).names == ["while", "tanh"]


def test_reduces_that_combine_differently_are_not_shared():
    body = "".join(
        f"%{name} = stablehlo.reduce(%x init: %z) applies stablehlo.{name} across dimensions = [0]"
        " : (T, <>) -> <8>\n"
        for name in ("add", "maximum")
    )
    text = program("%x: T, %z: <>", "<8>, <8>", body + "return %add, %maximum : <8>, <8>")
    assert run_pass("simplify", text).names == ["reduce"] * 2


def test_a_repeated_row_is_not_a_repeated_column():
    builder, square = Builder(), np.broadcast_to(np.float32([1, 2]), (2, 2))
    results = builder.constant(square), builder.constant(square.T)
    module = Module((Function("main", Region((), tuple(builder.operations), results)),))
    np.testing.assert_array_equal(tinyiree.interpret(simplify(module)), [square, square.T])


def test_nothing_is_folded_across_a_barrier():
    body = f"""%c = {constant([1.0, 2.0], 2)}
      %0 = stablehlo.optimization_barrier %c : <2>
      %1 = stablehlo.negate %0 : <2>
      return %1 : <2>"""
    assert run_pass("simplify", program("", "<2>", body)).names[-1:] == ["negate"]


@pytest.mark.parametrize(("name", "neutral"), [("subtract", 0.0), ("divide", 1.0)])
def test_some_operands_are_neutral_only_on_the_right(name, neutral):
    for operands, left in ("%x, %c", []), ("%c, %x", [name]):
        body = f"%c = {constant(neutral, 2)}\n%0 = stablehlo.{name} {operands} : <2>\n"
        assert (
            run_pass("simplify", program("%x: <2>", "<2>", body + "return %0 : <2>")).names == left
        )


def test_no_integer_is_taken_for_minus_infinity():
    body = """%c = stablehlo.constant dense<0> : I
      %0 = stablehlo.maximum %x, %c : I
      return %0 : I"""
    text = program("%x: I", "I", body).replace("I", "tensor<2xi8>")
    assert run_pass("simplify", text).names == ["maximum"]


def test_two_transposes_merge_in_their_order():
    body = """%0 = stablehlo.transpose %x, dims = [1, 0, 2] : (C) -> C
      %1 = stablehlo.transpose %0, dims = [0, 2, 1] : (C) -> C
      return %1 : C"""
    text = program("%x: <3x3x3>", "<3x3x3>", body.replace("C", "<3x3x3>"))
    assert run_pass("simplify", text).names == ["transpose"]


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("dense<0>", "dense<3>", ["tanh"]),
        ("dense<0>", "dense<9>", []),
        ("dense<1>", "dense<2>", ["while"]),
        ("compare LT", "compare LE", ["while"]),
    ],
)
def test_trips_are_counted_from_the_start_the_step_and_the_test(old, new, left):
    body = loop(4, "%y = stablehlo.tanh %h : T").replace(old, new)
    assert run_pass("unroll-loops", program("%x: T", "T", body)).names == left


def test_an_inner_loop_stays_inside():
    inner = """%w = stablehlo.while(%v = %x) : T cond {
        %never = stablehlo.constant dense<false> : tensor<i1>
        stablehlo.return %never : tensor<i1>
      } do { stablehlo.return %v : T }
      %y = stablehlo.add %h, %w : T"""
    assert run_pass("hoist-invariants", program("%x: T", "T", loop(2, inner))).names == ["while"]


def test_an_op_whose_region_reads_a_carried_value_stays_inside():
    inner = """%y = "stablehlo.map"(%x) ({ ^bb0(%a: <>):
        %k = stablehlo.convert %i : (I) -> <>
        %b = stablehlo.add %a, %k : <>
        stablehlo.return %b : <>
      }) {dimensions = array<i64: 0, 1>} : (T) -> T"""
    assert run_pass("hoist-invariants", program("%x: T", "T", loop(2, inner))).names == ["while"]
