"""Between PyTorch's tensors and NumPy's arrays."""

from typing import Any

import numpy as np
import torch

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir import TensorType
from tinyiree.ir.types import BF16, BOOL, BYTE_TYPES, ELEMENT_NAMES, F64, I64

DTYPES = {getattr(torch, dtype.name): dtype for dtype in ELEMENT_NAMES if dtype not in BYTE_TYPES}
# A number that is known only at run time, such as that of `x.item()`, is held as a scalar tensor.
NUMBERS = {torch.SymBool: BOOL, torch.SymInt: I64, torch.SymFloat: F64}
PYTHON_NUMBERS = bool, int, float, complex


def type_of(example: Any) -> TensorType:
    """The type of a tensor or a number, which may be one of those that PyTorch traces with."""
    if not isinstance(example, torch.Tensor):
        return TensorType((), NUMBERS.get(type(example)) or np.asarray(example).dtype)
    if example.dtype not in DTYPES:
        raise UnsupportedError(f"there are no tensors of {example.dtype}; convert to a wider type")
    if example.layout != torch.strided or example.is_nested:
        raise UnsupportedError("there are no sparse or nested tensors; use a dense one and a mask")
    if not all(map(is_known, example.shape)):
        raise UnsupportedError("its shape depends on the values in a tensor. Use a mask instead")
    return TensorType(tuple(map(int, example.shape)), DTYPES[example.dtype])


def is_known(size: Any) -> bool:
    return isinstance(size, int) or size.node.expr.is_number


def to_numpy(tensor: torch.Tensor) -> np.ndarray:
    """It shares the tensor's memory where it can."""
    if tensor.is_meta:
        raise Error("a tensor on the device `meta` holds no values: load the model's weights")
    if type_of(tensor).dtype == BF16:
        return tensor.detach().view(torch.int16).numpy(force=True).view(BF16)
    return tensor.numpy(force=True)


def to_torch(array: np.ndarray) -> torch.Tensor:
    if array.dtype == BF16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
