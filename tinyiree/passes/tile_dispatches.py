"""tile-dispatches: choose each kernel's loops, its tile, and how workers share it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from tinyiree.ir import Function, Module, Operation, Region, remark
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.ops.attention import parts_of
from tinyiree.ir.queries import interior, subscripts
from tinyiree.passes.costs import nanoseconds
from tinyiree.passes.gpu.plans import plan_for_gpu
from tinyiree.passes.layout import contiguous_dimension, last_long_dimension, source
from tinyiree.passes.plans import Kind, Plan, blank_plan, free_dimensions
from tinyiree.passes.register_tiles import choose_tile, queries_in_a_block
from tinyiree.target import current

# Costs are rough nanoseconds on one core. A workgroup must be worth handing to another core, and
# short enough that no core waits long for the last one, nor the user for Ctrl-C.
SHORTEST_WORKGROUP, LONGEST_WORKGROUP = 2_000, 400_000
WORKGROUPS_PER_CORE = 12
FEWEST_LANES = 4  # fewer numbers are better off in scalar registers, where a loop can keep them
TRANSPOSED_BLOCK = 128  # a square of this side is read and written in long enough stretches


def tile_dispatches(module: Module) -> Module:
    """Needs outlined dispatches. Leaves the fields of a `Plan` as attributes on each of them.

    Before:  func.func private @matmul_512x512(...)
    After:   ... attributes {loops = [512, 512], tile = [6, 16], workgroup = [96, 128], ...}
    """
    called = {op["callee"] for op in module.walk() if op.name == "flow.dispatch"}
    return Module(tuple(tile(f) if f.name in called else f for f in module.functions))


def tile(function: Function) -> Function:
    cost = nanoseconds(function.body)
    if current().is_gpu:
        plan = plan_for_gpu(function.body)
    else:
        count = min(cost // SHORTEST_WORKGROUP, WORKGROUPS_PER_CORE * current().cores)
        plan = choose_plan(function.body, max(count, cost // LONGEST_WORKGROUP, 1))
    remark(function, f"@{function.name}: tiles of {plan.tile} in workgroups of {plan.workgroup}")
    return function.with_attributes(**replace(plan, cost=cost).attributes)


def choose_plan(body: Region, count: int) -> Plan:
    """First the loops and the tile, as one workgroup. That is then cut into about `count`."""
    plan = blank_plan(body)
    match plan.kind, plan.root:
        case Kind.MAP, root:
            shape = root.result.shape if root else map_shape(body)
            plan = plan_map(looping_over(shape, plan), body)
        case Kind.ROWS, Operation() as root:
            plan = looping_over(root.result.shape, plan)
        case Kind.CONTRACTION, Operation() as root:
            plan = plan_contraction(looping_over(root.result.shape, plan), root)
            plan, count = block_for_cache(plan, root, count)
        case Kind.UPDATE, Operation() as root if count > 1 and root.result.size:
            return plan_update(plan, root, count)
    return split(plan, range(len(plan.loops)), count)


def looping_over(shape: tuple[int, ...], plan: Plan) -> Plan:
    """The plainest loops: row by row, a point at a time, in one workgroup."""
    order = tuple(range(len(shape)))
    return replace(plan, loops=shape, tile=(1,) * len(shape), order=order, workgroup=shape)


def map_shape(body: Region) -> tuple[int, ...]:
    """The shape in which the views of a map are simplest. Without any, one long loop will do."""
    size = max(interior(body, result).size for result in body.results)
    for op in reversed(body.operations):
        moves = not is_elementwise(op) and op.name != "stablehlo.reshape"
        varies = op.name == "stablehlo.iota" or any(value.size > 1 for value in op.operands)
        if moves and varies and op.result.size == size:
            return op.result.shape
    return (size,)


def plan_map(plan: Plan, body: Region) -> Plan:
    """A tile is a few vectors, along the last dimension."""
    shape, width = plan.loops, current().vector_bytes // 4
    lanes = last_long_dimension(shape)
    if lanes is None or math.prod(shape) < FEWEST_LANES or only_moves_scalars(body):
        return plan
    if (rows := transposed_dimension(body, shape, lanes, width)) is not None:
        # The input is loaded along its own rows, as a square that is turned in registers.
        square = rows, lanes
        tile = tuple(width if d in square else 1 for d in plan.order)
        block = tuple(min(n, TRANSPOSED_BLOCK) if d in square else n for d, n in enumerate(shape))
        return replace(plan, tile=tile, lanes=lanes, workgroup=block)
    # A long body has enough to keep the CPU busy, and is slow to compile four times over.
    most = 4 if len(body.operations) < 64 else 2
    vectors = max((n for n in range(2, most + 1) if shape[lanes] % (n * width) == 0), default=most)
    tile = tuple(min(shape[d], vectors * width) if d == lanes else 1 for d in plan.order)
    return replace(plan, tile=tile, lanes=lanes)


def only_moves_scalars(body: Region) -> bool:
    """A gather of single elements loads them one by one, and complex numbers are stored so. With
    little arithmetic in between, vectors would be put together only to be taken apart."""
    gathers = [op for op in body.operations if op.name == "stablehlo.gather"]
    return (
        any(math.prod(op["slice_sizes"][-1:]) == 1 for op in gathers)
        and all(result.dtype.kind == "c" for result in body.results)
        and sum(map(is_elementwise, body.operations)) < 5
    )


def transposed_dimension(body: Region, shape: Sequence[int], lanes: int, width: int) -> int | None:
    """The dimension along which a transposed input lies in memory, if it is not that of `lanes`."""
    for op in reversed(body.operations):
        if op.name == "stablehlo.transpose" and op.result.shape == shape:
            rows = contiguous_dimension(op.result)
            if rows is not None and rows != lanes and min(shape[rows], shape[lanes]) >= width:
                return rows
    return None


def plan_update(plan: Plan, op: Operation, count: int) -> Plan:
    """Each workgroup owns a box of the result, and does to it what a single one would."""
    shape, target, free = op.result.shape, current(), sorted(free_dimensions(op))
    if all(shape[d] == 1 for d in free):
        remark(op, "one workgroup: any of its steps may depend on any other")
        return plan
    last, lanes = last_long_dimension(shape), target.vector_bytes // 2
    if op.name == "tinyiree.attention":
        parts = parts_of(op)
        if parts.queries:  # those of one head go last, since they share its keys
            last, lanes = parts.letters[4].index(parts.queries), queries_in_a_block(op, target)
            free.sort(key=lambda d: d == last)
            plan = replace(plan, order=tuple(dict.fromkeys([*free, *range(len(shape))])))
        else:
            last = None
    elif op.name == "tinyiree.merge":
        lanes *= 2 * op["run"]  # each lane merges a stretch
    elif op.name != "stablehlo.sort" and all(shape[d] == 1 for d in free if d != last):
        count = min(count, target.cores)  # narrow columns would be slow to read
    steps = tuple(lanes if d == last else 1 for d in range(len(shape)))
    plan = replace(looping_over(shape, plan), order=plan.order or tuple(range(len(shape))))
    return replace(plan, workgroup=split(replace(plan, tile=steps), free, count).workgroup)


def plan_contraction(plan: Plan, op: Operation) -> Plan:
    """The tile is the one that the operands were packed for."""
    tile = op.attributes.get("tile") or choose_tile(op, current())
    lanes = last_long_dimension(tile)
    return replace(plan, tile=tile, lanes=-1 if lanes is None else lanes)


def block_for_cache(plan: Plan, op: Operation, count: int) -> tuple[Plan, int]:
    """Cuts a large matmul so that what a workgroup reads again and again stays in the cache.

    The *wide* operand runs along the lanes, and each row of tiles reads all of it. The *narrow* one
    runs down the rows. At 512x512 in f32, each takes 1 MB, or 6 blocks of 192 KiB. So the result is
    cut into 6 *panels* of columns here, and must end as at least 36 workgroups.

    Returns the plan, and `count`, raised to that number.
    """
    if plan.lanes < 0 or op.name == "stablehlo.convolution":
        return plan, count
    left, right, output = subscripts(op)
    letter = output[plan.lanes]
    if letter in left and letter in right:
        return plan, count  # depthwise: nothing is read twice
    narrow, wide = op.operands if letter in right else op.operands[::-1]
    wide_letters = right if letter in right else left
    batch = [d for d in plan.order if d != plan.lanes and output[d] in wide_letters]
    batches = math.prod(plan.loops[d] for d in batch)

    room = current().second_cache_bytes * 3 // 4
    wide_blocks = math.ceil(source(wide).tensor.nbytes / batches / room)
    narrow_blocks = math.ceil(source(narrow).tensor.nbytes / batches / room)
    if wide_blocks <= 1:
        return plan, count

    # A workgroup takes one block of the wide operand, and in the end one of the narrow.
    plan = split(plan, [*batch, plan.lanes], batches * wide_blocks)
    count = max(count, workgroup_count(plan.loops, plan.workgroup) * narrow_blocks)
    if narrow_blocks == 1:  # then more panels cost nothing, while more rows read them again
        plan = split(plan, [plan.lanes], count)
    elif wide_blocks > narrow_blocks:
        # A worker takes a run of workgroups. With panels outermost, it needs only its own share of
        # the larger operand, which it may well have packed itself.
        plan = replace(plan, order=tuple(dict.fromkeys([*batch, plan.lanes, *plan.order])))
    return plan, count


def split(plan: Plan, dimensions: Sequence[int], count: int) -> Plan:
    """Cuts the workgroup along one dimension after another, until there are about `count`."""
    chunks = list(plan.workgroup)
    for d in dimensions:
        tiles = -(-chunks[d] // plan.tile[d])
        pieces = min(tiles, max(1, round(count / workgroup_count(plan.loops, chunks))))
        chunks[d] = -(-tiles // pieces) * plan.tile[d]
    return replace(plan, workgroup=tuple(chunks))


def workgroup_count(loops: Sequence[int], workgroup: Sequence[int]) -> int:
    return math.prod(-(-extent // chunk) for extent, chunk in zip(loops, workgroup))
