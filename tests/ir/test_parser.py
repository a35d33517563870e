"""What the parser reads, and what it says when it cannot."""

import operator
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tinyiree import Error, UnsupportedError, parse
from tinyiree.ir import Module
from tinyiree.ir.constants import is_splat
from tinyiree.ir.definitions import DEFINITIONS, INTEGERS, Definition
from tinyiree.ir.parser import parse_each

TEXTS = Path(__file__).parent / "texts"
CASES = Path(__file__).parent.parent / "cases"
T = "tensor<2xf32>"
DOUBLE = f"""func.func @main(%x: {T}) -> {T} {{
  %0 = stablehlo.add %x, %x : {T}
  return %0 : {T}
}}
"""


def with_body(*lines):
    """A function whose body starts at line 2."""
    return "\n".join([f"func.func @main(%x: {T}) {{", *lines, "return", "}"])


def last_op(*lines):
    return parse(with_body(*lines))["main"].body.operations[-1]


def constant(literal):
    return last_op(f"%0 = stablehlo.constant {literal}")["value"]


def apply(op, result, *arrays, element):
    type = f"tensor<{arrays[0].size}x{element}>"
    result = f"tensor<{arrays[0].size}x{result}>"
    arguments = ", ".join(f"%{name}: {type}" for name, _ in zip("ab", arrays))
    body = f"%0 = {op.format(type=type, result=result)}\nreturn %0 : {result}"
    return tinyiree.interpret(f"func.func @main({arguments}) -> {result} {{{body}}}", *arrays)


# Spellings


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + DOUBLE,
        DOUBLE.replace("\n", "\r\n"),
        DOUBLE.replace(" ", "\t"),
        DOUBLE.replace("\n", " "),
        DOUBLE.replace("\n", ' // a comment: } " é\n'),
        f"module @m attributes {{a.b = 1 : i32}} {{ module {{ {DOUBLE} }} }}",
        DOUBLE.replace("func.func", "func").replace("stablehlo", "mhlo"),
        DOUBLE.replace("stablehlo.add %x, %x : ", f'"stablehlo.add"(%x,%x):({T},{T})->'),
        DOUBLE.replace("%x, %x", '%x, %x {mhlo.sharding = "{replicated}", a.b = #c.d<[<1>]>}'),
        DOUBLE.replace("\n  return", ' loc(fused["a)", #b])\nreturn') + '#b = loc("f":1:2 to :9)',
        DOUBLE.replace("stablehlo.add", "arith.addf"),
        f"!t = {T}\n" + DOUBLE.replace(T, "!t"),
    ],
)
def test_spellings_that_read_the_same(text):
    assert str(parse(text)) == str(parse(DOUBLE))


def test_old_mhlo_attributes_equal_todays():
    stem = CASES / "incidents" / "filter_gradient_batch_groups"
    old, new = (next(parse(Path(f"{stem}{end}.mlir")).walk()) for end in ("_mhlo", ""))
    for key in new.attributes.keys() - {"precision_config"}:
        assert old[key] == new[key]
    assert old["padding"] == ((1, 1), (1, 1))
    assert (old["input_batch_dimension"], old["output_spatial_dimensions"]) == (3, (0, 1))


@pytest.mark.parametrize(
    "direction",
    ['"LT"', '#mhlo<"comparison_direction LT">', "#stablehlo<comparison_direction LT>"],
)
def test_enumerations_of_every_age(direction):
    attributes = f"{{comparison_direction = {direction}}}"
    op = last_op(f'%0 = "mhlo.compare"(%x, %x) {attributes} : ({T}, {T}) -> tensor<2xi1>')
    assert (op.name, op["comparison_direction"]) == ("stablehlo.compare", "LT")


def test_ops_without_operands_or_types():
    assert last_op("stablehlo.optimization_barrier()").name == "stablehlo.optimization_barrier"


def test_an_op_is_located_in_the_text_not_where_loc_says():
    op = last_op(f'  %0 = stablehlo.negate %x : {T} loc("model.py":70:1)')
    assert str(op.location) == "<string>:2:8"


def test_names_are_kept_and_made_unique():
    module = parse(TEXTS / "stablehlo_forms.mlir")
    body = module["control"].body
    values = [value for op in body.walk() for value in op.results]
    values += [value for op in body.walk() for inner in op.regions for value in inner.arguments]
    names = [value.name for value in values]
    assert len(set(names)) == len(names)
    assert names[:5] == ["pair", "first", "kept#0", "kept#1", "0"]


