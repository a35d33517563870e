import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

import tinyiree
from tinyiree import Error, default_pipeline, parse, samples
from tinyiree.explore.listing import align, is_unchanged, listing, unified
from tinyiree.explore.page.origins import origins
from tinyiree.explore.steps import Counts

LAYERS = """func.func @main(%x: tensor<4x4xf32>, %w: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %a = stablehlo.dot %x, %w : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %b = stablehlo.negate %a : tensor<4x4xf32>
  %c = stablehlo.dot %b, %w : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %d = call @flip(%c) : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return %d : tensor<4x4xf32>
}
func.func private @flip(%y: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %z = stablehlo.negate %y : tensor<4x4xf32>
  return %z : tensor<4x4xf32>
}
"""
DOUBLING = """func.func @main(%x: tensor<i32>, %limit: tensor<i32>) -> tensor<i32> {
  %r = stablehlo.while(%y = %x) : tensor<i32>
  cond {
    %go = stablehlo.compare LT, %y, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %twice = stablehlo.add %y, %y : tensor<i32>
    stablehlo.return %twice : tensor<i32>
  }
  return %r : tensor<i32>
}
"""
X = np.arange(16, dtype=np.float32).reshape(4, 4)
W = X.T % 3


@pytest.fixture(scope="module")
def trace():
    return tinyiree.trace(LAYERS, X, W)


def test_the_steps_are_the_pipeline(trace):
    assert tuple(step.name for step in trace) == default_pipeline().names
    assert all(a.after is b.before for a, b in pairwise(trace))
    assert str(trace[0].before) == str(parse(LAYERS))
    assert str(trace[-1].after) == str(default_pipeline().run(parse(LAYERS)))
    assert trace["schedule"] is trace[-1] is trace[len(trace) - 1]
    assert all(step.seconds > 0 and step.explanation for step in trace)
    assert any("shares the kernel" in each.text for each in trace["outline-dispatches"].remarks)


@pytest.mark.parametrize("key", ["bufferise", 99, None])
def test_a_step_that_is_not_there(trace, key):
    with pytest.raises(Error, match=r"has no step.*bufferize"):
        trace[key]


def test_counts(trace):
    assert trace["inline"].counts == Counts(ops=4, dispatches=0, bytes=4 * 64)
    for name in "form-dispatches", "outline-dispatches", "schedule":
        assert (trace[name].counts.dispatches, trace[name].counts.bytes) == (2, 2 * 64)


def test_a_diff_shows_only_what_changed():
    trace = tinyiree.trace(samples.load("conv_relu")[0])
    changed = [line.split()[:4] for line in trace["pad-convolutions"].diff.splitlines()]
    assert [(sign, op.partition("(")[0]) for sign, *_, op in changed[1:5]] == [
        ("-", "stablehlo.convolution"),
        ("+", "stablehlo.constant"),
        ("+", "stablehlo.pad"),
        ("+", "stablehlo.convolution"),
    ]
    assert not any(line[0] in "+-" for line in changed[5:]) and changed[-1] == ["..."]
    assert trace["unroll-loops"].diff == ""
    step = trace["pad-convolutions"]
    rows = [row for row in align(listing(step.before), listing(step.after)) if all(row)]
    assert [[line.op.result.name for line in row] for row in rows if not is_unchanged(row)] == [
        ["conv", "conv"]
    ]


def test_a_large_constant_is_summarized_yet_a_change_to_it_shows():
    def listed(numbers):
        type = "tensor<100xi32>"
        body = f"%0 = stablehlo.constant dense<{numbers}> : {type}\nreturn %0 : {type}"
        return listing(parse(f"func.func @main() -> {type} {{\n{body}\n}}"))

    diff = unified(align(listed([*range(100)]), listed([*range(100)][::-1])))
    assert diff.count("100 values from 0 to 99") == 2


def test_a_value_is_the_same_at_every_step(trace):
    for step in trace:
        np.testing.assert_array_equal(step.value("%b"), -(X @ W))
        np.testing.assert_array_equal(step.value("d"), X @ W @ W)


