"""Walks a model's nodes, and has each one's rule build its StableHLO.

As LiteRT does, the rules work out shapes from the arguments, and ignore those in the file.
"""

import inspect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tinyiree.errors import Error, UnsupportedError
from tinyiree.frontends.arrays.shapes import constant
from tinyiree.frontends.tflite.ops.table import (
    DECIDING_OPERAND,
    RULES,
    Call,
    Operand,
    refuse_if,
    require,
)
from tinyiree.frontends.tflite.quantization import zero_of
from tinyiree.frontends.tflite.records import ABSENT, Declaration, Graph, Model, Node
from tinyiree.frontends.tflite.variables import Variables
from tinyiree.ir import Builder, Function, Module, Region, TensorType, Value
from tinyiree.ir.constants import splat
from tinyiree.ir.globals import make_global
from tinyiree.ir.limits import MAX_NESTING, check_type
from tinyiree.ir.remarks import counted
from tinyiree.ir.rewriting import remove_dead_code
from tinyiree.ir.verifier import verify
from tinyiree.passes.decompose.notation import Tensor

MOST_ELEMENTS = 2**31 - 1  # in a tensor, since TFLite counts them in an int
MOST_USES = 16  # of each graph, on average: nested calls could otherwise multiply without end


def translate(model: Model, args: Sequence[Any]) -> Module:
    _require_rules(model)
    builder, translator = Builder(), Translator(model)
    try:
        arguments = _arguments(model.graphs[0], args)
        results = translator.run(0, builder, [Tensor(builder, each) for each in arguments])
    except Error as error:
        if error.location:
            raise
        raise type(error)(f"{model.file}: {error.message}") from None
    body = Region(arguments, tuple(builder.operations), tuple(x.value for x in results))
    state = [make_global(*pair, True, None) for pair in translator.variables.initial.items()]
    module = Module((*state, Function("main", remove_dead_code(body))))
    verify(module)
    return module


def _arguments(graph: Graph, args: Sequence[Any]) -> tuple[Value, ...]:
    """Without `args`, an open axis has the size that the file suggests, which is mostly 1."""
    inputs = [graph.tensors[number] for number in graph.inputs]
    if args and len(args) != len(inputs):
        raise Error(f"the model takes {counted(len(inputs), 'argument')}, but got {len(args)}")
    shapes = [tuple(np.shape(x)) for x in args] or [each.shape for each in inputs]
    arguments = []
    for number, (declared, shape) in enumerate(zip(inputs, shapes)):
        allowed = ["?" if n in declared.open_axes else x for n, x in enumerate(declared.shape)]
        if len(shape) != len(allowed) or any(x not in ("?", y) for x, y in zip(allowed, shape)):
            wanted = ", ".join(map(str, allowed))
            raise Error(f"{declared.name} must have the shape [{wanted}], not {list(shape)}")
        arguments.append(Value(TensorType(shape, declared.dtype), f"arg{number}"))
        check_type(arguments[-1].type)
    return tuple(arguments)