def test_made_up_names_do_not_take_those_of_later_values():
    op = last_op(
        "%z = stablehlo.constant dense<0.0> : tensor<f32>",
        "%s = stablehlo.reduce(%x init: %z) applies stablehlo.add across dimensions = [0]",
        f"  : ({T}, tensor<f32>) -> tensor<f32>",
        f"%lhs_1 = stablehlo.negate %x : {T}",
    )
    assert op.result.name == "lhs_1"


def test_an_op_defined_later_parses_in_both_forms(monkeypatch):
    entry = Definition("my.roll", lambda op: [op.operands[0].type], np.roll)
    entry.attributes.update(shifts=INTEGERS)
    monkeypatch.setitem(DEFINITIONS, "my.roll", entry)
    assert last_op(f"%0 = my.roll %x, shifts = [-1] : {T}")["shifts"] == (-1,)
    assert last_op(f'%0 = "my.roll"(%x) {{shifts = [1]}} : ({T}) -> {T}')["shifts"] == (1,)


def test_what_jax_prints_with_locations_and_in_generic_form():
    jax = pytest.importorskip("jax")

    def function(x):
        total, _ = jax.lax.scan(lambda carry, row: (carry + row, None), x[0], x)
        return x[jax.numpy.argmax(total)] * jax.numpy.sort(total)

    x = np.arange(9, dtype=np.float32).reshape(3, 3) % 4
    lowered = jax.jit(function).lower(x)
    generic = lowered.compiler_ir().operation.get_asm(print_generic_op_form=True)
    for text in (lowered.as_text(debug_info=True), generic):
        np.testing.assert_array_equal(tinyiree.interpret(text, x), function(x))


# Constants


@pytest.mark.parametrize(
    ("literal", "expected"),
    [
        ("dense<[[1, -2], [0x10, +4]]> : tensor<2x2xi16>", np.int16([[1, -2], [16, 4]])),
        ("dense<[255, -128]> : tensor<2xi8>", np.int8([-1, -128])),
        ("dense<18446744073709551615> : tensor<ui64>", np.uint64(2**64 - 1)),
        ("dense<[1., -0.0, 0x7F800000]> : tensor<3xf32>", np.float32([1, -0.0, np.inf])),
        ("dense<[1.0, // -> one\n 2.0]> : tensor<2xf16>", np.float16([1, 2])),
        ("dense<(1.5, -2.0)> : tensor<2xcomplex<f64>>", np.complex128([1.5 - 2j] * 2)),
        ("dense<[true, 0]> : tensor<2xi1>", np.array([True, False])),
        ('dense<"0x0100FF7F"> : tensor<2xi16>', np.int16([1, 32767])),
        ('dense<"0x0000803F"> : tensor<3xf32>', np.float32([1, 1, 1])),
        ('dense<"0x010001"> : tensor<3xi1>', np.array([True, False, True])),
        ('dense<"0x0501"> : tensor<9xi1>', np.array([1, 0, 1, 0, 0, 0, 0, 0, 1], bool)),
        ('dense<"0xFF"> : tensor<20xi1>', np.ones(20, bool)),
        ("dense<> : tensor<0x3xf32>", np.zeros((0, 3), np.float32)),
        ("dense<[[], []]> : tensor<2x0xf32>", np.zeros((2, 0), np.float32)),
    ],
)
def test_literals(literal, expected):
    array = constant(literal)
    assert (array.shape, array.dtype) == (expected.shape, expected.dtype)
    assert array.tobytes() == expected.tobytes()
    assert not array.flags.writeable


def test_a_splat_stays_one_element():
    assert is_splat(constant("dense<1.0> : tensor<100000x100000xf32>"))


def test_a_resource_skips_its_alignment():
    ops = parse(TEXTS / "stablehlo_forms.mlir").walk()
    assert next(op for op in ops if op.result.name == "w")["value"].tolist() == [1, 2, 3, 4]


# Other dialects


def test_checks_take_their_canonical_form():
    module = parse(TEXTS / "other_dialects.mlir")
    checks = [op for op in module.walk() if op.name == "check.expect_almost_eq"]
    assert [op["tolerance"] for op in checks] == [0.5, 0.25, 0.125]
    assert checks[0].operands[1].constant.tolist() == np.float32([1.1, 2]).tolist()
    assert [op.name for op in module["main"].body.operations[:2]] == [
        "stablehlo.constant",
        "stablehlo.optimization_barrier",
    ]
    tinyiree.interpret(module)  # a check that fails would raise


RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


