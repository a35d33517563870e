"""Walks a graph, and has each node's rule build its StableHLO.

PyTorch has already worked out the shape and element type of every node, in `node.meta["val"]`. So
no rule repeats that work, and every rule's result is checked against it.
"""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from tinyiree.errors import Error, Location, UnsupportedError
from tinyiree.frontends.arrays.shapes import constant, full
from tinyiree.frontends.torch.arguments import arguments_for
from tinyiree.frontends.torch.locations import locate
from tinyiree.frontends.torch.ops import RULES, Call, name_of
from tinyiree.frontends.torch.tensors import PYTHON_NUMBERS, to_numpy, type_of
from tinyiree.ir import Builder, TensorType
from tinyiree.passes.decompose.notation import Tensor


@dataclass
class Translator:
    builder: Builder
    location: Location | None
    # For each node a Tensor, a list of them, or a Python value that is the same on every run.
    values: dict[Node, Any] = field(default_factory=dict)
    weights: Mapping[Node, torch.Tensor] = field(default_factory=dict)

    def run(self, graph: GraphModule) -> list[Any]:
        """The graph's results. Each placeholder must be among the `values` or the `weights`."""
        for node in _calls(graph):
            if node not in self.values:
                self.builder.location = locate(node, self.location)
                try:
                    self.values[node] = self._translate(node)
                except Error as error:
                    message = f"{node.target}: {error.message}"
                    located = error.location and error.location != self.builder.location
                    raise (
                        error if located else type(error)(message, self.builder.location)
                    ) from None
        self.builder.location = self.location
        results = map_arg(graph.graph.output_node().args[0], self._value)
        return list(results) if isinstance(results, Sequence) else [results]

    def _value(self, node: Node) -> Any:
        """A weight becomes a constant at its first use, so it has the location of its layer."""
        if node not in self.values:
            found = self.weights[node] if node in self.weights else _attribute(node)
            if isinstance(found, GraphModule):
                return self._as_function(found)
            # A copy, so that training the model afterwards does not change the module.
            self.values[node] = constant(self.builder, to_numpy(found).copy())
        return self.values[node]

    def _as_function(self, graph: GraphModule) -> Any:
        """A branch or a loop's body, which a rule calls with the builder of a region."""

        def build(builder: Builder, *operands: Any) -> list[Any]:
            moved = [replace(x, builder=builder) if isinstance(x, Tensor) else x for x in operands]
            inputs = dict(zip(graph.graph.find_nodes(op="placeholder"), moved))
            return Translator(builder, builder.location, inputs).run(graph)

        return build

    def _translate(self, node: Node) -> Any:
        example = node.meta.get("val")
        args, kwargs = map_arg((node.args, node.kwargs), self._value)
        if node.target is operator.getitem:
            if args[0][args[1]] is None and node.users and example is not None:
                raise UnsupportedError(f"result {args[1]} of {node.args[0].target} is not built")
            return args[0][args[1]]
        if isinstance(example, PYTHON_NUMBERS):
            return example
        is_list = isinstance(example, Sequence)
        types = [None if x is None else type_of(x) for x in (example if is_list else [example])]
        if all(type and type.size == 0 for type in types):
            made: Any = []  # there is nothing to compute, so no rule need think of this case
        else:
            rule, call = RULES[name_of(node.target)], Call(self.builder, node, types)
            made = rule.function(*arguments_for(rule, call, args, kwargs))
        made = [made] if isinstance(made, Tensor) else list(made)
        made += [None] * (len(types) - len(made))
        results = [self._fit(*pair) for pair in zip(made, types)]
        return results if is_list else results[0]

    def _fit(self, x: Tensor | None, type: TensorType | None) -> Tensor | None:
        """Rounds to the result's type. Axes of size 1 come and go here, as `keepdim` asks."""
        if type and type.size == 0:
            return full(self.builder, type.shape, 0, type.dtype)
        if x is None or type is None:
            return None
        if [size for size in x.shape if size != 1] != [size for size in type.shape if size != 1]:
            raise Error(f"its rule in tinyiree made {x.value.type}, but PyTorch expects {type}")
        return x.astype(type.dtype).reshape(*type.shape)


def _attribute(node: Node) -> Any:
    return operator.attrgetter(node.target)(node.graph.owning_module)


def _calls(graph: GraphModule) -> list[Node]:
    """The calls that the results depend on. That leaves out assertions, which cannot be raised."""
    needed = {graph.graph.output_node()}
    for node in reversed(graph.graph.nodes):
        if node in needed:
            needed.update(node.all_input_nodes)
    return [node for node in graph.graph.nodes if node in needed and node.op == "call_function"]


def all_calls(graph: GraphModule) -> Iterator[Node]:
    """Those in branches and loops too."""
    for each in graph.modules():
        if isinstance(each, GraphModule):
            yield from _calls(each)


def is_random(node: Node) -> bool:
    is_seeded = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
    return is_seeded and name_of(node.target) not in RULES


def require_rules(nodes: Sequence[Node], location: Location | None) -> None:
    """One error lists every op that has no rule, so that the user need not find them one by one."""
    missing: dict[str, Location | None] = {}
    for node in nodes:
        is_known = node.target is operator.getitem or name_of(node.target) in RULES
        if not is_known and not isinstance(node.meta.get("val"), PYTHON_NUMBERS):
            missing.setdefault(str(node.target), locate(node, location))
    if missing:
        message = f"there is no rule for {', '.join(missing)}. Write the model with other ops"
        error = UnsupportedError(message, next(iter(missing.values())))
        if len(missing) > 1:
            error.note = "\n      ".join(f"{name} is at {line}" for name, line in missing.items())
        raise error
