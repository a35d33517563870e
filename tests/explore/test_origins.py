"""Which source lines a task runs, and what a remark is called in the source's names."""

import tinyiree
from tinyiree import samples
from tinyiree.explore.page.origins import origins
from tinyiree.explore.page.remarks import remarks_by_step

X, W = "tensor<2x8x16xf32>", "tensor<16x16xf32>"
DOT = f"contracting_dims = [2] x [0] : ({X}, {W}) -> {X}"
# The passes give both matmuls the same reshape of %x, and then share it.
PROJECTIONS = f"""func.func @main(%x: {X}, %v: {W}, %w: {W}) -> ({X}, {X}) {{
  %q = stablehlo.dot_general %x, %v, {DOT}
  %k = stablehlo.dot_general %x, %w, {DOT}
  %turned = stablehlo.reverse %x, dims = [0] : {X}
  %sum = stablehlo.add %k, %turned : {X}
  return %q, %sum : {X}, {X}
}}"""
IMAGE, FILTER = "tensor<1x8x8x4xf32>", "tensor<3x3x4x4xf32>"
PADDED = (
    "dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]]} "
    f"{{batch_group_count = 1, feature_group_count = 1}} : ({IMAGE}, {FILTER}) -> {IMAGE}"
)
# Here they share the zero that they are padded with.
CONVOLUTIONS = f"""func.func @main(%x: {IMAGE}, %y: {IMAGE}, %w: {FILTER}) -> ({IMAGE}, {IMAGE}) {{
  %a = stablehlo.convolution(%x, %w) {PADDED}
  %b = stablehlo.convolution(%y, %w) {PADDED}
  return %a, %b : {IMAGE}, {IMAGE}
}}"""


def traced(text):
    trace = tinyiree.trace(text)
    return trace, origins([trace.module, *(step.after for step in trace)])


def tasks(text):
    trace, came_from = traced(text)
    calls = [op for op in trace[-1].after.walk() if op.name == "stream.dispatch"]
    return sorted((op["callee"].partition("_")[0], came_from[op]) for op in calls)


def test_a_shared_view_is_no_part_of_the_line_that_first_had_it():
    assert tasks(PROJECTIONS) == [("matmul", [2]), ("matmul", [3, 4, 5])]


def test_nor_is_a_shared_constant():
    assert tasks(CONVOLUTIONS) == [("conv", [2]), ("conv", [3]), ("pad", [2]), ("pad", [3])]
    trace, came_from = traced(CONVOLUTIONS)
    zeros = [op for op in trace["form-dispatches"].after.walk() if op.name == "stablehlo.constant"]
    assert [came_from[op] for op in zeros] == [[2], [3]]


def test_a_remark_belongs_to_each_line_that_it_names():
    trace = tinyiree.trace(PROJECTIONS)
    remark = dict(zip(trace.pipeline.names, remarks_by_step(trace)))["form-dispatches"][-1]
    words = [part if isinstance(part, str) else part[1] for part in remark["parts"]]
    assert "".join(words) == "fused: the add %sum with the einsum of %k"
    assert remark["origins"] == [5, 3]


def test_a_copy_belongs_to_the_loop_or_the_function_that_needs_it():
    loop = samples.load("loop")[0]  # its `while` is on line 7
    assert {tuple(lines) for kernel, lines in tasks(loop) if kernel == "copy"} == {(7,)}
    returns_argument = f"""func.func @main(%x: {W}) -> ({W}, {W}) {{
      %y = stablehlo.negate %x : {W}
      return %y, %x : {W}, {W}
    }}"""
    assert tasks(returns_argument) == [("copy", [1]), ("negate", [2])]