@pytest.mark.parametrize("relation", RELATIONS)
def test_arith_cmpf_on_nan(relation):
    a, b = np.float32([1, 2, 3, np.nan, 0]), np.float32([2, 2, 2, 2, np.nan])
    holds, unordered = RELATIONS[relation](a, b), np.isnan(a + b)
    for prefix, expected in (("o", holds & ~unordered), ("u", holds | unordered)):
        got = apply(f"arith.cmpf {prefix}{relation}, %a, %b : {{type}}", "i1", a, b, element="f32")
        assert got.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("op", "result", "expected"),
    [
        ("arith.cmpi slt, %a, %b : {type}", "i1", [True, False]),
        ("arith.cmpi ult, %a, %b : {type}", "i1", [False, False]),
        ("arith.divsi %a, %b : {type}", "i8", [-3, 3]),
        ("arith.divui %a, %b : {type}", "i8", [124, 3]),
        ("arith.shrui %a, %b : {type}", "i8", [62, 1]),
        ("arith.extsi %a : {type} to {result}", "i32", [-7, 7]),
        ("arith.extui %a : {type} to {result}", "i32", [249, 7]),
        ("arith.uitofp %a : {type} to {result}", "f32", [249, 7]),
    ],
)
def test_arith_reads_the_sign_from_the_op(op, result, expected):
    assert apply(op, result, np.int8([-7, 7]), np.int8([2, 2]), element="i8").tolist() == expected


def test_arith_maxnumf_ignores_nan():
    a, b = np.float32([1, np.nan, 5]), np.float32([2, 3, np.nan])
    got = apply("arith.maxnumf %a, %b : {type}", "f32", a, b, element="f32")
    assert got.tolist() == np.fmax(a, b).tolist()


# Diagnostics

WINDOW = "stablehlo.convolution(%x, %x) dim_numbers = "


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"%0 = stablehlo.add %x %x : {T}", "expected ','"),
        (f"%0 stablehlo.add %x, %x : {T}", "`%0 = `"),
        (f"%0 = add %x, %x : {T}", "begins with its dialect"),
        (f"%0 = stablehol.add %x, %x : {T}", "did you mean stablehlo.add"),
        (f"%0 = mhlo.mutliply %x, %x : {T}", "did you mean mhlo.multiply"),
        (f"%0 = stablehlo.erf %x : {T}", "did you mean chlo.erf"),
        (f"%0 = stablehlo.reverse %x, dim = [0] : {T}", "did you mean dims"),
        (f"%0 = stablehlo.reverse %x, dims = [0], dims = [0] : {T}", "given twice"),
        (f"%0 = stablehlo.negate %x, fast : {T}", "unexpected 'fast'"),
        (f"%0 = stablehlo.negate %x#1 : {T}", "only 1 results"),
        (f"%0:2 = stablehlo.negate %x : {T}", "2 are named"),
        (f"%0 = stablehlo.optimization_barrier %x, %x : {T}, {T}", "write %0:2"),
        (f"%0 = stablehlo.add %x, %x : ({T}) -> {T}", "2 operands, but types for 1"),
        ("%0 = stablehlo.negate %x : tensor<2xf32", "'>'"),
        ("%0 = stablehlo.negate %x : tenser<2xf32>", "did you mean tensor"),
        ("%0 = stablehlo.negate %x : tensor<2,3xf32>", "malformed shape"),
        ("%0 = stablehlo.negate %x : tensor<2xsi32>", "did you mean i32"),
        (f"%0 = stablehlo.slice %x [1] : ({T}) -> {T}", "start:limit"),
        (f"%0 = {WINDOW}[b, b]x[i, o]->[b, f] : {T}", "[b, b] must list b and f"),
        (f"%0 = {WINDOW}[b, f]x[i, o]->[b, f], window = {{strid = []}} : {T}", "mean stride"),
        (f"%0 = stablehlo.constant dense<[1.0, nan]> : {T}", "0x7FC00000"),
        (f"%0 = stablehlo.constant dense<[[1.0], 2.0]> : {T}", "brackets"),
        (f"%0 = stablehlo.constant dense<[1.0 2.0]> : {T}", "commas"),
        (f'%0 = stablehlo.constant dense<"0x123"> : {T}', "pairs of the digits"),
        (f'%0 = stablehlo.constant dense<"0x1234"> : {T}', "holds 2 bytes"),
        (f"%0 = stablehlo.constant dense<...> : {T}", "left out"),
        (f"%0 = stablehlo.constant dense<(1.0, 2.0)> : {T}", "complex numbers alone"),
        ("%0 = stablehlo.constant dense<1.5> : tensor<i32>", "1.5 does not fit in i32"),
        ("%0 = stablehlo.constant dense<-1> : tensor<ui8>", "-1 does not fit in ui8"),
        (f"%0 = arith.addi %x, %x : {T}", "needs signless integers"),
        (f'%0 = "stablehlo.negate"(%x) {{flag}} : ({T}) -> {T}', "unknown attribute flag"),
        ("func.func @inner() { return }", "is a '}' missing"),
    ],
)
def test_mistakes(line, cause):
    with pytest.raises(Error) as caught:
        parse(with_body(line))
    assert not isinstance(caught.value, UnsupportedError)
    assert cause in caught.value.message
    assert caught.value.location.line == 2


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (f"%0 = stablehlo.convert %x : ({T}) -> tensor<*xf32>", "give its rank"),
        (f"%0 = stablehlo.convert %x : ({T}) -> tensor<2xi2>", "convert to i4"),
        (f"%0 = stablehlo.convert %x : ({T}) -> tensor<2xf8E4M3FN>", "convert to f16"),
        ("%0 = stablehlo.abs %x : tensor<2x!quant.uniform<i8:f32:{0:2}, {0.5:3}>>", "scales"),
        ("%0 = stablehlo.optimization_barrier %x : !stablehlo.token", "host I/O"),
        ("%0 = stablehlo.create_token : !stablehlo.token", "host I/O"),
        (f'%0 = "sdy.manual_computation"(%x) : ({T}) -> {T}', "a single one"),
        ("%0 = scf.for %i = %a to %b step %c iter_args(%d = %x) -> (f32) {", "scf dialect"),
        (f"%0 = math.log10 %x : {T}", "StableHLO's ops"),
        ("%t = arith.constant true %0 = arith.addi %t, %t : i1", "use andi"),
        (f"check.expect_almost_eq(%x, %x, rtol 0.1) : {T}", "relative tolerance"),
    ],
)
def test_refusals(line, advice):
    with pytest.raises(UnsupportedError) as caught:
        parse(with_body(line))
    assert advice in caught.value.message
    assert caught.value.location.line == 2


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("model.mlir", "Path('model.mlir')"),
        ("", "no function"),
        (DOUBLE[:-2], "before this '{' is closed"),
        (DOUBLE.replace(f"return %0 : {T}", ""), "expected a return"),
        (DOUBLE * 2, "redefinition of @main"),
        ("module {} module {}", "--split-input-file"),
        (f"%0 = stablehlo.iota dim = 0 : {T}", "inside a function"),
        (f"func.func private @f({T}) -> {T}", "no body"),
        ("ML\xefR\x0d", "bytecode"),
        (42, "not int"),
        (Path("no such file.mlir"), "cannot read no such file.mlir"),
    ],
)
def test_sources_that_are_no_program(source, cause):
    with pytest.raises(Error) as caught:
        parse(source)
    assert cause in caught.value.message


