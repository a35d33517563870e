"""New tensors, copies and conversions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinyiree.errors import UnsupportedError
from tinyiree.frontends.arrays.arithmetic import is_float
from tinyiree.frontends.arrays.shapes import constant
from tinyiree.frontends.torch.ops.table import Call, Number, rule
from tinyiree.ir import TensorType
from tinyiree.ir.types import F64, I64, kind
from tinyiree.passes.decompose.notation import Tensor, iota, join, stack


@rule("alias clone detach lift_fresh_copy _to_copy prims.convert_element_type")
def convert(call: Call, x: Tensor) -> Tensor:
    """PyTorch takes a float to a narrow integer by way of i64, so -1.0 is 255 as a byte."""
    if kind(x.dtype) == "c" and kind(call.dtype) not in "cb":
        x = x.real
    wraps = is_float(x) and kind(call.dtype) in "iu" and call.dtype.itemsize < 4
    return (x.astype(I64) if wraps else x).astype(call.dtype)


@rule("copy")
def copy(call: Call, old: Tensor, new: Tensor) -> Tensor:
    return convert(call, new).broadcast(call.shape)


@rule("full full_like fill.Scalar", run_time=["fill_value", "value"])
def full(call: Call, model: Tensor | Sequence[int], element: Number) -> Tensor:
    return call.tensor(element)


@rule("scalar_tensor", run_time=["s"])
def scalar(call: Call, element: Number) -> Tensor:
    return call.tensor(element)


@rule("empty.memory_format empty_strided empty_permuted new_empty_strided")
def empty(call: Call, model: Any, shape: Any = None, strides: Any = None) -> Tensor:
    return call.tensor(0)


@rule("arange.start_step")
def arange(call: Call, start: float, end: float, step: float) -> Tensor:
    """PyTorch counts in f64. Whole numbers need none, and a device may have none."""
    if all(float(number).is_integer() for number in (start, step)) or kind(call.dtype) != "f":
        counted = iota(call.builder, call.shape, 0, I64)
        return counted if (start, step) == (0, 1) else counted * int(step) + int(start)
    return constant(call.builder, start + step * np.arange(call.shape[0], dtype=F64), call.dtype)


@rule("view.dtype")
def reinterpret(call: Call, x: Tensor) -> Tensor:
    """A `bitcast_convert` has the narrower pieces of an element along a last axis of their own."""
    if {kind(x.dtype), kind(call.dtype)} & {"b", "c"}:
        raise UnsupportedError("booleans and complex numbers cannot be viewed as another type")
    old, new = x.dtype.itemsize, call.dtype.itemsize
    shape = (*x.shape, old // new) if old > new else call.shape
    x = x.reshape(*call.shape, new // old) if old < new else x
    return x.apply("bitcast_convert", type=TensorType(shape, call.dtype)).reshape(*call.shape)


@rule("view_as_real")
def as_real(call: Call, z: Tensor) -> Tensor:
    return stack([z.real, z.imag], z.rank)


@rule("view_as_complex")
def as_complex(call: Call, pairs: Tensor) -> Tensor:
    return join(pairs.slice(-1, 0, 1), pairs.slice(-1, 1, 2))
