"""Tuples and complex numbers: values that are really several real tensors.

Both go away by one trick. Each op that makes such a value is replaced by ops on the parts, and a
`tuple` or `complex` that packs them. Each op that reads one unpacks it, and unpacking what was
just packed gives the parts themselves. In the end nothing uses the packed values.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tinyiree.ir import Builder, Function, Operation, Region, TensorType, Value
from tinyiree.ir.builder import Names, Results
from tinyiree.ir.core import captures
from tinyiree.ir.types import TupleType, Type, kind
from tinyiree.ir.updating import remove_dead_code
from tinyiree.passes.decompose.regions import promote_inputs, rebuild
from tinyiree.passes.decompose.registry import decomposes, is_complex

PACKING = {
    f"stablehlo.{name}" for name in ("tuple", "get_tuple_element", "complex", "real", "imag")
}


@decomposes("get_tuple_element")
def get_tuple_element(op: Operation, builder: Builder) -> Value | None:
    packed = op.operands[0].made_by("stablehlo.tuple")
    return packed.operands[op["index"]] if packed else None


@decomposes("real", "imag")
def get_part(op: Operation, builder: Builder) -> Value | None:
    (z,) = op.operands
    imaginary = op.name == "stablehlo.imag"
    if not is_complex(z):
        return builder.like(z, 0) if imaginary else z
    packed = z.made_by("stablehlo.complex")
    return packed.operands[imaginary] if packed else None


def part_type(type: TensorType) -> TensorType:
    return TensorType(type.shape, np.finfo(type.dtype).dtype)


def _leaf_types(types: Iterable[Type], *, keep_complex: bool = False) -> Iterator[TensorType]:
    for type in types:
        if isinstance(type, TupleType):
            yield from _leaf_types(type.elements, keep_complex=keep_complex)
        elif kind(type.dtype) == "c" and not keep_complex:
            yield from [part_type(type)] * 2
        else:
            yield type


def _unpack(
    builder: Builder, values: Iterable[Value], *, keep_complex: bool = False
) -> list[Value]:
    leaves = []
    for value in values:
        if isinstance(value.type, TupleType):
            indices = range(len(value.type.elements))
            elements = [builder.op("get_tuple_element", value, index=i) for i in indices]
            leaves += _unpack(builder, elements, keep_complex=keep_complex)
        elif is_complex(value) and not keep_complex:
            leaves += [builder.op("real", value), builder.op("imag", value)]
        else:
            leaves.append(value)
    return leaves


def _pack(builder: Builder, types: Iterable[Type], leaves: Iterator[Value]) -> list[Value]:
    values = []
    for type in types:
        if isinstance(type, TupleType):
            values.append(builder.op("tuple", *_pack(builder, type.elements, leaves)))
        elif kind(type.dtype) == "c":
            values.append(builder.op("complex", next(leaves), next(leaves)))
        else:
            values.append(next(leaves))
    return values


def _types(values: Iterable[Value]) -> list[Type]:
    return [value.type for value in values]


def _any_aggregate(*values: Value) -> bool:
    return any(isinstance(value.type, TupleType) or is_complex(value) for value in values)


def flatten_signature(function: Function) -> Region:
    """The body, with tuples spread over several arguments or results. Complex ones stay whole."""
    body = function.body
    if not _any_aggregate(*body.arguments, *body.results):
        return body
    builder = Builder(function.location, Names(body))
    arguments: list[Value] = []
    for old in body.arguments:
        types = _leaf_types([old.type], keep_complex=True)
        arguments += map(builder.value, types) if isinstance(old.type, TupleType) else [old]
    packed = _pack(builder, _types(body.arguments), iter(_unpack(builder, arguments)))
    results = _unpack(builder, builder.inline(body, packed), keep_complex=True)
    return Region(tuple(arguments), tuple(builder.operations), tuple(results))


def _flatten_region(builder: Builder, region: Region) -> Region:
    types = _types(region.arguments)

    def fill(inner: Builder, *leaves: Value) -> list[Value]:
        return _unpack(inner, inner.inline(region, _pack(inner, types, iter(leaves))))

    return remove_dead_code(builder.region(_leaf_types(types), fill))


@decomposes("while", "case", "optimization_barrier")
def carry_leaves(op: Operation, builder: Builder) -> Sequence[Value] | None:
    if not _any_aggregate(*op.results):
        return None
    regions = [_flatten_region(builder, region) for region in op.regions]
    leaves = rebuild(op, builder, _unpack(builder, op.operands), regions)
    return _pack(builder, _types(op.results), iter(leaves))


@decomposes("sort", on_complex=True)
def sort_parts(op: Operation, builder: Builder) -> Sequence[Value]:
    # A comparator takes two elements of its first input, then two of the next, and so on.
    (old,) = op.regions
    by_side = old.arguments[0::2] + old.arguments[1::2]
    flat = _flatten_region(builder, Region(by_side, old.operations, old.results))
    half = len(flat.arguments) // 2
    pairs = zip(flat.arguments[:half], flat.arguments[half:])
    comparator = Region(tuple(v for pair in pairs for v in pair), flat.operations, flat.results)
    leaves = rebuild(op, builder, _unpack(builder, op.operands), [comparator])
    return _pack(builder, _types(op.results), iter(leaves))


@decomposes("reduce", "scatter", on_complex=True)
def combine_parts(op: Operation, builder: Builder) -> Results:
    if promoted := promote_inputs(op, builder):
        return promoted
    body, inputs = _flatten_region(builder, op.regions[0]), _unpack(builder, op.operands)
    count = len(body.results)
    alone = [
        remove_dead_code(Region(body.arguments[i::count], body.operations, (result,)))
        for i, result in enumerate(body.results)
    ]
    if any(set(captures(each.operations, each)) & set(body.arguments) for each in alone):
        return _pack(builder, _types(op.results), iter(rebuild(op, builder, inputs, [body])))
    # The parts never meet, as in a sum. Apart, they are plain sums, which are fast and accurate.
    indices = inputs[count:-count]
    leaves = [
        rebuild(op, builder, [first, *indices, last], [builder.copy_region(region)])[0]
        for first, last, region in zip(inputs, inputs[-count:], alone)
    ]
    return _pack(builder, _types(op.results), iter(leaves))
