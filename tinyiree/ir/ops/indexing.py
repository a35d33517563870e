"""Gather and scatter: reading and writing windows whose starts are data.

The two mirror each other. Gather's result and scatter's updates are both a *block*: some of its
dimensions pick a start from the indices, and the others run over the window at that start.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tinyiree.ir.core import Operation, Region, Value
from tinyiree.ir.definitions import BOOLEAN, INTEGER, INTEGERS, Attribute, Frame, define
from tinyiree.ir.ops.constraints import (
    other_dimensions,
    pick,
    reducer_types,
    require,
    require_dimensions,
    require_equal,
    require_kind,
    require_length,
    require_sorted,
    require_unique,
    show,
)
from tinyiree.ir.ops.numerics import convert
from tinyiree.ir.ops.shapes import along
from tinyiree.ir.ops.slicing import require_fits
from tinyiree.ir.types import I64, TensorType, Type


class Roles(NamedTuple):
    """What each of the two ops calls the attribute that plays a role."""

    window: str  # the block's dimensions that run over a window
    collapsed: str  # the operand's dimensions in which a window has one element, and no dimension
    operand_batch: str  # the operand's dimensions that are indexed by the position in the indices
    indices_batch: str  # their partners in the indices
    index_map: str  # the operand's dimension for each entry of a start


GATHER = Roles(
    "offset_dims",
    "collapsed_slice_dims",
    "operand_batching_dims",
    "start_indices_batching_dims",
    "start_index_map",
)
SCATTER = Roles(
    "update_window_dims",
    "inserted_window_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
    "scatter_dims_to_operand_dims",
)

# The two ops also have the same constraints, under different numbers: gather's, then scatter's.
RULES = {
    "rank": ("C1", "C2"),
    "index vector in range": ("C2", "C22"),
    "index map length": ("C3", "C19"),
    "window sorted": ("C4", "C7"),
    "window in range": ("C5", "C8"),
    "collapsed unique": ("C6", "C9"),
    "collapsed sorted": ("C7", "C10"),
    "collapsed in range": ("C8", "C11"),
    "operand batch sorted": ("C10", "C12"),
    "operand batch in range": ("C11", "C13"),
    "indices batch unique": ("C13", "C14"),
    "indices batch in range": ("C14", "C15"),
    "index vector is no batch": ("C15", "C16"),
    "batch counts": ("C16", "C17"),
    "batch sizes": ("C17", "C18"),
    "index map unique": ("C18", "C20"),
    "index map in range": ("C19", "C21"),
}


def _attributes(roles: Roles) -> dict[str, Attribute]:
    return {
        **dict.fromkeys(roles, INTEGERS.optional(())),
        "index_vector_dim": INTEGER.optional(0),
        "indices_are_sorted": BOOLEAN.optional(False),
    }


def _check_dimensions(op: Operation, roles: Roles, operand: Value, indices: Value) -> list[int]:
    """Checks what gather and scatter share, and returns the shape of the grid of starts."""
    rule = {name: numbers[roles is SCATTER] for name, numbers in RULES.items()}
    window, collapsed, operand_batch, indices_batch, index_map = (op[name] for name in roles)
    vector = op["index_vector_dim"]
    require_kind("I2", indices, "iu")
    count = len(window) + len(collapsed) + len(operand_batch)
    message = f"{', '.join(roles[:3])} have {count} entries, but {operand.type} has {operand.rank}"
    require(count == operand.rank, rule["rank"], f"{message} dimensions")
    message = f"index_vector_dim must be from 0 to {indices.rank}, but is {vector}"
    require(0 <= vector <= indices.rank, rule["index vector in range"], message)
    require_length(rule["index map length"], op, roles.index_map, (*indices.shape, 1)[vector])
    grid = [size for d, size in enumerate(indices.shape) if d != vector]

    require_unique(rule["window sorted"], roles.window, window)
    for role, name, rank in [
        ("window", roles.window, len(grid) + len(window)),
        ("collapsed", roles.collapsed, operand.rank),
        ("operand batch", roles.operand_batch, operand.rank),
    ]:
        require_sorted(rule[f"{role} sorted"], name, op[name])
        require_dimensions(rule[f"{role} in range"], name, op[name], rank)
    for role, name in ("collapsed", roles.collapsed), ("index map", roles.index_map):
        both = f"{name} with {roles.operand_batch}"
        require_unique(rule[f"{role} unique"], both, op[name] + operand_batch)
    require_dimensions(rule["index map in range"], roles.index_map, index_map, operand.rank)

    name = roles.indices_batch
    require_unique(rule["indices batch unique"], name, indices_batch)
    require_dimensions(rule["indices batch in range"], name, indices_batch, indices.rank)
    message = f"{name} {show(indices_batch)} must not hold index_vector_dim, {vector}"
    require(vector not in indices_batch, rule["index vector is no batch"], message)
    counts = len(operand_batch), len(indices_batch)
    require_equal(rule["batch counts"], "the numbers of batching dimensions", *counts)
    sizes = pick(operand.shape, operand_batch), pick(indices.shape, indices_batch)
    require_equal(rule["batch sizes"], "the batching dimensions' sizes", *sizes)
    return grid


def _spanned(op: Operation, roles: Roles) -> list[int]:
    """The operand's dimensions that a window runs over."""
    return other_dimensions(op.operands[0].rank, op[roles.collapsed], op[roles.operand_batch])


