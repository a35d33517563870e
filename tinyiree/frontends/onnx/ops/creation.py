"""Ops that make a tensor from attributes, or from the shape of another."""

import math
from typing import Any

import numpy as np

from tinyiree.frontends.arrays.arithmetic import is_float, widened_type
from tinyiree.frontends.arrays.checks import axis_of, refuse_if, require
from tinyiree.frontends.arrays.shapes import constant, expand_dims, full
from tinyiree.frontends.onnx.ops.table import Call, integers_of, number_of, rule
from tinyiree.frontends.onnx.tensors import element_type
from tinyiree.ir.limits import check_shape
from tinyiree.ir.types import F32, F64, I64
from tinyiree.passes.decompose.notation import Tensor, iota, where


@rule("Constant")
def any_constant(call: Call, **spellings: Any) -> Tensor:
    require(len(spellings) == 1, "a constant must have one value")
    [(name, value)] = spellings.items()
    refuse_if("string" in name, "a constant of strings")
    return constant(call.builder, value, F32 if "float" in name else I64 if "int" in name else None)


@rule("ConstantOfShape")
def filled(call: Call, shape: Tensor, value: np.ndarray | None = None) -> Tensor:
    value = np.zeros((), F32) if value is None else value.reshape(())
    check_shape(sizes := tuple(integers_of(shape, "the shape")))
    return full(call.builder, sizes, value, value.dtype)


@rule("Shape")
def shape_of(call: Call, x: Tensor, start: int = 0, end: int | None = None) -> Tensor:
    return constant(call.builder, x.shape[start:end], I64)


@rule("Size")
def size_of(call: Call, x: Tensor) -> Tensor:
    return constant(call.builder, x.value.size, I64)


@rule("Range")
def arange(call: Call, start: Tensor, limit: Tensor, delta: Tensor, stash_type: int = 1) -> Tensor:
    first, end, step = (number_of(x, "the range") for x in (start, limit, delta))
    count = math.ceil((end - first) / step) if is_float(start) else -((first - end) // step)
    is_precise = element_type(stash_type) == F64 and is_float(start)
    steps = iota(call.builder, [max(count, 0)], 0, F64 if is_precise else widened_type(start.dtype))
    return (steps * step + first).astype(start.dtype)


def _diagonals(x: Tensor) -> Tensor:
    """For each place in the last two axes, how far it is above the main diagonal."""
    row, column = (iota(x.builder, x.shape[-2:], axis, I64) for axis in (0, 1))
    return column - row


@rule("EyeLike")
def eye(call: Call, x: Tensor, k: int, dtype: int | None = None) -> Tensor:
    require(x.rank == 2, "EyeLike takes a matrix")
    return (_diagonals(x) == k).astype(x.dtype if dtype is None else element_type(dtype))


@rule("Trilu")
def triangle(call: Call, x: Tensor, k: Tensor | None = None, *, upper: int) -> Tensor:
    require(x.rank >= 2, "Trilu takes matrices")
    edge = 0 if k is None else k.reshape()
    return where(_diagonals(x) >= edge if upper else _diagonals(x) <= edge, x, 0)


@rule("OneHot")
def one_hot(call: Call, index: Tensor, depth: Tensor, values: Tensor, axis: int) -> Tensor:
    axis, size = axis_of(axis, index.rank + 1), int(number_of(depth, "the depth"))
    index = expand_dims(index.astype(I64), axis)
    places = iota(call.builder, [*index.shape[:axis], size, *index.shape[axis + 1 :]], axis, I64)
    off, on = (values.take(0, number).reshape() for number in (0, 1))
    return where((places == index) | (places - size == index), on, off)
