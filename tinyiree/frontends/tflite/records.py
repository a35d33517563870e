"""A model as plain records. Nodes and graphs refer to a graph's tensors by number."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinyiree.errors import Location

ABSENT = -1  # in place of an optional operand


@dataclass(frozen=True)
class Quantization:
    """Each array is a scalar, or has one element for each place along `axis`."""

    scales: np.ndarray
    zero_points: np.ndarray
    axis: int


@dataclass(frozen=True)
class Declaration:
    """What the file says of a tensor."""

    name: str
    shape: tuple[int, ...]
    open_axes: tuple[int, ...]  # those whose size the caller may choose
    dtype: np.dtype
    quantization: Quantization | None
    elements: np.ndarray | None
    is_variable: bool
    lack: str  # what tinyiree would need in order to hold it, if anything


@dataclass(frozen=True)
class Node:
    op: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    intermediates: tuple[int, ...]  # tensors that only carry scales
    options_table: str
    options: Mapping[str, Any]
    location: Location


@dataclass(frozen=True)
class Graph:
    tensors: tuple[Declaration, ...]
    nodes: tuple[Node, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True)
class Model:
    graphs: tuple[Graph, ...]  # the first is the model, and the others its branches and loops
    file: str
