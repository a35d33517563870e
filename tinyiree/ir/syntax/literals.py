"""From the text of a constant to a read-only array."""

import binascii
import re
from collections.abc import Mapping

import numpy as np

from tinyiree.errors import Error
from tinyiree.ir.constants import read_only
from tinyiree.ir.definitions import suggestion
from tinyiree.ir.ops.numerics import bit_width
from tinyiree.ir.syntax.records import Span
from tinyiree.ir.syntax.source import brief, without_comments, without_gaps
from tinyiree.ir.types import BOOL, ELEMENT_NAMES, TensorType, kind

INTEGER = re.compile(r"[-+]?(\d{1,40}|0x[\da-fA-F]{1,40})", re.ASCII)
FLOAT = re.compile(r"[-+]?\d++(\.\d*+)?([eE][-+]?\d++)?", re.ASCII)
WORD = re.compile(r"[^\s\[\](),]+")
HEX_CHUNK = 1 << 20  # characters that are copied out of the text at a time

Resources = Mapping[str, Span | np.ndarray]

ELIDED = (
    "the data of this constant was left out (__elided__) when the program was printed: "
    "print it again in full, without --mlir-elide-elementsattrs-if-larger or a like option"
)


def read_number(word: str) -> int | float:
    word = without_gaps(word) if word.startswith(("-", "+")) else word
    if INTEGER.fullmatch(word):
        number = int(word, 16 if "x" in word else 10)
        if not -(2**63) <= number < 2**64:
            raise Error(f"{word} does not fit in 64 bits")
        return number
    if FLOAT.fullmatch(word):
        return float(word)
    raise Error(f"expected a number, not {brief(word)!r}")


def read_constant(text: str, span: Span, type: TensorType, resources: Resources) -> np.ndarray:
    """The array that `dense<...>`, `dense_resource<...>` or a bare number spells."""
    start, end = span.start, span.end
    if not text.startswith("dense", start):
        return read_elements(without_gaps(text[start:end]), type)
    if text.startswith('dense<"0x', start) and text.endswith('">', start, end):
        data = _decode(text, start + len('dense<"0x'), end - len('">'))
        return _from_bytes(data, type, "the literal", may_be_splat=True)
    body = without_comments(text[start : end - 1]).partition("<")[2].strip()
    if text.startswith("dense_resource", start):
        return _read_resource(text, body.strip('"'), type, resources)
    if body.startswith('"0x') and body.endswith('"'):
        return _from_bytes(_decode(body, 3, len(body) - 1), type, "the literal", may_be_splat=True)
    return read_elements(re.sub(r"-\s+", "-", body), type)


def _read_resource(text: str, name: str, type: TensorType, blobs: Resources) -> np.ndarray:
    if name == "__elided__":
        raise Error(ELIDED)
    if name not in blobs:
        message = f"the file does not define the resource {brief(name)} in its dialect_resources"
        raise Error(message + suggestion(name, blobs))
    blob = blobs[name]
    if isinstance(blob, np.ndarray):
        if (held := TensorType(blob.shape, blob.dtype)) != type:
            raise Error(f"the resource {brief(name)} holds {held}, not {type}")
        return blob
    # The first four bytes give the alignment, and are not data.
    data = _decode(text, blob.start + len('"0x') + 8, blob.end - 1)
    return _from_bytes(data, type, f"the resource {brief(name)}", may_be_splat=False)


