"""A dispatch's plan: what kind of kernel it becomes, with which loops, tile and workgroups."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import Any

from tinyiree.ir import Operation, Region
from tinyiree.ir.queries import CONTRACTIONS, UPDATES, combiner, interior
from tinyiree.passes.layout import contiguous_dimension, reduces_rows

ATTRIBUTES = "loops", "tile", "lanes", "order", "workgroup", "cost"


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

    @property
    def attributes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ATTRIBUTES}

    @property
    def points(self) -> int:
        return math.prod(self.loops)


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


def _is_summed_in_lanes(op: Operation) -> bool:
    """Whether a reduce finds neighbours in memory along a dimension that it reduces."""
    if op.name != "stablehlo.reduce" or not combiner(op):
        return False
    return reduces_rows(op) or contiguous_dimension(op.operands[0]) in op["dimensions"]
