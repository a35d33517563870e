"""Whole graphs: open shapes, control flow, functions and quantization."""

import numpy as np
import pytest

import tinyiree
from tests.frontends.onnx.writing import (
    assert_as_in_runtime,
    assert_same,
    floats,
    in_runtime,
    onnx,
    op_names,
    parse,
)
from tinyiree import Error, UnsupportedError

LAYER = """g (float[batch, 4] x, float[batch, 1] y) => (float[batch, 3] z) {
    [product] p = MatMul(x, w)
    z = Add(p, y)
}"""
BRANCH = """g (bool c, float[2, 3] x) => (float[?, ?] y) {
    y = If(c) <
        then_branch = a () => (float[?, ?] p) { p = Mul(x, w) },
        else_branch = b () => (float[?, ?] q) { q = %s(x) }>
}"""
LOOP = """g (int64 n, bool c, float[?] x) => (float[?] y%s) {
    y%s = Loop(n, c, x) <
        body = b (int64 i, bool on, float[?] s) => (bool next, float[?] t%s) { %s }>
}"""
YES, NO = np.array(True), np.array(False)


def loop(body, rows=False):
    extra = (", float[?, ?] rows", ", rows", ", float[?] row") if rows else ("", "", "")
    return parse(LOOP % (*extra, body), w=floats(3), limit=np.float32(20), one=[1], zero=[0])


def test_one_program_serves_every_size(tmp_path):
    model = parse(LAYER, w=floats(4, 3))
    onnx.save(model, tmp_path / "layer.onnx")
    program = tinyiree.compile(tmp_path / "layer.onnx", device="python")
    for batch in 1, 5, 0:
        args = floats(batch, 4), floats(batch, 1)
        assert_same(program(*args), in_runtime(model, *args))
    with pytest.raises(Error, match="the dimension batch is 2 in x, but 3 in y"):
        program(floats(2, 4), floats(3, 1))
    with pytest.raises(Error, match="leaves a shape open"):
        tinyiree.from_onnx(model)


def test_every_import_has_the_same_weights():
    from tinyiree.frontends.onnx import read

    model = read(parse(LAYER, w=floats(4, 3)), None)
    modules = [model.specialize([floats(n, 4), floats(n, 1)]) for n in (1, 2)]
    first, second = (next(op for op in each.walk() if "dot" in op.name) for each in modules)
    assert np.shares_memory(first.operands[1].constant, second.operands[1].constant)
    assert (first.location.name, first.location.source_line) == ("product", "p = MatMul(x, w)")


def test_an_initializer_is_no_argument():
    model = parse("g (float[3] w, float[3] x) => (float[3] y) { y = Sub(x, w) }", w=floats(3))
    assert_as_in_runtime(model, floats(3, seed=1))


def test_an_argument_that_gives_a_shape_is_fixed():
    model = parse("g (float[6] x, int64[2] s) => (float[?, ?] y) { y = Reshape(x, s) }")
    module = assert_as_in_runtime(model, floats(6), np.array([2, -1]))
    with pytest.raises(Error, match="argument 1"):
        tinyiree.interpret(module, floats(6), np.array([3, 2]))


def test_a_shape_that_depends_on_data_is_refused():
    model = parse("g (float[3] x) => (int64[1, ?] y) { y = NonZero(x) }")
    with pytest.raises(UnsupportedError, match="depends on data"):
        tinyiree.from_onnx(model, floats(3))


def test_a_cache_may_start_empty():
    text = """g (float[1, past, 2] k, float[1, 1, 2] x) => (float[1, ?, 2] y) {
        y = Concat <axis=1> (k, x)
    }"""
    for past in 0, 3:
        assert_as_in_runtime(parse(text), floats(1, past, 2), floats(1, 1, 2))


def test_branches_of_one_shape_stay_a_choice():
    model, x = parse(BRANCH % "Neg", w=floats(3)), floats(2, 3)
    program = tinyiree.compile(tinyiree.from_onnx(model), device="python")
    for choice in YES, NO:
        assert_same(program(choice, x), in_runtime(model, choice, x))


@pytest.mark.parametrize("choice", [YES, NO])
def test_branches_of_two_shapes_fix_their_condition(choice):
    module = assert_as_in_runtime(parse(BRANCH % "Transpose", w=floats(3)), choice, floats(2, 3))
    with pytest.raises(Error, match="argument 0"):
        tinyiree.interpret(module, ~choice, floats(2, 3))


UNTIL_LARGE = "t = Add(s, s) m = ReduceL1 <keepdims=0> (t) next = Less(m, limit)"


def test_a_loop_may_end_when_its_data_says():
    model, x = loop(UNTIL_LARGE), floats(70) / 99
    program = tinyiree.compile(tinyiree.from_onnx(model, 0, YES, x), device="python")
    for count, condition in (2, YES), (99, YES), (0, YES), (5, NO):
        args = np.array(count), condition, x
        assert_same(program(*args), in_runtime(model, *args))
    with pytest.raises(UnsupportedError, match="adds rows for as long as its data says"):
        tinyiree.from_onnx(loop(f"{UNTIL_LARGE} row = Neg(t)", rows=True), np.array(9), YES, x)


@pytest.mark.parametrize(
    ("body", "stays_a_loop"),
    [
        ("next = Identity(on) t = Mul(s, w) row = Neg(s)", True),
        ("next = Identity(on) t = Concat <axis=0> (s, w) row = ReduceSum(t)", False),
        (
            "next = Identity(on) t = Neg(s) "
            "a = Unsqueeze(i, zero) b = Add(a, one) row = Slice(s, a, b)",
            False,
        ),
        ("k = Constant <value_int=1> () next = Less(i, k) t = Mul(s, w) row = Neg(s)", False),
    ],
)
def test_a_loop_with_rows(body, stays_a_loop):
    module = assert_as_in_runtime(loop(body, rows=True), np.array(3), YES, floats(3))
    assert ("while" in op_names(module)) == stays_a_loop


