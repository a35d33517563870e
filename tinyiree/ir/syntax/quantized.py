"""From the text of a quantized element type to its storage type and its `Quantization`."""

import re

import numpy as np

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.ops.constraints import require
from tinyiree.ir.ops.numerics import convert
from tinyiree.ir.sizes import DYNAMIC
from tinyiree.ir.syntax.literals import read_number
from tinyiree.ir.syntax.source import brief
from tinyiree.ir.types import ELEMENT_TYPES, F64, Quantization, integer_range, kind

UNIFORM = re.compile(
    r"!quant\.uniform<(?P<storage>\w+)(<(?P<low>[-+]?\w+):(?P<high>[-+]?\w+)>)?:(?P<expressed>\w+)"
    r"(:(?P<axis>-?\w+),\{(?P<many>[^{}]*)\}|,(?P<one>[^{},]*))>",
    re.ASCII,
)


def read_quantized(text: str, shape: tuple[int, ...]) -> tuple[np.dtype, Quantization]:
    if not (parts := UNIFORM.fullmatch(text)):
        if re.search(r":\{\d+:\d+", text):
            raise UnsupportedError(
                "quantization in blocks is not supported: convert the integers to floats, "
                "reshape them into blocks and multiply by the scales"
            )
        raise Error(
            f"malformed type {brief(text)}: write !quant.uniform<i8:f32, 0.5:-3>, or with a "
            "scale for each index along dimension 1, !quant.uniform<i8:f32:1, {0.5:-3, 0.25:0}>"
        )
    storage, expressed = _storage_type(parts["storage"]), _expressed_type(parts["expressed"])
    least, most = low, high = integer_range(storage)
    if parts["low"]:
        low, high = _integer(parts["low"]), _integer(parts["high"])
    message = f"the range {low}:{high} must rise, and lie within {least}:{most}"
    require(least <= low < high <= most, "C3", message)

    pairs = [each.partition(":") for each in (parts["many"] or parts["one"] or "").split(",")]
    scales = tuple(_scale(scale, expressed) for scale, _, _ in pairs)
    zero_points = tuple(_integer(zero) if colon else 0 for _, colon, zero in pairs)
    for zero in zero_points:
        require(low <= zero <= high, "C7", f"the zero point {zero} must lie in {low}:{high}")
    axis = _integer(parts["axis"]) if parts["axis"] else None
    if axis is not None:
        message = f"a tensor of rank {len(shape)} cannot be quantized along dimension {axis}"
        require(0 <= axis < len(shape), "C12", message)
        message = f"dimension {axis} has size {shape[axis]}, but there are {len(scales)} scales"
        require(shape[axis] in (DYNAMIC, len(scales)), "C13", message)
    return storage, Quantization(expressed, scales, zero_points, (low, high), axis)


def _storage_type(name: str) -> np.dtype:
    if spelled := re.fullmatch(r"(?:s?i|(u)i?)(4|8|16|32)", name):
        return ELEMENT_TYPES[f"{spelled[1] or ''}i{spelled[2]}"]
    error = UnsupportedError if re.fullmatch(r"([su]?i|u)\d+|f[468]E\w+", name) else Error
    raise error(f"a quantized type stores integers of 4, 8, 16 or 32 bits, not {brief(name)}")


def _expressed_type(name: str) -> np.dtype:
    if name in ELEMENT_TYPES and kind(ELEMENT_TYPES[name]) == "f":
        return ELEMENT_TYPES[name]
    error = UnsupportedError if re.fullmatch(r"f[468]E\w+|tf32|f80|f128", name) else Error
    raise error(f"a quantized type stands for f16, bf16, f32 or f64, not for {brief(name)}")


def _integer(word: str) -> int:
    if not isinstance(number := read_number(word), int):
        raise Error(f"expected an integer, not {brief(word)}")
    return number


def _scale(word: str, expressed: np.dtype) -> float:
    number = read_number(word)
    # MLIR writes a scale as an f64: in decimal, or else as its bits.
    scale = np.array(number % 2**64, np.uint64).view(F64) if "x" in word else np.array(number, F64)
    with np.errstate(all="ignore"):
        rounded = float(convert(scale, expressed))
    require(rounded > 0, "C5", f"the scale {brief(word)} must be positive in the expressed type")
    require(rounded < np.inf, "C6", f"the scale {brief(word)} must be finite in the expressed type")
    return float(scale)
