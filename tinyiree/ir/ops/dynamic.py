"""Ops that take sizes as operands. Each is a static op, its *twin*, that takes them as attributes.

So none has constraints or a meaning of its own. `ir/dynamic/` puts the twins in their place.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from tinyiree.ir.core import Operation, Value, plain
from tinyiree.ir.definitions import INTEGER, INTEGERS, Attribute, define, definition
from tinyiree.ir.ops import convolution, indexing, shapes  # noqa: F401  (they define the twins)
from tinyiree.ir.ops.constraints import (
    declared,
    require,
    require_dimensions,
    require_kind,
    require_type,
    require_unique,
    scalar,
    show,
)
from tinyiree.ir.ops.slicing import PAD_ATTRIBUTES, SLICE_ATTRIBUTES
from tinyiree.ir.sizes import ANY_SIZE, Undecided
from tinyiree.ir.types import I32, TensorType, Type

SHAPE = "shape"  # in place of an attribute's name: the operand holds the last result's shape
HINTS = ("known_expanding_dimensions", "known_nonexpanding_dimensions")


class Twin(NamedTuple):
    name: str
    attributes: tuple[str, ...]  # those that the dynamic op has as its last operands

    def sizes(self, op: Operation) -> tuple[Value, ...]:
        """The operands of the dynamic op that hold sizes."""
        return op.operands[-len(self.attributes) :]

    def of(self, op: Operation, sizes: Sequence[Any]) -> Operation:
        """The static op that `op` is, given what those operands hold."""
        attributes = {name: value for name, value in op.attributes.items() if name not in HINTS}
        attributes |= zip(self.attributes, plain(sizes))
        results = op.results
        if SHAPE in attributes:
            results = (*results[:-1], with_shape(results[-1], attributes.pop(SHAPE)))
        operands = op.operands[: -len(self.attributes)]
        return Operation(self.name, operands, results, attributes, op.regions, op.location)


def with_shape(result: Value, shape: Any) -> Value:
    """A result whose shape an operand gives, which must be one that its type allows."""
    message = f"{result.type} cannot have the shape {show(shape)}"
    require(isinstance(shape, tuple) and len(shape) == result.rank, "", message)
    require(all(size >= 0 for size in shape), "", message)
    type = replace(result.tensor, shape=shape, bounds=())
    require(result.tensor.admits(type), "", message)
    return Value(type, result.name)


TWINS = {
    "stablehlo.dynamic_broadcast_in_dim": Twin("stablehlo.broadcast_in_dim", (SHAPE,)),
    "stablehlo.dynamic_conv": Twin("stablehlo.convolution", ("padding",)),
    "stablehlo.dynamic_gather": Twin("stablehlo.gather", ("slice_sizes",)),
    "stablehlo.dynamic_iota": Twin("stablehlo.iota", (SHAPE,)),
    "stablehlo.dynamic_pad": Twin("stablehlo.pad", PAD_ATTRIBUTES),
    "stablehlo.dynamic_reshape": Twin("stablehlo.reshape", (SHAPE,)),
    "stablehlo.real_dynamic_slice": Twin("stablehlo.slice", SLICE_ATTRIBUTES),
}


def _infer_as_twin(op: Operation) -> Sequence[Type]:
    """Checks the twin, with whatever sizes are constants already."""
    twin, result = TWINS[op.name], declared(op)
    sizes = []
    for name, operand in zip(twin.attributes, twin.sizes(op)):
        require_kind("", operand, "iu")
        rank = result.rank if name == SHAPE else op.operands[0].rank
        shape = (max(rank - 2, 0), 2) if name == "padding" else (rank,)
        require_type("", operand, TensorType(shape, operand.dtype))
        if operand.constant is not None:
            sizes.append(operand.constant.tolist())
        else:
            sizes.append(result.shape if name == SHAPE else np.full(shape, ANY_SIZE).tolist())
    hinted = [dimension for name in HINTS for dimension in op.attributes.get(name, ())]
    require_unique("C8", " with ".join(HINTS), hinted)
    require_dimensions("C9", " or ".join(HINTS), hinted, op.operands[0].rank)
    try:
        return definition(twin.name).constraints(twin.of(op, sizes))
    except Undecided:
        return [op.result.type]


def _run_twin(op: Operation, *operands: Array) -> Array:
    twin = TWINS[op.name]
    static = twin.of(op, [each.tolist() for each in operands[-len(twin.attributes) :]])
    definition(static.name).infer(static)
    return definition(static.name).evaluate(static, *operands[: len(static.operands)])


def _attributes(twin: Twin) -> dict[str, Attribute]:
    kept = definition(twin.name).attributes.items()
    hints = HINTS if twin.name == "stablehlo.broadcast_in_dim" else ()
    return {
        **{name: attribute for name, attribute in kept if name not in twin.attributes},
        **dict.fromkeys(hints, INTEGERS.optional()),
    }


for _name, _twin in TWINS.items():
    _names = ", ".join(f"`{each}`" for each in _twin.attributes)
    define(
        _name,
        _infer_as_twin,
        summary=f"`{_twin.name}`, with operands at the end for its {_names}.",
        operands=(definition(_twin.name).operands or 0) + len(_twin.attributes),
        attributes=_attributes(_twin),
    )(_run_twin)


def _infer_set_dimension_size(op: Operation) -> list[Type]:
    (operand, size), dimension = op.operands, op["dimension"]
    require_type("", size, scalar(I32))
    require_dimensions("", "dimension", [dimension], min(operand.rank, declared(op).rank))
    shape = list(operand.shape)
    shape[dimension] = op.result.shape[dimension]
    return [TensorType(tuple(shape), operand.dtype)]


@define(
    "stablehlo.set_dimension_size",
    _infer_set_dimension_size,
    operands=2,
    attributes={"dimension": INTEGER},
)
def set_dimension_size(op: Operation, x: Array, size: Array) -> Array:
    """Keeps only the first `size` elements along one dimension."""
    return x.take(range(size), op["dimension"])
