"""Teaches Numba the tile language.

A tile's element type and shape are part of its Numba type. Every function and operator of the
language is bound in the same way. To type a call, run it on empty tiles and look at the result. To
lower it, run it again with an LLVM builder.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.datamodel import models, register_default
from numba.core.typing.templates import AbstractTemplate, signature

from tinyiree import tiles
from tinyiree.backends.cpu.frontend import lowerings, typings
from tinyiree.backends.cpu.tiles.accesses import AccessEmitter, in_memory
from tinyiree.backends.cpu.tiles.vectors import Pointer, Ramp, Vectors, scalar_type, vectors_in_row
from tinyiree.target import current
from tinyiree.tiles.primitives import Element, emitter


class TileType(types.Type):
    def __init__(self, tile: Vectors | Ramp) -> None:
        self.example = tile
        self.held = tile.base if isinstance(tile, Ramp) else tile  # what exists at run time
        self.count = self.held.rows * vectors_in_row(self.held.lanes)
        name = f"{tile.rows}x{tile.lanes}x{tile.dtype} in {self.held.part_type}"
        if isinstance(tile, Ramp):
            name = f"{name} from {self.count} by {tile.row_stride}, {tile.lane_stride}"
        super().__init__(name)


@register_default(TileType)
class TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, type: TileType) -> None:
        super().__init__(manager, type, ir.ArrayType(type.held.part_type, type.count))


class PointerType(types.Type):
    def __init__(self, dtype: np.dtype) -> None:
        self.element = dtype
        super().__init__(f"buffer of {dtype}")


@register_default(PointerType)
class PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, type: PointerType) -> None:
        super().__init__(manager, type, scalar_type(in_memory(type.element)).as_pointer())


def unpack(builder: ir.IRBuilder | None, type: types.Type, value: ir.Value | None) -> Any:
    """A Numba value as the emitter wants it."""
    match type:
        case TileType():
            values = getattr(value, "unpacked", None) or [
                builder.extract_value(value, i) for i in range(type.count) if builder
            ]
            held = replace(type.held, values=values)
            return replace(type.example, base=held) if isinstance(type.example, Ramp) else held
        case PointerType():
            return Pointer(type.element, value)
        case types.Literal():
            return type.literal_value
        case types.Function():  # an element type, as in `bitcast(x, f32)`
            return type.typing_key
        case types.Float():  # only ever a number in the source, which Numba has no literal for
            return value.constant if value else 0.0
    return Vectors(np.dtype(type.name), 1, 1, [value])


def pack(builder: ir.IRBuilder, type: types.Type, result: Any) -> ir.Value:
    if not isinstance(type, TileType):
        return result
    values = (result.base if isinstance(result, Ramp) else result).values
    array = ir.Constant(ir.ArrayType(type.held.part_type, type.count), ir.Undefined)
    for position, value in enumerate(values):
        array = builder.insert_value(array, value, position)
    array.unpacked = values  # spares the next op in this block from extracting them again
    return array


def run(function: Callable[..., Any], builder: ir.IRBuilder | None, arguments: list[Any]) -> Any:
    token = emitter.set(AccessEmitter(builder))
    try:
        return function(*arguments)
    finally:
        emitter.reset(token)


@cache
def result_type(
    function: Callable[..., Any], argument_types: tuple[types.Type, ...], vector_bytes: int
) -> Any:
    result = run(function, None, [unpack(None, type, None) for type in argument_types])
    if isinstance(result, Vectors | Ramp):
        return TileType(result)
    return types.none if result is None else types.boolean


def bind(key: Any, function: Callable[..., Any], only_for_tiles: bool = False) -> None:
    """Makes calls of `key` in a kernel mean `function`."""

    class Template(AbstractTemplate):
        prefer_literal = True

        def generic(self, arguments: tuple[types.Type, ...], keywords: dict) -> Any:
            if only_for_tiles and not any(isinstance(a, TileType | PointerType) for a in arguments):
                return None
            return signature(
                result_type(function, tuple(arguments), current().vector_bytes), *arguments
            )

        def get_impl_key(self, call: Any) -> Any:
            return lower

    def lower(context: Any, builder: ir.IRBuilder, call: Any, values: list[ir.Value]) -> ir.Value:
        arguments = [unpack(builder, *pair) for pair in zip(call.args, values)]
        result = pack(builder, call.return_type, run(function, builder, arguments))
        return context.get_dummy_value() if result is None else result

    Template.key = key
    typings.register_global(key, types.Function(Template))
    lowerings.lower(lower, types.VarArg(types.Any))(lower)
    if only_for_tiles:
        typings.register(Template)


for name in tiles.__all__:
    member = getattr(tiles, name)
    if isinstance(member, Element) or not isinstance(member, type):
        bind(member, member)
for name in [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "and_",
    "or_",
    "xor",
    "lshift",
    "rshift",
    "neg",
    "invert",
]:
    bind(getattr(operator, name), getattr(operator, name), only_for_tiles=True)
for name in ["lt", "le", "gt", "ge", "eq", "ne"]:
    bind(getattr(operator, name), getattr(operator, name), only_for_tiles=True)
bind(operator.getitem, tiles.load_where, only_for_tiles=True)
bind(operator.setitem, tiles.store_where, only_for_tiles=True)
