"""Quantized types and four bits: their text, their meaning in both engines, and their lowering."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import tinyiree
from tests.passes.decompose_support import program
from tinyiree.cli import main
from tinyiree.ir import TensorType, rewrite
from tinyiree.ir.types import I4, UI4

RANDOM = np.random.default_rng(0)
LOWER = tinyiree.default_pipeline().until("lower-quantized")


def quantized(shape, parameters):
    return f"tensor<{shape}{'x' * bool(shape)}!quant.uniform<{parameters}>>"


def one_op(op, operands, result):
    """`op` is written with %0, %1, ... for its operands."""
    arguments = ", ".join(f"%{n}: {type}" for n, type in enumerate(operands))
    return f"""func.func @main({arguments}) -> {result} {{
      %y = stablehlo.{op} : ({", ".join(operands)}) -> {result}
      return %y : {result}
    }}"""


def in_both_engines(source, *arguments):
    result = tinyiree.interpret(source, *arguments)
    compiled = tinyiree.compile(source)(*arguments)
    assert compiled.dtype == result.dtype and compiled.tolist() == result.tolist()
    return result


def lowered_ops(source):
    return {
        op.name.removeprefix("stablehlo."): op for op in LOWER.run(tinyiree.parse(source)).walk()
    }


@pytest.mark.parametrize(
    "parameters",
    [
        "i8:f32, 0.5:-3",
        "u4:bf16, 2.0:15",
        "i16<-9:9>:f16:1, {0.00001:0, 3.25:-2}",
        "i32:f64, 0.1:0",
    ],
)
def test_a_type_prints_as_it_was_read(parameters):
    type = quantized("3x2", parameters)
    module = tinyiree.parse(one_op("uniform_quantize %0", [type], type))
    assert str(module["main"].body.results[0].type) == type
    assert str(tinyiree.parse(str(module))) == str(module)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("i8<5:5>:f32, 1.0", "C3"),
        ("u8<-1:5>:f32, 1.0", "C3"),
        ("i8:f32, -1.0", "positive"),
        ("i8:f16, 1.0e-9", "positive"),
        ("i8:f16, 1.0e9", "finite"),
        ("i4:f32, 1.0:8", "C7"),
        ("i8<-9:9>:f32, 1.0:10", "C7"),
        ("i8:f32, 1.0:0.5", "expected an integer"),
        ("i8:f32:2, {1.0}", "C12"),
        ("i8:f32:1, {1.0}", "C13"),
        ("i8:f32:1, {}", "expected a number"),
        ("i8:i32, 1.0", "stands for"),
        ("i2:f32, 1.0", "4, 8, 16 or 32"),
        ("i8:f32:{0:1, 1:2}, {{1.0}}", "blocks"),
        ("i8, 1.0", "malformed"),
    ],
)
def test_a_bad_type_is_refused(parameters, message):
    with pytest.raises(tinyiree.Error, match=message) as caught:
        tinyiree.parse(
            one_op("uniform_quantize %0", ["tensor<3x2xf32>"], quantized("3x2", parameters))
        )
    assert caught.value.location


Q, OTHER = quantized("2x2", "i8:f32, 0.5:1"), quantized("2x2", "i8:f32, 0.25")
ROWS, COLUMNS = (quantized("2x2", f"i8:f32:{axis}, {{0.5, 2.0}}") for axis in (0, 1))
FLOATS, DOT = "tensor<2x2xf32>", "dot_general %0, %1, contracting_dims = [1] x [0]"


@pytest.mark.parametrize(
    ("op", "operands", "result", "message"),
    [
        ("add %0, %1", [Q, FLOATS], Q, "C2"),
        ("add %0, %1", [Q, Q], quantized("2x2", "i16:f32, 1.0"), "C3"),
        ("add %0, %1", [Q, ROWS], Q, "C5"),
        ("add %0, %1", [COLUMNS, ROWS], ROWS, "C6"),
        ("tanh %0", [ROWS], ROWS, "per tensor"),
        ("not %0", [Q], Q, "I1"),
        ("reshape %0", [Q], OTHER, "C1"),
        ("reshape %0", [Q], "tensor<4xi8>", "C1"),
        ("reshape %0", [ROWS], quantized("4", "i8:f32, 0.5"), "C3"),
        ("transpose %0, dims = [1, 0]", [ROWS], ROWS, "the result must be"),
        ("concatenate %0, %1, dim = 0", [Q, OTHER], quantized("4x2", "i8:f32, 0.25"), "C1"),
        (DOT, [Q, OTHER], FLOATS, "C14"),
        (DOT, [Q, Q], Q, "C15"),
        (DOT, [Q, ROWS], Q, "C16"),
        (DOT, [Q, OTHER], COLUMNS, "C19"),
        (DOT, [FLOATS, OTHER], "tensor<2x2xf64>", "C20"),
        ("convert %0", [Q], FLOATS, "uniform_dequantize"),
        ("uniform_quantize %0", ["tensor<2x2xf16>"], Q, "C2"),
        ("uniform_dequantize %0", [FLOATS], FLOATS, "I1"),
    ],
)
def test_a_constraint_is_named(op, operands, result, message):
    with pytest.raises(tinyiree.Error, match=message):
        tinyiree.parse(one_op(op, operands, result))


def test_quantizing_rounds_ties_to_even_after_the_zero_point_and_saturates():
    text = one_op("uniform_quantize %0", ["tensor<6xf32>"], quantized("6", "i8<-5:100>:f32, 0.5:1"))
    x = np.float32([0.25, 0.75, -0.25, 0.6, 1e30, -np.inf])
    assert in_both_engines(text, x).tolist() == [2, 2, 0, 2, 100, -5]


def test_dequantizing_does_not_wrap():
    type = quantized("2", "i8:f32:0, {0.5:-128, 2.0:127}")
    text = one_op("uniform_dequantize %0", [type], "tensor<2xf32>")
    assert in_both_engines(text, np.int8([127, -128])).tolist() == [127.5, -510]


def test_a_convolution_becomes_integer_arithmetic():
    text = one_op(
        "convolution(%0, %1) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], "
        "window = {pad = [[1, 1]]}",
        [
            quantized("1x9x4", "u8:f32, 0.02:120"),
            quantized("3x4x2", "u8:f32:2, {0.01:99, 0.03:140}"),
        ],
        quantized("1x9x2", "u8:f32, 0.3:128"),
    )
    x, w = (RANDOM.integers(0, 256, shape, np.uint8) for shape in [(1, 9, 4), (3, 4, 2)])
    image = np.pad((x[0] - 120.0) * 0.02, [(1, 1), (0, 0)])
    kernel = (w - np.array([99.0, 140.0])) * [0.01, 0.03]
    floats = sum(image[tap : tap + 9] @ kernel[tap] for tap in range(3))
    np.testing.assert_array_equal(in_both_engines(text, x, w)[0], np.rint(floats / 0.3 + 128))
    convolution = lowered_ops(text)["convolution"]
    assert [v.dtype for v in (*convolution.operands, convolution.result)] == ["u1", "u1", "i4"]


WEIGHTS = RANDOM.integers(-8, 8, (32, 16))
SCALES = 2.0 ** RANDOM.integers(-3, 1, 16)


def layer(storage, is_hybrid):
    w = quantized("32x16", f"{storage}:f32:1, {{{', '.join(map(str, SCALES))}}}")
    x, y = quantized("3x32", f"{storage}:f32, 0.5:3"), quantized("3x16", "i8:f32, 1.0:-1")
    x, y = ("tensor<3x32xf32>", "tensor<3x16xf32>") if is_hybrid else (x, y)
    value = f"dense<{WEIGHTS.tolist()}> : tensor<32x16x{storage}>"
    return f"""func.func @main(%0: {x}) -> {y} {{
      %1 = stablehlo.constant() {{value = {value}}} : () -> {w}
      %y = stablehlo.{DOT} : ({x}, {w}) -> {y}
      return %y : {y}
    }}"""


@pytest.mark.parametrize("storage", ["i4", "i8"])
def test_a_layer_is_one_kernel_and_saves_and_loads(storage, tmp_path):
    x, compiled = RANDOM.integers(-8, 8, (3, 32), np.int8), tinyiree.compile(layer(storage, False))
    expected = np.rint((x - 3) * 0.5 @ (WEIGHTS * SCALES) - 1).clip(-128, 127)
    compiled.save(tmp_path / "layer.tiree")
    for each in compiled, tinyiree.load(tmp_path / "layer.tiree"):
        np.testing.assert_array_equal(each(x), expected)
    *others, last = compiled.kernel_files  # another may store the argument as the CPU multiplies it
    assert len(others) <= 1 and last.startswith("matmul")


def test_a_hybrid_product_keeps_its_weights_narrow():
    text, x = layer("i8", True), RANDOM.integers(-8, 8, (3, 32)).astype("f4")
    np.testing.assert_array_equal(in_both_engines(text, x), x @ (WEIGHTS * SCALES))
    module = tinyiree.default_pipeline().run(tinyiree.parse(text))
    largest = max(
        (op["value"] for op in module["main"].body.walk() if "value" in op.attributes), key=np.size
    )
    assert largest.nbytes == WEIGHTS.size // 2  # since these bytes fit in four bits


def test_a_function_of_a_byte_is_a_table():
    types = quantized("256", "i8:f32, 0.03:5"), quantized("256", "i8:f32, 0.0078125:0")
    text, x = one_op("tanh %0", types[:1], types[1]), np.arange(-128, 128, dtype=np.int8)
    expected = np.rint(np.tanh((x - 5.0) * 0.03) * 128).clip(-128, 127)
    np.testing.assert_array_equal(in_both_engines(text, x), expected)
    assert "gather" in lowered_ops(text) and "tanh" not in lowered_ops(text)


def test_a_maximum_under_one_scale_needs_no_floats():
    assert list(lowered_ops(one_op("maximum %0, %1", [Q, Q], Q))) == ["maximum"]
    assert "convert" in lowered_ops(one_op("maximum %0, %1", [Q, OTHER], Q))


def test_a_quantized_sum_heeds_the_zero_point():
    x, scalar = quantized("4", "i8:f32, 0.5:10"), quantized("", "i8:f32, 0.5:10")
    reduce = "reduce(%0 init: %1) applies stablehlo.add across dimensions = [0]"
    text = one_op(reduce, [x, scalar], scalar)
    assert in_both_engines(text, np.int8([11, 12, 13, 14]), 10) == 20


def test_the_pass_is_asked_for_by_name():
    without = tinyiree.default_pipeline().without("lower-quantized")
    for type in Q, "tensor<2xi4>":
        with pytest.raises(tinyiree.Error, match="run `lower-quantized`"):
            tinyiree.compile(one_op("negate %0", [type], type), without)


def signed(number):
    return (number + 8) % 16 - 8


FOUR_BITS = {
    "add": lambda x, y: x + y,
    "multiply": lambda x, y: x * y,
    "divide": lambda x, y: int(x / y) if y else -1,
    "maximum": max,
    "shift_left": lambda x, y: x << y % 16,
    "shift_right_logical": lambda x, y: x % 16 >> y % 16,
    "shift_right_arithmetic": lambda x, y: signed(x) >> y % 16,
    "chlo.mulhi": lambda x, y: x * y >> 4,
    "popcnt": lambda x: (x % 16).bit_count(),
    "count_leading_zeros": lambda x: 4 - (x % 16).bit_length(),
}


@pytest.mark.parametrize(("dtype", "low"), [(I4, -8), (UI4, 0)], ids=["i4", "ui4"])
def test_every_pair_of_four_bit_numbers(dtype, low):
    pairs = list(itertools.product(range(low, low + 16), repeat=2))
    counts = [1 if name in ("popcnt", "count_leading_zeros") else 2 for name in FOUR_BITS]

    def fill(builder, *operands):
        rows = [builder.op(name, *operands[:count]) for name, count in zip(FOUR_BITS, counts)]
        return [builder.op("concatenate", *rows, dimension=0)]

    arrays = np.array(pairs).T.astype(dtype)
    expected = [f(*pair[:count]) for f, count in zip(FOUR_BITS.values(), counts) for pair in pairs]
    result = in_both_engines(program(fill, *arrays), *arrays)
    assert result.dtype == dtype and result.tolist() == [(x - low) % 16 + low for x in expected]


def test_four_bits_saturate_from_floats_and_pack_lowest_first():
    def fill(builder, x):
        nibbles = builder.convert(x, I4)
        return [builder.op("bitcast_convert", nibbles, type=TensorType((2,), np.uint8))]

    x = np.float32([[1.9, 100], [-100, np.nan]])
    assert in_both_engines(program(fill, x), x).tolist() == [0x71, 0x08]


def test_bytes_that_do_not_fit_four_bits_are_refused():
    with pytest.raises(tinyiree.Error, match="from -8 to 7"):
        tinyiree.interpret(one_op("negate %0", ["tensor<1xi4>"], "tensor<1xi4>"), np.int8([8]))


def test_four_bits_through_jit():
    jnp = pytest.importorskip("jax.numpy")

    def function(x, w):
        return x @ w.astype(jnp.float32), (x * 3).astype(jnp.uint4), w

    x, w = jnp.arange(6.0).reshape(2, 3), jnp.asarray(WEIGHTS[:3].astype(I4))
    for got, expected in zip(tinyiree.jit(function)(x, w), function(x, w)):
        assert got.dtype == expected.dtype and got.tolist() == expected.tolist()


def test_blame_sees_through_the_pass():
    def rounds_down(module):
        def rule(op, builder):
            return builder.op("floor", *op.operands) if op.name.endswith("nearest_even") else None

        return rewrite(module, rule)

    text, pipeline = layer("i4", False), LOWER.insert_after("lower-quantized", rounds_down)
    assert tinyiree.blame(text, pipeline=pipeline).pass_name == "rounds_down"


def test_the_command_reads_and_writes_four_bits(tmp_path):
    source, array = tmp_path / "negate.mlir", tmp_path / "y.npy"
    source.write_text(one_op("negate %0", ["tensor<3xi4>"], "tensor<3xi4>"))

    def run(*flags):
        return CliRunner().invoke(main, ["run", str(source), *flags])

    assert run("--input=3xi4=-3 7 15", f"--output=@{array}").exit_code == 0
    assert run("--input=3xi4=-3 7 -1", f"--expected_output=@{array}").exit_code == 0
    assert "3xi4=-3 7 -1" in run(f"--input=@{array}").output
    assert "not a value of type i4" in run("--input=3xi4=-9").output


def test_the_example_in_the_docs():
    page = (Path(__file__).parents[2] / "docs/quantization.md").read_text(encoding="utf-8")
    scope = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], scope)
    simplified = tinyiree.default_pipeline().until("input").run(tinyiree.parse(scope["LAYER"]))
    constants = [
        op["value"].ravel().tolist() for op in simplified.walk() if "value" in op.attributes
    ]
    assert [-3 * (4 + 12), -3 * (8 + 16)] in constants  # the zero point has become a bias
