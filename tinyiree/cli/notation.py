"""Tensors as IREE's tools spell them: `2x2xf32=[1 2][3 4]`."""

import re
from typing import Any

import numpy as np

from tinyiree.errors import Error
from tinyiree.ir.limits import MAX_ELEMENTS, MAX_RANK
from tinyiree.ir.ops.numerics import bit_width
from tinyiree.ir.types import ELEMENT_NAMES, ELEMENT_TYPES, TensorType, integer_range, kind

COMPLEX = {ELEMENT_TYPES["complex<f32>"]: "cf64", ELEMENT_TYPES["complex<f64>"]: "cf128"}
NAMES = ELEMENT_NAMES | COMPLEX
DTYPES: dict[str, np.dtype] = (
    ELEMENT_TYPES
    | {name: dtype for dtype, name in NAMES.items()}
    | {f"si{bits}": ELEMENT_TYPES[f"i{bits}"] for bits in (8, 16, 32, 64)}
)
BOOLEANS = {"0": False, "00": False, "false": False, "1": True, "01": True, "true": True}


def parse_type(text: str) -> TensorType:
    match = re.fullmatch(r"((?:[0-9]{1,18}x)*)([a-z].*)", text.strip())
    if not match:
        raise Error("a value starts with its shape and type, as in 2x3xf32=1.5 or i32=7")
    if match[2] not in DTYPES:
        raise Error(f"{match[2]!r} is not an element type; choose from {', '.join(NAMES.values())}")
    shape = tuple(map(int, match[1].split("x")[:-1]))
    sizes = TensorType(tuple(size or 1 for size in shape), DTYPES[match[2]])
    if sizes.rank > MAX_RANK or sizes.size > MAX_ELEMENTS:
        raise Error("this shape is too large")
    return TensorType(shape, sizes.dtype)


def parse_elements(text: str, type: TensorType) -> np.ndarray:
    """One element fills the tensor, and none stands for zero. Brackets mean nothing."""
    words = re.findall(r"""[^\s,\[\]"']+""", text) if text.strip("\t \"'") else ["0"]
    if len(words) not in (1, type.size):
        raise Error(f"{format_type(type)} has {type.size} elements, but {len(words)} are given")
    elements = np.array([_parse_element(word, type.dtype) for word in words], type.dtype)
    if len(words) == 1:
        return np.broadcast_to(elements[0], type.shape)
    return elements.reshape(type.shape)


def starts_with_number(text: str) -> bool:
    """Tells the elements `+1 2` from the file `+1.bin`."""
    word = re.split(r"[\s,]", text)[0]
    try:
        complex(word if word.endswith("j") else _parse_real(word))
    except (ValueError, OverflowError):
        return False
    return True


def _parse_real(word: str) -> float:
    return float.fromhex(word) if "0x" in word.lower() else float(word)


def _parse_element(word: str, dtype: np.dtype) -> np.generic:
    if kind(dtype) in "iu" and re.fullmatch(r"[+-]?0+([89]|[1-9][0-9]+)", word):
        raise Error(f"{word!r} starts with 0, which IREE reads as octal: leave the 0 out")
    try:
        if "_" in word:  # IREE would stop reading there
            raise ValueError
        with np.errstate(over="ignore"):
            match kind(dtype):
                case "b":
                    return np.bool_(BOOLEANS[word.lower()])
                case "i" | "u":
                    number = int(word, 16 if "x" in word.lower() else 10)
                    # A signless integer may be written as unsigned: 200 is the i8 -56.
                    if integer_range(dtype)[0] <= number < (end := 2 ** bit_width(dtype)):
                        return np.array(number % end, f"u{dtype.itemsize}").view(dtype).flat[0]
                case "c" if re.fullmatch(f"[0-9a-fA-F]{{{2 * dtype.itemsize}}}", word):
                    return np.frombuffer(bytes.fromhex(word), dtype)[0]
                case letter:
                    value: Any = complex(word) if letter == "c" else _parse_real(word)
                    # As in IREE, a 16-bit float is rounded to 32 bits first.
                    element = dtype.type(np.float32(value) if dtype.itemsize == 2 else value)
                    if not np.isinf(element) or "inf" in word.lower():
                        return element
    except (KeyError, ValueError, OverflowError):
        pass
    raise Error(f"{word!r} is not a value of type {NAMES[dtype]}")


def format_type(type: TensorType | np.ndarray) -> str:
    return "x".join([*map(str, type.shape), NAMES[type.dtype]])


def format_array(array: np.ndarray, most: int) -> str:
    """Elements after the first `most` are left out."""
    return f"{format_type(array)}={_format_elements(np.atleast_1d(array), most)}"


def _format_elements(array: np.ndarray, most: int) -> str:
    if array.ndim == 1:
        return " ".join(map(format_element, array[:most])) + ("..." if array.size > most else "")
    rows = (_format_elements(row, max(0, most - n * row.size)) for n, row in enumerate(array))
    return "".join(f"[{row}]" for row in rows)


def format_element(element: np.generic) -> str:
    if kind(element.dtype) in "bc":  # IREE shows the bytes of these
        return element.tobytes().hex().upper()
    if kind(element.dtype) == "f":  # Python drops the sign of a NaN, and C keeps it
        return "-" * bool(np.signbit(element)) + f"{abs(element.item()):G}"
    return str(element)
