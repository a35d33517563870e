"""Rules for ops whose indices are data. Gather and scatter are each other's gradients.

They differ out of bounds: gather moves a window inside, and scatter skips what is outside.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tinyiree.ir import Builder, Operation, Region, TensorType, Value
from tinyiree.ir.builder import Results
from tinyiree.ir.core import captures
from tinyiree.ir.ops.constraints import other_dimensions
from tinyiree.ir.ops.indexing import GATHER, SCATTER
from tinyiree.ir.queries import combiner
from tinyiree.ir.types import I32, I64
from tinyiree.ir.updating import remove_dead_code
from tinyiree.passes.decompose.notation import Tensor, iota, where
from tinyiree.passes.gradients.registry import Gradients, gradient_of, recipe_for


@gradient_of("gather")
def gather(op: Operation, g: Tensor, x: Tensor, indices: Tensor) -> Gradients:
    """An element that was read several times gets the sum."""
    last = [x.shape[axis] - max(op["slice_sizes"][axis], 1) for axis in op["start_index_map"]]
    starts = _clamp(op, indices, [0] * len(last), last)
    layout = {theirs: op[ours] for ours, theirs in zip(GATHER, SCATTER)}
    layout["index_vector_dim"] = op["index_vector_dim"]
    return [x.like(0).apply("scatter", starts, g, regions=[binary_body(g, "add")], **layout)]


@gradient_of("scatter")
def scatter(op: Operation, g: Tensor, x: Tensor, indices: Tensor, updates: Tensor) -> Gradients:
    x, updates, result = x.astype(g.dtype), updates.astype(g.dtype), g.wrap(op.result)
    read = partial(_at_updates, op)

    def write(name: str, target: Tensor, source: Tensor) -> Tensor:
        regions = [binary_body(target, name)]
        return target.apply("scatter", indices, source, regions=regions, **op.attributes)

    match _kind_of_update(op):
        case "add":
            return g, None, read(g)
        case "subtract":
            return g, None, -read(g)
        case "multiply":  # for repeated indices, an update's slope is the product of the others
            return (
                write("multiply", g, updates),
                None,
                read(g * x) if op["unique_indices"] else None,
            )
        case "replace":  # of several updates to one place, only the last is left
            numbers = _positions(updates) + 1
            last = write("replace", g.wrap(g.builder.full(g.shape, 0, numbers.dtype)), numbers)
            return where(last == 0, g, 0), None, where(read(last) == numbers, read(g), 0)
        case "maximum" | "minimum":  # all that equal the result share its gradient
            stays, wins = x == result, updates == read(result)
            share = g / write("add", stays.astype(I32), wins.astype(I32)).astype(g.dtype)
            return where(stays, share, 0), None, where(wins, read(share), 0)
    return None


@recipe_for("scatter")
def one_input_at_a_time(op: Operation, builder: Builder) -> Results | None:
    (body,), count = op.regions, len(op.results)
    alone = [
        remove_dead_code(Region(body.arguments[n::count], body.operations, (result,)))
        for n, result in enumerate(body.results)
    ]
    if count == 1 or any(set(captures(r.operations, r)) & set(body.arguments) for r in alone):
        return None
    inputs, indices, updates = op.operands[:count], op.operands[count], op.operands[count + 1 :]
    return [
        builder.op(op.name, x, indices, new, regions=[builder.copy_region(region)], **op.attributes)
        for x, new, region in zip(inputs, updates, alone)
    ]


def _kind_of_update(op: Operation) -> str:
    (body,) = op.regions
    if body.results[0] is body.arguments[1]:
        return "replace"
    step = body.results[0].producer
    if step and step.operands == body.arguments:
        return step.name.removeprefix("stablehlo.")
    return (combiner(op) or "").removeprefix("stablehlo.")


def _at_updates(op: Operation, x: Tensor) -> Tensor:
    """For each update of the scatter `op`: the element of x where it lands, or 0 if it is skipped.

    x gets a border of zeros as wide as a window, so a start that is out of bounds reads those.
    """
    _, indices, updates = map(x.wrap, op.operands)
    spanned = other_dimensions(x.rank, op["inserted_window_dims"], op["input_batching_dims"])
    sizes = [1] * x.rank
    for axis, window_axis in zip(spanned, op["update_window_dims"]):
        sizes[axis] = updates.shape[window_axis]
    if updates.value.size == 0:
        return x.wrap(x.builder.full(updates.shape, 0, x.dtype))
    indexed = op["scatter_dims_to_operand_dims"]
    border = [size if axis in indexed else 0 for axis, size in enumerate(sizes)]
    lowest, highest = [-sizes[axis] for axis in indexed], [x.shape[axis] for axis in indexed]
    starts = _clamp(op, indices, lowest, highest)
    starts = starts - _for_each_start(op, starts, lowest)
    layout = {theirs: op[ours] for ours, theirs in zip(SCATTER, GATHER)}
    layout |= {"index_vector_dim": op["index_vector_dim"], "slice_sizes": sizes}
    return x.wrap(x.builder.pad(x.value, border, border)).apply("gather", starts, **layout)


def _clamp(op: Operation, indices: Tensor, low: Sequence[int], high: Sequence[int]) -> Tensor:
    """Puts the entries of each start within their bounds, in a type that has room to spare."""
    limits = np.iinfo(indices.dtype)
    floor = _for_each_start(op, indices, [max(each, limits.min) for each in low])
    ceiling = _for_each_start(op, indices, [min(each, limits.max) for each in high])
    return floor.apply("clamp", indices, ceiling).astype(_index_type(max(high, default=0)))


def _for_each_start(op: Operation, indices: Tensor, entries: Sequence[int]) -> Tensor:
    if len(entries) == 1:
        return indices.like(entries[0])
    vector = indices.wrap(indices.builder.constant(np.array(entries, indices.dtype)))
    return vector.broadcast(indices.shape, [op["index_vector_dim"]])


def _index_type(largest: int) -> np.dtype:
    return I32 if largest < 2**30 else I64


def _positions(x: Tensor) -> Tensor:
    """Counts through x in row-major order."""
    return iota(x.builder, [x.value.size], 0, _index_type(x.value.size)).reshape(*x.shape)


def binary_body(x: Tensor, name: str, **attributes: Any) -> Region:
    """A region that applies an op to two of x's elements. `replace` gives the second."""

    def fill(inner: Builder, old: Value, new: Value) -> Value:
        return new if name == "replace" else inner.op(name, old, new, **attributes)

    return x.builder.region([TensorType((), x.dtype)] * 2, fill)


