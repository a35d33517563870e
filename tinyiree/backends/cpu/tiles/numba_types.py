"""Teaches Numba the tile language.

Numba first gives each variable of a kernel a type, and then turns each call into instructions. A
tile's type holds its element type and its shape, such as 6x16xf32.

A function of the language is written only once, on tiles. To get its instructions, it is run with
an `AccessEmitter`. To get its type, it is run in the same way on made-up values, and the
instructions are thrown away.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir

from tinyiree import tiles
from tinyiree.backends.cpu import frontend
from tinyiree.backends.cpu.tiles.accesses import AccessEmitter, in_memory
from tinyiree.backends.cpu.tiles.ramps import Ramp
from tinyiree.backends.cpu.tiles.vectors import Pointer, Vectors, scalar_type
from tinyiree.target import current
from tinyiree.tiles.primitives import Element, emitter

OPERATORS = (
    "add sub mul truediv floordiv mod and_ or_ xor lshift rshift neg invert lt le gt ge eq ne"
)


class TileType(frontend.Type):
    """An accumulator is stored as an array of LLVM vectors. Other tiles stay as they are made."""

    def __init__(self, example: Vectors | Ramp) -> None:
        held = _held(example)
        held_as = ir.ArrayType(held.part_type, len(held.values))
        name = f"{example.rows}x{example.lanes}x{example.dtype} in {held_as}"
        if isinstance(example, Ramp):
            name += f", rising by {example.row_stride} and {example.lane_stride}"
        self._example = _with_values(example, [])
        super().__init__(name, held_as)

    def to_store(self, builder: ir.IRBuilder, tile: Any) -> ir.Value:
        if isinstance(tile, ir.Value):
            return tile
        array = ir.Constant(self.held_as, ir.Undefined)
        for position, value in enumerate(_held(tile).values):
            array = builder.insert_value(array, value, position)
        return array

    def unpack(self, builder: ir.IRBuilder, array: Any) -> Vectors | Ramp:
        if not isinstance(array, ir.Value):
            return array
        values = [builder.extract_value(array, n) for n in range(self.held_as.count)]
        return _with_values(self._example, values)


class BufferType(frontend.Type):
    def __init__(self, dtype: np.dtype) -> None:
        self.element = dtype
        super().__init__(f"buffer of {dtype}", scalar_type(in_memory(dtype)).as_pointer())


def _held(tile: Vectors | Ramp) -> Vectors:
    return tile.base if isinstance(tile, Ramp) else tile


def _with_values(tile: Vectors | Ramp, values: list[ir.Value]) -> Vectors | Ramp:
    held = replace(_held(tile), values=values)
    return replace(tile, base=held) if isinstance(tile, Ramp) else held


def _from_numba(builder: ir.IRBuilder, type: Any, value: ir.Value) -> Any:
    if isinstance(type, TileType):
        return type.unpack(builder, value)
    if isinstance(type, BufferType):
        return Pointer(type.element, value)
    known = frontend.known_value(type, value)
    return Vectors(np.dtype(type.name), 1, 1, [value]) if known is None else known


def _run(
    function: Callable[..., Any], builder: ir.IRBuilder, types: Sequence[Any], values: Sequence[Any]
) -> Any:
    token = emitter.set(AccessEmitter(builder))
    try:
        return function(*(_from_numba(builder, *pair) for pair in zip(types, values)))
    finally:
        emitter.reset(token)


@cache
def _result_type(function: Callable[..., Any], types: tuple[Any, ...], vector_bytes: int) -> Any:
    """`vector_bytes` keeps apart what is remembered for different targets."""
    if function in (tiles.store_where, tiles.prefetch):
        return frontend.NOTHING
    waste = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), []), "waste")
    builder = ir.IRBuilder(waste.append_basic_block())
    result = _run(function, builder, types, [frontend.undefined(type) for type in types])
    return TileType(result) if isinstance(result, Vectors | Ramp) else frontend.BOOLEAN


def _bind(key: Any, function: Callable[..., Any], is_operator: bool = False) -> None:
    """Makes calls of `key` in a kernel mean `function`."""

    def result_type(*types: Any) -> Any:
        if is_operator and not any(isinstance(type, TileType | BufferType) for type in types):
            return None  # arithmetic on loop counters is Numba's own
        return _result_type(function, types, current().vector_bytes)

    def emit(builder: ir.IRBuilder, types: Sequence[Any], values: Sequence[Any]) -> ir.Value:
        return _run(function, builder, types, values)

    frontend.define(key, result_type, emit)


for member in (getattr(tiles, name) for name in tiles.__all__):
    if isinstance(member, Element) or not isinstance(member, type):  # all but the annotations
        _bind(member, member)
for member in (getattr(operator, name) for name in OPERATORS.split()):
    _bind(member, member, is_operator=True)
_bind(operator.getitem, tiles.load_where, is_operator=True)
_bind(operator.setitem, tiles.store_where, is_operator=True)
