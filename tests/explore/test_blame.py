from dataclasses import replace
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tinyiree
from tests.explore.planting import (
    LAYER,
    LOOP,
    abs_is_negate,
    after,
    as_pass,
    program,
    total,
    triple_is_double,
)
from tests.passes import faults
from tinyiree.codegen import bounds
from tinyiree.codegen.nest import Nest
from tinyiree.ir import Module, TensorType

NAMES = tinyiree.default_pipeline().names
CASES = Path(__file__).parents[1] / "cases"


def only(function):
    """The first pass and then this one, with no kernels to compile."""
    return after("inline", function).until(function.__name__)


def line_of(text, piece):
    return text[: text.index(piece)].count("\n") + 1


@pytest.mark.parametrize("name", NAMES)
def test_a_wrong_pass_is_named_wherever_it_stands(name):
    fault = tinyiree.blame(LAYER, pipeline=after(name, abs_is_negate))
    assert (fault.pass_name, fault.kind) == ("abs_is_negate", "wrong value")
    assert fault.got == -fault.expected < 0


@pytest.mark.parametrize("text", [LAYER, LOOP], ids=["layer", "loop"])
def test_the_default_pipeline_is_not_blamed(text):
    assert tinyiree.blame(text) is None


@pytest.mark.parametrize("name", ["long_f32_sum", "half_precision_rounds_each_op", "empty_tensors"])
def test_cases_are_not_blamed(name):
    path = CASES / "pitfalls" / f"{name}.mlir"
    with np.load(path.with_suffix(".inputs.npz")) as inputs:
        assert tinyiree.blame(path, *inputs.values()) is None


def test_the_first_wrong_value_is_named_with_its_line():
    x, k, w = (np.ones(shape, np.float32) for shape in [(1, 6, 6, 4), (3, 3, 4, 8), (8, 5)])
    fault = tinyiree.blame(LAYER, x, k, w, pipeline=only(triple_is_double))
    # A corner's window has 2x2x4 ones in it.
    assert (fault.value, fault.index, fault.got, fault.expected) == ("%scaled", (0,) * 4, 32, 48)
    assert fault.location.line == line_of(LAYER, "%scaled =")
    assert "the pass triple_is_double changed the results" in str(fault)
    assert "%scaled = stablehlo.multiply" in str(fault)


@pytest.mark.parametrize("replacement", ["%x", "%sum"], ids=["an argument", "an earlier value"])
def test_a_result_that_lost_its_op_is_shown_at_that_op(replacement):
    @as_pass
    def drop_negate(op, builder):
        return op.operands[0] if op.name == "stablehlo.negate" else None

    text = f"""
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
      %sum = stablehlo.add %x, %x : tensor<4xf32>
      %y = stablehlo.negate {replacement} : tensor<4xf32>
      return %y : tensor<4xf32>
    }}"""
    fault = tinyiree.blame(text, pipeline=only(drop_negate))
    assert (fault.value, fault.location.line) == ("result 0", line_of(text, "%y ="))


def test_a_wrong_value_inside_a_loop_is_named():
    assert tinyiree.blame(LOOP, [1] * 4, [2] * 4, 3, pipeline=only(abs_is_negate)).value == "%size"


def test_an_exception_is_kept():
    def crash(module):
        return 1 // 0

    fault = tinyiree.blame(LAYER, pipeline=after("simplify", crash))
    assert (fault.pass_name, fault.kind) == ("crash", "exception")
    assert isinstance(fault.error.__cause__, ZeroDivisionError)
    assert "ZeroDivisionError" in str(fault) and "To repeat this" in str(fault)


def without_results(module):
    [function] = module.functions
    return Module((replace(function, body=replace(function.body, results=())),))


@pytest.mark.parametrize("function", [without_results, lambda _: None, lambda _: Module(())])
def test_a_pass_that_loses_the_function_breaks_the_ir(function):
    fault = tinyiree.blame(LAYER, pipeline=tinyiree.default_pipeline().replace("inline", function))
    assert (fault.pass_name, fault.kind) == ("inline", "broken IR")


@pytest.mark.parametrize("name", faults.BAD_MEMORY)
def test_a_wrong_memory_plan_or_schedule_is_named(name):
    fault = tinyiree.blame(faults.CHAIN, pipeline=faults.BAD_MEMORY[name][0])
    assert fault.pass_name == ("meddle" if name == "missing dependency" else "plan-memory")
    assert fault.kind == "broken IR"


