"""What each elementwise op does to tiles."""

import numpy as np

from tinyiree.codegen.loops import Element, constant
from tinyiree.codegen.nest import Nest
from tinyiree.errors import UnsupportedError
from tinyiree.ir.core import Operation
from tinyiree.ir.types import BF16, BOOL, BYTE_TYPES, F16, F32, F64, kind

# The function of the tile language for each op: for any type, and then the exceptions by kind.
FUNCTIONS = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "divide", "remainder": "remainder",
    "power": "integer_power", "maximum": "maximum", "minimum": "minimum", "negate": "-",
    "abs": "absolute", "and": "&", "or": "|", "xor": "^", "not": "~", "popcnt": "popcount",
    "count_leading_zeros": "leading_zeros", "shift_left": "shift_left",
    "shift_right_arithmetic": "shift_right_arithmetic",
    "shift_right_logical": "shift_right_logical", "floor": "floor", "ceil": "ceil",
    "round_nearest_even": "rint", "sqrt": "sqrt", "cbrt": "cbrt", "exponential": "exp",
    "exponential_minus_one": "expm1", "log": "log", "log_plus_one": "log1p", "tanh": "tanh",
    "sine": "sin", "cosine": "cos", "tan": "tan", "atan2": "atan2", "erf": "erf", "erfc": "erfc",
    "lgamma": "lgamma", "multiply_high": "multiply_high",
}  # fmt: skip
EXCEPTIONS = {
    "f": {"divide": "/", "remainder": "fmod", "power": "power"},
    "b": {"add": "|", "multiply": "&", "maximum": "|", "minimum": "&"},
}
COMPARISONS = {"EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
EXACT = {"maximum", "minimum", "absolute", "floor", "ceil", "rint"}  # never need rounding
HALVES = {F16: "f16", BF16: "bf16"}


def in_registers(dtype: np.dtype) -> np.dtype:
    return F32 if dtype in HALVES else _part(dtype)


def in_memory(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.uint16) if dtype in HALVES else _part(dtype)


def _part(dtype: np.dtype) -> np.dtype:
    return np.finfo(dtype).dtype if dtype.kind == "c" else BYTE_TYPES.get(dtype, dtype)


def decode(nest: Nest, x: Element, dtype: np.dtype) -> Element:
    if dtype in BYTE_TYPES:  # an argument or a result; `lower-quantized` leaves no others
        sign = constant(8 * (kind(dtype) == "i"), x.dtype)
        return nest.compute("-", nest.compute("^", encode(nest, x, dtype), sign), sign)
    return nest.compute(f"from_{HALVES[dtype]}", x, dtype=F32) if dtype in HALVES else x


def encode(nest: Nest, x: Element, dtype: np.dtype) -> Element:
    if dtype in BYTE_TYPES:
        return nest.compute("&", x, constant(15, x.dtype))
    return nest.compute(f"to_{HALVES[dtype]}", x, dtype=in_memory(dtype)) if dtype in HALVES else x


def rounded(nest: Nest, x: Element, dtype: np.dtype) -> Element:
    """Fusing two f16 ops must not keep more precision between them than storing would."""
    return decode(nest, encode(nest, x, dtype), dtype)


def function_for(name: str, dtype: np.dtype) -> str | None:
    short = name.partition(".")[2]
    return EXCEPTIONS.get(kind(dtype), {}).get(short) or FUNCTIONS.get(short)


def convert(nest: Nest, x: Element, source: np.dtype, target: np.dtype) -> Element:
    if source == target:
        return x
    if kind(source) == "f" and kind(target) in "iu":
        return nest.compute("saturate", x, target, dtype=target)
    if (source, target) == (F64, F16):
        x = nest.compute("narrow", x, dtype=F32)
    return rounded(nest, nest.convert(x, in_registers(target)), target)


def apply(nest: Nest, op: Operation, *operands: Element) -> Element:
    source, target = op.operands[-1].dtype, op.result.dtype
    match op.name:
        case "stablehlo.select":
            return nest.select(*operands)
        case "stablehlo.compare":
            return nest.compute(COMPARISONS[op["comparison_direction"]], *operands, dtype=BOOL)
        case "stablehlo.convert":
            return convert(nest, operands[0], source, target)
        case "stablehlo.bitcast_convert":
            bits, stored = encode(nest, operands[0], source), in_memory(target)
            return decode(nest, nest.compute("bitcast", bits, stored, dtype=stored), target)
    function = function_for(op.name, target)
    if function is None:
        error = UnsupportedError(f"no kernel can compute {op.name}", op.location)
        error.mend = "`decompose` must replace it, so run the pass that builds it before that one"
        raise error
    result = nest.compute(function, *operands)
    return result if function in EXACT else rounded(nest, result, target)
