"""The table of rules, and what a rule is given.

A rule is a function of the call and the node's operands, with None for one that is left out. An op
may have several, each for some kinds of tensor: ADD of floats is nothing like a quantized ADD.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tinyiree.frontends.tflite.records import Declaration, Node
from tinyiree.frontends.tflite.variables import Variables
from tinyiree.ir import Builder
from tinyiree.ir.types import kind
from tinyiree.passes.decompose.notation import Tensor

FLOAT, INTEGER, BOOLEAN, COMPLEX = "float", "integer", "boolean", "complex"
QUANTIZED, QUANTIZED_16 = "quantized", "16-bit quantized"
NUMBERS = FLOAT, INTEGER
ANY = FLOAT, INTEGER, BOOLEAN, COMPLEX, QUANTIZED, QUANTIZED_16


@dataclass(frozen=True, eq=False)
class Operand(Tensor):
    """A tensor that the file declares, so that it may have a scale and a zero point."""

    declared: Declaration

    @property
    def kind(self) -> str:
        if self.declared.quantization and self.dtype.itemsize <= 2:
            return QUANTIZED if self.dtype.itemsize == 1 else QUANTIZED_16
        return {"f": FLOAT, "b": BOOLEAN, "c": COMPLEX}.get(kind(self.dtype), INTEGER)


@dataclass(frozen=True)
class Call:
    builder: Builder
    node: Node
    tensors: Sequence[Declaration]  # all those of its graph
    variables: Variables
    run_graph: Callable[[int, Builder, Sequence[Tensor]], list[Tensor]]

    @property
    def results(self) -> list[Declaration]:
        return [self.tensors[number] for number in self.node.outputs]

    @property
    def result(self) -> Declaration:
        return self.results[0]

    def options(self, table: str) -> Mapping[str, Any]:
        """As in LiteRT, all are 0 if the node lacks that table."""
        is_there = self.node.options_table == f"{table}Options"
        return defaultdict(int, self.node.options if is_there else {})


Rule = Callable[..., Any]  # gives a Tensor, or a list of them
RULES: dict[str, dict[str, Rule]] = {}  # by op, and then by kind
DECIDING_OPERAND: dict[str, int] = {}


def rule(ops: str, *kinds: str, operand: int = 0) -> Callable[[Rule], Rule]:
    """The rule for `ops`, where that operand is of one of these kinds."""

    def register(function: Rule) -> Rule:
        for op in ops.split():
            RULES.setdefault(op, {}).update(dict.fromkeys(kinds or ANY, function))
            DECIDING_OPERAND[op] = operand
        return function

    return register
