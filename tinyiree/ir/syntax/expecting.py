"""What a translation is, and the check with which most begin."""

from collections.abc import Callable, Sequence

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.builder import Builder
from tinyiree.ir.core import Operation, Value
from tinyiree.ir.syntax.source import brief

# It builds ops that mean the given one, and returns the results. None stands for the last op's.
Translation = Callable[[Operation, Builder], Sequence[Value] | None]


def expect(op: Operation, operands: int, results: int, *attributes: str) -> None:
    if (len(op.operands), len(op.results)) != (operands, results):
        raise Error(f"{op.name} takes {operands} operands and gives {results} results")
    for key in op.attributes:
        if key not in attributes:
            raise UnsupportedError(f"the attribute {brief(key)} of {op.name} is not supported")
