"""At a limit a program works. Past it, the refusal takes little memory."""

import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from tests.passes.decompose_support import program, scalar_region
from tinyiree import Error, UnsupportedError, compile, default_pipeline, interpret, parse
from tinyiree.ir import limits
from tinyiree.ir.limits import MAX_NESTING, MAX_RANK
from tinyiree.ir.types import BF16

T = "tensor<i32>"


@contextmanager
def memory_below(size):
    parse("module {}")  # building the parser does not count
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < size
    finally:
        tracemalloc.stop()


def taking(type):
    return f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}"


def nested_regions(depth):
    opening = '%0 = "stablehlo.case"(%x) ({\n' * depth
    closing = f"}}) : ({T}) -> {T}\nreturn %0 : {T}\n" * depth
    return f"func.func @main(%x: {T}) -> {T} {{\n{opening}return %x : {T}\n{closing}}}"


def nested_calls(depth, width=1):
    def function(level):
        calls = [f"%{i + 1} = call @f{level + 1}(%{i}) : ({T}) -> {T}" for i in range(width)]
        calls = calls if level < depth else []
        body = "\n".join([*calls, f"return %{len(calls)} : {T}"])
        return f"func.func @{f'f{level}' if level else 'main'}(%0: {T}) -> {T} {{ {body} }}"

    return "\n".join(map(function, range(depth + 1)))


def regions_around_a_call(depth):
    text = nested_regions(depth).replace("return %x", f"%y = call @f(%x) : ({T}) -> {T}\nreturn %y")
    return text + taking(T).replace("@main", "@f")


def nested_tuples(depth):
    return taking("tuple<" * depth + T + ">" * depth)


def with_attribute(value):
    return f"func.func @main() attributes {{a = {value}}} {{ return }}"


@pytest.mark.parametrize("nested", [nested_regions, nested_calls])
def test_the_deepest_nesting_prints_and_runs(nested):
    assert interpret(str(parse(nested(MAX_NESTING))), np.int32(5)) == 5


def test_the_largest_types():
    for text in nested_tuples(MAX_NESTING), taking(f"tensor<{'1x' * MAX_RANK}f32>"):
        assert str(parse(str(parse(text)))) == str(parse(text))
    assert parse(taking(f"tensor<{2**40}xf32>"))["main"].body.arguments[0].size == 2**40


TOO_MUCH = {
    "regions": (nested_regions(MAX_NESTING + 1), "regions are nested"),
    "many regions": (nested_regions(10_000), "brackets are nested"),
    "calls": (nested_calls(MAX_NESTING + 1), "calls and regions are nested"),
    "regions and calls together": (
        regions_around_a_call(MAX_NESTING),
        "calls and regions are nested",
    ),
    "tuples": (nested_tuples(MAX_NESTING + 1), "tuples are nested"),
    "many tuples": (nested_tuples(100_000), "nested too deeply"),
    "lists": (with_attribute("[" * 150 + "]" * 150), "attributes are nested"),
    "many lists": (with_attribute("[" * 1_000_000), "brackets are nested"),
    "locations": ("module {} loc(" + "(" * 1_000_000, "brackets are nested"),
    "rank": (taking(f"tensor<{'1x' * (MAX_RANK + 1)}f32>"), "rank 33"),
    "size": (taking(f"tensor<{2**40 + 1}xf32>"), "too large"),
    "empty but huge": (taking(f"tensor<0x{2**62}x{2**62}xf32>"), "too large"),
    "digits": (taking(f"tensor<{'9' * 5000}xf32>"), "too large"),
    "splat attribute": (with_attribute(f"[dense<0> : tensor<{2**39}xi64>]"), "too large"),
    "inlined size": (nested_calls(40, width=2), "inlined"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_refusal_is_located_and_cheap(name):
    text, cause = TOO_MUCH[name]
    with memory_below(4_000_000), pytest.raises(Error, match=cause) as caught:
        parse(text)
    assert caught.value.location is not None
    assert len(str(caught.value)) < 500


def test_a_long_chain_needs_no_recursion():
    lines = [f"%{i + 1} = stablehlo.not %{i} : {T}" for i in range(5000)]
    text = "\n".join([f"func.func @main(%0: {T}) {{", *lines, "return }"])
    assert [line.strip() for line in str(parse(text)).splitlines()[2:-3]] == lines


def test_weights_are_copied_sparingly_and_not_kept_as_text():
    weights = np.random.default_rng(0).integers(0, 256, 5_000_000, np.uint8)
    literal = f'dense<"0x{weights.tobytes().hex()}"> : tensor<{weights.size}xui8>'
    text = (
        f"func.func @main() {{ %0 = stablehlo.constant {literal} %1 = arith.constant true return }}"
    )
    with memory_below(2.2 * len(text)):
        operations = parse(text)["main"].body.operations
    assert np.array_equal(operations[0]["value"], weights)
    assert all(len(op.location.source_line) < 300 for op in operations)


def test_the_documented_limits_are_the_real_ones():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            assert f"| `{name}` | {value:,} |" in page


def pooling(shape, **attributes):
    def fill(builder, x):
        body, zero = scalar_region(builder, "add", "f4"), builder.full((), 0, x.dtype)
        return builder.ops("reduce_window", x, zero, regions=[body], **attributes)

    return str(program(fill, np.broadcast_to(np.float32(0), shape)))


WIDE = f"tensor<{'1x' * (MAX_RANK - 1)}"
OUTGROWN = {
    "rank": (pooling([2] * 17, window_dimensions=[2] * 17), "reduce_window", "rank 34"),
    "size": (
        pooling([4], window_dimensions=[1], window_strides=[2**50], padding=[[0, 2**60]]),
        "reduce_window",
        "sizes multiply",
    ),
    "rank past NumPy's": (
        f"""func.func @main(%x: {WIDE}complex<f64>>) -> {WIDE}2xcomplex<f32>> {{
          %0 = stablehlo.bitcast_convert %x : ({WIDE}complex<f64>>) -> {WIDE}2xcomplex<f32>>
          return %0 : {WIDE}2xcomplex<f32>> }}""",
        "bitcast_convert",
        "rank 33",
    ),
    "regions": (
        nested_regions(MAX_NESTING).replace("return %x", f"%1 = stablehlo.not %x : {T}\nreturn %1"),
        "stablehlo.not",
        "regions are nested",
    ),
}


@pytest.mark.parametrize("name", OUTGROWN)
def test_an_op_that_outgrows_a_limit_in_a_pass_is_refused_at_its_line(name):
    text, op, cause = OUTGROWN[name]
    with pytest.raises(UnsupportedError, match=f"too large to compile.*{cause}") as caught:
        default_pipeline().run(parse(text))
    assert op in text.splitlines()[caught.value.location.line - 1]


def test_where_bf16_is_summed_is_as_documented():
    def fill(builder, x):
        zero, places = builder.full((), 0, x.dtype), builder.full(x.shape, 0, np.dtype("i4"))
        first, second = ([scalar_region(builder, "add", x.dtype)] for _ in range(2))
        numbers = dict.fromkeys(("inserted_window_dims", "scatter_dims_to_operand_dims"), (0,))
        total = builder.reshape(zero, [1])
        return [
            builder.op("reduce", x, zero, regions=first, dimensions=[0]),
            builder.op("dot", x, x),
            builder.op("scatter", total, places, x, regions=second, index_vector_dim=1, **numbers),
        ]

    ones = np.ones(1024, BF16)
    module = program(fill, ones)
    for results in (interpret(module, ones), compile(module, device="python")(ones)):
        assert [each.item() for each in results] == [1024, 1024, 256]
