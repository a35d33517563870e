"""Making ops. The builder infers result types, names the results and passes on a location."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tinyiree.errors import Error, Location
from tinyiree.ir.constants import read_only, splat
from tinyiree.ir.core import Operation, Region, Value
from tinyiree.ir.definitions import ARRAY, complete, definition
from tinyiree.ir.limits import check_type
from tinyiree.ir.mistakes.arguments import require_elements, require_value
from tinyiree.ir.types import TensorType, Type

Operand = Value | bool | int | float  # a number stands for a splat like the other operands
Results = Value | Sequence[Value]


def as_tuple(results: Results) -> tuple[Value, ...]:
    return (results,) if isinstance(results, Value) else tuple(results)


class Names:
    """Hands out numbers that no value in `region` has as its name."""

    def __init__(self, region: Region | None = None) -> None:
        self._free = self._unused(region)  # a generator, so a pass that builds nothing pays nothing

    @staticmethod
    def _unused(region: Region | None) -> Iterator[str]:
        values = list(region.arguments) if region else []
        for op in region.walk() if region else ():
            values += [*op.results, *(value for inner in op.regions for value in inner.arguments)]
        taken = {value.name.partition("#")[0] for value in values}
        yield from (name for name in map(str, count()) if name not in taken)

    def fresh(self) -> str:
        return next(self._free)


class Builder:
    """Collects the ops of one region, in order."""

    def __init__(self, location: Location | None = None, names: Names | None = None) -> None:
        self.operations: list[Operation] = []
        self.location = location
        self.names = names or Names()

    def insert(self, op: Operation) -> tuple[Value, ...]:
        """Adds a finished op, and returns the values to use as its results."""
        self.operations.append(op)
        return op.results

    def ops(
        self,
        name: str,
        *operands: Value,
        types: Sequence[Type] = (),
        regions: Sequence[Region] = (),
        **attributes: Any,
    ) -> tuple[Value, ...]:
        """Adds an op with any number of results. Give `types` only if they cannot be inferred."""
        name = name if "." in name else f"stablehlo.{name}"
        for operand in operands:
            require_value(operand, "ops")
        declared = tuple(Value(type, "") for type in types)
        kinds = definition(name).attributes
        attributes = {
            key: value if kinds.get(key) is ARRAY else _as_attribute(value)
            for key, value in attributes.items()
        }
        frozen = MappingProxyType(attributes)
        draft = complete(Operation(name, operands, declared, frozen, tuple(regions), self.location))
        results = tuple(self.value(type) for type in definition(name).infer(draft))
        for result in results:
            check_type(result.type)  # at once, before NumPy meets such a shape
        return self.insert(replace(draft, results=results))

    def op(self, name: str, *operands: Operand, type: Type | None = None, **rest: Any) -> Value:
        """Adds an op with one result: `op("add", x, 1)`, `op("chlo.erf", x)`."""
        if not all(isinstance(each, Value) for each in operands):
            require_elements(name, operands)
        like = next((each for each in reversed(operands) if isinstance(each, Value)), None)
        values = [each if isinstance(each, Value) else self.like(like, each) for each in operands]
        return self.ops(name, *values, types=[type] if type else [], **rest)[0]

    def value(self, type: Type) -> Value:
        """A value with a new name, to become a result or a region's argument."""
        return Value(type, self.names.fresh())

    def nested(self) -> "Builder":
        """A builder for a region inside this one."""
        return Builder(self.location, self.names)

    def region(self, types: Iterable[Type], fill: Callable[..., Results]) -> Region:
        """The region that `fill(builder, *arguments)` builds and returns the results of."""
        inner = self.nested()
        arguments = tuple(self.value(type) for type in types)
        results = as_tuple(fill(inner, *arguments))
        return Region(arguments, tuple(inner.operations), results)

    def copy(self, op: Operation, mapping: dict[Value, Value]) -> None:
        """Adds a copy of `op` that reads the values in `mapping`, and adds its results to it."""
        regions = tuple(self.copy_region(region, mapping) for region in op.regions)
        operands = tuple(mapping.get(value, value) for value in op.operands)
        results = tuple(self.value(result.type) for result in op.results)
        copied = Operation(op.name, operands, results, op.attributes, regions, op.location)
        mapping.update(zip(op.results, self.insert(copied)))

    def copy_region(self, region: Region, mapping: dict[Value, Value] | None = None) -> Region:
        types = [argument.type for argument in region.arguments]
        return self.region(types, lambda inner, *values: inner.inline(region, values, mapping))

    def inline(
        self, region: Region, arguments: Sequence[Value], mapping: dict[Value, Value] | None = None
    ) -> tuple[Value, ...]:
        """Copies a region's ops here, applied to `arguments`, and returns its results."""
        mapping = {} if mapping is None else mapping
        mapping.update(zip(region.arguments, arguments))
        for op in region.operations:
            self.copy(op, mapping)
        return tuple(mapping.get(value, value) for value in region.results)

    # Shorthands for the ops that passes make most. Each adds nothing if it would change nothing.

    def constant(self, array: ArrayLike) -> Value:
        array = read_only(array)
        if array.dtype == object:
            raise Error("builder.constant takes numbers: a constant's are in value.constant")
        return self.op("constant", type=TensorType(array.shape, array.dtype), value=array)

    def full(self, shape: Sequence[int], element: ArrayLike, dtype: np.dtype) -> Value:
        return self.constant(splat(element, tuple(shape), dtype))

    def like(self, value: Value | None, element: ArrayLike) -> Value:
        if value is None:
            return self.constant(element)
        return self.full(value.shape, element, value.dtype)

    def convert(self, value: Value, dtype: np.dtype) -> Value:
        if value.dtype == dtype:
            return value
        return self.op("convert", value, type=TensorType(value.shape, dtype))

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        if value.shape == tuple(shape):
            return value
        return self.op("reshape", value, type=TensorType(tuple(shape), value.dtype))

    def transpose(self, value: Value, permutation: Sequence[int]) -> Value:
        if list(permutation) == list(range(value.rank)):
            return value
        return self.op("transpose", value, permutation=permutation)

    def broadcast(self, value: Value, shape: Sequence[int], dimensions: Sequence[int]) -> Value:
        if value.shape == tuple(shape) and list(dimensions) == list(range(value.rank)):
            return value
        type = TensorType(tuple(shape), value.dtype)
        return self.op("broadcast_in_dim", value, type=type, broadcast_dimensions=dimensions)

    def slice(self, value: Value, starts: Sequence[int], limits: Sequence[int]) -> Value:
        if not any(starts) and tuple(limits) == value.shape:
            return value
        strides = [1] * value.rank
        return self.op("slice", value, start_indices=starts, limit_indices=limits, strides=strides)

    def pad(
        self,
        value: Value,
        low: Sequence[int],
        high: Sequence[int],
        interior: Sequence[int] = (),
        filler: Value | None = None,
    ) -> Value:
        """Pads with `filler`, or else with zero."""
        interior = list(interior) or [0] * value.rank
        if not any([*low, *high, *interior]):
            return value
        filler = filler or self.full((), 0, value.dtype)
        edges = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": interior}
        return self.ops("pad", value, filler, types=(), regions=(), **edges)[0]


def _as_attribute(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return tuple(map(_as_attribute, value)) if isinstance(value, list | tuple | range) else value