@pytest.mark.parametrize("name", ["simplify", "schedule"])
def test_an_endless_loop_is_blamed(name):
    @as_pass
    def stand_still(op, builder):
        return builder.op("multiply", *op.operands) if op.name == "stablehlo.add" else None

    fault = tinyiree.blame(LOOP, [1] * 4, [1] * 4, 3, pipeline=after(name, stand_still))
    assert (fault.pass_name, fault.kind) == ("stand_still", "endless loop")
    assert fault.location.line == line_of(LOOP, "stablehlo.while")


def test_a_loop_that_is_endless_on_drawn_arguments_is_an_error(monkeypatch):
    monkeypatch.setattr("tinyiree.explore.blaming.MOST_TRIPS_ON_DRAWN_ARGUMENTS", 50)
    with pytest.raises(tinyiree.Error, match="drawn at random"):
        tinyiree.blame(LOOP.replace("compare LT, %i, %n", "compare GE, %i, %zero"))


def test_a_wrong_kernel_is_named(monkeypatch):
    right = Nest.compute

    def compute(nest, function, *operands, **options):
        result = right(nest, function, *operands, **options)
        return right(nest, "+", result, result) if "abs" in function else result

    monkeypatch.setattr(Nest, "compute", compute)
    fault = tinyiree.blame(LAYER)
    assert (fault.pass_name, fault.kind) == ("code generation", "wrong value")
    assert fault.dispatch.startswith("matmul") and f"@{fault.dispatch}" in str(fault)


@pytest.mark.parametrize("is_proof_broken", [False, True])
def test_a_kernel_that_leaves_its_buffer_does_no_harm(monkeypatch, is_proof_broken):
    faults.shift_accesses(monkeypatch, "store", 1 << 40)
    if is_proof_broken:
        monkeypatch.setattr(bounds, "faults", lambda kernel: [])
    fault = tinyiree.blame(faults.NEGATE)
    assert (fault.pass_name, fault.dispatch) == ("code generation", "negate_37")
    assert ("out of bounds" if is_proof_broken else "cannot prove") in str(fault)


# Passes that change only how a program rounds.


@as_pass
def reciprocal(op, builder):
    if op.name == "stablehlo.divide":
        return builder.op("multiply", op.operands[0], builder.op("divide", 1, op.operands[1]))


