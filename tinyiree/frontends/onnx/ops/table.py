"""The table of rules, and what a rule is given.

A rule takes the call, then the node's operands, then its attributes by name. A node with an
attribute that its rule does not name is refused. Many attributes became operands in some opset, so
one parameter serves for both: `integers_of` reads either.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from tinyiree.errors import Error
from tinyiree.frontends.arrays.checks import axis_of
from tinyiree.frontends.arrays.known import needed
from tinyiree.frontends.onnx.records import Graph, Node
from tinyiree.frontends.onnx.standard import NEWEST_OPSET
from tinyiree.ir import Builder
from tinyiree.ir.types import BF16, F16, F32
from tinyiree.passes.decompose.notation import Tensor

Item = Tensor | tuple[Tensor, ...] | None  # a tensor, a sequence of them, or an operand left out
Numbers = Tensor | Sequence[float] | float  # an operand, or the attribute that it once was
Rule = Callable[..., Any]  # gives an Item, or a list of them
Chosen = TypeVar("Chosen")
RULES: dict[str, Rule] = {}
ENDS: dict[str, int] = {}  # for each op, the first opset in which its rule is not used


@dataclass(frozen=True)
class Call:
    builder: Builder
    node: Node
    run_graph: Callable[[Graph, Builder, Sequence[Item]], list[Any]]


def rule(ops: str, widens: bool = False, before: int = NEWEST_OPSET + 1) -> Callable[[Rule], Rule]:
    """With `widens`, the rule sees floats of 16 bits as f32, and its results are rounded once.

    From the opset `before` on, the standard's own definition is used, if there is one.
    """

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops.split(), _widened(function) if widens else function))
        ENDS.update(dict.fromkeys(ops.split(), before))
        return function

    return register


def _widened(function: Rule) -> Rule:
    @wraps(function)
    def widened(call: Call, *operands: Any, **attributes: Any) -> Any:
        dtype = operands[0].dtype
        made = function(call, *(None if x is None else x.widened() for x in operands), **attributes)
        results = made if isinstance(made, list) else [made]
        return [x.astype(dtype) if x.dtype == F32 and dtype in (F16, BF16) else x for x in results]

    return widened


def choose(choices: Mapping[Any, Chosen], name: object, what: str) -> Chosen:
    if name not in choices:
        raise Error(f"{what} must be one of {', '.join(map(str, choices))}, not {name!r}")
    return choices[name]


def array_of(x: Numbers, what: str) -> np.ndarray:
    """The elements of what decides a shape. An argument that they need joins the signature."""
    return needed(x, what) if isinstance(x, Tensor) else np.asarray(x)


def integers_of(x: Numbers, what: str) -> list[int]:
    return array_of(x, what).ravel().tolist()


def number_of(x: Numbers, what: str) -> Any:
    return array_of(x, what).item()


def axes_of(x: Numbers | None, rank: int) -> list[int]:
    """Counted from the front. None stands for all."""
    axes = range(rank) if x is None else integers_of(x, "the axes")
    return [axis_of(axis, rank) for axis in axes]
