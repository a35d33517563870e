"""Turns a function of `tinyiree.tiles` into statements of the loop IR, by running it.

So `exp`, integer division and the others are the very formulas that a CPU's kernels use.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tinyiree.codegen.loops import Element, Register, Statement, constant
from tinyiree.codegen.nest import Nest
from tinyiree.ir.types import BOOL
from tinyiree.tiles import primitives

ARITHMETIC = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "and": "&", "or": "|", "xor": "^",
    "lshift": "<<", "rshift": ">>",
}  # fmt: skip
COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


@dataclass(frozen=True, eq=False)
class Traced:
    """Stands for a number, and notes what is done with it. Its operators are added below."""

    element: Element

    @property
    def dtype(self) -> np.dtype:
        return self.element.dtype


def _operator(symbol: str, reflected: bool = False) -> Callable[..., Traced]:
    return lambda *xs: primitives.emitter.get().compute(symbol, *(xs[::-1] if reflected else xs))


for _name, _symbol in (ARITHMETIC | COMPARISONS | {"neg": "-", "invert": "~"}).items():
    setattr(Traced, f"__{_name}__", _operator(_symbol))
for _name, _symbol in ARITHMETIC.items():
    setattr(Traced, f"__r{_name}__", _operator(_symbol, reflected=True))


class _Tracer:
    """Has a method for each function of `tiles/primitives.py`."""

    def __init__(self) -> None:
        self.nest = Nest(None)

    def __getattr__(self, primitive: str) -> Callable[..., Traced]:
        return partial(self.compute, primitive)

    def compute(self, function: str, *operands: Any) -> Traced:
        dtype = [x.dtype for x in operands if isinstance(x, Traced)][-1]  # plain numbers take this
        elements = [x.element if isinstance(x, Traced) else constant(x, dtype) for x in operands]
        result_type = BOOL if function in COMPARISONS.values() else dtype
        return Traced(self.nest.compute(function, *elements, dtype=result_type))

    def convert(self, x: Any, dtype: np.dtype) -> Traced:
        is_traced = isinstance(x, Traced)
        return Traced(self.nest.convert(x.element, dtype) if is_traced else constant(x, dtype))

    def ldexp(self, x: Traced, n: Traced) -> Traced:
        return primitives.ldexp.__wrapped__(x, n)  # type: ignore[attr-defined]

    def bitcast(self, x: Traced, element: primitives.Element) -> Traced:
        return Traced(self.nest.compute("bitcast", x.element, element.dtype, dtype=element.dtype))


def trace(
    function: Callable[..., Any], dtypes: Sequence[np.dtype], *settings: np.dtype
) -> tuple[list[Register], list[Statement], Element]:
    """The parameters, body and result. `settings` are further arguments that name a type."""
    names = inspect.signature(function).parameters
    parameters = [Register(name, dtype, (1, 1), 0) for name, dtype in zip(names, dtypes)]
    tracer = _Tracer()
    token = primitives.emitter.set(tracer)
    try:
        result = function(*map(Traced, parameters), *map(primitives.Element, settings))
    finally:
        primitives.emitter.reset(token)
    return parameters, tracer.nest.blocks[0].statements, result.element
