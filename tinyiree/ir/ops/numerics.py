"""Facts about numbers that several families of ops need."""

import numpy as np

from tinyiree.ir.types import BF16, BYTE_TYPES, F32, F64, integer_range, kind


def widest(dtype: np.dtype) -> np.dtype:
    """The most precise type of the same kind. Computing in it and rounding once is accurate."""
    return {"f": F64, "c": np.dtype(np.complex128)}.get(kind(dtype), dtype)


def widened(x: np.ndarray) -> np.ndarray:
    return x.astype(widest(x.dtype), copy=False)


def part_type(dtype: np.dtype) -> np.dtype:
    """The type of a complex number's parts. A real number is its own part."""
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def bit_width(dtype: np.dtype) -> int:
    return 1 if dtype.kind == "b" else 4 if dtype in BYTE_TYPES else 8 * dtype.itemsize


def as_unsigned(x: np.ndarray) -> np.ndarray:
    return x.view(f"u{x.itemsize}")


def as_signed(x: np.ndarray) -> np.ndarray:
    return x.view(f"i{x.itemsize}")


def total_order(x: np.ndarray) -> np.ndarray:
    """Integers that order floats as -NaN < -inf < ... < -0 < +0 < ... < inf < NaN."""
    bits = as_signed(x)
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def convert(x: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Integers wrap and floats round. A float truncates and saturates to an integer; NaN is 0."""
    if x.dtype.kind == "c" and dtype.kind != "c":
        x = x.real
    if x.dtype != dtype and x.dtype in BYTE_TYPES:
        x = x.astype(BYTE_TYPES[x.dtype])
    if x.dtype != dtype and dtype in BYTE_TYPES:
        byte = convert(x, BYTE_TYPES[dtype])
        byte = np.clip(byte, *integer_range(dtype)) if kind(x.dtype) == "f" else byte
        return np.asarray(byte).astype(dtype)
    if kind(x.dtype) == "f" and dtype.kind in "iu":
        limits, wide = np.iinfo(dtype), widened(x)
        low, high = wide <= float(limits.min), wide >= float(limits.max)
        inside = np.where(low | high | np.isnan(wide), 0, wide).astype(dtype)
        return np.where(low, dtype.type(limits.min), np.where(high, dtype.type(limits.max), inside))
    if dtype == BF16 and x.dtype != BF16:
        x = x.astype(F32)  # XLA rounds twice here, while ml_dtypes may round once
    return x.astype(dtype, copy=False)