def _decode(text: str, start: int, end: int) -> np.ndarray:
    data = np.empty(max(0, end - start) // 2, np.uint8)
    for offset in range(start, end, HEX_CHUNK):
        try:
            chunk = binascii.a2b_hex(text[offset : min(offset + HEX_CHUNK, end)])
        except ValueError:
            raise Error("a hex constant must consist of pairs of the digits 0-9 and A-F") from None
        first = (offset - start) // 2
        data[first : first + len(chunk)] = np.frombuffer(chunk, np.uint8)
    return data


def _from_bytes(data: np.ndarray, type: TensorType, what: str, may_be_splat: bool) -> np.ndarray:
    if type.dtype == BOOL:
        # Older versions of MLIR pack eight booleans into a byte.
        if may_be_splat and data.size != type.size and data.size == (type.size + 7) // 8:
            data = np.unpackbits(data, count=type.size, bitorder="little")
        data = data != 0
    elif bit_width(type.dtype) == 4:
        data = data & 15  # each element has a byte, whose upper half means nothing
    if data.size == type.nbytes:
        return read_only(data.view(type.dtype).reshape(type.shape))
    if may_be_splat and data.size == type.dtype.itemsize:
        return np.broadcast_to(data.view(type.dtype).reshape(()), type.shape)
    raise Error(f"{what} holds {data.size} bytes, but {type} needs {type.nbytes}")


def read_elements(body: str, type: TensorType) -> np.ndarray:
    """The array that `[[1, 2], [3, 4]]`, `(1.0, 2.0)` or `7` spells."""
    if "..." in body or "__elided__" in body:
        raise Error(ELIDED)
    is_complex = kind(type.dtype) == "c"
    element = "(_,_)" if is_complex else "_"
    outline = "".join(WORD.sub("_", body).split())  # the brackets and commas alone
    if outline != element:
        _check_outline(outline, element, type)
    part = np.finfo(type.dtype).dtype if is_complex else type.dtype
    read = _floats if kind(part) == "f" else _integers
    flat = read(WORD.findall(body), part).view(type.dtype)
    if outline == element:
        return np.broadcast_to(flat.reshape(()), type.shape)
    return read_only(flat.reshape(type.shape))


def _check_outline(outline: str, element: str, type: TensorType) -> None:
    if "_" in outline and ("(" in outline) != ("(" in element):
        raise Error(f"(real, imaginary) is how complex numbers alone are written; this is {type}")
    count = outline.count(element)
    if count != type.size:
        raise Error(f"the literal has {count} elements, but {type} has {type.size}")
    if count:
        expected = element
        for size in reversed(type.shape):
            expected = f"[{','.join([expected] * size)}]"
        fits = outline == expected
    else:
        fits = "_" not in outline and outline.count("[") == outline.count("]")
    if not fits:
        raise Error(f"the brackets and commas of the literal do not match the shape of {type}")


def _integers(words: list[str], dtype: np.dtype) -> np.ndarray:
    bits = bit_width(dtype)
    # MLIR's integers have no sign of their own, so 255 and -1 are the same i8.
    lowest = 0 if kind(dtype) == "u" else -(2 ** (bits - 1))
    patterns = []
    for word in words:
        number = word == "true" if word in ("true", "false") and bits == 1 else read_number(word)
        if isinstance(number, float) or not lowest <= number < 2**bits:
            raise Error(f"the value {brief(word)} does not fit in {ELEMENT_NAMES[dtype]}")
        patterns.append(number % 2**bits)
    return np.array(patterns, f"u{dtype.itemsize}").view(dtype)


def _floats(words: list[str], dtype: np.dtype) -> np.ndarray:
    numbers, patterns = [], {}
    for index, word in enumerate(words):
        if FLOAT.fullmatch(word):
            numbers.append(float(word))
        elif word.startswith("0x") and read_number(word) < 256**dtype.itemsize:
            numbers.append(0.0)
            patterns[index] = int(word, 16)
        else:
            raise Error(
                f"{brief(word)!r} is not a value of {ELEMENT_NAMES[dtype]}. Infinity and NaN are "
                "written as their bits, such as 0x7F800000 and 0x7FC00000 in f32"
            )
    with np.errstate(over="ignore"):
        array = np.array(numbers, np.float64).astype(dtype)
    # Written as integers, so that a NaN keeps its payload.
    array.view(f"u{dtype.itemsize}")[list(patterns)] = list(patterns.values())
    return array
