"""Whether results are the ones that the user expects, or that the oracle computes."""

import numpy as np

from tinyiree.cli.notation import format_element, format_type
from tinyiree.ir import Module, TensorType
from tinyiree.ir.types import BF16, BYTE_TYPES, F16, F32, F64, kind

# Kernels add in another order than the oracle does. The error that this leaves in an element
# depends on the size of the terms, so it is measured against the result's largest value.
ROUNDING = {F64: 1e-9, F32: 2e-4, F16: 1e-2, BF16: 5e-2}


def real_type(dtype: np.dtype) -> np.dtype:
    """The type of a complex number's parts. Any other type stays as it is."""
    return np.empty(0, dtype).real.dtype


def difference(
    got: np.ndarray, expected: np.ndarray, absolute: float | None, relative: float = 0.0
) -> str | None:
    """The first way in which `got` is wrong. Only floats are given the tolerances.

    If `absolute` is None, the bits must be the same, even of a zero or a NaN.
    """
    if (got.dtype, expected.dtype) in BYTE_TYPES.items():  # as a .npy file holds four bits
        got = got.astype(expected.dtype)
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return f"metadata is {format_type(got)}; expected {format_type(expected)}"
    if absolute is None:
        close = got.view(f"V{got.itemsize}") == expected.view(f"V{got.itemsize}")
    elif kind(got.dtype) in "fc":
        with np.errstate(all="ignore"):
            close = np.isclose(_widened(got), _widened(expected), relative, absolute, True)
    else:
        close = got == expected
    if np.all(close):
        return None
    index = int(np.argmin(close))
    mine, theirs = (format_element(each.flat[index]) for each in (got, expected))
    return f"element at index {index} ({mine}) does not match the expected ({theirs})"


def rounding_tolerance(module: Module, expected: np.ndarray) -> float:
    """How far rounding may move a result: the narrowest float in the program decides."""
    types = (value.type for op in module.walk() for value in (*op.operands, *op.results))
    dtypes = {type.dtype for type in types if isinstance(type, TensorType)}
    share = max((ROUNDING.get(real_type(dtype), 0.0) for dtype in dtypes), default=0.0)
    sizes = np.abs(_widened(expected))
    return share * float(np.max(sizes, where=np.isfinite(sizes), initial=0.0))


def _widened(array: np.ndarray) -> np.ndarray:
    return array.astype(np.complex128 if kind(array.dtype) == "c" else F64)
