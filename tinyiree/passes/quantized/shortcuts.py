"""Elementwise ops that need no floats at run time.

A narrow type has so few values that the oracle can try them all, so these are exact.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from tinyiree.interpreter import evaluate
from tinyiree.ir import Operation, TensorType, remark
from tinyiree.ir.ops.numerics import bit_width
from tinyiree.ir.ops.quantization import dequantize, quantize
from tinyiree.ir.ops.quantized_constraints import CONVERSIONS, is_quantized
from tinyiree.ir.queries import named
from tinyiree.ir.types import BYTE_TYPES
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.quantized.arithmetic import all_values, look_up

CHOICES = named("maximum minimum clamp select compare")
# A few vector instructions give the same bits, and are faster than a table.
CHEAP = CONVERSIONS | named("abs negate sign floor ceil round_nearest_even round_nearest_afz")


def keeps_order(op: Operation) -> bool:
    """Whether `op` only compares and chooses, among integers that all share a scale."""
    types = {replace(v.tensor, shape=()) for v in (*op.operands, *op.results) if is_quantized(v)}
    return op.name in CHOICES and len(types) == 1 and _survives_round_trip(*types)


@lru_cache(maxsize=256)
def _survives_round_trip(type: TensorType) -> bool:
    if bit_width(type.dtype) > 16:
        return False
    integers = _all_values(type.dtype)
    with np.errstate(all="ignore"):
        return np.array_equal(quantize(dequantize(integers, type), type), integers)


def on_integers(op: Operation, first: Tensor, *others: Tensor) -> Tensor:
    remark(op, f"{op.result} works on the stored integers, which are in the order of their floats")
    attributes = {name: value for name, value in op.attributes.items() if name != "compare_type"}
    return first.apply(op.name, *others, **attributes)


def through_table(op: Operation, *inputs: Tensor) -> Tensor | None:
    """Looks up a function of one operand. A scalar may be in a reducer, which cannot gather."""
    if len(inputs) != 1 or op.name in CHEAP or op.result.size <= 1:
        return None
    (x,), bits = inputs, bit_width(inputs[0].dtype)
    if bits > 8 and 2**bits > op.result.size:
        return None
    (table,) = evaluate(op, [_all_values(x.dtype)])
    remark(op, f"{op.result} is looked up in a table of {table.size} entries")
    return look_up(x.astype(BYTE_TYPES.get(x.dtype, x.dtype)), table)


def _all_values(dtype: np.dtype) -> np.ndarray:
    """Those of four bits come round again, to fill a table for a byte."""
    return all_values(BYTE_TYPES.get(dtype, dtype)).astype(dtype)
