"""A dispatch's plan: what kind of kernel it becomes, with which loops, tile and workgroups."""

import math
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from tinyiree.ir import Function, Operation, Region
from tinyiree.ir.ops.attention import parts_of
from tinyiree.ir.queries import CONTRACTIONS, UPDATES, combiner, interior
from tinyiree.passes.layout import contiguous_dimension, reduces_rows

ATTRIBUTES = "loops", "tile", "lanes", "order", "workgroup", "cost"
OPTIONAL_ATTRIBUTES = "loops_in_sum", "invocations", "interleaved", "staged_terms", "tree_leaves"


class Kind(Enum):
    MAP = "each point of the loops is one element of each result"
    CONTRACTION = "a map whose elements are sums of products"
    ROWS = "each point is one sum, and the row of each result that goes with it"
    UPDATE = "a scatter, sort or update, which works in order and brings its own loops"
    UNEVEN = "the results are empty, or no loops can share them out"


@dataclass(frozen=True)
class Plan:
    """The kind and the root follow from the ops. The rest is a choice, kept in attributes."""

    kind: Kind
    root: Operation | None  # the op that decides the kind, if one does
    loops: tuple[int, ...] = ()  # the box of points to visit
    tile: tuple[int, ...] = ()  # how many points are computed at once, in registers
    lanes: int = -1  # the dimension that runs along a vector, if one does
    order: tuple[int, ...] = ()  # the dimensions from outermost to innermost
    workgroup: tuple[int, ...] = ()  # how many points a worker takes at a time
    cost: int = 0  # in rough nanoseconds on one core
    loops_in_sum: int = 0  # how many of the innermost loops run inside a contraction's sum
    # For a GPU: see `passes/gpu/`.
    invocations: tuple[int, ...] = ()  # how many share a workgroup's points, along each loop
    interleaved: int = 0  # 1 if they take turns along the `lanes`, instead of a stretch each
    staged_terms: int = 0  # how many terms of a contraction go through workgroup memory at a time
    tree_leaves: int = 0  # how many invocations compute each point together

    @property
    def attributes(self) -> dict[str, Any]:
        chosen = [name for name in OPTIONAL_ATTRIBUTES if getattr(self, name)]
        return {name: getattr(self, name) for name in (*ATTRIBUTES, *chosen)}

    @property
    def points(self) -> int:
        return math.prod(self.loops)

    @property
    def grid(self) -> list[int]:
        """How many workgroups there are along each loop, in the plan's `order`."""
        return [-(-self.loops[d] // self.workgroup[d]) for d in self.order]

    @property
    def workgroups(self) -> int:
        return math.prod(self.grid)

    @property
    def share(self) -> tuple[int, ...]:
        """How many points one invocation takes, along each loop."""
        invocations = self.invocations or (1,) * len(self.loops)
        return tuple(points // count for points, count in zip(self.workgroup, invocations))

    @property
    def workgroup_invocations(self) -> int:
        return self.tree_leaves or math.prod(self.invocations)


def plan_of(function: Function) -> Plan:
    """The plan that a dispatch's attributes give, unchecked."""
    names = [name for name in (*ATTRIBUTES, *OPTIONAL_ATTRIBUTES) if name in function.attributes]
    return replace(blank_plan(function.body), **{name: function.attributes[name] for name in names})


def blank_plan(body: Region) -> Plan:
    """Works out the kind. The plan has no loops yet, so a single workgroup would do everything."""
    if updates := [op for op in body.operations if op.name in UPDATES]:
        return Plan(Kind.UPDATE, updates[-1])
    sums = [op for op in body.operations if op.name in (*CONTRACTIONS, "stablehlo.reduce")]
    root = sums[-1] if sums else None
    sizes = {interior(body, result).size for result in body.results}
    points = root.result.size if root else max(sizes, default=0)
    if not points or any(size % points for size in sizes):
        return Plan(Kind.UNEVEN, root)
    if root and (sizes != {points} or _is_summed_in_lanes(root)):
        return Plan(Kind.ROWS, root)
    return Plan(Kind.CONTRACTION if root and root.name in CONTRACTIONS else Kind.MAP, root)


def free_dimensions(op: Operation) -> dict[int, int]:
    """The dimensions of an update's result along which one part does not affect another, so that
    workers can share it. Each comes with the same dimension of the op's last input."""
    shape, last = op.result.shape, op.operands[1 if op.name.endswith("slice") else -1].shape
    match op.name:
        case "stablehlo.sort":
            return {d: d for d in range(len(shape)) if d != op["dimension"] % len(shape)}
        case "stablehlo.dynamic_update_slice":
            return {d: d for d in range(len(shape)) if last[d] == shape[d]}
        case "stablehlo.scatter":
            window, batching = op["update_window_dims"], op["input_batching_dims"]
            batch = [axis for axis in range(len(last)) if axis not in window]
            partners = (
                d - (d > op["index_vector_dim"]) for d in op["scatter_indices_batching_dims"]
            )
            free = {d: batch[partner] for d, partner in zip(batching, partners)}
            dropped, moving = (
                (*op["inserted_window_dims"], *batching),
                op["scatter_dims_to_operand_dims"],
            )
            spanned = zip((d for d in range(len(shape)) if d not in dropped), window)
            return free | {
                d: axis for d, axis in spanned if d not in moving and last[axis] == shape[d]
            }
        case "tinyiree.attention":
            parts = parts_of(op)
            return {d: d for d, letter in enumerate(parts.letters[4]) if letter != parts.features}
    return {0: 0, 1: 1}  # a merge only reads its operands


def _is_summed_in_lanes(op: Operation) -> bool:
    """Whether a reduce finds neighbours in memory along a dimension that it reduces."""
    if op.name != "stablehlo.reduce" or not combiner(op):
        return False
    return reduces_rows(op) or contiguous_dimension(op.operands[0]) in op["dimensions"]
