"""form-dispatches: wrap each group of ops that will share a kernel in a `flow.region`."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from graphlib import TopologicalSorter

from tinyiree.ir import Module, Operation, Region, Value
from tinyiree.ir.constants import is_splat
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.queries import CONTROL_FLOW, UPDATES, VIEWS
from tinyiree.ir.rewriting import map_bodies
from tinyiree.ir.updating import remapped, remove_dead_code
from tinyiree.passes.fusion import Fusion, Group
from tinyiree.passes.layout import DEEPEST_VIEW
from tinyiree.passes.narrow_weights import is_widened

BARRIER = "stablehlo.optimization_barrier"
STAYS_OUTSIDE = {*CONTROL_FLOW, BARRIER, "stablehlo.constant", "flow.region"}


def form_dispatches(module: Module) -> Module:
    """Needs core ops. Leaves `flow.region`s, with only constants and control flow between them.

    What stays inside a region lives in registers. Only its results are stored. `fusion.py` decides
    what goes together.

    Before:  %0 = einsum %x, %w                    After:  %2 = flow.region {
             %1 = broadcast_in_dim %bias                     %0 = einsum %x, %w
             %2 = add %0, %1                                 %1 = broadcast_in_dim %bias
                                                             return add %0, %1 }
    """
    return map_bodies(module, lambda f: remove_dead_code(form(f.body, find_views(f.body))))


def find_views(body: Region) -> set[Operation]:
    """The ops that cost nothing, or only widen weights. Each dispatch that reads one copies it."""
    depths: dict[Operation | None, int] = {}
    for op in body.walk():
        is_constant = op.name == "stablehlo.constant" and op.result.dtype.kind != "c"
        if op.name == "stablehlo.iota" or (is_constant and is_splat(op["value"])):
            depths[op] = 0
        elif op.name in VIEWS or (is_elementwise(op) and is_widened(op.result)):
            depth = 1 + max(depths.get(value.producer, 0) for value in op.operands)
            if depth <= 2 * DEEPEST_VIEW:  # a longer chain is cut, since each reader copies it
                depths[op] = depth
    return {op for op in depths if op}


def form(region: Region, views: set[Operation]) -> Region:
    """Three steps: choose the groups, put them in order, and wrap each."""
    # Each op that belongs in no dispatch, and what it becomes.
    outside = {
        op: form_inside(op, views)
        for op in region.operations
        if op.name in STAYS_OUTSIDE and op not in views
    }
    fusion = choose_groups(region, views, outside)

    operations: list[Operation] = []
    renamed: dict[Value, Value] = {}  # from the old region's values to the new one's
    for group in in_order(region, fusion, outside):
        op = group.main_op
        if op not in outside:
            operations.append(wrap(group, fusion, renamed))
        elif op.name == BARRIER:  # its operands are now stored, which is all that it asked
            renamed.update(zip(op.results, (renamed.get(v, v) for v in op.operands)))
        else:
            operations.append(remapped(outside[op], renamed))
            renamed.update(zip(op.results, operations[-1].results))
    results = tuple(renamed.get(value, value) for value in region.results)
    return Region(region.arguments, tuple(operations), results)


def form_inside(op: Operation, views: set[Operation]) -> Operation:
    """A loop or a branch gets dispatches of its own."""
    if op.name not in CONTROL_FLOW:
        return op
    return replace(op, regions=tuple(form(inner, views) for inner in op.regions))


def choose_groups(
    region: Region, views: set[Operation], outside: dict[Operation, Operation]
) -> Fusion:
    # Results, and what is read outside any dispatch, must be in memory even if they are views.
    stored = {*region.results, *(value for op in outside.values() for value in op.inputs)}
    placed = [op for op in region.operations if op not in views or op.result in stored]

    fusion = Fusion(views, readers={value: [None] for value in stored})
    for op in placed:
        if op not in outside:
            for value, _ in fusion.reads(op):
                fusion.readers.setdefault(value, []).append(op)
    for op in placed:
        if op in outside:
            fusion.keep_apart(op, outside[op].inputs)
        else:
            fusion.place(op)
    return fusion


def in_order(
    region: Region, fusion: Fusion, outside: dict[Operation, Operation]
) -> Iterator[Group]:
    """Each group after those that it reads, and otherwise where its main op stood."""
    graph = TopologicalSorter[Group]()
    for op in region.operations:
        if group := fusion.group_of.get(op.result):  # most views have none
            values = outside[op].inputs if op in outside else [v for v, _ in fusion.reads(op)]
            sources = {fusion.group_of[value] for value in values if value in fusion.group_of}
            graph.add(group, *(sources - {group}))
    graph.prepare()

    position = {op: number for number, op in enumerate(region.operations)}
    ready: list[tuple[int, int, Group]] = []  # a heap, so the earliest comes out first
    while graph.is_active():
        for group in graph.get_ready():
            op = group.main_op
            # An update lets its operand's other readers go first, so that it can work in place.
            readers = fusion.readers.get(op.operands[0], []) if op.name in UPDATES else []
            turn = max(position[each] + (each is not op) for each in (op, *readers) if each)
            heapq.heappush(ready, (turn, position[op], group))
        *_, group = heapq.heappop(ready)
        graph.done(group)
        group.members.sort(key=position.__getitem__)  # merging has shuffled them
        yield group


def wrap(group: Group, fusion: Fusion, renamed: dict[Value, Value]) -> Operation:
    """A `flow.region` with the members and their views. Its results are added to `renamed`."""
    body: list[Operation] = []
    inner: dict[Value, Value] = {}  # what each old value is called inside the dispatch

    def include(op: Operation) -> None:
        """Copies `op` into the body, after the views that it reads."""
        for value in op.inputs:
            if value not in inner:
                if value.producer and value.producer in fusion.views:
                    include(value.producer)
                else:
                    inner[value] = renamed.get(value, value)
        # `replace` makes a new op with new results, since other dispatches may copy a view too.
        copy = remapped(replace(op), inner)
        inner.update(zip(op.results, copy.results))
        body.append(copy)

    for op in group.members:
        include(op)
    # A value is stored if something else reads it. An update works in memory, so it always is.
    members = set(group.members)
    stored = [
        value
        for op in group.members
        for value in op.results
        if op.name in UPDATES or not members.issuperset(fusion.readers.get(value, ()))
    ]
    region = Region((), tuple(body), tuple(inner[value] for value in stored))
    dispatch = Operation("flow.region", (), tuple(stored), {}, (region,), group.main_op.location)
    renamed.update(zip(stored, dispatch.results))
    return dispatch
