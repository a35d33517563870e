"""Walks a model's nodes for one signature, and has each one's rule build its StableHLO.

All shapes are known by then. So `Shape` gives a constant, the arithmetic on it folds at once, and
the shapes that the file notes for its inner tensors are not needed.
"""

import inspect
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from tinyiree.errors import Error, UnsupportedError
from tinyiree.frontends.arrays.checks import refuse_if, require
from tinyiree.frontends.arrays.known import MOST_SIZES, folded, importing_for
from tinyiree.frontends.arrays.shapes import constant
from tinyiree.frontends.onnx import standard
from tinyiree.frontends.onnx.ops.table import ENDS, RULES, Call, Item, Rule
from tinyiree.frontends.onnx.reading import read_definition
from tinyiree.frontends.onnx.records import File, Graph, Node, Reference
from tinyiree.ir import Builder, Function, Module, Region
from tinyiree.ir.limits import MAX_NESTING
from tinyiree.ir.remarks import counted
from tinyiree.ir.rewriting import remove_dead_code
from tinyiree.ir.signatures import Arguments, Model
from tinyiree.ir.verifier import verify
from tinyiree.passes.decompose.notation import Tensor

MOST_INNER_NODES = 50_000  # that are built as functions are expanded and loops written out


def prepare(file: File) -> Model:
    _require_rules(file)
    return Model(file.parameters, partial(translate, file), file.other_files)


def translate(file: File, arguments: Arguments) -> Module:
    builder = Builder()
    scope = Scope(Translation(file), file.graph, builder)
    try:
        with importing_for(arguments) as values:
            results = scope.run([Tensor(builder, value) for value in values])
        refuse_if(not all(isinstance(x, Tensor) for x in results), "a result that is no tensor")
    except Error as error:
        if not error.location:
            error.message = f"{file.name}: {error.message}"
        raise
    body = Region(values, tuple(builder.operations), tuple(x.value for x in results))
    module = Module((Function("main", remove_dead_code(body)),))
    verify(module)
    return module


@dataclass
class Translation:
    """What all the graphs of one import share."""

    file: File
    inner_nodes: int = 0


