"""What is written in a text, before names and types are looked up.

Names and types are still Lark's tokens here: strings that know their kind and their offset.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from lark import Token


class TupleSyntax(NamedTuple):
    elements: list["TypeSyntax"]
    depth: int = 1


TypeSyntax = Token | TupleSyntax


@dataclass(frozen=True, slots=True)
class Span:
    """The place of a constant's text, which is too large to be copied around."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Dense:
    span: Span
    type: TypeSyntax
    is_number: bool = False  # written as `1.5 : f32`


@dataclass(frozen=True, slots=True)
class Signature:
    inputs: list[TypeSyntax]
    outputs: list[TypeSyntax] | None  # None if there is no arrow


class Parameter(NamedTuple):
    name: Token | None
    type: TypeSyntax


class Clause(NamedTuple):
    """A part of a pretty form that is more than one token, such as `dims = [1, 0]`."""

    type: str  # the name of its rule in the grammar
    value: Any


@dataclass(slots=True)
class Block:
    parameters: list[Parameter]
    statements: list["OpSyntax"]
    end: int  # the offset of the closing brace


@dataclass(slots=True)
class OpSyntax:
    """An op in generic form. As in MLIR, a module, a function and a `return` are ops too."""

    name: str
    start: int
    results: list[tuple[Token, int]] = field(default_factory=list)  # %0:2 is (%0, 2)
    operands: list[Token] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    regions: list[Block] = field(default_factory=list)
    signature: Signature = Signature([], [])
    clauses: list[Any] | None = None  # those of a pretty form, until pretty.py has read them


@dataclass
class Document:
    statements: list[OpSyntax]
    aliases: dict[str, Any]
    resources: dict[str, Span | np.ndarray]  # a saved program has its arrays beside the text
    has_several_devices: bool = False  # by its module's attributes
