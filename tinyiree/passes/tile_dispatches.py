"""tile-dispatches: choose each kernel's loops, its tile, and how workers share it."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from tinyiree.ir import Function, Module, Operation, Region, remark
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.queries import CONTRACTIONS, UPDATES, combiner, interior, subscripts
from tinyiree.passes.costs import nanoseconds
from tinyiree.passes.layout import (
    contiguous_dimension,
    last_long_dimension,
    reduces_rows,
    source,
)
from tinyiree.passes.register_tiles import choose_tile
from tinyiree.target import current

# Costs are rough nanoseconds on one core. A workgroup must be worth handing to another core, and
# short enough that no core waits long for the last one, nor the user for Ctrl-C.
SHORTEST_WORKGROUP, LONGEST_WORKGROUP = 2_000, 400_000
WORKGROUPS_PER_CORE = 12
# What a contraction reads again and again should fit in the second-level cache.
CACHE_BLOCK = 192 * 1024
TRANSPOSED_BLOCK = 128  # a square of this side is read and written in long enough stretches


@dataclass
class Plan:
    loops: tuple[int, ...]  # the box of points to visit; each stands for an element, or for a row
    tile: tuple[int, ...]  # how many points are computed at once, in registers
    lanes: int  # the dimension that runs along a vector, or -1
    order: tuple[int, ...]  # the dimensions from outermost to innermost, for workgroups and tiles
    workgroup: tuple[int, ...] = ()  # how many points a worker takes at a time
    cost: int = 0


def tile_dispatches(module: Module) -> Module:
    """Needs outlined dispatches. Leaves the fields of a `Plan` as attributes on each of them.

    Before:  func.func private @matmul_512x512(...)
    After:   ... attributes {loops = [512, 512], tile = [6, 16], workgroup = [96, 128], ...}
    """
    called = {op["callee"] for op in module.walk() if op.name == "flow.dispatch"}
    return Module(tuple(tile(f) if f.name in called else f for f in module.functions))


def tile(function: Function) -> Function:
    cost = nanoseconds(function.body)
    count = min(cost // SHORTEST_WORKGROUP, WORKGROUPS_PER_CORE * current().cores)
    plan = choose_plan(function.body, max(count, cost // LONGEST_WORKGROUP, 1))
    plan.cost = cost
    remark(function, f"@{function.name}: tiles of {plan.tile} in workgroups of {plan.workgroup}")
    return function.with_attributes(**asdict(plan))


def choose_plan(body: Region, count: int) -> Plan:
    sizes = {interior(body, result).size for result in body.results}
    roots = [op for op in body.operations if op.name in (*CONTRACTIONS, "stablehlo.reduce")]
    points = roots[-1].result.size if roots else max(sizes, default=0)
    in_order = any(op.name in UPDATES for op in body.operations)
    if in_order or not points or any(size % points for size in sizes):
        return Plan((), (), -1, ())  # a single workgroup does everything
    by_element = sizes == {points}
    if roots and roots[-1].name in CONTRACTIONS and by_element:
        return plan_contraction(roots[-1], count)
    if roots and (not by_element or is_summed_in_lanes(roots[-1])):
        shape = roots[-1].result.shape
        plan = Plan(shape, (1,) * len(shape), -1, tuple(range(len(shape))))
    else:
        plan = plan_map(body, roots[-1].result.shape if roots else map_shape(body, points))
    plan.workgroup = split(plan, plan.workgroup or plan.loops, plan.order, count)
    return plan


def is_summed_in_lanes(op: Operation) -> bool:
    """Whether a reduce finds neighbours in memory along a dimension that it reduces."""
    if op.name != "stablehlo.reduce" or not combiner(op):
        return False
    return reduces_rows(op) or contiguous_dimension(op.operands[0]) in op["dimensions"]


def map_shape(body: Region, size: int) -> tuple[int, ...]:
    """The shape in which the views of a map are simplest. Without any, one long loop will do."""
    for op in reversed(body.operations):
        moves = not is_elementwise(op) and op.name != "stablehlo.reshape"
        varies = op.name == "stablehlo.iota" or any(value.size > 1 for value in op.operands)
        if moves and varies and op.result.size == size:
            return op.result.shape
    return (size,)


def plan_map(body: Region, shape: tuple[int, ...]) -> Plan:
    lanes, sizes = last_long_dimension(shape), [1] * len(shape)
    if lanes is None:
        return Plan(shape, tuple(sizes), -1, tuple(range(len(shape))))
    width = current().vector_bytes // 4
    # A long body has enough to keep the CPU busy, and is slow to compile four times over.
    vectors = 4 if len(body.operations) < 64 else 2
    dividing = [n for n in range(vectors, 1, -1) if shape[lanes] % (n * width) == 0]
    sizes[lanes] = min(shape[lanes], width * max(dividing, default=vectors))
    block = list(shape)
    # A transposed input is loaded along its own rows, as a square that is turned in registers.
    for op in body.operations:
        if op.name == "stablehlo.transpose" and op.result.shape == shape:
            rows = contiguous_dimension(op.result)
            if rows is not None and rows != lanes and min(shape[rows], shape[lanes]) >= width:
                sizes = [width if d in (rows, lanes) else 1 for d in range(len(shape))]
                block = [TRANSPOSED_BLOCK if d in (rows, lanes) else n for d, n in enumerate(shape)]
    return Plan(shape, tuple(sizes), lanes, tuple(range(len(shape))), tuple(map(min, block, shape)))


def plan_contraction(op: Operation, count: int) -> Plan:
    shape = op.result.shape
    sizes = op.attributes.get("tile") or choose_tile(op, current())
    lanes, natural = last_long_dimension(sizes), tuple(range(len(shape)))
    plan = Plan(shape, sizes, -1 if lanes is None else lanes, natural, shape)
    if lanes is not None and op.name != "stablehlo.convolution":
        left, right, output = subscripts(op)
        narrow, wide = op.operands if output[lanes] in right else op.operands[::-1]
        letters = right if wide is op.operands[1] else left
        batch = [d for d in natural if d != lanes and output[d] in letters]
        batches = math.prod(shape[d] for d in batch)
        is_outer_product = (output[lanes] in left) != (output[lanes] in right)
        if is_outer_product and source(wide).tensor.nbytes // batches > CACHE_BLOCK:
            # Too large to be read again for each row, so a workgroup takes a block of each operand.
            wide_blocks, narrow_blocks = (
                -(-source(each).tensor.nbytes // batches // CACHE_BLOCK) for each in (wide, narrow)
            )
            plan.workgroup = split(plan, shape, [*batch, lanes], batches * wide_blocks)
            count = max(count, workgroup_count(plan.loops, plan.workgroup) * narrow_blocks)
            if narrow_blocks == 1:  # then more panels cost nothing, while more rows read them again
                plan.workgroup = split(plan, plan.workgroup, [lanes], count)
            elif wide_blocks > narrow_blocks:
                # A worker takes a run of workgroups. With panels outermost, it needs only its own
                # share of the larger operand, which it may well have packed itself.
                plan.order = tuple(dict.fromkeys([*batch, lanes, *natural]))
    plan.workgroup = split(plan, plan.workgroup, natural, count)
    return plan


def split(
    plan: Plan, start: Sequence[int], dimensions: Sequence[int], count: int
) -> tuple[int, ...]:
    """Cuts the workgroup `start` along one dimension after another, until there are `count`."""
    chunks = list(start)
    for d in dimensions:
        tiles = -(-chunks[d] // plan.tile[d])
        pieces = min(tiles, max(1, round(count / workgroup_count(plan.loops, chunks))))
        chunks[d] = -(-tiles // pieces) * plan.tile[d]
    return tuple(chunks)


def workgroup_count(loops: Sequence[int], workgroup: Sequence[int]) -> int:
    return math.prod(-(-extent // chunk) for extent, chunk in zip(loops, workgroup))
