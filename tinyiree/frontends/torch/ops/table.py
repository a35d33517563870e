"""The table from the name of an op to its rule.

    @rule("flip")
    def flip(call, x, axes):
        return shapes.flip(x, axes)

A rule takes the op's arguments in the order of its schema (`torch.ops.aten.flip.default._schema`).
If it takes fewer, the op is refused unless the rest are at their defaults, so none is ever ignored.

It returns a tensor or a list of them. The translator then converts each to the type that PyTorch
expects, and adds or drops axes of size 1. An op whose results are empty never gets to its rule.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch.fx.node import map_arg

from tinyiree.frontends.arrays.arithmetic import widened_type
from tinyiree.frontends.arrays.shapes import full
from tinyiree.frontends.torch.tensors import DTYPES, NUMBERS
from tinyiree.ir import Builder, TensorType
from tinyiree.passes.decompose.notation import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])
Number = Tensor | complex  # a Tensor if it is known only at run time


@dataclass(frozen=True)
class Call:
    """One use of an op, with the types of the results that PyTorch expects of it."""

    builder: Builder
    node: Any
    types: Sequence[TensorType | None]

    @property
    def type(self) -> TensorType:
        return next(type for type in self.types if type)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.type.shape

    @property
    def dtype(self) -> np.dtype:
        return self.type.dtype

    @property
    def operand_type(self) -> np.dtype:
        """What PyTorch promotes the first two operands to, as for a comparison."""
        examples = map_arg(self.node.args[:2], lambda node: node.meta["val"])
        examples = [NUMBERS[type(x)].type().item() if type(x) in NUMBERS else x for x in examples]
        return DTYPES[torch.result_type(examples[0], examples[-1])]

    def promoted(self, x: Tensor) -> Tensor:
        """In the result's type, as `dtype=` asks, and then in one that is wide enough to add in."""
        return x.astype(self.dtype).astype(widened_type(self.dtype))

    def tensor(self, x: Number, shape: Sequence[int] | None = None) -> Tensor:
        """A number or a tensor in the result's type, broadcast to its shape or to another."""
        shape = self.shape if shape is None else shape
        if isinstance(x, Tensor):
            return x.astype(self.dtype).broadcast(shape)
        return full(self.builder, shape, x, self.dtype)


@dataclass(frozen=True)
class Rule:
    function: Callable[..., Any]
    arity: int
    # It gets no `Call`, and its tensors come in one type.
    is_elementwise: bool = False
    # Floats of 16 bits come as f32, in which PyTorch computes too.
    widens: bool = False
    # A scalar comes as a vector of one, since PyTorch lets it have an axis 0.
    takes_axis: bool = False
    # The numbers, by their names in the schema, that may be a Tensor.
    run_time: Sequence[str] = ()


RULES: dict[str, Rule] = {}


def name_of(op: Any) -> str:
    """`add.Tensor` for aten.add.Tensor, `abs` for aten.abs.default, and `operator.add`."""
    if inspect.isroutine(op):
        return f"operator.{op.__name__}"
    return str(op).removeprefix("aten.").removesuffix(".default")


def rule(names: str, **traits: Any) -> Callable[[Function], Function]:
    """Makes a function the rule of the named ops. `traits` are fields of `Rule`."""

    def register(function: Function) -> Function:
        parameters = inspect.signature(function).parameters.values()
        arity = sum(each.kind != each.KEYWORD_ONLY for each in parameters)
        entry = Rule(function, arity - (not traits.get("is_elementwise")), **traits)
        RULES.update(dict.fromkeys(names.split(), entry))
        return function

    return register


def elementwise(names: str, widens: bool = True) -> Callable[[Function], Function]:
    return rule(names, is_elementwise=True, widens=widens)
