"""Dynamic shapes: reading them, and refining them for a call."""

from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tinyiree import Error, UnsupportedError, interpret, parse, specialize
from tinyiree.ir import TensorType, define_op
from tinyiree.ir.arguments import fixed_values
from tinyiree.ir.definitions import DEFINITIONS
from tinyiree.ir.dynamic import is_static, static_part

SAMPLE = Path(__file__).with_name("dynamic_sample.mlir")
V, N, SHAPE = "tensor<?xf32>", "tensor<i32>", "tensor<1xi32>"


def function(parameters, body, result=V, name="main"):
    """The body must define %r."""
    return f"func.func @{name}({parameters}) -> {result} {{\n{body}\nreturn %r : {result}\n}}\n"


def iota_of(size):
    return f"""%shape = stablehlo.reshape {size} : ({N}) -> {SHAPE}
        %r = stablehlo.dynamic_iota %shape, dim = 0 : ({SHAPE}) -> {V}"""


def floats(*shape):
    return np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape)


ADD = function(f"%x: {V}, %y: {V}", f"%r = stablehlo.add %x, %y : {V}")
IOTA = function(f"%n: {N}", iota_of("%n"))


@pytest.mark.parametrize(("rows", "n"), [(1, 0), (3, 1), (4, 4)])
def test_each_dynamic_op_is_its_static_twin(rows, n):
    x = floats(rows, 2)
    signal = np.pad(x.ravel(), (n, 0))
    expected = [
        x.ravel(),
        x + np.arange(rows)[:, None],
        np.pad(x, ((n, 0), (0, 0))),
        x[n:],
        x[:, 1:],
        (signal[1:] + signal[:-1]).reshape(1, -1, 1),
    ]
    static = specialize(SAMPLE, x, n)
    assert is_static(static) and "?" not in str(static)
    for source in SAMPLE, str(parse(SAMPLE)), str(static):
        for got, wanted in zip(interpret(source, x, n), expected, strict=True):
            assert got.tolist() == wanted.tolist()


def test_refining_keeps_the_weights_themselves():
    module = parse(SAMPLE)
    (kernel,) = (op["value"] for op in module.walk() if op.results[0].name == "kernel")
    static = specialize(module, floats(2, 2), 1)
    assert any(op.attributes.get("value") is kernel for op in static.walk())


def test_an_argument_that_fixed_a_shape_takes_no_other_value():
    text = str(specialize(IOTA, 3))
    for run in lambda n: interpret(text, n), tinyiree.compile(text, device="python"):
        assert run(np.array(3, np.int32)).tolist() == [0, 1, 2]
        with pytest.raises(Error, match="fixed a shape when it was 3, so it cannot be 4"):
            run(np.array(4, np.int32))


def test_the_start_of_a_slice_may_stay_data():
    body = f"""%two = stablehlo.constant dense<2> : {SHAPE}
        %one = stablehlo.constant dense<1> : {SHAPE}
        %start = stablehlo.subtract %place, %one : {SHAPE}
        %again = stablehlo.subtract %place, %one : {SHAPE}
        %limit = stablehlo.add %again, %two : {SHAPE}
        %r = stablehlo.real_dynamic_slice %x, %start, %limit, %one
            : ({V}, {SHAPE}, {SHAPE}, {SHAPE}) -> {V}"""
    static = specialize(function(f"%x: {V}, %place: {SHAPE}", body), floats(5), [1])
    assert not fixed_values(static["main"])
    assert interpret(static, floats(5), [3]).tolist() == [3, 4]
    assert interpret(static, floats(5), [9]).tolist() == [4, 5]


def test_a_size_passes_through_globals_tuples_and_barriers():
    body = f"""%a = util.global.load @size : {N}
        %b = stablehlo.optimization_barrier %a : {N}
        %t = stablehlo.tuple %x, %b : tuple<{V}, {N}>
        %c = stablehlo.get_tuple_element %t[1] : (tuple<{V}, {N}>) -> {N}
        {iota_of("%c")}"""
    text = f"util.global @size = dense<2> : {N}\n" + function(f"%x: {V}", body)
    assert interpret(text, floats(5)).tolist() == [0, 1]
    with pytest.raises(UnsupportedError, match="computed data"):
        interpret(text.replace("global @", "global mutable @"), floats(5))


