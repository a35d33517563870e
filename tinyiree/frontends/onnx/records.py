"""A model as plain records. Nodes refer to tensors by name, and "" stands for one left out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tinyiree.errors import Location
from tinyiree.ir.signatures import Parameter


@dataclass(frozen=True)
class Reference:
    """In the body of a function, an attribute that the caller gives."""

    name: str
    default: Any


@dataclass(frozen=True)
class Node:
    op: str  # with its domain in front, unless that is the standard's
    version: int  # the opset in which the standard last changed the op, or 0 if it has no such op
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]  # numbers, texts, lists, arrays and graphs; defaults too
    location: Location | None  # None inside one of the standard's functions


@dataclass(frozen=True)
class Graph:
    """The model itself, a branch, or the body of a loop or of a function."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    nodes: tuple[Node, ...]
    weights: Mapping[str, np.ndarray] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)  # of a function's attributes

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for attribute in node.attributes.values():
                if isinstance(attribute, Graph):
                    yield from attribute.walk()


@dataclass(frozen=True)
class File:
    name: str
    parameters: tuple[Parameter, ...]
    graph: Graph
    functions: Mapping[str, Graph]  # the model's own, by the `op` of a node that calls one
    other_files: tuple[Path, ...]
