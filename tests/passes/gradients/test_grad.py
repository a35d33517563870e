"""What `grad` takes, returns and refuses, and the ops that JAX does not export."""

import re
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tests.passes.gradients.test_finite_differences import assert_slopes, weighted_sum
from tinyiree.ir import Builder, Function, Module, Region, TensorType, define_op
from tinyiree.ir.builder import as_tuple
from tinyiree.ir.definitions import DEFINITIONS
from tinyiree.ir.types import F64
from tinyiree.passes.decompose import CORE_OPS
from tinyiree.passes.gradients.activity import BRANCHES, STEPS
from tinyiree.passes.gradients.registry import RECIPES, RULES

MIXED = """func.func @main(%x: tensor<f32>, %n: tensor<i32>, %y: tensor<f32>, %z: tensor<2xf16>)
    -> tensor<f32> {
  %0 = stablehlo.sine %x : tensor<f32>
  %1 = stablehlo.multiply %0, %y : tensor<f32>
  return %1 : tensor<f32>
}"""
ARGUMENTS = 0.0, 1, 3.0, [1, 2]


def scalar_function(body):
    """Its body starts at line 2, and ends in %r."""
    head = "func.func @main(%x: T, %y: T) -> T {"
    return re.sub(r"\bT\b", "tensor<f32>", f"{head}\n{body}\nreturn %r : T\n}}")


def run(text, *arguments, wrt=(0,)):
    return [each.tolist() for each in tinyiree.interpret(tinyiree.grad(text, wrt), *arguments)]


def refusal(text, wrt=(0,)):
    with pytest.raises(tinyiree.UnsupportedError) as caught:
        tinyiree.grad(text, wrt)
    return caught.value.location.line, caught.value.message


def test_the_result_comes_first_and_then_the_gradients_in_the_order_asked_for():
    assert run(MIXED, *ARGUMENTS) == [0, 3]
    assert run(MIXED, *ARGUMENTS, wrt=[3, 2, 0, 0]) == [0, [0, 0], 0, 3, 3]
    assert run(MIXED, *ARGUMENTS, wrt=np.int64(0)) == [0, 3]


def test_a_file_whose_function_has_another_name(tmp_path):
    (tmp_path / "f.mlir").write_text(MIXED.replace("@main", "@loss"))
    assert tinyiree.compile(tinyiree.grad(tmp_path / "f.mlir"))(*ARGUMENTS) == (0, 3)


@pytest.mark.parametrize(
    ("wrt", "message"),
    [
        ((4,), "argument 4, but @main has arguments 0 to 3"),
        ((0, -1), "argument -1, but @main has arguments 0 to 3"),
        ((1,), r"argument 1 \(%n\) of @main, which is tensor<i32>"),
        *((wrt, "wrt must number some") for wrt in [(), "x", None, (0.0,), True, [[0]]]),
    ],
)
def test_bad_wrt(wrt, message):
    with pytest.raises(tinyiree.Error, match=message):
        tinyiree.grad(MIXED, wrt)


@pytest.mark.parametrize(
    "types", ["tensor<1xf32>", "tensor<i32>", "tensor<complex<f32>>", "tuple<tensor<f32>>"]
)
def test_the_result_must_be_a_real_scalar(types):
    text = f"func.func @main(%x: {types}) -> {types} {{ return %x : {types} }}"
    with pytest.raises(tinyiree.Error, match=re.escape(f"scalar, but @main returns {types}")):
        tinyiree.grad(text)


def test_there_must_be_one_result():
    with pytest.raises(tinyiree.Error, match="returns tensor<f32>, tensor<f32>"):
        tinyiree.grad(tinyiree.grad(MIXED))
    with pytest.raises(tinyiree.Error, match="returns nothing"):
        tinyiree.grad("func.func @main(%x: tensor<f32>) { return }")


def test_gradient_ops_have_the_line_of_their_op():
    lines = {op.name: op.location.line for op in tinyiree.grad(MIXED).walk()}
    assert (lines["stablehlo.cosine"], lines["stablehlo.constant"]) == (3, 4)


def test_only_the_gradients_asked_for_are_computed():
    assert "cosine" not in str(tinyiree.grad(MIXED, wrt=(2,)))


