"""CHLO's ops that broadcast their operands, said again with the broadcasts written out."""

from functools import partial

import numpy as np

from tinyiree.errors import Error
from tinyiree.ir.builder import Builder
from tinyiree.ir.core import Operation, Value
from tinyiree.ir.definitions import INTEGERS
from tinyiree.ir.limits import check_shape
from tinyiree.ir.ops.constraints import show, types_of
from tinyiree.ir.syntax.expecting import Translation, expect

IN_STABLEHLO = (
    "add and atan2 compare complex divide maximum minimum multiply or power remainder select "
    "shift_left shift_right_arithmetic shift_right_logical subtract xor"
)
IN_CHLO = "next_after polygamma zeta"


def _broadcasting(name: str, op: Operation, builder: Builder) -> None:
    own = ("comparison_direction", "compare_type")
    expect(op, 3 if name == "select" else 2, 1, "broadcast_dimensions", *own)
    rank = max(each.rank for each in op.operands)
    places = [_places(op, each, rank) for each in op.operands]
    shape = [1] * rank
    for operand, dimensions in zip(op.operands, places):
        for dimension, size in zip(dimensions, operand.shape):
            if shape[dimension] == 1:
                shape[dimension] = size
            elif size not in (1, shape[dimension]):
                raise Error(f"{op.name} cannot broadcast {show(types_of(op.operands))} together")
    check_shape(tuple(shape))
    operands = [builder.broadcast(x, shape, each) for x, each in zip(op.operands, places)]
    builder.op(name, *operands, **{key: op[key] for key in own if key in op.attributes})


def _places(op: Operation, operand: Value, rank: int) -> tuple[int, ...]:
    """Where an operand's dimensions go: last, as in NumPy, unless the op says otherwise."""
    if operand.rank == rank or "broadcast_dimensions" not in op.attributes:
        return tuple(range(rank - operand.rank, rank))
    given = op["broadcast_dimensions"]
    if not (INTEGERS.accepts(given) and len(given) == operand.rank) or set(given) - {*range(rank)}:
        wanted = f"a place from 0 to {rank - 1} for each dimension of {operand.type}"
        raise Error(f"the broadcast_dimensions of {op.name} must give {wanted}")
    return given


def _constant_like(op: Operation, builder: Builder) -> None:
    expect(op, 1, 1, "value")
    value = op.attributes.get("value")
    if not isinstance(value, np.ndarray | int) or np.ndim(value):
        raise Error(f"{op.name} needs one number as its value, as in `1.0 : f32`")
    builder.full(op.operands[0].shape, np.asarray(value).astype(op.result.dtype), op.result.dtype)


BROADCASTS: dict[str, Translation] = {
    **{f"chlo.broadcast_{name}": partial(_broadcasting, name) for name in IN_STABLEHLO.split()},
    **{f"chlo.broadcast_{n}": partial(_broadcasting, f"chlo.{n}") for n in IN_CHLO.split()},
    "chlo.constant_like": _constant_like,
}
