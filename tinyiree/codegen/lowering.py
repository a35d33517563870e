"""A dispatch as a loop nest: visit this workgroup's tiles, and store each result there."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tinyiree.codegen import arithmetic, contractions, reductions, updates, views  # noqa: F401 (rules)
from tinyiree.codegen.elements import Elements, Position, memory_shape
from tinyiree.codegen.epilogues import pieces_to_finish
from tinyiree.codegen.gpu import staging, trees
from tinyiree.codegen.gpu import updates as gpu_updates
from tinyiree.codegen.gpu.invocations import Invocation
from tinyiree.codegen.indices import Index, Variable, as_index, flatten, unflatten
from tinyiree.codegen.loops import Buffer, Kernel
from tinyiree.codegen.nest import Nest
from tinyiree.codegen.outer_sums import summed_tiles
from tinyiree.codegen.plans import read_plan
from tinyiree.codegen.prefetching import prefetch_streams
from tinyiree.codegen.tiling import Axis, plain_axes, tiles
from tinyiree.ir.core import Function, Operation, Region, Value, users
from tinyiree.ir.queries import CONTRACTIONS, EXPENSIVE, PRODUCTS, interior
from tinyiree.ir.types import kind
from tinyiree.passes.plans import Kind, Plan
from tinyiree.target import current

MOST_KEPT_ROWS = 4

Outputs = Sequence[tuple[Buffer, Value]]


def lower(function: Function, in_place: Mapping[int, int]) -> Kernel:
    """`in_place` maps the number of an argument to that of the result which overwrites it."""
    body, plan = function.body, read_plan(function, may_overrun=True)
    outputs = [buffer_for(f"out{n}", result) for n, result in enumerate(body.results)]
    inputs = {
        argument: outputs[in_place[n]] if n in in_place else buffer_for(f"in{n}", argument)
        for n, argument in enumerate(body.arguments)
    }
    parameters = [buffer for n, buffer in enumerate(inputs.values()) if n not in in_place]

    nest = Nest(function.location)
    workgroup = Variable("workgroup", 0, plan.workgroups - 1)
    invocation = Variable("invocation", 0, plan.workgroup_invocations - 1)
    numbers = (as_index(each if each.high else 0) for each in (workgroup, invocation))
    lower_into(Elements(nest, inputs), body, plan, outputs, *numbers)
    buffers, shared = (*parameters, *outputs, *nest.scratch), tuple(nest.shared)
    statements, location = nest.blocks[0].statements, function.location
    kernel = Kernel(function.name, workgroup, buffers, statements, location, invocation, shared)
    return replace(kernel, may_flush=may_flush(body))


def buffer_for(name: str, value: Value) -> Buffer:
    return Buffer(name, arithmetic.in_memory(value.dtype), math.prod(memory_shape(value)))


def may_flush(body: Region) -> bool:
    """A subnormal factor is met again and again in a contraction, and a softmax makes them."""
    products = (op.result for op in body.operations if op.name in PRODUCTS)
    return current().has_slow_subnormals and any(kind(x.dtype) == "f" for x in products)


def lower_into(
    elements: Elements,
    body: Region,
    plan: Plan,
    buffers: Sequence[Buffer],
    workgroup: Index,
    invocation: Index,
) -> None:
    """Adds one workgroup's work to the nest. The results go to the `buffers`."""
    me, elements.plan = Invocation(plan, invocation, unflatten(workgroup, plan.grid)), plan
    if outputs := [
        (buffer, result) for buffer, result in zip(buffers, body.results) if result.size
    ]:
        if plan.kind is Kind.UPDATE and plan.root and outputs[0][1] in plan.root.results:
            update = gpu_updates.update_own_box if plan.invocations else updates.update_own_box
            update(elements, plan.root, [buffer for buffer, _ in outputs], me)
        else:
            worker = workgroup * plan.workgroup_invocations + invocation
            _visit_tiles(elements, body, _inside_borders(elements, body, outputs, worker), me)


def _inside_borders(elements: Elements, body: Region, outputs: Outputs, worker: Index) -> Outputs:
    """The first workgroup fills the border of a padded result. The loops cover only the rest."""
    for buffer, result in outputs:
        if result.producer and interior(body, result) is not result:
            elements.borders[buffer] = result.producer
            with elements.nest.when(worker, 0):
                _fill_border(elements, buffer, result.producer)
    return [(buffer, interior(body, result)) for buffer, result in outputs]