def _coordinates(
    op: Operation, roles: Roles, indices: Array, block: Sequence[int]
) -> list[tuple[Array, Array]]:
    """For each dimension of the operand: where each element of the block starts, and its offset."""
    window, _, operand_batch, indices_batch, index_map = (op[name] for name in roles)
    vector, grid = op["index_vector_dim"], other_dimensions(len(block), window)
    if vector == indices.ndim:
        indices = indices[..., None]
    # An index this far out stays out of bounds, and adding an offset to it cannot overflow.
    indices = np.clip(indices.astype(np.float64), -(2.0**62), 2.0**62).astype(I64)
    components = (np.expand_dims(each, window) for each in np.moveaxis(indices, vector, 0))
    starts = dict(zip(index_map, components))

    followed = dict(zip(_spanned(op, roles), window))  # operand's dimension -> block's dimension
    followed |= {d: grid[b - (b > vector)] for d, b in zip(operand_batch, indices_batch)}
    offsets = {d: along(np.arange(block[b]), b, len(block)) for d, b in followed.items()}
    zero = np.zeros((), I64)
    return [(starts.get(d, zero), offsets.get(d, zero)) for d in range(op.operands[0].rank)]


def _infer_gather(op: Operation) -> list[Type]:
    operand, indices = op.operands
    shape, sizes = _check_dimensions(op, GATHER, operand, indices), op["slice_sizes"]
    require_length("C20", op, "slice_sizes", operand.rank)
    require_fits("C21", "slice_sizes", sizes, operand)
    for rule, name in ("C9", GATHER.collapsed), ("C12", GATHER.operand_batch):
        message = f"slice_sizes {show(sizes)} must be at most 1 at {name} {show(op[name])}"
        require(max(pick(sizes, op[name]), default=0) <= 1, rule, message)
    for position, dimension in zip(op["offset_dims"], _spanned(op, GATHER)):
        shape.insert(position, sizes[dimension])
    return [TensorType(tuple(shape), operand.dtype)]


@define(
    "stablehlo.gather",
    _infer_gather,
    operands=2,
    attributes=_attributes(GATHER) | {"slice_sizes": INTEGERS},
    result_rule="C22",
)
def gather(op: Operation, x: Array, indices: Array) -> Array:
    """Reads a slice at each start. A start is clamped so that its slice is in bounds."""
    if x.size == 0:  # a collapsed dimension of size 0 leaves nothing to read
        return np.zeros(op.result.shape, x.dtype)
    coordinates = _coordinates(op, GATHER, indices, op.result.shape)
    index = tuple(
        np.clip(start, 0, limit - max(size, 1)) + offset
        for (start, offset), limit, size in zip(coordinates, x.shape, op["slice_sizes"])
    )
    return np.broadcast_to(x[index], op.result.shape)