def loop(result):
    """Each trip moves x one place on: to %a, %b and then %c. %d never sees it."""
    return scalar_function(f"""%zero = stablehlo.constant dense<0.0> : T
    %w:4 = stablehlo.while(%a = %x, %b = %zero, %c = %zero, %d = %y) : T, T, T, T cond {{
      %go = stablehlo.compare LT, %d, %a : (T, T) -> tensor<i1>
      stablehlo.return %go : tensor<i1>
    }} do {{
      %twice = stablehlo.add %d, %d : T
      stablehlo.return %a, %a, %b, %twice : T, T, T, T
    }}
    %r = stablehlo.multiply %w#{result}, %x : T""")


def test_a_while_is_refused_only_if_the_gradient_must_pass_through_it():
    for text, wrt in (loop(2), 0), (loop(3), 1):
        line, message = refusal(text, wrt)
        assert (line, message.partition(":")[0]) == (3, "stablehlo.while has no gradient")
    assert run(loop(3), 5.0, 1.0) == [40, 8]
    assert run(loop(2), 5.0, 1.0, wrt=1) == [25, 0]


BITS = """%0 = stablehlo.bitcast_convert %x : (T) -> tensor<i32>
%1 = stablehlo.abs %0 : tensor<i32>
"""


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        ("%r = chlo.next_after %x, %y : T, T -> T", 2, "chlo.next_after has no gradient"),
        ("%r = chlo.bessel_i1e %x : T -> T", 2, "chlo.bessel_i1e has no gradient"),
        (
            "%r = chlo.zeta %x, %y : T, T -> T",
            2,
            "chlo.zeta has no gradient with respect to its operand 0",
        ),
        (
            BITS + "%r = stablehlo.bitcast_convert %1 : (tensor<i32>) -> T",
            4,
            "stablehlo.bitcast_convert has no gradient",
        ),
    ],
)
def test_what_has_no_rule_is_refused_under_its_own_name(body, line, message):
    assert refusal(scalar_function(body)) == (line, message)


def test_an_op_without_a_rule_may_stand_beside_the_way():
    text = scalar_function("""%0 = chlo.next_after %y, %y : T, T -> T
    %1 = chlo.next_after %x, %x : T, T -> T
    %2 = stablehlo.floor %1 : T
    %3 = stablehlo.multiply %0, %2 : T
    %r = stablehlo.multiply %3, %x : T""")
    assert run(text, 2.5, 3.0) == [15, 6]


def test_every_core_op_on_floats_is_covered():
    others = CORE_OPS - RULES.keys() - RECIPES.keys() - BRANCHES - STEPS
    assert {name.partition(".")[2] for name in others} == {
        *("constant", "iota", "while", "compare", "and", "or", "xor", "not", "popcnt"),
        *("shift_left", "shift_right_arithmetic", "shift_right_logical", "count_leading_zeros"),
        "merge",  # which only a sort turns into, after that has been differentiated
    }


def test_an_op_of_the_user_is_differentiated_through_its_decomposition(monkeypatch):
    def define(decomposition):
        monkeypatch.setitem(DEFINITIONS, "my.cube", None)
        register = define_op(
            "my.cube", result_type=lambda op: op.operands[0].type, decomposition=decomposition
        )
        register(lambda op, x: x**3)

    text = scalar_function('%r = "my.cube"(%x) : (T) -> T')
    define(lambda op, builder: builder.op("power", op.operands[0], 3))
    assert run(text, 2.0, 0.0) == [8, 12]
    define(None)
    assert refusal(text) == (2, "my.cube has no gradient")


def test_tuples_through_a_branch():
    text = scalar_function("""%p = stablehlo.compare GT, %x, %y : (T, T) -> tensor<i1>
    %t = "stablehlo.if"(%p) ({
      %s = stablehlo.multiply %x, %x : T
      %a = stablehlo.tuple %y, %s : tuple<T, T>
      stablehlo.return %a : tuple<T, T>
    }, {
      %b = stablehlo.tuple %x, %y : tuple<T, T>
      stablehlo.return %b : tuple<T, T>
    }) : (tensor<i1>) -> tuple<T, T>
    %r = stablehlo.get_tuple_element %t[1] : (tuple<T, T>) -> T""")
    assert run(text, 3.0, 1.0, wrt=(0, 1)) == [9, 6, 0]
    assert run(text, 3.0, 4.0, wrt=(0, 1)) == [4, 0, 1]


def test_globals_are_read_and_written_as_before():
    text = "ml_program.global private mutable @scale(dense<2.0> : tensor<f32>) : tensor<f32>\n"
    text += scalar_function("""%old = ml_program.global_load @scale : T
    %r = stablehlo.multiply %old, %x : T
    ml_program.global_store @scale = %r : T""")
    program = tinyiree.compile(tinyiree.grad(text))
    assert [program(3.0, 0.0), program(5.0, 0.0)] == [(6, 2), (30, 6)]
    with pytest.raises(tinyiree.Error, match="has arguments 0 to 1"):
        tinyiree.grad(text, 2)


