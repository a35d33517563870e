"""A tile while it is being compiled: a grid of LLVM vectors, each as wide as a register."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

from tinyiree.target import current
from tinyiree.tiles.primitives import emitter

BOOL, INDEX = np.dtype(np.bool_), np.dtype(np.int64)


def scalar_type(dtype: np.dtype) -> ir.Type:
    if dtype.kind == "f":
        return ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    return ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)


def vector_type(element: ir.Type, width: int) -> ir.Type:
    return element if width == 1 else ir.VectorType(element, width)


def vector_width(lanes: int) -> int:
    """LLVM keeps only vectors of a power of two in registers, so a tile may have idle lanes."""
    return min(current().vector_bytes // 4, 1 << (lanes - 1).bit_length())


def vectors_in_row(lanes: int) -> int:
    return -(-lanes // vector_width(lanes))


def _operator(symbol: str, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        return emitter.get().binary(symbol, *(operands[::-1] if reflected else operands))

    return method


class Operators:
    """Hands Python's operators to the emitter."""

    dtype: np.dtype

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __and__, __rand__ = _operator("&"), _operator("&", reflected=True)
    __or__, __ror__ = _operator("|"), _operator("|", reflected=True)
    __xor__, __rxor__ = _operator("^"), _operator("^", reflected=True)
    __floordiv__, __mod__ = _operator("//"), _operator("%")
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", reflected=True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", reflected=True)
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _operator("=="), _operator("!=")

    def __neg__(self) -> Any:
        return emitter.get().negate(self)

    def __invert__(self) -> Any:
        return emitter.get().invert(self)


@dataclass(frozen=True, eq=False)
class Vectors(Operators):
    dtype: np.dtype
    rows: int
    lanes: int
    values: list[ir.Value]  # row after row

    @property
    def part_type(self) -> ir.Type:
        return vector_type(scalar_type(self.dtype), vector_width(self.lanes))

    def row(self, number: int) -> list[ir.Value]:
        """The vectors of one row. A tile of one row stands for any number of equal ones."""
        count = vectors_in_row(self.lanes)
        start = count * number if self.rows > 1 else 0
        return self.values[start : start + count]


def constant(number: Any, dtype: np.dtype) -> Vectors:
    with np.errstate(over="ignore"):
        number = np.asarray(number).astype(dtype).item()
    return Vectors(dtype, 1, 1, [ir.Constant(scalar_type(dtype), number)])


@dataclass(frozen=True)
class Pointer:
    dtype: np.dtype
    value: ir.Value
