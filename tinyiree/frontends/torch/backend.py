"""`torch.compile(model, backend="tinyiree")`, which finds this file by an entry point.

Dynamo cuts Python into graphs, and AOTAutograd derives the backward graph of each. Both come here
as Core ATen, with the weights among the arguments. Their sizes may be open, and ours are fixed, so
a graph is compiled once for each signature that it is called with.
"""

import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.fx import GraphModule, Interpreter, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_arg
from torch.fx.traceback import preserve_node_meta

from tinyiree.compiler import compile
from tinyiree.errors import Error, Location, UnsupportedError
from tinyiree.frontends.torch.decompositions import decompositions
from tinyiree.frontends.torch.importing import main
from tinyiree.frontends.torch.locations import caller, locate
from tinyiree.frontends.torch.ops import name_of
from tinyiree.frontends.torch.tensors import to_numpy, to_torch, type_of
from tinyiree.frontends.torch.translating import Translator, all_calls, is_random, require_rules
from tinyiree.ir import Builder, Module, Value
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.program import Program
from tinyiree.system.forks import Guard

OPTIONS = "device", "workers"
# These need no more than the shape of a tensor, so PyTorch can draw them before the program runs.
DRAWS = {"bernoulli", "exponential", "normal_functional", "uniform", "randperm"}
DRAWS |= {name + like for name in ("rand", "randn", "randint") for like in ("", "_like")}


def backend(
    graph: GraphModule, examples: Sequence[Any], options: dict[str, Any] | None = None
) -> Callable[..., Any]:
    """`options` may hold the `device` and `workers` of `tinyiree.compile`."""
    if unknown := sorted(set(options or {}).difference(OPTIONS)):
        raise Error(f"there is no option {unknown[0]!r}; choose from {', '.join(OPTIONS)}")

    def compiler(graph: GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        return make_boxed_func(CompiledGraph(graph, options or {}, location))

    location = caller()
    table = {op: f for op, f in decompositions().items() if _family(op) not in DRAWS}
    table[torch.ops.aten.native_dropout.default] = _dropout
    return aot_autograd(fw_compiler=compiler, decompositions=table)(graph, examples)


def _family(op: Any) -> str:
    return name_of(op).partition(".")[0]


def _dropout(x: torch.Tensor, p: float, train: bool | None) -> tuple[torch.Tensor, torch.Tensor]:
    """Draws as eager PyTorch does, so that the same seed drops the same elements."""
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    kept = torch.ops.aten.bernoulli.p(torch.empty_like(x, dtype=torch.bool), 1 - p)
    return x * kept * (1 / (1 - p) if p < 1 else 0), kept


@dataclass(frozen=True)
class _Specialized:
    graph: torch.fx.Graph
    program: Program
    draws: list[Node]  # the program's last arguments
    computed: list[Node]  # its results

    def __call__(self, args: Sequence[Any]) -> list[Any]:
        tensors = [*filter(torch.is_tensor, args), *map(_draw, self.draws)]
        results = self.program(*map(to_numpy, tensors))
        values = dict(zip(self.graph.find_nodes(op="placeholder"), args))
        for node, array in zip(self.computed, results if type(results) is tuple else [results]):
            values[node] = _like(node.meta["val"], array)

        def value(node: Node) -> Any:
            """A view must share memory with its base, so PyTorch makes it. That moves no data."""
            if node in values:
                return values[node]
            return node.target(*map_arg(node.args, value), **node.kwargs)

        return list(map_arg(self.graph.output_node().args[0], value))


class CompiledGraph:
    def __init__(
        self, graph: GraphModule, options: dict[str, Any], location: Location | None
    ) -> None:
        self._graph, self._options, self._location = graph, options, location
        self._known: dict[Hashable, _Specialized] = {}
        self._guard = Guard()

    def __call__(self, *args: Any) -> list[Any]:
        signature = tuple((x.shape, x.stride()) if torch.is_tensor(x) else x for x in args)
        with self._guard.lock:
            if signature not in self._known:
                self._known[signature] = self._specialize(args)
        return self._known[signature](args)

    def _specialize(self, args: Sequence[Any]) -> _Specialized:
        for x in filter(torch.is_tensor, args):
            if x.device.type != "cpu":
                message = f"tinyiree takes tensors on the CPU, and one is on {x.device}"
                raise UnsupportedError(message, self._location)
        # Tracing once more turns every open size into a number.
        with torch.no_grad(), torch.autocast("cpu", enabled=False), preserve_node_meta():
            trace = make_fx(
                lambda *inputs: Interpreter(self._graph).run(*inputs),
                tracing_mode="fake",
                _allow_non_fake_inputs=True,
            )
            graph = trace(*(x.detach() if torch.is_tensor(x) else x for x in args))

        calls = list(all_calls(graph))
        draws = [node for node in calls if is_random(node)]
        for node in draws:
            if node.graph is not graph.graph or not _needs_only_shapes(node):
                message = f"the random numbers of {node.target} depend on the values in a tensor"
                raise UnsupportedError(message, locate(node, self._location))
        require_rules([node for node in calls if not is_random(node)], self._location)

        builder, inputs = Builder(self._location), graph.graph.find_nodes(op="placeholder")
        tensors = [node for node, x in zip(inputs, args) if torch.is_tensor(x)] + draws
        arguments = [Value(type_of(node.meta["val"]), node.name) for node in tensors]
        values = dict(zip(inputs, args))
        values.update((node, Tensor(builder, value)) for node, value in zip(tensors, arguments))
        Translator(builder, self._location, values).run(graph)
        bases = dict.fromkeys(map(_base, graph.graph.output_node().all_input_nodes))
        computed = [node for node in bases if node.op != "placeholder"]
        module = Module((main(builder, arguments, [values[node] for node in computed]),))
        return _Specialized(graph.graph, compile(module, **self._options), draws, computed)


def _is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.args[0])
    return getattr(node.target, "is_view", False) and len(node.all_input_nodes) == 1


def _base(node: Node) -> Node:
    return _base(node.args[0]) if _is_view(node) else node


def _needs_only_shapes(node: Node) -> bool:
    reads_values = name_of(node.target) in ("bernoulli", "bernoulli.Tensor")
    return _family(node.target) in DRAWS and not reads_values


def _draw(node: Node) -> torch.Tensor:
    def blank(operand: Node) -> torch.Tensor:
        example = operand.meta["val"]
        return torch.empty_strided(example.shape, example.stride(), dtype=example.dtype)

    args = map_arg(node.args, blank)
    if name_of(node.target) == "bernoulli.p":
        return args[0].bernoulli_(*args[1:])  # in the order of memory, as eager dropout does
    return node.target(*args, **node.kwargs)


def _like(example: Any, array: np.ndarray) -> Any:
    """With the strides that PyTorch expects, on which the views of it depend."""
    if not torch.is_tensor(example):
        return array.item()
    result, shape, strides = to_torch(array), example.shape, example.stride()
    if (result.stride(), 0) == (strides, example.storage_offset()):
        return result
    reach = sum((size - 1) * stride for size, stride in zip(shape, strides) if size)
    memory = torch.empty(example.storage_offset() + reach + 1, dtype=example.dtype)
    view = memory.as_strided(shape, strides, example.storage_offset())
    distinct = tuple(slice(None if stride else 1) for stride in strides)
    view[distinct] = result[distinct]
    return view