def test_values_inside_a_shared_dispatch(trace):
    np.testing.assert_array_equal(trace["form-dispatches"].value("%c"), -(X @ W) @ W)
    np.testing.assert_array_equal(trace[-1].value("%a"), X @ W)
    np.testing.assert_array_equal(trace[-1].value("%a", occurrence=1), -(X @ W) @ W)
    kernel = trace[-1].after.functions[1].name
    np.testing.assert_array_equal(trace[-1].value("%x", kernel, 1), -(X @ W))
    with pytest.raises(Error, match="computed 2 time"):
        trace[-1].value("%a", occurrence=2)
    with pytest.raises(Error, match="no value %nothing"):
        trace[-1].value("%nothing")


def test_a_value_in_an_endless_loop_is_found_on_demand():
    step = tinyiree.trace(DOUBLING, 0, 1)[0]
    assert step.value("%twice", occurrence=3) == 0
    step = tinyiree.trace(DOUBLING, 3, 100)[0]
    assert [step.value("%twice", occurrence=n) for n in range(3)] == [6, 12, 24]


def test_values_need_arguments_and_keep_their_own_copy():
    with pytest.raises(Error, match="values need arguments"):
        tinyiree.trace(LAYERS)[0].value("%a")
    x = X.copy()
    trace = tinyiree.trace(LAYERS, x, W)
    x[:] = 0
    np.testing.assert_array_equal(trace[0].value("%a"), X @ W)


def test_a_tuple_argument_outlives_its_decomposition():
    text = """func.func @main(%t: tuple<tensor<i32>, tensor<i32>>) -> tensor<i32> {
      %a = stablehlo.get_tuple_element %t[1] : (tuple<tensor<i32>, tensor<i32>>) -> tensor<i32>
      %b = stablehlo.negate %a : tensor<i32>
      return %b : tensor<i32>
    }"""
    trace = tinyiree.trace(text, (1, 2))
    for step in trace:
        assert step.value(step.after["main"].body.results[0].name) == -2
    assert trace.program((1, 2)) == -2


def test_values_of_a_function_with_a_global():
    text = """ml_program.global private mutable @count(dense<5> : tensor<i32>) : tensor<i32>
    func.func @main() -> tensor<i32> {
      %old = ml_program.global_load @count : tensor<i32>
      %new = stablehlo.add %old, %old : tensor<i32>
      ml_program.global_store @count = %new : tensor<i32>
      return %new : tensor<i32>
    }"""
    trace = tinyiree.trace(text)
    assert {int(step.value("%new")) for step in trace} == {10}
    assert [trace.program(), trace.program()] == [10, 20]


def test_the_program_runs_no_pass_again():
    calls = []

    def spy(module):
        """Counts its runs."""
        calls.append(module)
        return module

    trace = tinyiree.trace(LAYERS, pipeline=default_pipeline().insert_after("inline", spy))
    np.testing.assert_array_equal(trace.program(X, W), X @ W @ W)
    assert len(calls) == 1 and trace["spy"].explanation == "Counts its runs."


def test_a_trace_survives_a_failing_pass():
    trace = tinyiree.trace(LAYERS, pipeline=default_pipeline().replace("simplify", lambda m: 1 / 0))
    assert [step.name for step in trace] == [
        "inline",
        "lower-quantized",
        "decompose",
        "unroll-loops",
    ]
    assert "the pass simplify raised ZeroDivisionError" in trace.error.message
    assert "ZeroDivisionError" in repr(trace) and "ZeroDivisionError" in str(trace)
    with pytest.raises(Error, match="ZeroDivisionError"):
        trace.program(X, W)


def test_each_call_of_a_shared_kernel_keeps_its_own_lines(trace):
    found = origins([trace.module, *(step.after for step in trace)])
    calls = [op for op in trace[-1].after.walk() if op.name == "stream.dispatch"]
    assert calls[0]["callee"] == calls[1]["callee"]
    assert [found[op] for op in calls] == [[2, 3], [4, 5, 9]]


def test_a_step_displays_as_its_diff(trace):
    shown = trace["inline"]._repr_html_()
    assert "+   %d = stablehlo.negate %c : tensor&lt;4x4xf32&gt;" in shown
    assert "changed nothing" in trace["unroll-loops"]._repr_html_()


def test_a_plain_compile_loads_none_of_this():
    script = (
        "import sys, tinyiree; tinyiree.compile(sys.argv[1], device='python');"
        "print([name for name in sys.modules if name.startswith(('tinyiree.explore', 'jinja2'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, LAYERS], text=True) == "[]\n"
