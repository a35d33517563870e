"""The passes that bring convolutions and matmuls into one form."""

import pytest

from tests.passes.running import program, run_pass
from tinyiree.ir.queries import subscripts

NHWC = "[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]"
NCHW = "[b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1]"


def convolution(image, kernel, result, layout=NHWC, window="", features=1, batches=1):
    body = f"""
      %y = stablehlo.convolution(%x, %k) dim_numbers = {layout}, window = {{{window}}}
        {{feature_group_count = {features} : i64, batch_group_count = {batches} : i64}}
        : (<{image}>, <{kernel}>) -> <{result}>
      return %y : <{result}>"""
    return program(f"%x: <{image}>, %k: <{kernel}>", f"<{result}>", body)


def test_padding_dilation_and_reversal_leave_a_convolution():
    window = "pad = [[1, 2], [-1, 0]], lhs_dilate = [1, 2], reverse = [true, false]"
    after = run_pass("pad-convolutions", convolution("1x4x4x2", "3x3x2x5", "1x5x4x5", NHWC, window))
    assert after.names == ["pad", "reverse", "convolution"]
    [op] = after.ops("convolution")
    assert op["padding"] == ((0, 0), (0, 0)) and op["lhs_dilation"] == (1, 1)
    assert not any(op["window_reversal"]) and "tensor<1x7x6x2xf32>" in after.remarks


def test_features_go_last():
    after = run_pass("transpose-convolutions", convolution("1x2x5x6", "7x2x3x3", "1x7x3x4", NCHW))
    assert after.names == ["transpose", "transpose", "convolution", "transpose"]
    [op] = after.ops("convolution")
    assert [value.shape for value in op.operands] == [(1, 5, 6, 2), (3, 3, 2, 7)]
    assert "features last" in after.remarks


@pytest.mark.parametrize("name", ["pad-convolutions", "transpose-convolutions"])
def test_a_plain_convolution_is_left_alone(name):
    after = run_pass(name, convolution("1x5x6x2", "3x3x2x7", "1x3x4x7"))
    assert after.names == ["convolution"] and not after.remarks


@pytest.mark.parametrize(
    ("image", "features", "batches"), [("1x6x6x2", 1, 1), ("1x6x6x8", 4, 1), ("3x6x6x2", 1, 3)]
)
def test_groups_become_a_dimension_of_an_einsum(image, features, batches):
    text = convolution(image, "3x3x2x12", "1x2x4x12", NHWC, "stride = [2, 1]", features, batches)
    after = run_pass("ungroup-convolutions", text)
    assert "einsum" in after.names and "convolution" not in after.names
    assert f"{features * batches} group" in after.remarks


def test_ungrouping_leaves_another_layout_to_the_general_lowering():
    after = run_pass("ungroup-convolutions", convolution("1x2x5x6", "7x2x3x3", "1x7x3x4", NCHW))
    assert after.names == ["convolution"] and "general lowering" in after.remarks


def test_transposes_meet_and_cancel():
    body = """
      %0 = stablehlo.transpose %x, dims = [2, 0, 1] : (<2x3x4>) -> <4x2x3>
      %1 = stablehlo.tanh %0 : <4x2x3>
      %2 = stablehlo.slice %1 [1:4, 0:2, 0:1] : (<4x2x3>) -> <3x2x1>
      %3 = stablehlo.transpose %2, dims = [1, 2, 0] : (<3x2x1>) -> <2x1x3>
      return %3 : <2x1x3>"""
    after = run_pass("sink-transposes", program("%x: <2x3x4>", "<2x1x3>", body))
    assert after.names == ["tanh", "slice"] and "moves past %1" in after.remarks


def test_a_transpose_stops_at_another_layout():
    body = """
      %0 = stablehlo.transpose %x, dims = [1, 0] : (T) -> T
      %1 = stablehlo.add %0, %x : T
      return %1 : T"""
    after = run_pass("sink-transposes", program("%x: T", "T", body))
    assert after.names == ["transpose", "add"] and "stops at %1" in after.remarks


def test_a_matmul_absorbs_transposes_and_merges_dimensions():
    body = """
      %t = stablehlo.transpose %w, dims = [1, 0] : (<6x5>) -> <5x6>
      %0 = stablehlo.dot_general %x, %t, contracting_dims = [3] x [0]
        : (<1x3x4x5>, <5x6>) -> <1x3x4x6>
      return %0 : <1x3x4x6>"""
    after = run_pass("form-contractions", program("%x: <1x3x4x5>, %w: <6x5>", "<1x3x4x6>", body))
    [op] = after.ops("einsum")
    assert [value.shape for value in (*op.operands, op.result)] == [(12, 5), (6, 5), (12, 6)]
    left, right, _ = subscripts(op)
    assert left[1] == right[1] and "is the einsum" in after.remarks


def dense_layer(weights):
    body = f"""{weights}
      %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
        : (<12x3>, <3x300>) -> <12x300>
      return %0 : <12x300>"""
    return program("%x: <12x3>" if weights else "%x: <12x3>, %w: <3x300>", "<12x300>", body)


def test_constant_weights_are_packed_at_compile_time():
    rows = [[float((7 * i + j) % 11) for j in range(300)] for i in range(3)]
    text = dense_layer(f"%w = stablehlo.constant dense<{rows}> : <3x300>")
    after = run_pass("pack-operands", text, "form-contractions")
    assert "packed %w" in after.remarks and "not packed: %w" not in after.remarks
    after = run_pass("simplify-packed", text, "form-contractions", "pack-operands")
    [barrier], [einsum] = after.ops("optimization_barrier"), after.ops("einsum")
    assert barrier.operands[0].constant.shape[1:] == (3, einsum["tile"][1])


def test_a_small_argument_is_not_packed():
    after = run_pass("pack-operands", dense_layer(""), "form-contractions")
    assert after.names == ["einsum"] and "tile" in after.ops("einsum")[0].attributes
    assert "not packed: %w" in after.remarks


def test_a_transpose_that_is_not_its_own_inverse_sinks_through_a_concatenate():
    body = """
      %0 = stablehlo.transpose %x, dims = [1, 2, 0] : (<2x3x4>) -> <3x4x2>
      %1 = stablehlo.concatenate %0, %0, dim = 0 : (<3x4x2>, <3x4x2>) -> <6x4x2>
      return %1 : <6x4x2>"""
    after = run_pass("sink-transposes", program("%x: <2x3x4>", "<6x4x2>", body))
    assert after.names == ["concatenate", "transpose"]


def test_a_transpose_stops_at_a_reduce_whose_order_matters():
    body = """
      %0 = stablehlo.transpose %x, dims = [1, 0] : (T) -> T
      %1 = stablehlo.reduce(%0 init: %z) across dimensions = [0, 1] : (T, <>) -> <>
        reducer(%a: <>, %b: <>) {
          %c = stablehlo.subtract %b, %a : <>
          stablehlo.return %c : <>
        }
      return %1 : <>"""
    after = run_pass("sink-transposes", program("%x: T, %z: <>", "<>", body))
    assert after.names == ["transpose", "reduce"]
