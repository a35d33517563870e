"""No machine computes on four bits. `i4` and `ui4` become bytes that keep to the narrower range."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tinyiree.errors import UnsupportedError
from tinyiree.ir import Builder, Function, Module, Operation, Region, Value
from tinyiree.ir.builder import Names, Results
from tinyiree.ir.constants import stored
from tinyiree.ir.globals import CALLS, is_global
from tinyiree.ir.lowered import KEEP_FOUR_BITS
from tinyiree.ir.ops.four_bits import READ_AS, has_four_bits, in_bytes
from tinyiree.ir.ops.numerics import bit_width
from tinyiree.ir.ops.quantized_constraints import WITH_REGIONS
from tinyiree.ir.rewriting import map_bodies
from tinyiree.ir.types import BYTE_TYPES, TupleType, Type, integer_range, kind
from tinyiree.ir.updating import remapped
from tinyiree.passes.decompose.notation import Tensor, iota, maximum, minimum, total, unsigned
from tinyiree.passes.quantized.retyping import retype


def widen_four_bits(module: Module) -> Module:
    return map_bodies(module, lambda each: each.body if is_global(each) else _widen(each))


def _widen(function: Function) -> Region:
    """Callers still pass and get four bits, so the body begins and ends with conversions."""
    old, body = function.body, retype(function.body, in_bytes, _on_bytes)
    if body is old:
        return old
    builder = Builder(function.location, Names(body))
    wide = _converted(builder, old.arguments, [value.type for value in body.arguments])
    current = dict(zip(body.arguments, wide))
    for op in body.operations:
        builder.insert(remapped(op, current))
    results = [current.get(value, value) for value in body.results]
    narrow = _converted(builder, results, [value.type for value in old.results])
    return Region(old.arguments, tuple(builder.operations), narrow)


def _converted(
    builder: Builder, values: Sequence[Value], types: Sequence[Type]
) -> tuple[Value, ...]:
    def converted(value: Value, type: Type) -> Value:
        if value.type == type:
            return value
        if not isinstance(type, TupleType):
            return builder.convert(value, type.dtype)
        parts = [builder.op("get_tuple_element", value, index=n) for n in range(len(type.elements))]
        return builder.op("tuple", *_converted(builder, parts, type.elements))

    return tuple(map(converted, values, types))


def wrapped(x: Tensor, dtype: np.dtype) -> Tensor:
    """The number of type `dtype` that the low four bits spell."""
    if dtype not in BYTE_TYPES:
        return x
    x = x.astype(BYTE_TYPES[dtype])
    return x & 15 if kind(dtype) == "u" else ((x & 15) ^ 8) - 8


def _on_bytes(op: Operation, wide: Operation, builder: Builder) -> Results | None:
    if op.name in CALLS:
        arguments = _converted(builder, wide.operands, [value.type for value in op.operands])
        results = builder.ops(
            op.name, *arguments, types=[v.type for v in op.results], **op.attributes
        )
        return _converted(builder, results, [value.type for value in wide.results])
    if not any(map(has_four_bits, (*op.operands, *op.results))):
        return None
    if op.name == "stablehlo.constant":
        return builder.constant(_as_bytes(op["value"]))
    promotes = (has_four_bits(y) and x.dtype != y.dtype for x, y in zip(op.operands, op.results))
    if op.name in WITH_REGIONS - {"stablehlo.map"} and any(promotes):
        message = f"{op.name} promotes between i4 and ui4; convert its inputs first"
        raise UnsupportedError(message, op.location)
    if op.name in KEEP_FOUR_BITS or op.regions or not op.results:
        return None

    inputs, dtype = [Tensor(builder, value) for value in wide.operands], op.result.dtype
    if op.name == "stablehlo.bitcast_convert":
        results = (_bitcast(op, inputs[0]).value,)
    elif op.name == "stablehlo.convert" and kind(op.operands[0].dtype) in "fc":
        low, high = integer_range(dtype)
        return minimum(maximum(inputs[0].astype(wide.result.dtype), low), high).value
    elif op.name == "chlo.mulhi":
        results = (((inputs[0] * inputs[1]) >> 4).value,)
    elif op.name in READ_AS:
        first, *rest = (wrapped(x, READ_AS[op.name]) for x in inputs)
        answer = first.apply(op.name, *rest)
        results = ((answer - 4 if op.name.endswith("zeros") else answer).value,)
    else:
        results = builder.insert(
            replace(wide, results=tuple(builder.value(value.type) for value in wide.results))
        )
    return [wrapped(Tensor(builder, x), y.dtype).value for x, y in zip(results, op.results)]


def _as_bytes(array: np.ndarray) -> np.ndarray:
    return np.broadcast_to(stored(array).astype(BYTE_TYPES[array.dtype]), array.shape)


def _bitcast(op: Operation, x: Tensor) -> Tensor:
    """The narrow side has one more axis, which counts the pieces from the lowest bits up."""
    old, new = op.operands[0], op.result
    dtype = BYTE_TYPES.get(new.dtype, new.dtype)
    if old.rank == new.rank:
        return x.astype(dtype)
    narrow, wide = (new, old) if new.rank > old.rank else (old, new)
    word, width = unsigned(wide.dtype), bit_width(narrow.dtype)
    shifts = iota(x.builder, narrow.shape, -1, word) * width
    if wide is new:
        return total((x.astype(word) & 2**width - 1) << shifts, [new.rank]).bitcast(dtype)
    pieces = x.bits().broadcast(new.shape, range(old.rank)) >> shifts
    return (pieces & 2**width - 1).astype(dtype)
