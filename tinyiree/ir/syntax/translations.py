"""Ops of the math, arith, util and check dialects, said again with the ops that we have.

The table at the end holds all translations, those from the neighbouring files too.
"""

from functools import partial

import numpy as np

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.builder import Builder
from tinyiree.ir.core import Operation, Value
from tinyiree.ir.globals import LOAD, STORE
from tinyiree.ir.syntax.broadcasts import BROADCASTS
from tinyiree.ir.syntax.collectives import COLLECTIVES
from tinyiree.ir.syntax.custom_calls import custom_call
from tinyiree.ir.syntax.expecting import Translation, expect
from tinyiree.ir.types import BOOL, TensorType, kind

FLOAT_OPS = {
    **{f"math.{name}": name for name in ("atan2", "cbrt", "ceil", "floor", "log")},
    **{f"math.{name}": name for name in ("exp2", "fma", "log2", "rsqrt", "sqrt", "tan", "tanh")},
    **{f"math.{name}": f"chlo.{name}" for name in ("acos", "acosh", "asin", "asinh", "atan")},
    **{f"math.{name}": f"chlo.{name}" for name in ("atanh", "cosh", "erf", "erfc", "sinh")},
    "math.absf": "abs",
    "math.cos": "cosine",
    "math.exp": "exponential",
    "math.expm1": "exponential_minus_one",
    "math.log1p": "log_plus_one",
    "math.powf": "power",
    "math.round": "round_nearest_afz",
    "math.roundeven": "round_nearest_even",
    "math.sin": "sine",
    "arith.addf": "add",
    "arith.subf": "subtract",
    "arith.mulf": "multiply",
    "arith.divf": "divide",
    "arith.remf": "remainder",
    "arith.negf": "negate",
    "arith.maximumf": "maximum",
    "arith.minimumf": "minimum",
    "arith.maxf": "maximum",
    "arith.minf": "minimum",
}
INTEGER_OPS = {
    "math.absi": "abs",
    "math.ctlz": "count_leading_zeros",
    "math.ctpop": "popcnt",
    "math.ipowi": "power",
    "arith.addi": "add",
    "arith.subi": "subtract",
    "arith.muli": "multiply",
    "arith.divsi": "divide",
    "arith.remsi": "remainder",
    "arith.maxsi": "maximum",
    "arith.minsi": "minimum",
    "arith.shli": "shift_left",
    "arith.shrsi": "shift_right_arithmetic",
    "arith.shrui": "shift_right_logical",
}
BITWISE_OPS = {"arith.andi": "and", "arith.ori": "or", "arith.xori": "xor"}
UNSIGNED_OPS = {
    "arith.divui": "divide",
    "arith.remui": "remainder",
    "arith.maxui": "maximum",
    "arith.minui": "minimum",
}
# The kinds of number that a cast takes and gives. "u" is an integer that is read as unsigned.
CASTS = {
    "arith.extf": "ff",
    "arith.truncf": "ff",
    "arith.extsi": "ii",
    "arith.trunci": "ii",
    "arith.extui": "ui",
    "arith.sitofp": "if",
    "arith.uitofp": "uf",
    "arith.fptosi": "fi",
    "arith.fptoui": "fu",
}
# The generic form gives a predicate by its position here.
PREDICATES = {
    "arith.cmpi": "eq ne slt sle sgt sge ult ule ugt uge",
    "arith.cmpf": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true",
}
OPPOSITES = {
    "ueq": "one",
    "une": "oeq",
    "ult": "oge",
    "ule": "ogt",
    "ugt": "ole",
    "uge": "olt",
    "uno": "ord",
    "true": "false",
}


def _require_kinds(op: Operation, values: tuple[Value, ...], kinds: str) -> None:
    for value in values:
        if value.dtype == BOOL and "i" in kinds and "b" not in kinds:
            # In arith, true + true is false and true is -1. StableHLO's booleans are not so.
            raise UnsupportedError(f"{op.name} on i1 is not supported: use andi, ori or xori")
        if kind(value.dtype) not in kinds:
            wanted = "floats" if kinds == "f" else "signless integers"
            raise Error(f"{op.name} needs {wanted} here, not {value.type}")


def _unsigned_type(value: Value) -> np.dtype:
    return BOOL if value.dtype == BOOL else np.dtype(f"u{value.dtype.itemsize}")


def _unsigned(builder: Builder, *values: Value) -> list[Value]:
    return [builder.convert(value, _unsigned_type(value)) for value in values]


def _rename(name: str, kinds: str, op: Operation, builder: Builder) -> None:
    """Gives the same operands and attributes to another op."""
    if kinds:
        _require_kinds(op, op.operands, kinds)
    name = name if "." in name else f"stablehlo.{name}"
    builder.insert(Operation(name, op.operands, op.results, op.attributes, (), op.location))


def _on_unsigned(name: str, op: Operation, builder: Builder) -> None:
    expect(op, 2, 1)
    _require_kinds(op, op.operands, "i")
    result = builder.op(name, *_unsigned(builder, *op.operands))
    builder.convert(result, op.operands[0].dtype)


def _cast(source: str, target: str, op: Operation, builder: Builder) -> None:
    expect(op, 1, 1)
    _require_kinds(op, op.operands, "bi" if source == "u" else source)
    _require_kinds(op, op.results, "i" if target == "u" else target)
    value = op.operands[0]
    if source == "u":
        value = builder.convert(value, _unsigned_type(value))
    if target == "u":
        value = builder.convert(value, _unsigned_type(op.result))
    builder.op("convert", value, type=TensorType(value.shape, op.result.dtype))