# The ops below only choose elements. Each is a gather, once it is known where they come from.


def _take(x: Tensor, axis: int, indices: Tensor) -> Value:
    """NumPy's `take_along_axis`."""
    others = other_dimensions(x.rank, [axis])
    return x.apply(
        "gather",
        indices,
        collapsed_slice_dims=[axis],
        start_index_map=[axis],
        operand_batching_dims=others,
        start_indices_batching_dims=others,
        index_vector_dim=x.rank,
        slice_sizes=[1] * x.rank,
    ).value


@recipe_for("chlo.top_k")
def top_k(op: Operation, builder: Builder) -> Results:
    x, indices = Tensor(builder, op.operands[0]), op.results[1]
    return _take(x, x.rank - 1, x.wrap(indices)), indices


@recipe_for("sort")
def sort(op: Operation, builder: Builder) -> Results:
    """Sorts the positions along with the inputs."""
    (comparator,), axis = op.regions, op["dimension"] % op.result.rank
    places = iota(builder, op.result.shape, axis, _index_type(op.result.shape[axis]))
    types = [each.type for each in comparator.arguments] + [TensorType((), places.dtype)] * 2
    wider = builder.region(types, lambda inner, *values: inner.inline(comparator, values[:-2]))
    *_, order = builder.ops("sort", *op.operands, places.value, regions=[wider], **op.attributes)
    return [_take(places.wrap(each), axis, places.wrap(order)) for each in op.operands]


@recipe_for("tinyiree.windows")
def windows(op: Operation, builder: Builder) -> Results:
    x = Tensor(builder, op.operands[0])
    places = _positions(x).apply(op.name, **op.attributes).reshape(op.result.size)
    return builder.reshape(_take(x.reshape(x.value.size), 0, places), op.result.shape)
