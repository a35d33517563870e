"""The task graph: what must wait for what, and why."""

from itertools import groupby

from tinyiree.explore.pictures import stages
from tinyiree.explore.pictures.canvas import GREY, Link, Picture
from tinyiree.explore.pictures.graphs import Node, connect, draw
from tinyiree.explore.steps import Steps
from tinyiree.ir import Module, Operation, Region
from tinyiree.ir.memory import inputs_and_outputs
from tinyiree.ir.remarks import counted
from tinyiree.passes.tile_dispatches import workgroup_count

Ends = tuple[list[Node], list[Node]]  # the nodes that can start first, and those that end last


def tasks(trace: Steps) -> Picture:
    """The tasks as `schedule` ordered them."""
    module, function = stages.scheduled(trace)
    graph, count = Node(), len(list(stages.dispatches(function.body)))
    _add_region(graph, module, function.body)
    if not graph.children:
        graph.add(Node(["no tasks"], is_round=True))
    caption = (
        f"@{function.name} has {counted(count, 'task')}. A task is one call of a kernel, and "
        "starts when those that point at it have finished. Tasks with no path between them may "
        "run at once. A dashed orange arrow carries no data: the later task overwrites memory "
        "that the earlier one uses. Arrows that follow from others are left out."
    )
    return draw(graph, "task graph", caption)


def _add_region(cluster: Node, module: Module, region: Region) -> None:
    """Control flow waits for everything before it, and everything after it waits for it."""
    work = [op for op in region.operations if op.regions or op.name == "stream.dispatch"]
    previous: list[Node] = []
    for control, ops in groupby(work, key=lambda op: op if op.regions else None):
        if control:
            first = last = [_add_control_flow(cluster, module, control)]
        else:
            first, last = _add_run(cluster, module, list(ops))
        for source in previous:
            for target in first:
                connect(source, target, source.lines[0].partition(":")[0])
        previous = last


def _add_control_flow(cluster: Node, module: Module, op: Operation) -> Node:
    if is_loop := op.name == "stream.while":
        title, parts = "while loop", ["condition: stop if false", "body: then test again"]
    else:
        title, parts = "case: one branch runs", [f"branch {n}" for n in range(len(op.regions))]
    frame = cluster.add(Node([title], GREY, Link(op.name, None, op.location)))
    for name, region in zip(parts, op.regions):
        _add_region(frame.add(Node([name])), module, region)
    if is_loop:
        connect(frame.children[0], frame.children[1], "condition")
    return frame


def _add_run(cluster: Node, module: Module, run: list[Operation]) -> Ends:
    ops, colours = {op["task"]: op for op in run}, stages.colours(module)
    nodes = {op["task"]: cluster.add(_task(module, op, colours[op["callee"]])) for op in run}
    earlier: dict[int, set[int]] = {}  # all that a task waits for, directly or not
    for number, op in ops.items():
        implied = set[int]().union(*(earlier[other] for other in op["after"]))
        earlier[number] = implied | set(op["after"])
        reads = set(inputs_and_outputs(module, op)[0])
        for other in sorted(set(op["after"]) - implied):
            is_reuse = reads.isdisjoint(inputs_and_outputs(module, ops[other])[1])
            connect(nodes[other], nodes[number], f"task {other}", is_dashed=is_reuse)
    awaited = {other for op in run for other in op["after"]}
    first = [node for number, node in nodes.items() if not earlier[number]]
    return first, [node for number, node in nodes.items() if number not in awaited]


def _task(module: Module, op: Operation, colour: str) -> Node:
    name, plan = op["callee"], module[op["callee"]].attributes
    workgroups = workgroup_count(plan.get("loops", ()), plan.get("workgroup", ()))
    reads, writes = (", ".join(map(str, side)) for side in inputs_and_outputs(module, op))
    awaited = ", ".join(f"task {other}" for other in op["after"]) or "nothing"
    tooltip = f"@{name}\nreads {reads or 'nothing'}\nwrites {writes}\nwaits for {awaited}"
    lines = [f"task {op['task']}: {counted(workgroups, 'workgroup')}", f"@{name}"]
    return Node(lines, colour, Link(tooltip, name, op.location))
