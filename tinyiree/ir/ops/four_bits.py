"""`i4` and `ui4`, for which NumPy has little arithmetic. An op works on bytes, and wraps."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np
from numpy import ndarray as Array

from tinyiree.ir.core import Operation, Value
from tinyiree.ir.ops.numerics import bit_width, convert
from tinyiree.ir.ops.quantized_constraints import retyped, with_elements
from tinyiree.ir.types import BYTE_TYPES, I4, UI4, TensorType, TupleType, Type

# These read the four bits as a number of this type, whatever sign their operand has.
READ_AS = {
    "stablehlo.shift_right_arithmetic": I4,
    "stablehlo.shift_right_logical": UI4,
    "stablehlo.popcnt": UI4,
    "stablehlo.count_leading_zeros": UI4,
}


def in_bytes(type: Type) -> Type:
    if isinstance(type, TupleType):
        return with_elements(type, in_bytes)
    return replace(type, dtype=BYTE_TYPES[type.dtype]) if type.dtype in BYTE_TYPES else type


def has_four_bits(value: Value) -> bool:
    return isinstance(value.type, TensorType) and value.type.dtype in BYTE_TYPES


def with_four_bits(meaning: Callable[..., Any]) -> Callable[..., Any]:
    """Extends an op's meaning on bytes to integers of four bits."""

    @wraps(meaning)
    def extended(op: Operation, *arrays: Any) -> Any:
        if not (any(map(has_four_bits, op.operands)) or any(map(has_four_bits, op.results))):
            return meaning(op, *arrays)
        if not arrays or op.name == "stablehlo.convert":
            return meaning(op, *arrays)
        if op.name == "stablehlo.bitcast_convert":
            return _bitcast(arrays[0], op)
        if op.name in READ_AS:
            arrays = tuple(convert(x, READ_AS[op.name]) for x in arrays)
        wide = [x.astype(BYTE_TYPES.get(x.dtype, x.dtype)) for x in arrays]
        if op.name == "chlo.mulhi":
            answer = wide[0] * wide[1] >> 4
        elif op.name == "stablehlo.count_leading_zeros":
            answer = meaning(retyped(op, in_bytes), *wide) - 4
        else:
            answer = meaning(retyped(op, in_bytes), *wide)
        answers = answer if isinstance(answer, list) else [answer]
        return [convert(np.asarray(x), result.dtype) for x, result in zip(answers, op.results)]

    return extended


def _bitcast(x: Array, op: Operation) -> Array:
    """By way of single bits, since an array holds each element in at least a byte."""
    dtype = op.result.dtype
    old = np.ascontiguousarray(x).view(np.uint8).reshape(-1, x.itemsize)
    bits = np.unpackbits(old, axis=1, count=bit_width(x.dtype), bitorder="little")
    new = np.packbits(bits.reshape(-1, bit_width(dtype)), axis=1, bitorder="little")
    is_one_to_one = bit_width(x.dtype) == bit_width(dtype)  # then `x` may stand for a scalar
    return new.view(dtype).reshape(x.shape if is_one_to_one else op.result.shape)
