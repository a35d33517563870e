"""One operation on single numbers, as a WGSL expression. WGSL has only bool, i32, u32 and f32.

An integer of 8 or 16 bits is held in 32, and cut back to its own width after whatever might
overflow. One of 64 bits is a `Long`: two words, with the functions of `library/longs.wgsl`.
"""

import math
import re

import numpy as np

from tinyiree.codegen.loops import Constant
from tinyiree.ir.types import BOOL, F32
from tinyiree.tiles.primitives import Element

U32 = np.dtype(np.uint32)
SMALLEST_NORMAL = 2.0**-126

# For each primitive of the tile language, its expression in the operands {0}, {1} and {2}.
FOR_ALL = {"where": "select({2}, {1}, {0})", "&": "{0} & {1}", "|": "{0} | {1}"}
FOR_BOOLEANS = {
    "^": "{0} != {1}", "~": "!{0}", "==": "{0} == {1}", "!=": "{0} != {1}",
    "<": "!{0} & {1}", "<=": "!{0} | {1}", ">": "{0} & !{1}", ">=": "{0} | !{1}",
}  # fmt: skip
FOR_INTEGERS = {
    "+": "{0} + {1}", "-": "{0} - {1}", "*": "{0} * {1}", "quotient": "{0} / {1}",
    "negate": "0 - {0}", "absolute": "abs({0})", "fma": "{0} * {1} + {2}",
    "maximum": "max({0}, {1})", "minimum": "min({0}, {1})", "popcount": "countOneBits({0})",
    "^": "{0} ^ {1}", "~": "~{0}", "<<": "{0} << u32({1})", ">>": "{0} >> u32({1})",
    "==": "{0} == {1}", "!=": "{0} != {1}", "<=": "{0} <= {1}", ">": "{0} > {1}",
    ">=": "{0} >= {1}", "<": "({0} < {1})",  # a bare < may be taken to open a template
}  # fmt: skip
MAY_OVERFLOW = {"+", "-", "*", "negate", "absolute", "fma", "~", "<<"}
FOR_LONGS = {  # {type} is i64 or u64
    "+": "add_long({0}, {1})", "-": "subtract_long({0}, {1})", "*": "multiply_long({0}, {1})",
    "quotient": "quotient_{type}({0}, {1})", "negate": "negate_long({0})",
    "absolute": "absolute_i64({0})", "fma": "add_long(multiply_long({0}, {1}), {2})",
    "maximum": "maximum_{type}({0}, {1})", "minimum": "minimum_{type}({0}, {1})",
    "popcount": "popcount_long({0})", "^": "{0} ^ {1}", "~": "~{0}",
    "<<": "left_long({0}, {1}.x)", ">>": "right_{type}({0}, {1}.x)",
    "==": "all({0} == {1})", "!=": "any({0} != {1})",
    "<": "less_{type}({0}, {1})", "<=": "!less_{type}({1}, {0})",
    ">": "less_{type}({1}, {0})", ">=": "!less_{type}({0}, {1})",
}  # fmt: skip
FOR_FLOATS = {  # WGSL's own comparisons, min and max may do anything with a NaN
    "+": "{0} + {1}", "-": "{0} - {1}", "*": "{0} * {1}", "/": "{0} / {1}", "negate": "-{0}",
    "absolute": "abs({0})", "fma": "fma({0}, {1}, {2})", "sqrt": "sqrt({0})",
    "floor": "floor({0})", "ceil": "ceil({0})", "rint": "round({0})",
    "maximum": "maximum_f32({0}, {1})", "minimum": "minimum_f32({0}, {1})",
    "==": "equal({0}, {1})", "!=": "!equal({0}, {1})", "<": "less({0}, {1})",
    "<=": "at_most({0}, {1})", ">": "less({1}, {0})", ">=": "at_most({1}, {0})",
}  # fmt: skip


def is_long(dtype: np.dtype) -> bool:
    return dtype.itemsize == 8


def type_name(dtype: np.dtype) -> str:
    """The WGSL type that holds a number of this one."""
    return "bool" if dtype == BOOL else "Long" if is_long(dtype) else f"{dtype.kind}32"


def literal(constant: Constant) -> str:
    number, dtype = constant.number, constant.dtype
    if dtype == BOOL:
        return str(number).lower()
    if is_long(dtype):
        return "Long({}, {})".format(*np.frombuffer(constant.bits, U32))
    if dtype != F32:
        return f"{number}u" if dtype.kind == "u" else str(number)
    if not math.isfinite(number) or 0 < abs(number) < SMALLEST_NORMAL:  # WGSL cannot spell these
        return f"from_bits({np.frombuffer(constant.bits, U32).item():#x}u)"
    short = str(np.float32(number))  # which is read as an f64 first
    is_safe = np.float32(float(short)) == number and abs(number) < 1e38
    return short if is_safe else repr(number)


def primitive(function: str, operands: list[str], dtype: np.dtype) -> str | None:
    """None if `function` is not a primitive. `dtype` is that of the last operand."""
    table = {"b": FOR_BOOLEANS, "f": FOR_FLOATS}.get(dtype.kind, FOR_INTEGERS)
    table = FOR_ALL | (FOR_LONGS if is_long(dtype) else table)
    function = "negate" if function == "-" and len(operands) == 1 else function
    if function not in table:
        return None
    is_narrow = dtype.kind in "iu" and dtype.itemsize < 4
    if is_narrow and function == "popcount":  # not the copies of the sign
        operands = [f"{enclosed(operands[0])} & {256**dtype.itemsize - 1}"]
    text = _filled(table[function], operands, dtype)
    return wrapped(text, dtype) if is_narrow and function in MAY_OVERFLOW else text


def _filled(template: str, operands: list[str], dtype: np.dtype) -> str:
    """An operand needs parentheses, unless it is a whole argument of a call."""
    is_argument = [re.search(rf"(\w\(|, )\{{{n}\}}[,)]", template) for n in range(len(operands))]
    texts = [text if plain else enclosed(text) for text, plain in zip(operands, is_argument)]
    return template.format(*texts, type=Element(dtype))


def enclosed(text: str) -> str:
    outside = text
    while (shorter := re.sub(r"\([^()]*\)|\[[^][]*\]", "", outside)) != outside:
        outside = shorter
    return f"({text})" if " " in outside or text[0] in "-~!" else text


def wrapped(text: str, dtype: np.dtype) -> str:
    """The low bits of a word. In an i32, the highest of them fills the rest."""
    return f"extractBits({text}, 0u, {8 * dtype.itemsize}u)"


def convert(text: str, source: np.dtype, target: np.dtype) -> str:
    """As C does. A float is known to fit the integer that it becomes."""
    if source == target or (is_long(source) and is_long(target)):
        return text
    if target == BOOL:
        zero = literal(Constant(bytes(source.itemsize), source))
        return str(primitive("!=", [text, zero], source))
    if is_long(target):
        if source.kind in "bu":
            return f"Long({convert(text, source, U32)}, 0u)"
        return f"long_from_{type_name(source)}({text})"
    if is_long(source):
        if target == F32:
            return f"f32_from_{Element(source)}({text})"
        return convert(f"{enclosed(text)}.x", U32, target)
    text = text if type_name(source) == type_name(target) else f"{type_name(target)}({text})"
    fits = target.itemsize == 4 or np.can_cast(source, target)
    return text if fits else wrapped(text, target)


def bitcast(text: str, source: np.dtype, target: np.dtype) -> str:
    if source != target and F32 in (source, target):
        return f"bitcast<{type_name(target)}>({text})"
    return convert(text, source, target)
