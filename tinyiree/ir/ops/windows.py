"""Sliding windows, which convolutions and pooling share."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray as Array
from numpy.lib.stride_tricks import as_strided

from tinyiree.ir.core import Operation
from tinyiree.ir.definitions import INTEGERS, PAIRS, Attribute, define
from tinyiree.ir.ops.constraints import require, require_length, require_positive
from tinyiree.ir.ops.slicing import padded, padded_size
from tinyiree.ir.types import TensorType, Type

Padding = Sequence[tuple[int, int]]


def per_dimension(kind: Attribute, element: object, except_for: int = 0) -> Attribute:
    """An attribute whose default is `element` for each dimension of the first operand."""

    def default(op: Operation) -> tuple[object, ...]:
        require(op.operands, "", "needs at least one input")
        return (element,) * (op.operands[0].rank - except_for)

    return kind.optional(default)


ONES = per_dimension(INTEGERS, 1)
NO_PADDING = per_dimension(PAIRS, (0, 0))


def require_window(op: Operation, rank: int, **rules: tuple[str, str]) -> None:
    """Each named attribute must have `rank` entries (its first rule), all positive (its second)."""
    for name, (length_rule, sign_rule) in rules.items():
        require_length(length_rule, op, name, rank)
        require_positive(sign_rule, op, name)


def window_count(size: int, window: int, stride: int, dilation: int = 1) -> int:
    span = padded_size(window, 0, 0, dilation - 1)
    return 0 if size < 1 or span > size else (size - span) // stride + 1


def dilated_shape(shape: Sequence[int], padding: Padding, dilations: Sequence[int]) -> list[int]:
    return [padded_size(size, *edges, d - 1) for size, edges, d in zip(shape, padding, dilations)]


def dilated(x: Array, filler: Array, padding: Padding, dilations: Sequence[int]) -> Array:
    lows, highs = [low for low, _ in padding], [high for _, high in padding]
    return padded(x, filler, lows, highs, [dilation - 1 for dilation in dilations])


def sliding(
    x: Array, sizes: Sequence[int], strides: Sequence[int], dilations: Sequence[int]
) -> Array:
    """A view with `view[*p, *w] == x[p * strides + w * dilations]`."""
    shape = (*map(window_count, x.shape, sizes, strides, dilations), *sizes)
    if 0 in shape:
        return np.empty(shape, x.dtype)
    # A step that is never taken can be too large for NumPy, so leave those out.
    steps = zip(shape, (*strides, *dilations), x.strides * 2)
    byte_steps = [step * unit if count > 1 else 0 for count, step, unit in steps]
    return as_strided(x.view(f"V{x.itemsize}"), shape, byte_steps, writeable=False).view(x.dtype)


def _infer_windows(op: Operation) -> list[Type]:
    operand, names = op.operands[0], ("window_dimensions", "window_strides", "window_dilations")
    require_window(op, operand.rank, **dict.fromkeys(names, ("", "")))
    counts = map(window_count, operand.shape, *(op[name] for name in names))
    return [TensorType((*counts, *op["window_dimensions"]), operand.dtype)]


@define(
    "tinyiree.windows",
    _infer_windows,
    attributes={"window_dimensions": INTEGERS, "window_strides": ONES, "window_dilations": ONES},
)
def windows(op: Operation, x: Array) -> Array:
    """Every window of the operand. The first half of an index picks one, the second an element."""
    return sliding(x, op["window_dimensions"], op["window_strides"], op["window_dilations"])
