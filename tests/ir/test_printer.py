"""Printed text reads back as the same program, for us and for MLIR."""

from pathlib import Path

import numpy as np
import pytest

from tinyiree import parse
from tinyiree.ir import Builder, Function, Module, Operation, Region, TensorType, Value
from tinyiree.ir.definitions import ANYTHING, DEFINITIONS, Definition
from tinyiree.ir.printer import print_module
from tinyiree.ir.types import ELEMENT_TYPES, F32, BufferType

TESTS = Path(__file__).parent.parent
PROGRAMS = sorted(
    path
    for folder in ("cases/incidents", "cases/pitfalls", "ir/texts")
    for path in (TESTS / folder).glob("*.mlir")
)
SCALAR = TensorType((), F32)


def module_of(operations, arguments=(), results=(), **details):
    body = Region(tuple(arguments), tuple(operations), tuple(results))
    return Module((Function("main", body, **details),))


def contents(module):
    """All of a program but its names."""
    numbers = {}

    def values(values):
        return [(numbers.setdefault(value, len(numbers)), value.type) for value in values]

    def attributes(op):
        return {
            key: value.tobytes() if isinstance(value, np.ndarray) else repr(value)
            for key, value in op.attributes.items()
        }

    def operation(op):
        regions = list(map(region, op.regions))
        return op.name, values(op.operands), attributes(op), regions, values(op.results)

    def region(body):
        return values(body.arguments), list(map(operation, body.operations)), values(body.results)

    return [(f.name, f.public, attributes(f), region(f.body)) for f in module.functions]


def assert_round_trip(module):
    again = parse(str(module))
    assert contents(again) == contents(module)
    assert str(again) == str(module)


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_round_trip(path):
    assert_round_trip(parse(path))


def test_mlir_reads_our_text_as_it_reads_the_original():
    mlir = pytest.importorskip("jax.interpreters.mlir")
    with mlir.make_ir_context() as context:
        context.allow_unregistered_dialects = True  # check.*

        def as_mlir_sees(text):
            module = mlir.ir.Module.parse(text)
            return contents(parse(module.operation.get_asm(print_generic_op_form=True)))

        for path in PROGRAMS:
            ours = as_mlir_sees(str(parse(path)))
            if not path.stem.endswith(("mhlo", "other_dialects")):
                assert ours == as_mlir_sees(path.read_text(encoding="utf-8")), path.name


def test_common_ops_print_as_they_were_written():
    lines = [
        "%0 = stablehlo.constant dense<[0.1, 1.0e-05, 0xFF800000]> : tensor<3xf32>",
        "%1 = stablehlo.slice %0 [0:3:2] : (tensor<3xf32>) -> tensor<2xf32>",
        "%2 = stablehlo.add %1, %1 : tensor<2xf32>",
        "%3 = stablehlo.compare LT, %1, %2 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>",
        "%4 = stablehlo.select %3, %1, %2 : tensor<2xi1>, tensor<2xf32>",
        "%5 = stablehlo.dot_general %4, %1, contracting_dims = [0] x [0] "
        ": (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>",
        "%6 = stablehlo.reduce(%0 init: %5) applies stablehlo.maximum across dimensions = [0] "
        ": (tensor<3xf32>, tensor<f32>) -> tensor<f32>",
        "return",
    ]
    printed = str(parse("\n".join(["func.func @main() {", *lines, "}"])))
    assert [line.strip() for line in printed.splitlines()[2:-2]] == lines


@pytest.mark.parametrize("element", ELEMENT_TYPES)
def test_constants_keep_every_bit(element):
    dtype = ELEMENT_TYPES[element]
    rng = np.random.default_rng(0)
    builder = Builder()
    for shape in [(), (0, 2), (1,), *[(5, 20)] * 5, (101,), (20, 30)]:
        end = {"i1": 2, "i4": 16, "ui4": 16}.get(element, 256)
        bits = rng.integers(0, end, (*shape, dtype.itemsize), np.uint8)
        array = bits.view(dtype).reshape(shape)
        builder.constant(array)
        builder.constant(array.T)
        builder.constant(np.broadcast_to(array, (2, *shape)))
    assert_round_trip(module_of(builder.operations))


def test_awkward_floats_keep_every_bit():
    # A signalling NaN, a NaN with a payload, -0, the smallest subnormal, the largest float, and
    # 7.038531e-26, whose shortest digits give its neighbour when they are read through f64.
    bits = np.uint32([0x7F800001, 0xFFC12345, 0x80000000, 1, 0x7F7FFFFF, 0x15AE43FD])
    builder = Builder()
    builder.constant(bits.view(F32))
    assert_round_trip(module_of(builder.operations))


def test_large_constants_can_be_left_out_but_splats_never_are():
    builder = Builder()
    builder.constant(np.arange(4, dtype=np.int32))
    builder.constant(np.arange(5, dtype=np.int32))
    builder.full((1000,), 7, F32)
    text = print_module(module_of(builder.operations), elide=4)
    assert "dense<[0, 1, 2, 3]>" in text and "dense<7.0>" in text
    assert "dense_resource<__elided__> : tensor<5xi32>" in text


def test_names_that_clash_or_are_not_allowed():
    values, operations = [Value(SCALAR, "x")], []
    for name in ["x", "x", "x_1", "0#1", "0", "0", "", "two words", "é", "1st"]:
        operations.append(Operation("stablehlo.negate", values[-1:], [Value(SCALAR, name)], {}))
        values.append(operations[-1].result)
    module = module_of(operations, values[:1], values)
    assert_round_trip(module)
    assert "%x_1 = stablehlo.negate %x_3" in str(module)


def test_ops_of_later_stages(monkeypatch):
    attributes = {
        "text": 'a "quoted" \\ é\n',
        "word": "true",
        "padding": ((1, -2), (), (True, "x")),
        "value": 0.1,
        "nothing": (),
        "infinite": float("inf"),
        "table": np.broadcast_to(np.int8(3), (2,)),
        "callee": "other name",
    }
    accepted = dict.fromkeys(attributes, ANYTHING)
    entry = Definition(
        "later.task", lambda op: [], print, regions=1, attributes=accepted, any_operands=True
    )
    monkeypatch.setitem(DEFINITIONS, entry.name, entry)
    buffer = Value(BufferType((2, 3), F32), "buffer")
    op = Operation(entry.name, (buffer,), (), attributes, (Region((), (), (buffer,)),))
    main = module_of([op], [buffer], attributes={"arena": 64, "grid": ((1, 2), (3,))})
    other = Function("other name", Region((), (), ()), public=False)
    assert_round_trip(Module((*main.functions, other)))


def test_a_broken_module_still_prints():
    lost = Value(SCALAR, "lost")
    names = ["slice", "transpose", "convolution", "constant", "reduce", "compare", "unheard_of"]
    operations = [Operation(f"stablehlo.{name}", (lost,), (lost,), {}) for name in names]
    text = str(module_of(operations))
    assert all(f'"stablehlo.{name}"(%undefined.lost)' in text for name in names)


def test_a_function_prints_as_its_text():
    text = "func.func @f(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }"
    function = parse(text)["f"]
    assert str(parse(str(function))) == str(parse(text))
    assert repr(function) == "<Function @f>"