def _fill_border(elements: Elements, buffer: Buffer, pad: Operation) -> None:
    """Fills the slab before and the slab after the interior, in each dimension."""
    padded = pad.result
    filler = arithmetic.encode(elements.nest, elements.at(pad.operands[1], ()), padded.dtype)
    for d, size in enumerate(padded.shape):
        low, high = pad["edge_padding_low"][d], pad["edge_padding_high"][d]
        before, after = math.prod(padded.shape[:d]), math.prod(padded.shape[d + 1 :])
        slabs = [(start, width) for start, width in [(0, low), (size - high, high)] if width]
        for start, width in slabs:
            for outer, inner in tiles(elements.nest, plain_axes([before, width * after])):
                elements.nest.store(buffer, (outer * size + start) * after + inner, filler)


def _visit_tiles(elements: Elements, body: Region, outputs: Outputs, me: Invocation) -> None:
    """Each point of the loops owns an equal stretch of each result: an element, or a row."""
    nest, plan = elements.nest, me.plan
    for tile in me.tiles(nest) if plan.invocations else _own_tiles(elements, plan, me.corner):
        prefetch_streams(
            elements, plan, flatten(tile, plan.loops), (buffer for buffer, _ in outputs)
        )
        for place in pieces_to_finish(elements, body, plan, tile):
            _finish(elements, body, outputs, me, place)


def _finish(
    elements: Elements, body: Region, outputs: Outputs, me: Invocation, place: Position
) -> None:
    nest, plan = elements.nest, me.plan
    point = flatten(place, plan.loops)
    if plan.staged_terms:
        staging.contract(elements, me, place)
    if plan.tree_leaves:
        trees.reduce_together(elements, body, me, point)
    _compute_ahead(elements, body, point, plan.points)
    for size in dict.fromkeys(result.size for _, result in outputs):
        alike = [(buffer, result) for buffer, result in outputs if result.size == size]
        length = max(size // plan.points, 1)
        if plan.tree_leaves:
            offsets = trees.share_of_row(nest, me, length, [result for _, result in alike])
        else:
            offsets = _stretch(nest, alike[0][1].shape, length)
        _fill(elements, alike, (point * length + offset for offset in offsets))


def _own_tiles(elements: Elements, plan: Plan, corner: Sequence[Index]) -> Iterator[Position]:
    """The tiles of the workgroup at this `corner` of the grid."""
    axes = [
        Axis(plan.loops[d], plan.tile[d], d == plan.lanes, plan.workgroup[d], part)
        for d, part in zip(plan.order, corner)
    ]
    if plan.loops_in_sum:
        yield from summed_tiles(elements, plan, axes)
        return
    for found in tiles(elements.nest, axes):
        yield tuple(found[plan.order.index(d)] for d in range(len(axes)))


def _compute_ahead(elements: Elements, body: Region, point: Index, points: int) -> None:
    """Sums go first, while all registers are free. A costly row that is read twice is kept."""
    nest, used_by, target = elements.nest, users(body), current()
    # A row of f32 must stay in the first-level cache, and all rows must fit even if they are f64.
    longest = min(target.first_cache_bytes // 4, target.scratch_bytes // (8 * MOST_KEPT_ROWS))
    for op in body.operations:
        value, length = op.result, op.result.size // points
        if op.name in (*CONTRACTIONS, "stablehlo.reduce") and value.size == points:
            elements.at(value, unflatten(point, value.shape))  # emitted here, and remembered
        elif (
            op.name in EXPENSIVE
            and len(used_by[value]) > 1
            and point.shape == (1, 1)  # the tile is a single point,
            and value.size % points == 0  # which owns a whole row
            and 1 < length <= longest
            and len(elements.kept) < MOST_KEPT_ROWS
        ):
            row = nest.allocate(arithmetic.in_registers(value.dtype), length)
            for offset in _stretch(nest, value.shape, length):
                index = unflatten(point * length + offset, value.shape)
                nest.store(row, offset, elements.at(value, index))
            elements.kept[value] = row, point * length


def _stretch(nest: Nest, shape: Sequence[int], length: int) -> Iterator[Index]:
    """Loops over `length` elements, by the last dimensions of `shape` if they make that many."""
    endings = (shape[d:] for d in range(len(shape) + 1))
    box = next((ending for ending in endings if math.prod(ending) == length), [length])
    return (flatten(index, box) for index in tiles(nest, plain_axes(box)))


def _fill(elements: Elements, outputs: Outputs, offsets: Iterator[Index]) -> None:
    """Stores the elements at each of the `offsets`, for results of one size."""
    for offset in offsets:
        stores = [
            (buffer, value, index, elements.at(value, index))
            for buffer, value in outputs
            for index in _parts(value, unflatten(offset, value.shape))
        ]
        for store in stores:  # after all the loads, since a result may overwrite an argument
            elements.store(*store)


def _parts(value: Value, index: Position) -> list[Position]:
    return [(*index, as_index(part)) for part in (0, 1)] if value.dtype.kind == "c" else [index]