def _ignoring_nan(name: str, op: Operation, builder: Builder) -> None:
    """maxnumf and minnumf give the other operand where one is NaN."""
    expect(op, 2, 1)
    _require_kinds(op, op.operands, "f")
    left, right = op.operands

    def unless_nan(value: Value, other: Value) -> Value:
        is_number = builder.op("compare", value, value, comparison_direction="EQ")
        return builder.op("select", is_number, value, other)

    builder.op(name, unless_nan(left, right), unless_nan(right, left))


def _predicate(op: Operation) -> str:
    expect(op, 2, 1, "predicate")
    known = PREDICATES[op.name].split()
    predicate = op.attributes.get("predicate")
    if isinstance(predicate, int) and 0 <= predicate < len(known):
        return known[predicate]
    if predicate not in known:
        raise Error(f"the predicate of {op.name} is one of {', '.join(known)}")
    return str(predicate)


def _compare_integers(op: Operation, builder: Builder) -> None:
    predicate = _predicate(op)
    _require_kinds(op, op.operands, "i" if predicate[0] == "s" else "bi")
    operands = _unsigned(builder, *op.operands) if predicate[0] == "u" else op.operands
    builder.op("compare", *operands, comparison_direction=predicate[-2:].upper())


def _compare_floats(op: Operation, builder: Builder) -> None:
    """Where an operand is NaN, a predicate that begins with o is false, and one with u true."""
    _require_kinds(op, op.operands, "f")

    def compare(direction: str) -> Value:
        return builder.op("compare", *op.operands, comparison_direction=direction)

    def holds(predicate: str) -> Value:
        if predicate == "false":
            return builder.full(op.operands[0].shape, False, BOOL)
        if predicate == "one":
            return builder.op("or", compare("LT"), compare("GT"))
        if predicate == "ord":
            return builder.op("or", compare("LT"), compare("GE"))
        if predicate[0] == "o":
            return compare(predicate[1:].upper())
        return builder.op("not", holds(OPPOSITES[predicate]))

    holds(_predicate(op))


def _literal(op: Operation, builder: Builder) -> Value:
    if not isinstance(op.attributes.get("value"), np.ndarray):
        raise Error(f"{op.name} needs a value, as in `dense<1> : tensor<i32>`")
    return builder.constant(op["value"])


def _unfoldable_constant(op: Operation, builder: Builder) -> None:
    expect(op, 0, 1, "value")
    builder.op("optimization_barrier", _literal(op, builder))


def _expect_constant(name: str, op: Operation, builder: Builder) -> None:
    operands = (*op.operands, _literal(op, builder))
    attributes = {key: value for key, value in op.attributes.items() if key != "value"}
    builder.insert(Operation(name, operands, op.results, attributes, (), op.location))


def _top_k(op: Operation, builder: Builder) -> None:
    expect(op, 1, 2, "k", "largest")
    if op.attributes.get("largest", True) is not True:
        raise UnsupportedError("mhlo.topk of the smallest is not supported: use stablehlo.sort")
    attributes = {key: value for key, value in op.attributes.items() if key == "k"}
    builder.insert(Operation("chlo.top_k", op.operands, op.results, attributes, (), op.location))


def _unchanged(op: Operation, builder: Builder) -> None:
    expect(op, 1, 1)
    builder.op("convert", op.operands[0], type=op.operands[0].type)


def _static_iota(op: Operation, builder: Builder) -> None:
    """If the result's type is static, the operand can only say that shape again."""
    expect(op, 1, 1, "iota_dimension")
    if not op.result.type.is_static:
        builder.insert(op)
        return
    (shape,) = op.operands
    agrees = shape.shape == (op.result.rank,) and kind(shape.dtype) in "iu"
    if not agrees or (shape.constant is not None and tuple(shape.constant) != op.result.shape):
        raise Error(f"{op.name}: {shape} must hold the shape of {op.result.type}")
    builder.insert(Operation("stablehlo.iota", (), op.results, op.attributes, (), op.location))


TRANSLATIONS: dict[str, Translation] = {
    **BROADCASTS,
    **COLLECTIVES,
    **{old: partial(_rename, new, "f") for old, new in FLOAT_OPS.items()},
    **{old: partial(_rename, new, "i") for old, new in INTEGER_OPS.items()},
    **{old: partial(_rename, new, "bi") for old, new in BITWISE_OPS.items()},
    **{old: partial(_on_unsigned, new) for old, new in UNSIGNED_OPS.items()},
    **{old: partial(_cast, kinds[0], kinds[1]) for old, kinds in CASTS.items()},
    "arith.bitcast": partial(_rename, "bitcast_convert", ""),
    "arith.cmpf": _compare_floats,
    "arith.cmpi": _compare_integers,
    "arith.constant": partial(_rename, "constant", ""),
    "arith.maxnumf": partial(_ignoring_nan, "maximum"),
    "arith.minnumf": partial(_ignoring_nan, "minimum"),
    "arith.select": partial(_rename, "select", ""),
    "check.expect_almost_eq_const": partial(_expect_constant, "check.expect_almost_eq"),
    "check.expect_eq_const": partial(_expect_constant, "check.expect_eq"),
    "chlo.constant": partial(_rename, "constant", ""),
    "mhlo.copy": partial(_rename, "optimization_barrier", ""),
    "mhlo.topk": _top_k,
    "ml_program.global_load_const": partial(_rename, LOAD, ""),
    "sdy.reshard": _unchanged,
    "sdy.sharding_constraint": _unchanged,
    "stablehlo.custom_call": custom_call,
    "stablehlo.dynamic_iota": _static_iota,
    "util.global.load": partial(_rename, LOAD, ""),
    "util.global.store": partial(_rename, STORE, ""),
    "util.optimization_barrier": partial(_rename, "optimization_barrier", ""),
    "util.unfoldable_constant": _unfoldable_constant,
}