@dataclass
class Scope:
    """One graph as it is built, and what each of its names has become."""

    translation: Translation
    graph: Graph
    builder: Builder
    outer: "Scope | None" = None  # a branch or a loop sees its names; a function does not
    attributes: Mapping[str, Any] = field(default_factory=dict)  # of the function that it is in
    depth: int = 0
    items: dict[str, Item] = field(default_factory=dict)

    def run(self, inputs: Sequence[Item], wanted: Sequence[str] | None = None) -> list[Any]:
        """Builds the graph, and gives its results, or the `wanted` ones."""
        refuse_if(self.depth > MAX_NESTING // 2, "such deep nesting of graphs and functions")
        self.translation.inner_nodes += max(len(self.graph.nodes), 1) * bool(self.depth)
        if self.translation.inner_nodes > MOST_INNER_NODES:
            raise UnsupportedError(f"its loops and functions have over {MOST_INNER_NODES:,} nodes")
        takes = len(self.graph.inputs)
        require(len(inputs) == takes, f"the graph takes {counted(takes, 'tensor')}")
        self.items.update(zip(self.graph.inputs, inputs))
        place = self.builder.location
        try:
            for node in self.graph.nodes:
                self.builder.location = node.location or place
                self._build(node)
        except Error as error:
            error.location = error.location or self.builder.location
            raise
        finally:
            self.builder.location = place
        return [self._read(name) for name in (self.graph.outputs if wanted is None else wanted)]

    def _read(self, name: str) -> Item:
        """A weight becomes a constant at its first use, so it has the location of its node."""
        if not name:
            return None
        if name in self.items:
            return _moved(self.items[name], self.builder)
        if name in self.graph.weights:
            return self.items.setdefault(name, constant(self.builder, self.graph.weights[name]))
        if self.outer:
            return _moved(self.outer._read(name), self.builder)
        raise Error(f"nothing gives the tensor {name} a value before it is read")

    def _build(self, node: Node) -> None:
        operands, attributes = [*map(self._read, node.inputs)], self._resolved(node.attributes)
        if node.version:
            standard.check_operands(node, operands)
        if function := self.translation.file.functions.get(node.op):
            results = self._expand(function, node, operands, attributes)
        elif _has_rule(node):
            call = Call(self.builder, node, self._run_inner)
            results = _apply(RULES[node.op], call, operands, attributes)
        else:
            types = [x.value.tensor if isinstance(x, Tensor) else None for x in operands]
            function = read_definition(standard.definition(node, attributes, types))
            results = self._expand(function, node, operands, attributes)
        require(not any(node.outputs[len(results) :]), f"it has {counted(len(results), 'result')}")
        if all(map(_is_constant, operands)):
            results = [*map(_folded_if_small, results)]
        for name, result in zip(node.outputs, results):
            require(not name or name not in self.items, f"{name} is given a value twice")
            self.items[name] = result

    def _resolved(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        resolved = {
            name: self.attributes.get(x.name, x.default) if isinstance(x, Reference) else x
            for name, x in attributes.items()
        }
        return {name: x for name, x in resolved.items() if x is not None}

    def _run_inner(self, graph: Graph, builder: Builder, inputs: Sequence[Item]) -> list[Any]:
        inner = Scope(self.translation, graph, builder, self, self.attributes, self.depth + 1)
        return inner.run(inputs)

    def _expand(
        self, function: Graph, node: Node, operands: list[Item], attributes: Mapping[str, Any]
    ) -> list[Item]:
        """A call may leave out operands, results and attributes."""
        attributes = {**function.defaults, **attributes}
        inner = Scope(self.translation, function, self.builder, None, attributes, self.depth + 1)
        wanted = [theirs if ours else "" for ours, theirs in zip(node.outputs, function.outputs)]
        return inner.run(operands + [None] * (len(function.inputs) - len(operands)), wanted)


def _moved(item: Item, builder: Builder) -> Any:
    """What is computed from a tensor goes to its builder, which must be that of the reader."""
    if isinstance(item, tuple):
        return tuple(_moved(x, builder) for x in item)
    return item if item is None or item.builder is builder else Tensor(builder, item.value)


def _is_constant(item: Item) -> bool:
    return item is None or (isinstance(item, Tensor) and item.value.constant is not None)


def _folded_if_small(item: Item) -> Item:
    """A subclass of `Tensor` says more than a constant would."""
    return folded(item) if type(item) is Tensor and item.value.size <= MOST_SIZES else item


_signature = cache(inspect.signature)


def _apply(rule: Rule, call: Call, operands: list[Item], attributes: dict[str, Any]) -> list[Item]:
    try:
        _signature(rule).bind(call, *operands, **attributes)
    except TypeError as error:
        raise UnsupportedError(f"this form of {call.node.op} is not supported: {error}") from None
    try:
        with np.errstate(all="ignore"):
            made = rule(call, *operands, **attributes)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        # The builder checks each op that a rule makes. This is for the rule's own sums on shapes.
        types = ", ".join(
            x.value.tensor.shape_and_element for x in operands if isinstance(x, Tensor)
        )
        raise Error(f"its operands ({types}) and its attributes do not fit together") from error
    return made if isinstance(made, list) else [made]


def _has_rule(node: Node) -> bool:
    """An op of another domain than the standard's has no version."""
    return node.op in RULES and ("." in node.op or 0 < node.version < ENDS[node.op])


def _reachable(file: File) -> Iterator[Node]:
    graphs, called = [file.graph], set()
    for graph in graphs:
        for node in graph.walk():
            if node.op not in file.functions:
                yield node
            elif node.op not in called:
                called.add(node.op)
                graphs.append(file.functions[node.op])


def _require_rules(file: File) -> None:
    """One error lists every op that has no rule, so that the user need not find them one by one."""
    missing = defaultdict(list)
    for node in _reachable(file):
        if node.location and not (_has_rule(node) or standard.is_function(node)):
            missing[node.op].append(node.location)
    if missing:
        first = next(iter(missing.values()))[0]
        error = UnsupportedError(f"there is no rule for {', '.join(missing)}", first)
        error.note = "\n      ".join(
            f"{op} is in {counted(len(places), 'node')}, first in {places[0].name}"
            for op, places in missing.items()
        )
        raise error
