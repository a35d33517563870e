"""Candidates with smaller tensors: crop the arguments, and infer every type again."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from tinyiree.errors import Error
from tinyiree.explore.cutting import Candidate, with_body
from tinyiree.explore.stages import Stage
from tinyiree.ir import Operation, Region, TensorType, Value
from tinyiree.ir.definitions import definition
from tinyiree.ir.ops.quantized_constraints import CONVERSIONS, stored
from tinyiree.ir.types import Type

# The attributes that hold sizes. Others hold such things as the numbers of dimensions.
SIZES = {
    "batch_group_count",
    "feature_group_count",
    "fft_length",
    "k",
    "limit_indices",
    "slice_sizes",
}

Axis = tuple[int, int]  # an argument's number, and one of its dimensions


def smaller_sizes(stage: Stage) -> Iterator[Candidate]:
    """Sizes that must agree are equal. So try all those of one value, then each, then each pair."""
    body = stage.module[stage.function].body
    axes: dict[int, list[Axis]] = {}
    for number, argument in enumerate(body.arguments):
        for dimension, size in enumerate(_shape(argument.type)):
            axes.setdefault(size, []).append((number, dimension))
    made = {size for op in body.walk() for value in op.results for size in _shape(value.type)}

    for old in sorted({*axes, *made}, reverse=True):
        equal = axes.get(old, [])
        some = [*combinations(equal, 1), *combinations(equal, 2)] if len(equal) <= 12 else []
        for chosen, everywhere in [(tuple(equal), True), *((each, False) for each in some)]:
            for new in _smaller(old):
                with suppress(Error):
                    sizes = {old: new} if everywhere else {}
                    # The elements that show the fault may be at either end.
                    yield _resized(stage, chosen, range(new), sizes)
                    yield _resized(stage, chosen, range(old - new, old), sizes)


def _smaller(size: int) -> list[int]:
    steps = {1, 2, 3, size // 2, size * 3 // 4, size - 1 if size <= 32 else 1}
    return sorted(step for step in steps if 0 < step < size)


def _shape(type: Type) -> tuple[int, ...]:
    return type.shape if isinstance(type, TensorType) else ()


def _resized(stage: Stage, axes: Sequence[Axis], kept: range, sizes: dict[int, int]) -> Candidate:
    body, arguments = stage.module[stage.function].body, list(stage.arguments)
    types = [argument.type for argument in body.arguments]
    for number, dimension in axes:
        cropped = arguments[number] = arguments[number].take(kept, dimension)
        types[number] = _with_shape(types[number], cropped.shape, kept.start)
    resized = _Resizer(sizes).region(body, types)
    if sum(_sizes(resized)) >= sum(_sizes(body)):
        raise Error("it is no smaller")
    if _sizes(resized).count(0) > _sizes(body).count(0):
        raise Error("an empty tensor would make the fault look like one about empty tensors")
    return with_body(stage, resized), arguments


def _with_shape(type: Type, shape: Sequence[int], start: int = 0) -> TensorType:
    """Where each index has a scale of its own, those from `start` on are kept."""
    assert isinstance(type, TensorType)
    numbers = type.quantization
    if numbers and numbers.axis is not None and shape[numbers.axis] < len(numbers.scales):
        kept = slice(start, start + shape[numbers.axis])
        numbers = replace(
            numbers, scales=numbers.scales[kept], zero_points=numbers.zero_points[kept]
        )
    return TensorType(tuple(shape), type.dtype, numbers)


def _sizes(body: Region) -> list[int]:
    values = [*body.arguments, *(value for op in body.walk() for value in op.results)]
    return [math.prod(_shape(value.type)) for value in values]


@dataclass
class _Resizer:
    """Copies ops onto operands of new shapes. Raises an `Error` if they do not fit."""

    sizes: dict[int, int]  # to replace wherever the program states one
    mapping: dict[Value, Value] = field(default_factory=dict)

    def region(self, region: Region, types: Sequence[Type]) -> Region:
        arguments = tuple(Value(type, old.name) for type, old in zip(types, region.arguments))
        self.mapping.update(zip(region.arguments, arguments))
        operations = tuple(map(self.op, region.operations))
        return Region(arguments, operations, tuple(self.mapping[v] for v in region.results))

    def op(self, old: Operation) -> Operation:
        operands = tuple(self.mapping[value] for value in old.operands)
        is_loop = old.name == "stablehlo.while"  # other regions take scalars, or nothing
        regions = tuple(
            self.region(inner, [value.type for value in (operands if is_loop else inner.arguments)])
            for inner in old.regions
        )
        attributes = {name: self.attribute(name, value) for name, value in old.attributes.items()}
        draft = Operation(old.name, operands, (), attributes, regions, old.location)
        results = [Value(type, v.name) for type, v in zip(self.types(old, draft), old.results)]
        new = replace(draft, results=tuple(results))
        self.mapping.update(zip(old.results, new.results))
        return new

    def attribute(self, name: str, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            corner: Any = (*map(slice, self.shape(value.shape)), ...)
            return value[corner]
        if name not in SIZES:
            return value
        return self.shape(value) if isinstance(value, tuple) else self.sizes.get(value, value)

    def shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return tuple(self.sizes.get(size, size) for size in shape)

    def types(self, old: Operation, draft: Operation) -> Sequence[Type]:
        """Infers the shapes where the op's constraints can, and guesses the others."""
        with suppress(Error):
            plain = tuple(Value(stored(value.type), value.name) for value in draft.operands)
            inferred = definition(draft.name).infer(replace(draft, operands=plain))
            if len(inferred) == len(old.results):
                return [
                    _with_shape(value.type, type.shape) if isinstance(type, TensorType) else type
                    for type, value in zip(inferred, old.results)
                ]
        like = draft.operands[0].shape if old.name in CONVERSIONS else None
        guesses = [_with_shape(x.type, like or self.shape(x.shape)) for x in old.results]
        if draft.name == "stablehlo.reshape":
            return [_holding(guesses[0], draft.operands[0].size)]
        return guesses


def _holding(type: TensorType, count: int) -> TensorType:
    """`type`, with one dimension changed so that it has `count` elements, if that can be done."""
    for dimension in sorted(range(type.rank), key=lambda d: -type.shape[d]):
        before, after = type.shape[:dimension], type.shape[dimension + 1 :]
        if (rest := math.prod(before + after)) and count % rest == 0:
            return _with_shape(type, (*before, count // rest, *after))
    return type
