"""From the text of a type to a type, or to the reason why tinyiree does not have it."""

import re
from functools import lru_cache

import numpy as np

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.definitions import suggestion
from tinyiree.ir.limits import check_shape
from tinyiree.ir.sizes import DYNAMIC
from tinyiree.ir.syntax.quantized import read_quantized
from tinyiree.ir.syntax.source import brief, without_gaps
from tinyiree.ir.types import ELEMENT_NAMES, ELEMENT_TYPES, BufferType, TensorType

SHAPED = re.compile(r"(tensor|memref)<((?:(?:\d++|\?|\*)x)*+)(.*)>", re.ASCII)
SIZES = r"((?:\d++|\?)(?:,(?:\d++|\?))*+)"
BOUNDED = re.compile(
    rf"(.*),#(?:stablehlo|mhlo)\.(?:bounds<{SIZES}>|type_extensions<bounds=\[{SIZES}\]>)", re.ASCII
)

# Valid types that we lack: a pattern, what they are called, and what to do instead.
REFUSED = [
    (r"!quant\..*", "quantized types of this kind", "use a tensor of !quant.uniform"),
    (
        r"[su]?i[1-35-7]",
        "integers of this width",
        "convert to i4, i8 or their like before exporting",
    ),
    (r"f[468]E\w+|tf32", "floats of 8 bits or fewer, and tf32,", "convert to f16, bf16 or f32"),
    (r"!\w+\.token", "tokens", "remove the host I/O or the side effect that they order"),
    (r"index", "index values", "use i64"),
    (r"!\w+\..+|vector<.*|none|f80|f128|i128", "types of this kind", "use ordinary tensors"),
    (r"[^,]+,.+", "encodings and layouts", "use a dense tensor"),
]

# Names from NumPy and from the prose of the spec.
OTHER_NAMES = {str(dtype): name for dtype, name in ELEMENT_NAMES.items()} | {
    f"si{bits}": f"i{bits}" for bits in (4, 8, 16, 32, 64)
}


@lru_cache(maxsize=4096)
def read_type(text: str, scalars: bool = False) -> TensorType:
    """With `scalars`, a bare `f32` stands for `tensor<f32>`."""
    shaped = SHAPED.fullmatch(without_gaps(text))
    if shaped is None:
        if text.partition("<")[0] in ("tensor", "memref"):
            raise Error(f"expected a shape and an element type, as in {text[:6]}<2x3xf32>")
        if "<" in text and text[0] != "!" and not text.startswith(("complex", "vector")):
            name = text.partition("<")[0]
            raise Error(f"unknown type {brief(name)}{suggestion(name, ['tensor', 'tuple'])}")
        dtype = read_element_type(text)
        if not scalars:
            raise UnsupportedError(f"scalars are not supported: write {text} as tensor<{text}>")
        return TensorType((), dtype)
    container, dimensions, element = shaped.groups()
    if "*" in dimensions:
        advice = "give its rank, with a ? for each size that is open"
        raise UnsupportedError(f"unranked types such as {brief(text)} are not supported: {advice}")
    shape = _read_sizes(dimensions.split("x")[:-1], text)
    check_shape(shape)
    if container == "memref":
        if DYNAMIC in shape:
            raise UnsupportedError(f"buffers of dynamic shape are not supported ({brief(text)})")
        return BufferType(shape, read_element_type(element))
    bounds: tuple[int, ...] = ()
    if bounded := BOUNDED.fullmatch(element):
        element, bounds = bounded[1], _read_sizes((bounded[2] or bounded[3]).split(","), text)
        if len(bounds) != len(shape) or any(DYNAMIC not in pair for pair in zip(shape, bounds)):
            raise Error(f"{brief(text)} needs a bound or a ? for each ?, and a ? for other sizes")
    if element.startswith("!quant.uniform<") and element.endswith(">"):
        return TensorType(shape, *read_quantized(element, shape), bounds)
    return TensorType(shape, read_element_type(element), None, bounds)


def _read_sizes(words: list[str], text: str) -> tuple[int, ...]:
    if any(len(word) > 30 for word in words):
        raise Error(f"{brief(text)} is too large")
    return tuple(DYNAMIC if word == "?" else int(word) for word in words)


def read_element_type(name: str) -> np.dtype:
    if name in ELEMENT_TYPES:
        return ELEMENT_TYPES[name]
    if re.fullmatch(r"[\d,]+.*", name):
        raise Error(f"malformed shape in {brief(name)}: write it as in tensor<2x3xf32>")
    for pattern, what, advice in REFUSED:
        if re.fullmatch(pattern, name):
            raise UnsupportedError(f"{what} are not supported ({brief(name)}): {advice}")
    hint = suggestion(OTHER_NAMES.get(name, name), ELEMENT_TYPES)
    raise Error(f"unknown element type {brief(name) or '(nothing)'}{hint}")