def test_scan_along_other_axes_and_backward():
    text = """g (float[2] s, float[2, 5] x) => (float[2] t, float[2, 5] y) {
        t, y = Scan(s, x) <num_scan_inputs=1, scan_input_axes=[-1], scan_input_directions=[1],
            scan_output_axes=[1], scan_output_directions=[1],
            body = b (float[2] a, float[2] e) => (float[2] c, float[2] d) {
                c = Add(a, e)
                d = Mul(c, w)
            }>
    }"""
    assert_as_in_runtime(parse(text, w=floats(2, seed=1)), floats(2), floats(2, 5))


def test_sequences():
    text = """g (float[3, 2] x) => (float[?, ?] y, int64 n) {
        a = SplitToSequence <keepdims=0> (x)
        e = SequenceAt(a, last)
        b = SequenceInsert(a, e, first)
        c = SequenceErase(b)
        y = ConcatFromSequence <axis=-1, new_axis=1> (c)
        n = SequenceLength(b)
    }"""
    assert_as_in_runtime(parse(text, last=-1, first=0), floats(3, 2))


def test_a_models_own_functions():
    text = """g (float[4] x) => (float[4] y) { a = mine.Outer <slope=0.5> (x) y = mine.Outer(a, x) }
    <domain: "mine", opset_import: ["": 18, "mine": 1]>
    Outer <slope: float = 3.0> (x, top) => (y) {
        a = mine.Inner <k: float = @slope> (x)
        y = Clip(a, , top)
    }
    <domain: "mine", opset_import: ["": 18]>
    Inner <k> (x) => (y) { y = LeakyRelu <alpha: float = @k> (x) }"""
    x = np.float32([-4, -1, 0, 2])
    assert_same(
        tinyiree.interpret(tinyiree.from_onnx(parse(text)), x), [np.float32([-6, -1.5, 0, 2])]
    )


NETWORK = """g (float[2, 4, 8, 8] x) => (float[2, 5] y) {
    a = Conv <pads=[1, 1, 1, 1], strides=[2, 2]> (x, k, b)
    r = LeakyRelu(a)
    d = Conv <pads=[1, 1, 1, 1], group=8> (r, depthwise)
    s = Sigmoid(d)
    m = Mul(s, d)
    e = Add(m, r)
    c = Concat <axis=1> (e, r)
    p = AveragePool <kernel_shape=[2, 2]> (c)
    o = GlobalAveragePool(p)
    f = Flatten(o)
    h = Gemm <transB=1> (f, dense, b)
    l = MatMul(h, last)
    y = Softmax(l)
}"""


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
@pytest.mark.parametrize(("weights", "per_channel"), [("QInt8", True), ("QUInt8", False)])
def test_what_the_runtimes_quantizer_writes(form, weights, per_channel, tmp_path):
    quantization = pytest.importorskip("onnxruntime.quantization")
    shapes = {
        "k": (8, 4, 3, 3),
        "b": (8,),
        "depthwise": (8, 1, 3, 3),
        "dense": (8, 16),
        "last": (8, 5),
    }
    model = parse(NETWORK, **{name: floats(*shape) / 3 for name, shape in shapes.items()})
    del model.opset_import[1:]
    x, path = floats(2, 4, 8, 8), tmp_path / "quantized.onnx"
    options = {"weight_type": quantization.QuantType[weights], "per_channel": per_channel}
    # Without VNNI, the runtime adds two products of uint8 and int8 in 16 bits, which saturate.
    options["reduce_range"] = weights == "QInt8"
    if form == "dynamic":
        quantization.quantize_dynamic(model, path, **options)
    else:

        class Samples(quantization.CalibrationDataReader):
            remaining = iter([{"x": x}])

            def get_next(self):
                return next(self.remaining, None)

        options |= {"activation_type": quantization.QuantType.QUInt8}
        format = quantization.QuantFormat[form]
        quantization.quantize_static(model, path, Samples(), quant_format=format, **options)
    module = assert_as_in_runtime(onnx.load(path), x, tolerance=0.02)
    products = [op for op in module.walk() if op.name.endswith(("convolution", "dot_general"))]
    assert len(products) >= 4
    assert {each.dtype.itemsize for op in products for each in op.operands} == {1}
    program = tinyiree.compile(module, device="python")
    assert_same(program(x), [tinyiree.interpret(module, x)], 0.02)


@pytest.mark.parametrize(("axis", "stays_integer"), [(1, True), (0, False)])
def test_scales_along_a_summed_axis_need_floats(axis, stays_integer):
    text = f"""g (uint8[2, 3] x) => (float[2, 3] y) {{
        a = DequantizeLinear(x, s, z)
        b = DequantizeLinear <axis={axis}> (w, scales, zeros)
        y = MatMul(a, b)
    }}"""
    w, x = (30 * floats(3, 3)).astype(np.int8), np.uint8([[0, 9, 255], [7, 128, 3]])
    numbers = {"s": np.float32(0.1), "z": np.uint8(7), "zeros": np.int8([1, -2, 3])}
    module = assert_as_in_runtime(parse(text, w=w, scales=abs(floats(3)), **numbers), x)
    [product] = (op for op in module.walk() if op.name.endswith("dot_general"))
    assert (product.result.dtype == np.int32) == stays_integer