@pytest.mark.parametrize(
    ("data", "cause"), [(b"PK\x03\x04\xff", "zip"), (DOUBLE.encode("utf-16"), "UTF-8")]
)
def test_files_that_are_not_text(tmp_path, data, cause):
    (tmp_path / "model.mlir").write_bytes(data)
    with pytest.raises(Error, match=rf"model\.mlir:1:1: .*{cause}"):
        parse(tmp_path / "model.mlir")


# One function at a time

MIXED = """module {
  func.func @good() { call @helper() : () -> () return }
  func.func @foreign() attributes {a.b = "}"} {
    scf.for %i = %a to %b step %c { linalg.yield }  // }
    return
  } loc(#a)
  func.func @small() { %0 = stablehlo.constant dense<1> : tensor<i2> return }
  func.func @caller() { call @broken() : () -> () return }
  func.func private @broken() { ??? }
  func.func @invalid() { %0 = stablehlo.iota dim = 1 : tensor<2xi8> return }
  func.func private @helper() { %0 = stablehlo.constant dense_resource<r> : tensor<i8> return }
}
{-# dialect_resources: { builtin: { r: "0x0100000007" } } #-}
"""


def test_each_function_is_judged_alone():
    found = parse_each(MIXED, file="mixed.mlir")
    assert [(name, type(outcome)) for name, outcome in found.items()] == [
        ("good", Module),
        ("foreign", UnsupportedError),
        ("small", UnsupportedError),
        ("caller", Error),
        ("invalid", Error),
    ]
    assert [outcome.location.line for outcome in list(found.values())[1:]] == [4, 7, 9, 10]
    assert [function.name for function in found["good"].functions] == ["good", "helper"]
    assert found["good"]["helper"].body.operations[0]["value"] == 7


def test_a_fault_outside_every_function_is_raised():
    assert parse_each("// nothing\n") == {}
    with pytest.raises(Error, match=":5:1: "):
        parse_each(DOUBLE + "???")
