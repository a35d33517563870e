"""The table of ops. An entry holds an op's constraints and its meaning; `ops/` fills it in.

def _infer_reverse(op):
    require_dimensions("C3", "dimensions", op["dimensions"], op.operands[0].rank)
    return [op.operands[0].type]

@define("stablehlo.reverse", _infer_reverse, attributes={"dimensions": INTEGERS})
def reverse(op, operand):
    return np.flip(operand, op["dimensions"])
"""

import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, Protocol, TypeVar

import numpy as np

from tinyiree.errors import Error
from tinyiree.ir.core import Function, Module, Operation, Region
from tinyiree.ir.types import TensorType, Type

Meaning = TypeVar("Meaning", bound=Callable[..., Any])


@dataclass(frozen=True)
class Attribute:
    """What an attribute may hold, and what happens if it is left out."""

    description: str
    accepts: Callable[[Any], bool]
    required: bool = True
    default: Any = None  # a value, a function of the op, or None to leave the attribute out

    def optional(self, default: Any = None) -> "Attribute":
        return replace(self, required=False, default=default)


def list_of(element: Attribute, description: str) -> Attribute:
    return Attribute(description, lambda x: isinstance(x, tuple) and all(map(element.accepts, x)))


def one_of(*names: str) -> Attribute:
    return Attribute(f"one of {', '.join(names)}", lambda x: isinstance(x, str) and x in names)


ANYTHING = Attribute("anything", lambda x: True)
ARRAY = Attribute("a tensor of elements", lambda x: isinstance(x, np.ndarray))
BOOLEAN = Attribute("true or false", lambda x: isinstance(x, bool))
INTEGER = Attribute("an integer", lambda x: type(x) is int and -(2**63) <= x < 2**63)
NUMBER = Attribute("a number", lambda x: isinstance(x, float) or INTEGER.accepts(x))
STRING = Attribute("a string", lambda x: isinstance(x, str))
BOOLEANS = list_of(BOOLEAN, "a list of booleans")
INTEGERS = list_of(INTEGER, "a list of integers")
PAIRS = list_of(
    Attribute("a pair", lambda x: INTEGERS.accepts(x) and len(x) == 2), "a list of integer pairs"
)
FIELDS = list_of(
    Attribute("a field", lambda x: isinstance(x, tuple) and len(x) == 2 and isinstance(x[0], str)),
    "a struct: pairs of a name and a value",
)