def test_arguments_that_contradict_each_other_are_named():
    with pytest.raises(Error) as caught:
        specialize(ADD, floats(2), floats(3))
    assert caught.value.location.line == 2
    assert "dimension 0 of argument 0 (%x) is 2; dimension 0 of argument 1 (%y) is 3" in str(
        caught.value
    )


def test_a_negative_size_is_refused():
    for size in -1, -2:
        with pytest.raises(Error, match=rf"cannot have the shape \[{size}\]"):
            specialize(IOTA, size)


@pytest.mark.parametrize("element", ["f32", "i32"])
def test_a_size_from_computed_data_is_refused_with_its_line(element):
    body = f"""%zero = stablehlo.constant dense<0> : {N}
        %i = stablehlo.convert %x : (tensor<?x{element}>) -> tensor<?xi32>
        %sum = stablehlo.reduce(%i init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<?xi32>, {N}) -> {N}
        {iota_of("%sum")}"""  # noqa: E501
    with pytest.raises(UnsupportedError, match="depends on computed data") as caught:
        interpret(function(f"%x: tensor<?x{element}>", body), [1, 0, 1])
    assert caught.value.location.line == 6


def loop(step):
    """Two trips, which carry %v and hand on %m unchanged."""
    body = f"""%zero = stablehlo.constant dense<0> : {N}
        %w:3 = stablehlo.while(%i = %zero, %m = %n, %v = %x) : {N}, {N}, {V}
        cond {{
          %two = stablehlo.constant dense<2> : {N}
          %go = stablehlo.compare LT, %i, %two : ({N}, {N}) -> tensor<i1>
          stablehlo.return %go : tensor<i1>
        }} do {{
          %one = stablehlo.constant dense<1> : {N}
          %next = stablehlo.add %i, %one : {N}
          {step}
          stablehlo.return %next, %m, %new : {N}, {N}, {V}
        }}
        %r = math.absf %w#2 : {V}"""
    return function(f"%x: {V}, %n: {N}", body)


def test_a_loop_hands_on_a_size_but_cannot_change_one():
    add = f"%new = stablehlo.add %v, %r : {V}"
    assert interpret(loop(f"{iota_of('%m')}\n{add}"), floats(3), 3).tolist() == [1, 4, 7]
    with pytest.raises(UnsupportedError, match="computed data"):
        interpret(loop(f"{iota_of('%i')}\n{add}"), floats(3), 3)
    grow = f"%new = stablehlo.concatenate %v, %v, dim = 0 : ({V}, {V}) -> {V}"
    with pytest.raises(UnsupportedError, match="the trip of a loop"):
        interpret(loop(grow), floats(3), 3)


def test_branches_must_agree_unless_the_sizes_choose_one():
    def choice(index):
        body = f"""%size = stablehlo.get_dimension_size %x, dim = 0 : ({V}) -> {N}
            %r = "stablehlo.case"({index}) ({{ stablehlo.return %x : {V} }},
                                           {{ stablehlo.return %y : {V} }}) : ({N}) -> {V}"""
        return function(f"%x: {V}, %y: {V}, %n: {N}", body)

    assert interpret(choice("%n"), [1, 2], [3, 4], 0).tolist() == [1, 2]
    assert interpret(choice("%size"), [1, 2], [3], 0).tolist() == [3]
    with pytest.raises(UnsupportedError, match="the branch that is taken"):
        interpret(choice("%n"), [1, 2], [3], 0)


def test_bounds_are_printed_and_kept_to():
    bounded = "tensor<?xf32, #stablehlo.bounds<4>>"
    body = f"%r = stablehlo.set_dimension_size %x, %n, dim = 0 : ({bounded}, {N}) -> {bounded}"
    text = str(parse(function(f"%x: {bounded}, %n: {N}", body, bounded)))
    assert interpret(text, floats(4), 2).tolist() == [1, 2]
    with pytest.raises(Error, match="bounds<4>>, but got tensor<5xf32>"):
        interpret(text, floats(5), 2)