@as_pass
def sum_in_halves(op, builder):
    if op.name == "stablehlo.reduce":
        x = op.operands[0]
        rows, columns = x.shape
        halves = [(0, columns // 2), (columns // 2, columns)]
        sums = [total(builder, builder.slice(x, [0, a], [rows, b]), 1) for a, b in halves]
        return builder.op("add", *sums)


def assert_differs_but_is_not_blamed(module, function, *arguments):
    results = (tinyiree.interpret(each, *arguments) for each in (module, function(module)))
    assert not np.array_equal(*results)
    assert tinyiree.blame(module, *arguments, pipeline=only(function)) is None


AMPLIFIERS = {
    "floor": lambda builder, q, k: builder.op("floor", q),
    "convert": lambda builder, q, k: builder.convert(q, np.dtype(np.int32)),
    "compare": lambda builder, q, k: builder.op("compare", q, k, comparison_direction="GE"),
    "equal": lambda builder, q, k: builder.op("compare", q, k, comparison_direction="EQ"),
    "cancel": lambda builder, q, k: builder.op("subtract", q, k),
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", AMPLIFIERS)
def test_amplified_rounding_is_not_blamed(name, dtype):
    k, y = (x.astype(dtype) for x in np.mgrid[1:30, 1:60])
    module = program(
        [(k.shape, dtype)] * 3,
        lambda builder, x, y, k: AMPLIFIERS[name](builder, builder.op("divide", x, y), k),
    )
    assert_differs_but_is_not_blamed(module, reciprocal, k * y, y, k)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_a_sum_that_cancels_is_not_blamed(dtype):
    x = np.random.default_rng(0).standard_normal((200, 1000))
    x = (x - x.mean(1, keepdims=True)).astype(dtype)
    module = program([(x.shape, dtype)], lambda builder, x: total(builder, x, 1))
    assert_differs_but_is_not_blamed(module, sum_in_halves, x)


def test_an_argmax_among_ties_is_not_blamed():
    def argmax(builder, x):
        sums = builder.reshape(total(builder, x, 1), (50, 8))
        places = builder.op("iota", type=TensorType((50, 8), np.dtype("i4")), iota_dimension=1)
        greater = builder.region(
            [TensorType((), each.dtype) for each in (sums, sums, places, places)],
            lambda inner, a, b, i, j: inner.op("compare", a, b, comparison_direction="GT"),
        )
        order = builder.ops("sort", sums, places, regions=[greater], dimension=1, is_stable=True)
        return builder.slice(order[1], [0, 0], [50, 1])

    generator = np.random.default_rng(0)
    rows = generator.standard_normal((50, 64), np.float32).repeat(8, 0)
    x = generator.permuted(rows, axis=1)
    assert_differs_but_is_not_blamed(program([(x.shape, "f4")], argmax), sum_in_halves, x)


# Passes that are only a little wrong.


@pytest.mark.parametrize(("dtype", "terms"), [(np.float32, 4096), (ml_dtypes.bfloat16, 64)])
def test_one_lost_term_is_blamed(dtype, terms):
    @as_pass
    def lose_a_term(op, builder):
        if op.name == "stablehlo.reduce":
            return total(builder, builder.slice(op.operands[0], [0, 1], [16, terms]), 1)

    module = program([((16, terms), dtype)], lambda builder, x: total(builder, x, 1))
    assert tinyiree.blame(module, pipeline=only(lose_a_term)).pass_name == "lose_a_term"


def test_one_wrong_border_row_is_blamed():
    @as_pass
    def faint_border(op, builder):
        if op.name == "stablehlo.pad":
            image = op.operands[0]
            faint = builder.full((), 1e-2, image.dtype)
            tall = builder.pad(image, [0] * 4, [0, 1, 0, 0], filler=faint)
            return builder.pad(tall, [0, 1, 1, 0], [0, 0, 1, 0])

    fault = tinyiree.blame(LAYER, pipeline=after("pad-convolutions", faint_border))
    assert (fault.pass_name, fault.index[1]) == ("faint_border", 7)


def test_a_small_element_beside_large_ones_is_blamed():
    module = program([((3,), "f4")], lambda builder, x: builder.op("abs", x))
    fault = tinyiree.blame(module, [-1e9, 1e-9, -1e9], pipeline=only(abs_is_negate))
    assert fault.index == (1,)


def test_a_large_integer_that_is_off_by_one_is_blamed():
    @as_pass
    def off_by_one(op, builder):
        return builder.op("not", *op.operands) if op.name == "stablehlo.negate" else None

    module = program([((), "i8")], lambda builder, x: builder.op("negate", x))
    assert tinyiree.blame(module, 2**62, pipeline=only(off_by_one)).got == -(2**62) - 1


def test_drawn_arguments_avoid_nan():
    def fill(builder, x):
        return builder.op("abs", total(builder, builder.op("sqrt", x), 0))

    assert tinyiree.blame(program([((40,), "f4")], fill), pipeline=only(abs_is_negate))


def test_tuples_and_complex_numbers():
    text = """
    func.func @f(%t: tuple<tensor<2xcomplex<f32>>, tensor<i1>>) -> tuple<tensor<2xf32>> {
      %z = stablehlo.get_tuple_element %t[0]
        : (tuple<tensor<2xcomplex<f32>>, tensor<i1>>) -> tensor<2xcomplex<f32>>
      %square = stablehlo.multiply %z, %z : tensor<2xcomplex<f32>>
      %real = stablehlo.real %square : (tensor<2xcomplex<f32>>) -> tensor<2xf32>
      %size = stablehlo.abs %real : tensor<2xf32>
      %r = stablehlo.tuple %size : tuple<tensor<2xf32>>
      return %r : tuple<tensor<2xf32>>
    }"""
    arguments = ([2, 1j], True)
    assert tinyiree.blame(text) is None
    assert tinyiree.blame(text, arguments, pipeline=only(abs_is_negate)).value == "%size"
    assert tinyiree.shrink(text, arguments, pipeline=only(abs_is_negate)).arguments[0].size == 1


def test_bad_calls_are_errors():
    with pytest.raises(tinyiree.Error, match="takes 3 arguments"):
        tinyiree.blame(LAYER, 1)
    with pytest.raises(tinyiree.Error, match="made from default_pipeline"):
        tinyiree.blame(LAYER, pipeline=[abs_is_negate])
    with pytest.raises(tinyiree.Error, match="private"):
        tinyiree.blame(LAYER.replace("@main", "private @main"))


def test_a_tolerance_lets_a_pass_approximate_so_far_and_no_further():
    def roughly(module):
        def rule(op, builder):
            if op.name == "stablehlo.negate":
                return builder.op("multiply", op.operands[0], -1.01)

        return tinyiree.ir.rewrite(module, rule)

    pipeline = tinyiree.default_pipeline().insert_after("inline", roughly)
    assert tinyiree.blame(faults.NEGATE, pipeline=pipeline, tolerance=0.01) is None
    for find in (tinyiree.blame, lambda *a, **k: tinyiree.shrink(*a, **k).blame):
        assert find(faults.NEGATE, pipeline=pipeline, tolerance=0.001).pass_name == "roughly"
    with pytest.raises(tinyiree.Error, match="a tolerance is a number from 0 up"):
        tinyiree.blame(faults.NEGATE, tolerance=float("nan"))
