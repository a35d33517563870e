"""Checks that many ops share. `rule` is the spec's number for a constraint, such as "C3"."""

from collections.abc import Iterable, Sequence

import numpy as np

from tinyiree.errors import Error
from tinyiree.ir.core import Operation, Region, Value
from tinyiree.ir.ops.numerics import bit_width
from tinyiree.ir.types import ELEMENT_NAMES, TensorType, Type, kind

KIND_NAMES = {
    "b": "boolean",
    "i": "signed integer",
    "u": "unsigned integer",
    "f": "floating-point",
    "c": "complex",
}


def violation(rule: str, message: str) -> Error:
    return Error(f"({rule}) {message}" if rule else message)


def require(condition: object, rule: str, message: str) -> None:
    if not condition:
        raise violation(rule, message)


def show(item: object) -> str:
    """A type, a number or a list of them, as a program spells it."""
    if isinstance(item, np.dtype):
        return ELEMENT_NAMES[item]
    return f"[{', '.join(map(show, item))}]" if isinstance(item, tuple | list) else str(item)


def types_of(values: Iterable[Value]) -> list[Type]:
    return [value.type for value in values]


def scalar(dtype: np.dtype) -> TensorType:
    return TensorType((), dtype)


def other_dimensions(rank: int, *taken: Sequence[int]) -> list[int]:
    return [d for d in range(rank) if not any(d in dimensions for dimensions in taken)]


def pick(items: Sequence[int], positions: Iterable[int]) -> tuple[int, ...]:
    return tuple(items[position] for position in positions)


def declared(op: Operation, position: int = 0) -> TensorType:
    """The type that the op gives for a result that cannot be inferred."""
    require(position < len(op.results), "", f"the type of result {position} must be given")
    tensor = op.results[position].tensor
    return TensorType(tensor.shape, tensor.dtype)


def describe_kinds(kinds: str) -> str:
    names = [KIND_NAMES[letter] for letter in kinds]
    if "iu" in kinds:
        names[kinds.index("i") : kinds.index("u") + 1] = ["integer"]
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def require_kind(rule: str, value: Value, kinds: str) -> None:
    if kind(value.dtype) not in kinds:
        message = f"{value} must have {describe_kinds(kinds)} elements, but is {value.type}"
        raise violation(rule, message)


def require_equal(rule: str, what: str, *items: object) -> None:
    for item in items[1:]:
        if item != items[0]:
            raise violation(
                rule, f"{what} must be equal, but are {show(items[0])} and {show(item)}"
            )


def require_type(rule: str, value: Value, expected: Type) -> None:
    if value.type != expected:
        raise violation(rule, f"{value} must be {expected}, but is {value.type}")


def require_length(rule: str, op: Operation, name: str, length: int) -> None:
    if len(op[name]) != length:
        entries = f"{length} {'entry' if length == 1 else 'entries'}"
        raise violation(rule, f"{name} must have {entries}, but is {show(op[name])}")


def require_positive(rule: str, op: Operation, name: str) -> None:
    if min(op[name] if isinstance(op[name], tuple) else [op[name]], default=1) < 1:
        raise violation(rule, f"{name} must be positive, but is {show(op[name])}")


def require_dimensions(rule: str, name: str, dimensions: Sequence[int], rank: int) -> None:
    for dimension in dimensions:
        if not 0 <= dimension < rank:
            message = f"{name} names dimension {dimension}, which a tensor of rank {rank} lacks"
            raise violation(rule, message)


def require_unique(rule: str, name: str, dimensions: Sequence[int]) -> None:
    if len(set(dimensions)) != len(dimensions):
        raise violation(rule, f"{name} must not repeat a dimension, but got {show(dimensions)}")


def require_sorted(rule: str, name: str, dimensions: Sequence[int]) -> None:
    if list(dimensions) != sorted(dimensions):
        raise violation(rule, f"{name} must be sorted, but is {show(dimensions)}")


def require_signature(
    rule: str, name: str, region: Region, arguments: Sequence[Type], results: Sequence[Type]
) -> None:
    for verb, values, types in (
        ("take", region.arguments, arguments),
        ("return", region.results, results),
    ):
        if types_of(values) != list(types):
            actual = show(types_of(values))
            raise violation(rule, f"{name} must {verb} {show(types)}, not {actual}")


def reducer_types(rule: str, name: str, body: Region, inputs: Sequence[Value]) -> list[np.dtype]:
    """The element types that a body accumulates in. They may be wider than its inputs'."""
    count = len(inputs)
    message = f"{name} must take {2 * count} arguments, but takes {len(body.arguments)}"
    require(len(body.arguments) == 2 * count, rule, message)
    dtypes = [argument.dtype for argument in body.arguments[:count]]
    scalars = [scalar(dtype) for dtype in dtypes]
    require_signature(rule, name, body, scalars * 2, scalars)
    for value, dtype in zip(inputs, dtypes):
        kinds = {kind(value.dtype), kind(dtype)}
        is_as_wide = bit_width(value.dtype) <= bit_width(dtype)
        promotable = is_as_wide and (len(kinds) == 1 or kinds == {"i", "u"})
        message = f"{name} works on {show(dtype)}, to which {value.type} cannot be promoted"
        require(promotable, rule, message)
    return dtypes
