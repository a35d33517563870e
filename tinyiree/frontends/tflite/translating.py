"""Walks a model's nodes, and has each one's rule build its StableHLO.

As LiteRT does, the rules work out shapes from the arguments, and ignore those in the file.
"""

import inspect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tinyiree.errors import Error, UnsupportedError
from tinyiree.frontends.arrays.checks import refuse_if, require
from tinyiree.frontends.arrays.known import importing_for
from tinyiree.frontends.arrays.shapes import constant
from tinyiree.frontends.tflite.ops.table import DECIDING_OPERAND, RULES, Call, Operand
from tinyiree.frontends.tflite.quantization import zero_of
from tinyiree.frontends.tflite.records import ABSENT, Declaration, Graph, Model, Node
from tinyiree.frontends.tflite.variables import Variables
from tinyiree.ir import Builder, Function, Module, Region, TensorType, signatures
from tinyiree.ir.constants import splat
from tinyiree.ir.globals import make_global
from tinyiree.ir.limits import MAX_NESTING, check_type
from tinyiree.ir.rewriting import remove_dead_code
from tinyiree.ir.verifier import verify
from tinyiree.passes.decompose.notation import Tensor

MOST_ELEMENTS = 2**31 - 1  # in a tensor, since TFLite counts them in an int
MOST_REPEATS = 10_000  # nodes that are built once more, as loops are written out


def prepare(model: Model) -> signatures.Model:
    _require_rules(model)
    graph = model.graphs[0]
    parameters = tuple(_parameter(graph.tensors[number]) for number in graph.inputs)
    return signatures.Model(parameters, partial(translate, model))


def _parameter(declared: Declaration) -> signatures.Parameter:
    """Without a call, an open axis has the size that the file suggests, which is mostly 1."""
    shape = tuple("?" if n in declared.open_axes else x for n, x in enumerate(declared.shape))
    return signatures.Parameter(declared.name, declared.dtype, shape, declared.shape)


def translate(model: Model, given: signatures.Arguments) -> Module:
    builder, translator = Builder(), Translator(model)
    try:
        with importing_for(given) as arguments:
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


@dataclass
class Translator:
    model: Model
    variables: Variables = field(default_factory=Variables)
    _running: list[int] = field(default_factory=list)
    _seen: set[int] = field(default_factory=set)
    _repeats: int = 0

    def run(self, number: int, builder: Builder, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Builds one of the model's graphs, and gives its results."""
        require(0 <= number < len(self.model.graphs), f"there is no graph {number}")
        require(number not in self._running, f"graph {number} runs itself")
        refuse_if(len(self._running) > MAX_NESTING // 2, "such deep nesting of graphs")
        graph, outer = self.model.graphs[number], builder.location
        require(
            len(inputs) == len(graph.inputs), f"graph {number} takes {len(graph.inputs)} tensors"
        )
        self._repeats += max(len(graph.nodes), 1) * (number in self._seen)
        refuse_if(self._repeats > MOST_REPEATS, f"writing out more than {MOST_REPEATS:,} nodes")
        self._seen.add(number)

        scope = _Scope(graph, builder, self.variables)
        for pair in zip(graph.inputs, inputs):
            scope.define(*pair)
        self._running.append(number)
        try:
            for node in graph.nodes:
                builder.location = node.location
                operands = [None if each == ABSENT else scope.read(each) for each in node.inputs]
                call = Call(builder, node, graph.tensors, self.variables, self.run)
                for pair in zip(node.outputs, _apply(call, operands)):
                    scope.write(*pair)
        except Error as error:
            error.location = error.location or builder.location
            raise
        finally:
            builder.location = outer
            self._running.pop()
        return [scope.read(each) for each in graph.outputs]


@dataclass
class _Scope:
    """What each of a graph's tensors has become."""

    graph: Graph
    builder: Builder
    variables: Variables
    values: dict[int, Operand] = field(default_factory=dict)

    def define(self, number: int, x: Tensor) -> Operand:
        declared = self.graph.tensors[number]
        _require_support(declared)
        if x.dtype != declared.dtype:
            raise Error(f"{declared.name} is declared as {declared.dtype}, but is {x.dtype}")
        if x.value.size > MOST_ELEMENTS:
            raise Error(f"{x.value.type} is too large for TFLite")
        self.values[number] = Operand(self.builder, x.value, declared)
        return self.values[number]

    def write(self, number: int, x: Tensor) -> None:
        if self.define(number, x).declared.is_variable:
            self.variables.store(x, self._global(number))

    def read(self, number: int) -> Operand:
        """A weight becomes a constant at its first use, so it has the location of its node."""
        declared = self.graph.tensors[number]
        if declared.is_variable and number not in self.graph.inputs:
            return self.define(number, self.variables.load(self.builder, self._global(number)))
        if number in self.values:
            return self.values[number]
        _require_support(declared)
        elements = np.empty(0, declared.dtype) if 0 in declared.shape else declared.elements
        if elements is None:
            raise Error(f"nothing gives the tensor {declared.name} a value")
        return self.define(number, constant(self.builder, elements).reshape(*declared.shape))

    def _global(self, number: int) -> str:
        """A variable tensor starts as zeros."""
        declared = self.graph.tensors[number]
        name = self.variables.of_tensor(declared)
        check_type(TensorType(declared.shape, declared.dtype))
        zeros = splat(zero_of(declared), declared.shape, declared.dtype)
        self.variables.initial.setdefault(name, zeros)
        return name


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