def _infer_scatter(op: Operation) -> list[Type]:
    count = len(op.operands) // 2
    message = f"takes inputs, indices and as many updates, but has {len(op.operands)} operands"
    require(count and len(op.operands) % 2, "C5", message)
    inputs, indices, updates = op.operands[:count], op.operands[count], op.operands[count + 1 :]
    require_equal("C1", "the inputs' shapes", *(each.shape for each in inputs))
    require_equal("C3", "the updates' shapes", *(each.shape for each in updates))
    for pair in zip(inputs, updates):
        require_equal("C6", "the element types of input and update", *(x.dtype for x in pair))
    grid = tuple(_check_dimensions(op, SCATTER, inputs[0], indices))
    block, window = updates[0], op["update_window_dims"]
    message = f"the updates must have rank {len(grid) + len(window)}, but are {block.type}"
    require(block.rank == len(grid) + len(window), "C4", message)
    rest = pick(block.shape, other_dimensions(block.rank, window))
    require_equal("C4", "the sizes of the indices and of the updates outside a window", grid, rest)
    sizes, limits = pick(block.shape, window), pick(inputs[0].shape, _spanned(op, SCATTER))
    message = f"a window of the updates, {show(sizes)}, must fit in the input's {show(limits)}"
    require(all(size <= limit for size, limit in zip(sizes, limits)), "C4", message)
    dtypes = reducer_types("C23", "the update computation", op.regions[0], inputs)
    return [TensorType(inputs[0].shape, dtype) for dtype in dtypes]


@define(
    "stablehlo.scatter",
    _infer_scatter,
    operands=None,
    regions=1,
    attributes=_attributes(SCATTER) | {"unique_indices": BOOLEAN.optional(False)},
    result_rule="C24",
    uses_frame=True,
)
def scatter(op: Operation, frame: Frame, *operands: Array) -> list[Array]:
    """Combines updates into the inputs, in row-major order. An element out of bounds is skipped."""
    count = len(op.results)
    inputs, indices, updates = operands[:count], operands[count], operands[count + 1 :]
    shape, block = inputs[0].shape, updates[0].shape
    targets, inside = np.zeros(block, I64), np.ones(block, bool)
    for (start, offset), size in zip(_coordinates(op, SCATTER, indices, block), shape):
        inside &= (start + offset >= 0) & (start + offset < size)
        targets = np.asarray(targets * size + start + offset)
    results = [convert(x, result.dtype).flatten() for x, result in zip(inputs, op.results)]
    kept = [convert(x[inside], result.dtype) for x, result in zip(updates, op.results)]
    update_in_order(frame, op.regions[0], results, targets[inside], kept)
    return [result.reshape(shape) for result in results]


def is_sum(body: Region) -> bool:
    """Whether it is a plain sum. One of quantized numbers rounds and saturates at each step."""
    add = None if body.results[0].tensor.quantization else body.results[0].made_by("stablehlo.add")
    return len(body.operations) == 1 and add is not None and {*add.operands} == {*body.arguments}


def update_in_order(
    frame: Frame, body: Region, results: list[Array], targets: Array, updates: list[Array]
) -> None:
    """Does `results[targets[i]] = body(results[targets[i]], updates[i])` for each `i` in turn."""
    if is_sum(body):
        np.add.at(results[0], targets, updates[0])
        return
    # Round n applies each target's nth update, so no two updates in a round collide.
    order = np.argsort(targets, kind="stable")
    places, firsts, counts = np.unique(targets[order], return_index=True, return_counts=True)
    for round in range(counts.max(initial=0)):
        places, firsts, counts = (each[counts > round] for each in (places, firsts, counts))
        arguments = [x[places] for x in results] + [x[order[firsts + round]] for x in updates]
        for result, new in zip(results, frame.map(body, arguments)):
            result[places] = new
