"""Each optimization fires where it says that it does, and the kernels then match the oracle."""

import re

import numpy as np
import pytest

import tinyiree
from tests.passes.running import program, run_pass
from tests.passes.support import as_tuple
from tests.passes.test_preprocessing import NCHW, NHWC, convolution
from tinyiree import samples
from tinyiree.codegen.generating import generate
from tinyiree.codegen.python_source import print_kernel
from tinyiree.passes.register_tiles import best_tile
from tinyiree.target import host


def small_integers(text, seed=0):
    """Sums of these are exact in any order."""
    generator = np.random.default_rng(seed)
    arguments = tinyiree.parse(text)["main"].body.arguments
    return [generator.integers(-3, 4, value.shape).astype(value.dtype) for value in arguments]


def assert_matches_oracle(text, arguments=None, pipeline=None):
    arguments = arguments or small_integers(text)
    results = tinyiree.compile(text, pipeline)(*arguments)
    wanted = tinyiree.interpret(text, *arguments)
    for got, want in zip(as_tuple(results), as_tuple(wanted), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def kernels(text, pipeline=None):
    module = (pipeline or tinyiree.default_pipeline()).run(tinyiree.parse(text))
    return generate(module, host(), print_kernel).kernels


def dot(left, right, result):
    body = f"""
      %y = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
        : ({left}, {right}) -> {result}
      return %y : {result}"""
    return program(f"%a: {left}, %b: {right}", result, body)


def reduce(shape, result, dimensions, name="add", start="0.0"):
    body = f"""
      %start = stablehlo.constant dense<{start}> : <>
      %y = stablehlo.reduce(%x init: %start) applies stablehlo.{name}
        across dimensions = {dimensions} : ({shape}, <>) -> {result}
      return %y : {result}"""
    return program(f"%x: {shape}", result, body)


TRANSPOSED = [
    ("1x4x5x2", "3x3x2x5", "1x8x10x5", NHWC, "pad = [[2, 1], [1, 2]], lhs_dilate = [2, 2]"),
    ("1x4x5x2", "1x4x2x3", "1x9x9x3", NHWC, "pad = [[-1, 0], [5, -2]], lhs_dilate = [3, 2]"),
    ("2x2x4x7", "3x2x2x3", "2x3x7x3", NCHW, "stride = [1, 2], pad = [[0, 1], [0, 0]], "
     "lhs_dilate = [2, 1]"),
]  # fmt: skip


@pytest.mark.parametrize("case", TRANSPOSED)
def test_a_transposed_convolution_is_split_into_phases(case):
    after = run_pass("undilate-convolutions", convolution(*case))
    assert after.ops("convolution") and "none of which meets a zero" in after.remarks
    assert all(op["lhs_dilation"] == (1, 1) for op in after.ops("convolution"))
    assert_matches_oracle(convolution(*case))


@pytest.mark.parametrize("side", [0, 1])
def test_phases_spread_an_infinity_as_the_zeros_would(side):
    text = convolution(*TRANSPOSED[0])
    arguments = small_integers(text)
    arguments[side][0, 1, 1, 1] = np.inf
    assert_matches_oracle(text, arguments)


@pytest.mark.parametrize("terms", [4096, 4099])
def test_a_long_product_is_summed_in_blocks(terms):
    text = dot(f"<3x{terms}>", f"<{terms}x5>", "<3x5>")
    after = run_pass("split-reductions", text, "form-contractions")
    assert "from 4 blocks" in after.remarks and after.ops("einsum")[0].result.shape == (4, 3, 5)
    assert_matches_oracle(text)


@pytest.mark.parametrize(
    "text",
    [
        reduce("<131101>", "<>", [0]),
        reduce("<2x4099x16>", "<16>", [0, 1], "maximum", "1.0"),
        reduce("<3x65536>", "<3>", [1]),
    ],
)
def test_a_long_reduce_with_few_results_is_shared(text):
    assert "split" in run_pass("split-reductions", text).remarks
    assert_matches_oracle(text)


@pytest.mark.parametrize(
    "text", [reduce("<131072>", "<>", [0], start="5.0"), reduce("<256x1024>", "<256>", [1])]
)
def test_a_start_that_counts_and_short_rows_are_not_split(text):
    assert not run_pass("split-reductions", text).remarks
    assert_matches_oracle(text)


def test_a_sum_of_halves_is_not_split_since_each_block_would_round():
    text = reduce("<131072>", "<>", [0])
    assert run_pass("split-reductions", text).remarks
    assert not run_pass("split-reductions", text.replace("f32", "f16")).remarks


@pytest.mark.parametrize(
    ("left", "right", "columns"), [("i8", "i8", 24), ("ui8", "ui8", 65), ("i16", "i16", 3)]
)
def test_small_integers_are_multiplied_several_at_once(left, right, columns):
    types = f"128x6x{left}", f"6x{columns}x{right}", f"128x{columns}xi32"
    text = dot(*(f"tensor<{each}>" for each in types))
    assert any(re.search(r"dot_(pairs|quads)\(", kernel.text) for kernel in kernels(text))
    generator, arguments = np.random.default_rng(0), small_integers(text)
    for x in arguments:
        limits = np.iinfo(x.dtype)
        x[...] = generator.choice([limits.min, limits.max, 1, 77], x.shape)
    assert_matches_oracle(text, arguments)


def test_a_convolution_writes_into_the_padded_input_of_the_next():
    step = """stablehlo.convolution({}, %k) dim_numbers = {}, window = {{pad = [[1, 1], [2, 0]]}}
      {{feature_group_count = 1 : i64, batch_group_count = 1 : i64}} : (X, <3x3x9x9>) -> X"""
    body = f"""
      %0 = {step.format("%x", NHWC)}
      %1 = stablehlo.abs %0 : X
      %2 = {step.format("%1", NHWC)}
      %3 = stablehlo.add %1, %2 : X
      return %3 : X"""
    text = program("%x: X, %k: <3x3x9x9>", "X", body).replace("X", "tensor<2x23x19x9xf32>")
    names = [kernel.name for kernel in kernels(text)]
    assert len(names) == 3 and names[1].startswith("conv") and names[1].endswith("abs_pad")
    assert_matches_oracle(text)


@pytest.mark.parametrize("after", ["simplify", "transpose-convolutions", "ungroup-convolutions"])
def test_im2col_stores_the_windows(after):
    text = convolution("1x4x6x6", "6x2x3x3", "1x6x4x2", NCHW, "stride = [1, 2]", features=2)
    pipeline = tinyiree.default_pipeline().insert_after(after, "convert-conv-to-im2col")
    module = pipeline.until("convert-conv-to-im2col").run(tinyiree.parse(text))
    [copy] = [op for op in module.walk() if op.name == "stablehlo.optimization_barrier"]
    assert copy.result.size == (4 * 2) * (3 * 3 * 4)
    assert_matches_oracle(text, pipeline=pipeline)


def test_a_transpose_sinks_through_pooling():
    body = """
      %t = stablehlo.transpose %x, dims = [0, 3, 1, 2] : (<1x6x6x8>) -> <1x8x6x6>
      %low = stablehlo.constant dense<0xFF800000> : <>
      %y = "stablehlo.reduce_window"(%t, %low) <{window_dimensions = array<i64: 1, 1, 2, 2>,
          window_strides = array<i64: 1, 1, 2, 2>}> ({
        ^bb0(%a: <>, %b: <>):
          %c = stablehlo.maximum %a, %b : <>
          stablehlo.return %c : <>
      }) : (<1x8x6x6>, <>) -> <1x8x3x3>
      return %y : <1x8x3x3>"""
    text = program("%x: <1x6x6x8>", "<1x8x3x3>", body)
    assert run_pass("sink-transposes", text, "decompose").names[-2:] == ["reduce", "transpose"]
    assert_matches_oracle(text)


def test_many_rows_are_sorted_side_by_side():
    body = """
      %y = "stablehlo.sort"(%x) <{dimension = 1 : i64}> ({
        ^bb0(%a: <>, %b: <>):
          %c = stablehlo.compare LT, %a, %b : (<>, <>) -> tensor<i1>
          stablehlo.return %c : tensor<i1>
      }) : (<37x11>) -> <37x11>
      return %y : <37x11>"""
    text = program("%x: <37x11>", "<37x11>", body)
    [sort] = run_pass("decompose", text).ops("sort")
    assert sort["dimension"] == 0 and sort.result.size // sort.result.shape[0] == 37
    assert_matches_oracle(text)


def test_the_colours_of_an_image_are_padded_as_one_row():
    body = """
      %y = stablehlo.pad %x, %v, low = [1, -1, 0], high = [0, 2, 0], interior = [0, 0, 0]
        : (<4x9x3>, <>) -> <5x10x3>
      return %y : <5x10x3>"""
    text = program("%x: <4x9x3>, %v: <>", "<5x10x3>", body)
    assert run_pass("simplify", text).ops("pad")[0].result.shape == (5, 30)
    assert_matches_oracle(text)


def test_a_square_is_a_product():
    body = """
      %two = stablehlo.constant dense<2.0> : T
      %y = stablehlo.power %x, %two : T
      return %y : T"""
    assert run_pass("simplify", program("%x: T", "T", body)).names == ["multiply"]
    assert_matches_oracle(program("%x: T", "T", body))


def test_a_large_transposed_operand_is_packed_and_blocked():
    body = """
      %y = stablehlo.dot_general %a, %b, contracting_dims = [1] x [1]
        : (<101x307>, <499x307>) -> <101x499>
      return %y : <101x499>"""
    text = program("%a: <101x307>, %b: <499x307>", "<101x499>", body)
    module = tinyiree.default_pipeline().run(tinyiree.parse(text))
    [plan] = [each.attributes for each in module.functions if each.name.startswith("matmul")]
    assert plan["workgroup"][1] < 499 and len(kernels(text)) == 2
    assert_matches_oracle(text)


def test_workers_share_out_the_larger_operand_of_a_matmul():
    text = dot("<101x601>", "<601x307>", "<101x307>")
    module = tinyiree.default_pipeline().run(tinyiree.parse(text))
    [plan] = [each.attributes for each in module.functions if each.name.startswith("matmul")]
    assert plan["order"] == (1, 0) and plan["workgroup"][0] < 101
    assert_matches_oracle(text)


@pytest.mark.parametrize("height", [2, 3, 4, 49])
def test_a_tile_leaves_registers_for_the_vectors_that_its_rows_share(height):
    for width in range(1, 30):
        rows, vectors = best_tile(height, width, False, 16)
        assert rows == 1 or rows * vectors + vectors < 16


def test_a_softmax_is_one_kernel_that_computes_each_exponential_once():
    [kernel] = kernels(samples.load("softmax")[0])
    assert "Scratch" in kernel.text and kernel.text.count("out0[") == kernel.text.count("exp(")


def test_a_wide_concatenate_becomes_a_tree_of_shared_kernels():
    names = [f"%x{n}" for n in range(37)]
    body = f"""
      %y = stablehlo.concatenate {", ".join(names)}, dim = 0 : ({", ".join("T" * 37)}) -> <296x8>
      return %y : <296x8>"""
    text = program(", ".join(f"{name}: T" for name in names), "<296x8>", body)
    assert max(len(op.operands) for op in run_pass("simplify", text).ops("concatenate")) <= 6
    assert len(kernels(text)) == 3
    assert_matches_oracle(text)