@dataclass
class Translator:
    model: Model
    variables: Variables = field(default_factory=Variables)
    _running: list[int] = field(default_factory=list)
    _uses: int = 0

    def run(self, graph: int, builder: Builder, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Builds one of the model's graphs, and gives its results."""
        graphs, self._uses = self.model.graphs, self._uses + 1
        require(0 <= graph < len(graphs), f"there is no graph {graph}")
        require(graph not in self._running, f"graph {graph} runs itself")
        is_tangled = len(self._running) > MAX_NESTING // 2 or self._uses > MOST_USES * len(graphs)
        refuse_if(is_tangled, "such deep nesting of graphs")
        expected = len(graphs[graph].inputs)
        require(len(inputs) == expected, f"graph {graph} takes {expected} tensors")
        self._running.append(graph)
        results = self._walk(graphs[graph], builder, inputs)
        self._running.pop()
        return results

    def _walk(self, graph: Graph, builder: Builder, inputs: Sequence[Tensor]) -> list[Tensor]:
        values: dict[int, Operand] = {}

        def define(number: int, x: Tensor) -> Operand:
            declared = graph.tensors[number]
            _require_support(declared)
            message = (
                f"the tensor {declared.name} is declared as {declared.dtype}, but is {x.dtype}"
            )
            require(x.dtype == declared.dtype, message)
            require(x.value.size <= MOST_ELEMENTS, f"{x.value.type} is too large for TFLite")
            values[number] = Operand(builder, x.value, declared)
            return values[number]

        def read(number: int) -> Operand:
            """A weight becomes a constant at its first use, so it has the location of its node."""
            declared = graph.tensors[number]
            if declared.is_variable and number not in graph.inputs:
                name = self.variables.of_tensor(declared)
                zeros = splat(zero_of(declared), declared.shape, declared.dtype)
                self.variables.initial.setdefault(name, zeros)
                return define(number, self.variables.load(builder, name))
            if number in values:
                return values[number]
            elements = np.empty(0, declared.dtype) if 0 in declared.shape else declared.elements
            _require_support(declared)
            if elements is None:
                raise Error(f"nothing gives the tensor {declared.name} a value")
            return define(number, constant(builder, elements).reshape(*declared.shape))

        outer = builder.location
        for number, x in zip(graph.inputs, inputs):
            define(number, x)
        for node in graph.nodes:
            builder.location = node.location
            try:
                operands = [None if number == ABSENT else read(number) for number in node.inputs]
                call = Call(builder, node, graph.tensors, self.variables, self.run)
                for number, x in zip(node.outputs, _apply(call, operands)):
                    define(number, x)
            except Error as error:
                error.location = error.location or node.location
                raise
        builder.location = outer
        return [read(number) for number in graph.outputs]


def _require_support(tensor: Declaration) -> None:
    refuse_if(tensor.lack, f"the tensor {tensor.name} has {tensor.lack}, which")


def _apply(call: Call, operands: Sequence[Operand | None]) -> list[Tensor]:
    op, position = call.node.op, DECIDING_OPERAND[call.node.op]
    deciding = operands[position] if position < len(operands) else None
    if deciding is None:
        function = next(iter(RULES[op].values()))
    elif deciding.kind in RULES[op]:
        function = RULES[op][deciding.kind]
    else:
        raise UnsupportedError(
            f"{op} of {deciding.kind} tensors ({deciding.dtype}) is not supported"
        )
    try:
        inspect.signature(function).bind(call, *operands)
    except TypeError:
        raise Error(f"{op} cannot have {len(operands)} operands") from None
    try:
        with np.errstate(all="ignore"):
            made = function(call, *operands)
    except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
        # The builder checks each op that a rule makes. This is for the rule's own sums on shapes.
        types = ", ".join(
            "none" if x is None else x.value.tensor.shape_and_element for x in operands
        )
        raise Error(f"its operands ({types}) and its options do not fit together") from error
    results = [made] if isinstance(made, Tensor) else list(made)
    expected = len(call.results)
    require(len(results) == expected, f"{op} has {len(results)} results, not {expected}")
    return results


def _reachable(model: Model) -> Iterator[Node]:
    numbers = [0]
    for number in numbers:
        for node in model.graphs[number].nodes:
            yield node
            called = [x for name, x in node.options.items() if name.endswith("subgraph_index")]
            numbers += [x for x in called if x not in numbers and 0 <= x < len(model.graphs)]


def _require_rules(model: Model) -> None:
    """One error lists every op that has no rule, so that the user need not find them one by one."""
    missing = defaultdict(list)
    for node in _reachable(model):
        if node.op not in RULES:
            missing[node.op].append(node.location)
    if missing:
        places = [location for locations in missing.values() for location in locations]
        error = UnsupportedError(f"there is no rule for {', '.join(missing)}", places[0])
        error.note = "\n      ".join(f"node {each.line} is {each.name}" for each in places)
        raise error
