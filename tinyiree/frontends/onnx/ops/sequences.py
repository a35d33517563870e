"""Sequences of tensors. They exist only during the import, as tuples."""

from tinyiree.frontends.arrays.checks import axis_of, refuse_if, require
from tinyiree.frontends.arrays.shapes import constant, split, split_axis
from tinyiree.frontends.onnx.ops.table import Call, integers_of, number_of, rule
from tinyiree.ir.types import I64
from tinyiree.passes.decompose.notation import Tensor, concatenate, stack

Tensors = tuple[Tensor, ...]
MOST_PIECES = 50_000


@rule("SequenceConstruct SequenceEmpty")
def construct(call: Call, *tensors: Tensor, dtype: int = 0) -> Tensors:
    return tensors


@rule("SequenceLength")
def length(call: Call, tensors: Tensors) -> Tensor:
    return constant(call.builder, len(tensors), I64)


@rule("SequenceAt")
def element(call: Call, tensors: Tensors, position: Tensor) -> Tensor:
    return tensors[number_of(position, "the position")]


@rule("SequenceInsert")
def insert(call: Call, tensors: Tensors, x: Tensor, position: Tensor | None = None) -> Tensors:
    place = len(tensors) if position is None else number_of(position, "the position")
    require(abs(place) <= len(tensors), f"the sequence has no position {place}")
    return (*tensors[:place], x, *tensors[place:])


@rule("SequenceErase")
def erase(call: Call, tensors: Tensors, position: Tensor | None = None) -> Tensors:
    rest = list(tensors)
    del rest[-1 if position is None else number_of(position, "the position")]
    return tuple(rest)


@rule("SplitToSequence")
def pieces(
    call: Call, x: Tensor, sizes: Tensor | None = None, *, axis: int, keepdims: int
) -> Tensors:
    axis = axis_of(axis, x.rank)
    if sizes is not None and sizes.rank:
        return tuple(split(x, integers_of(sizes, "the sizes"), axis))
    step, end = 1 if sizes is None else number_of(sizes, "the size"), x.shape[axis]
    refuse_if(end > MOST_PIECES * step, f"a sequence of more than {MOST_PIECES:,} tensors")
    parts = [x.slice(axis, start, min(start + step, end)) for start in range(0, end, step)]
    return tuple(
        each if keepdims or sizes is not None else split_axis(each, axis, []) for each in parts
    )


@rule("ConcatFromSequence")
def join(call: Call, tensors: Tensors, axis: int, new_axis: int) -> Tensor:
    axis = axis_of(axis, tensors[0].rank + bool(new_axis))
    return stack(tensors, axis) if new_axis else concatenate(tensors, axis)