def test_quantized_types_and_tuples_may_be_dynamic():
    q = "tensor<?x!quant.uniform<i8:f32, 0.5:1>>"
    body = f"""%x = stablehlo.get_tuple_element %t[0] : (tuple<{V}>) -> {V}
        %a = stablehlo.uniform_quantize %x : ({V}) -> {q}
        %b = stablehlo.add %a, %q : {q}
        %size = stablehlo.constant dense<3> : {SHAPE}
        %r = stablehlo.dynamic_reshape %b, %size : ({q}, {SHAPE}) -> {q}"""
    text = function(f"%t: tuple<{V}>, %q: {q}", body, q)
    assert interpret(text, (floats(3),), [1, 3, 5]).tolist() == [3, 7, 11]


@pytest.mark.parametrize(
    ("declare", "load", "store"),
    [
        (
            f"util.global mutable @g : {V} = dense<1.0> : tensor<2xf32>",
            "util.global.load",
            "util.global.store %r, @g",
        ),
        (
            f"ml_program.global mutable @g(dense<1.0> : tensor<2xf32>) : {V}",
            "ml_program.global_load",
            "ml_program.global_store @g = %r",
        ),
    ],
)
def test_a_global_keeps_the_shape_of_its_initial_value(declare, load, store):
    def program(op):
        return declare + function(f"%x: {V}", f"%old = {load} @g : {V}\n{op}\n{store} : {V}")

    state = {}
    interpret(program(f"%r = stablehlo.add %old, %x : {V}"), floats(2), state=state)
    assert state["g"].tolist() == [2, 3]
    with pytest.raises(Error, match="@g holds tensor<2xf32>"):
        interpret(program(f"%r = stablehlo.abs %x : {V}"), floats(3))


def test_a_module_may_have_static_and_dynamic_functions():
    closed = function("", f"%n = stablehlo.constant dense<2> : {N}\n{iota_of('%n')}", name="closed")
    plain = function(f"%x: {N}", f"%r = stablehlo.abs %x : {N}", N, "plain")
    module = parse(IOTA + closed + plain)
    assert [each.name for each in static_part(module).functions] == ["closed", "plain"]
    assert [each.name for each in specialize(module, 3).functions] == ["main", "plain"]
    assert interpret(module, function="closed").tolist() == [0, 1]
    assert interpret(module, -2, function="plain") == 2
    with pytest.raises(UnsupportedError, match="give example arguments"):
        tinyiree.default_pipeline().run(module)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"%r = stablehlo.add %x, %n : ({V}, {N}) -> {V}", "types must be equal"),
        (f"%r = stablehlo.transpose %x, dims = [1] : ({V}) -> {V}", "names dimension 1"),
        (f"%r = stablehlo.reshape %x : ({V}) -> {V}", "needs a static result"),
        (f"%r = stablehlo.constant dense<1.0> : {V}", "of static shape"),
        (f"%r = stablehlo.dynamic_reshape %x, %n : ({V}, {N}) -> {V}", f"must be {SHAPE}"),
        ("%r = stablehlo.abs %x : tensor<2xf32, #stablehlo.bounds<4>>", "needs a bound"),
    ],
)
def test_what_no_sizes_can_mend_is_refused_at_once(line, cause):
    with pytest.raises(Error, match=cause):
        parse(function(f"%x: {V}, %n: {N}", line))


def test_a_users_op_needs_to_know_nothing_of_open_sizes():
    def infer(op):
        return TensorType((len(range(0, op.operands[0].shape[0], 2)),), np.float32)

    define_op("my.every_other", result_type=infer)(lambda op, x: x[::2])
    try:
        text = function(f"%x: {V}", f'%r = "my.every_other"(%x) : ({V}) -> {V}')
        assert interpret(text, floats(5)).tolist() == [1, 3, 5]
    finally:
        del DEFINITIONS["my.every_other"]