SCALAR = TensorType((), F64)
NORM = {"epsilon": 0.01, "feature_index": 1}
ELEMENTS = {"inserted_window_dims": [0], "scatter_dims_to_operand_dims": [0]}


def body(builder, fill):
    return [builder.region([SCALAR] * 2, fill)]


def scatter_with(builder, x, updates, fill):
    indices = builder.constant(np.array([[1], [2], [1]]))
    regions = body(builder, fill)
    return builder.op(
        "scatter", x, indices, updates, regions=regions, index_vector_dim=1, **ELEMENTS
    )


def positive_definite(builder, a):
    return builder.op("add", a, builder.constant(np.broadcast_to(9 * np.eye(3), a.shape)))


def solve(left_side, transpose_a, lower, unit_diagonal):
    attributes = dict(locals())
    return lambda b, a, x: b.op("triangular_solve", positive_definite(b, a), x, **attributes)


# Each builds an op from arguments of the given shapes.
OPS = {
    "fma": (lambda b, *xs: b.op("fma", *xs), [3], [3], [3]),
    "exp2 and log2": (lambda b, x: [b.op("exp2", x), b.op("log2", b.op("abs", x))], [3]),
    "chlo.tan": (lambda b, x: b.op("chlo.tan", x), [3]),
    "logistic": (lambda b, x: b.op("logistic", x), [3]),
    "zeta": (lambda b, q: b.op("chlo.zeta", 2.5, b.op("exponential", q)), [3]),
    "dot": (lambda b, x, y: b.op("dot", x, y), [2, 3], [3]),
    "broadcast": (lambda b, x: b.op("broadcast", x, broadcast_sizes=[2]), [3]),
    "clamp by scalars": (lambda b, *xs: b.op("clamp", *xs), [], [20], []),
    "batch_norm_training": (
        lambda b, *xs: b.ops("batch_norm_training", *xs, **NORM),
        *([4, 3], [3], [3]),
    ),
    "batch_norm_inference": (
        lambda b, *xs: b.op("batch_norm_inference", *xs[:4], b.op("abs", xs[4]), **NORM),
        *([4, 3], [3], [3], [3], [3]),
    ),
    "a map that reads from outside": (
        lambda b, x, s: b.op(
            "map", x, x, dimensions=[0], regions=body(b, lambda i, p, q: i.op("fma", p, q, s))
        ),
        *([3], []),
    ),
    "a reducer that reads from outside": (
        lambda b, x, init, s: b.op(
            "reduce",
            x,
            init,
            dimensions=[1],
            regions=body(b, lambda i, p, q: i.op("add", i.op("add", p, q), s)),
        ),
        *([2, 5], [], []),
    ),
    "upper cholesky": (
        lambda b, a: b.op("cholesky", positive_definite(b, a), lower=False),
        [2, 3, 3],
    ),
    "solve from the left": (solve(True, "TRANSPOSE", False, False), [3, 3], [3, 2]),
    "solve from the right": (solve(False, "NO_TRANSPOSE", True, False), [3, 3], [2, 3]),
}


def build(make, *shapes):
    builder, numbers = Builder(), np.random.default_rng(0)
    values = tuple(builder.value(TensorType(shape, F64)) for shape in shapes)
    loss = weighted_sum(builder, as_tuple(make(builder, *values)), numbers)
    module = Module((Function("main", Region(values, tuple(builder.operations), (loss,))),))
    return module, [numbers.normal(size=shape) for shape in shapes]


@pytest.mark.parametrize("name", OPS)
def test_against_finite_differences(name):
    module, arguments = build(*OPS[name])
    assert assert_slopes(module, arguments, range(len(arguments))) == "compared"


@pytest.mark.parametrize(
    ("step", "detail"), [("atan2", "for this body"), ("multiply", "with respect to its operand 2")]
)
def test_a_scatter_whose_updates_mix_is_refused(step, detail):
    module, _ = build(
        lambda b, x, u: scatter_with(b, x, u, lambda i, p, q: i.op(step, p, q)), [4], [3]
    )
    with pytest.raises(tinyiree.UnsupportedError, match=f"scatter has no gradient {detail}"):
        tinyiree.grad(module, (0, 1))


def test_the_manual_runs():
    page = (Path(__file__).parents[3] / "docs/gradients.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
