"""The dataflow graph: which op feeds which, and which ops share a dispatch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from tinyiree.errors import Error
from tinyiree.explore.pictures import stages
from tinyiree.explore.pictures.canvas import BLUE, GREY, Link, Picture
from tinyiree.explore.pictures.graphs import Node, connect, draw
from tinyiree.explore.quantities import shortened
from tinyiree.explore.steps import Steps
from tinyiree.ir import Module, Operation, Region, Value
from tinyiree.ir.constants import is_splat
from tinyiree.ir.queries import CONTROL_FLOW
from tinyiree.ir.remarks import counted
from tinyiree.ir.types import TensorType

MOST_OPS = 100  # a larger program gets one box for each dispatch


def dataflow(trace: Steps, after: str | None = None) -> Picture:
    """The program after the named pass, or else just before its values become buffers."""
    modules = {
        name: module
        for name, module in stages.modules(trace).items()
        if not any(op.name.startswith("stream.") for op in module[trace.function].body.walk())
    }
    after = next(reversed(modules), None) if after is None else after
    if after not in modules:
        known = f"these are left by {', '.join(modules) or 'no pass of this trace'}"
        raise Error(f"the dataflow graph shows tensors before they become buffers, and {known}")
    module, graph = modules[after], Node()
    body = module[trace.function].body
    calls = [op for op in body.walk() if op.name == "flow.dispatch"]
    ops = _count(body) + sum(_count(module[op["callee"]].body) for op in calls)
    builder = _Builder(module, stages.colours(module), is_detailed=ops <= MOST_OPS)
    builder.function(graph, body)
    if not graph.children:
        graph.add(Node(["no values"], is_round=True))

    caption = f"@{trace.function} after {after}. Values flow down the arrows. "
    if not (fused := len(calls) + sum(op.name == "flow.region" for op in body.walk())):
        caption += "Each square box is an op, with the type of its result."
    elif builder.is_detailed:
        caption += (
            f"Each coloured frame is a dispatch: ops that become one kernel. Only what leaves a "
            f"frame is written to memory. This program has {counted(fused, 'dispatch')}."
        )
    else:
        caption += (
            f"Each coloured box is one of the {counted(fused, 'dispatch')}: ops that become one "
            f"kernel. Point at one for its ops."
        )
    caption += "" if builder.is_detailed else " Constants are left out."
    return draw(graph, "dataflow graph", caption)


def _work(region: Region) -> list[Operation]:
    return [op for op in region.operations if op.name != "stablehlo.constant"]


def _count(region: Region) -> int:
    holders = (*CONTROL_FLOW, "flow.region")
    return sum(sum(map(_count, op.regions)) if op.name in holders else 1 for op in _work(region))


def _short_name(op: Operation) -> str:
    return f"call @{op['callee']}" if op.name == "func.call" else op.name.partition(".")[2]


def _types(values: Sequence[Value]) -> str:
    types = (value.type for value in values)
    return ", ".join(t.shape_and_element if isinstance(t, TensorType) else str(t) for t in types)


@dataclass
class _Builder:
    module: Module
    colours: dict[str, str]
    is_detailed: bool
    makers: dict[Value, Node] = field(default_factory=dict)
    # An argument of a dispatch is the caller's operand, and the caller's result is the dispatch's.
    aliases: dict[Value, Value] = field(default_factory=dict)

    def function(self, graph: Node, body: Region) -> None:
        for value in body.arguments:
            self.makers[value] = self.terminal(graph, f"argument {value}", value)
        self.region(graph, body)
        for number, value in enumerate(body.results):
            node = Node([f"result {number}", _types([value])], is_round=True)
            self.add(graph, node, [value])

    def terminal(self, cluster: Node, text: str, value: Value) -> Node:
        link = Link(f"{value} : {value.type}")
        return cluster.add(Node([text, _types([value])], GREY, link, is_round=True))

    def add(self, cluster: Node, node: Node, inputs: Sequence[Value]) -> Node:
        """Each reader of a constant gets its own copy, which saves a long arrow."""
        sources = []
        for value in dict.fromkeys(self.aliases.get(each, each) for each in inputs):
            if value in self.makers:
                sources.append((self.makers[value], value))
            elif self.is_detailed and (array := value.constant) is not None:
                text = str(array.flat[0]) if array.size and is_splat(array) else "constant"
                constant = self.terminal(cluster, text, value)
                constant.lines = constant.lines[: 2 if array.ndim else 1]
                sources.append((constant, value))
        cluster.add(node)
        for source, value in sources:
            connect(source, node, value)
        return node

    def region(self, cluster: Node, region: Region) -> None:
        for op in _work(region):
            if op.name in ("flow.dispatch", "flow.region"):
                self.dispatch(cluster, op)
            elif op.name in CONTROL_FLOW:
                self.control_flow(cluster, op)
            else:
                link = Link(shortened(repr(op), 200), None, op.location)
                node = Node([_short_name(op), _types(op.results)], cluster.colour, link)
                self.makers.update(dict.fromkeys(op.results, self.add(cluster, node, op.inputs)))

    def dispatch(self, cluster: Node, op: Operation) -> None:
        name = op.attributes.get("callee")
        body = self.module[name].body if name else op.regions[0]
        uses = Counter(map(_short_name, _work(body)))
        ops = ", ".join(each if n == 1 else f"{each} ({n})" for each, n in uses.items())
        title = f"@{name}" if name else "dispatch"
        link = Link(f"{title}\n{ops}", name, op.location)
        node = Node([title], self.colours.get(name or "", BLUE), link)
        if not (self.is_detailed and uses):
            work = counted(uses.total(), "op") if uses else "a constant"
            node.lines.append(f"{work} → {_types(op.results)}")
            self.makers.update(dict.fromkeys(op.results, self.add(cluster, node, op.inputs)))
            return
        self.aliases.update(zip(body.arguments, (self.aliases.get(v, v) for v in op.operands)))
        self.region(cluster.add(node), body)
        for result, inner in zip(op.results, body.results):
            self.makers[result] = self.makers.get(self.aliases.get(inner, inner), node)

    def control_flow(self, cluster: Node, op: Operation) -> None:
        is_loop = op.name == "stablehlo.while"
        link = Link(shortened(repr(op), 200), None, op.location)
        frame = cluster.add(Node(["while loop" if is_loop else _short_name(op)], GREY, link))
        if is_loop:
            self.loop(frame, op)
        else:
            self.branches(frame, op)

    def loop(self, frame: Node, op: Operation) -> None:
        condition, body = op.regions
        for start, tested, carried in zip(op.operands, condition.arguments, body.arguments):
            node = Node([f"{carried} before a trip", _types([start])], is_round=True)
            self.makers[tested] = self.makers[carried] = self.add(frame, node, [start])
        self.region(frame, condition)
        self.add(frame, Node(["another trip?"], is_round=True), condition.results)
        self.region(frame, body)
        for result, carried, value in zip(op.results, body.arguments, body.results):
            node = Node([f"{carried} after a trip", _types([value])], is_round=True)
            self.makers[result] = self.add(frame, node, [value])

    def branches(self, frame: Node, op: Operation) -> None:
        choice = self.add(frame, Node(["which branch?"], is_round=True), op.operands)
        names = ["true", "false"] if op.name == "stablehlo.if" else range(len(op.regions))
        offers = []
        for name, region in zip(names, op.regions):
            branch = frame.add(Node([f"branch {name}"]))
            connect(choice, branch, "the choice")
            self.region(branch, region)
            offers.append(
                [
                    self.add(branch, Node(["return"], is_round=True), [value])
                    for value in region.results
                ]
            )
        for result, sources in zip(op.results, zip(*offers)):
            self.makers[result] = self.terminal(frame, f"{result}, as chosen", result)
            for source in sources:
                connect(source, self.makers[result], result)