class Frame(Protocol):
    """One call of a function, as the interpreter shows it to ops that run other code."""

    module: Module
    function: Function
    state: dict[str, Any]  # whatever ops want to keep until the call ends, such as an arena

    def run(self, region: Region, arguments: Sequence[Any]) -> list[Any]:
        """The results of a region of the current op."""

    def map(self, region: Region, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The results of a region on scalars, at every index of the (broadcast) arguments."""

    def call(self, name: str, arguments: Sequence[Any]) -> list[Any]:
        """The results of another function, which gets a frame of its own."""


@dataclass(frozen=True)
class Definition:
    name: str
    # Checks the op's constraints and returns the result types that it must have. What cannot be
    # inferred, such as the shape of a reshape, is read from the op's declared results.
    constraints: Callable[[Operation], Sequence[Type]]
    # The op's meaning in NumPy: `evaluate(op, *operands)` returns the result, or a *list* of
    # results, or None. It gets the operands themselves, and may write only to buffers.
    evaluate: Callable[..., Any]
    summary: str = ""
    operands: int | None = 1  # how many, or None if `constraints` decides
    regions: int | None = 0  # likewise
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    # The spec's number for the constraint that fixes the result types.
    result_rule: str = ""
    # Each element of the result depends only on the operands' elements at the same index.
    elementwise: bool = False
    # Operands may be tuples and buffers as well as tensors.
    any_operands: bool = False
    # The meaning is called as `evaluate(op, frame, *operands)`.
    uses_frame: bool = False
    # For a user's op: `decomposition(op, builder)` builds it from other ops. The rules for
    # tinyiree's own ops are in `passes/decompose/`.
    decomposition: Callable[..., Any] | None = None

    def infer(self, op: Operation) -> Sequence[Type]:
        """Checks all that can be checked about `op` alone, and returns its result types."""
        try:
            self._check_operands(op)
            _check_count("region", len(op.regions), self.regions)
            self._check_attributes(op)
            types = self.constraints(op)
            self._check_results(op, types)
        except Error as error:
            raise _about(op, error) from None
        return types

    def _check_operands(self, op: Operation) -> None:
        _check_count("operand", len(op.operands), self.operands)
        for operand in () if self.any_operands else op.operands:
            if type(operand.type) is not TensorType:
                raise Error(f"{operand} must be a tensor, not {operand.type}")

    def _check_attributes(self, op: Operation) -> None:
        for name, value in op.attributes.items():
            if name not in self.attributes:
                known = f"; it has {', '.join(self.attributes) or 'none'}"
                raise Error(f"unknown attribute {name}{suggestion(name, self.attributes) or known}")
            if not self.attributes[name].accepts(value):
                shown = reprlib.repr(list(value) if isinstance(value, tuple) else value)
                raise Error(f"{name} must be {self.attributes[name].description}, not {shown}")
        for name, attribute in self.attributes.items():
            if name not in op.attributes and (attribute.required or attribute.default is not None):
                raise Error(f"the attribute {name} ({attribute.description}) is missing")

    def _check_results(self, op: Operation, types: Sequence[Type]) -> None:
        declared = [result.type for result in op.results]
        if declared and declared != list(types):
            rule = f"({self.result_rule}) " if self.result_rule else ""
            right, wrong = (", ".join(map(str, side)) or "nothing" for side in (types, declared))
            raise Error(f"{rule}the result must be {right}, but is declared as {wrong}")


DEFINITIONS: dict[str, Definition] = {}
OTHER_NAMES = {
    **{"sub": "subtract", "mul": "multiply", "div": "divide", "neg": "negate", "pow": "power"},
    **{"exp": "exponential", "expm1": "exponential_minus_one", "log1p": "log_plus_one"},
    **{"max": "maximum", "min": "minimum", "sin": "sine", "cos": "cosine", "where": "select"},
    **{"matmul": "dot_general", "conv": "convolution", "concat": "concatenate", "sum": "reduce"},
}


def define(
    name: str, constraints: Callable[[Operation], Sequence[Type]], **details: Any
) -> Callable[[Meaning], Meaning]:
    """Makes the decorated function an op's meaning. `details` are fields of `Definition`."""

    def register(meaning: Meaning) -> Meaning:
        fields: dict[str, Any] = {"summary": " ".join((meaning.__doc__ or "").split()), **details}
        DEFINITIONS[name] = Definition(name, constraints, meaning, **fields)
        return meaning

    return register


def definition(name: str) -> Definition:
    if name not in DEFINITIONS:
        raise Error(f"unknown op {name}{nearest_op(name)}")
    return DEFINITIONS[name]


def nearest_op(name: str) -> str:
    """A `suggestion` that also knows what NumPy and PyTorch call some ops."""
    if usual := OTHER_NAMES.get(name.removeprefix("stablehlo.")):
        return f"; did you mean stablehlo.{usual}?"
    return suggestion(name, DEFINITIONS, 0.85)


def is_elementwise(op: Operation) -> bool:
    return definition(op.name).elementwise


def complete(op: Operation) -> Operation:
    """`op` with the attributes that were left out filled in."""
    entry = definition(op.name)
    missing = {
        name: attribute.default
        for name, attribute in entry.attributes.items()
        if attribute.default is not None and name not in op.attributes
    }
    try:
        for name, default in missing.items():
            if callable(default):
                entry._check_operands(op)
                missing[name] = default(op)
    except Error as error:
        raise _about(op, error) from None
    return replace(op, attributes={**op.attributes, **missing}) if missing else op


def suggestion(typo: str, names: Iterable[str], cutoff: float = 0.6) -> str:
    """The end of a message that proposes the nearest name, if one is near."""
    nearest = get_close_matches(typo, list(names), n=1, cutoff=cutoff)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def _check_count(noun: str, count: int, expected: int | None) -> None:
    if expected is not None and count != expected:
        raise Error(f"takes {expected} {noun}{'' if expected == 1 else 's'}, but has {count}")


def _about(op: Operation, error: Error) -> Error:
    about = type(error)(f"{op.name}: {error.message}", error.location or op.location)
    about.user_lines, about.mend = error.user_lines, error.mend
    return about
