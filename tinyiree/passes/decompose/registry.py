"""The tables of decompositions, and the decorators that fill them.

A decomposition may build any op, core or not: what it builds is decomposed in its turn.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from tinyiree.ir import Builder, Operation, Value
from tinyiree.ir.builder import Results
from tinyiree.ir.definitions import definition
from tinyiree.ir.types import ELEMENT_NAMES, F32, TensorType, kind
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.target import current

Rule = Callable[[Operation, Builder], Results | None]
Formula = TypeVar("Formula", bound=Callable[..., Tensor])

# An op's rules are tried in turn until one answers. Those for complex numbers go first.
RULES: dict[str, list[Rule]] = defaultdict(list)
COMPLEX_RULES: dict[str, list[Rule]] = defaultdict(list)


def rules_for(op: Operation) -> list[Rule]:
    if own := definition(op.name).decomposition:
        return [own]
    on_complex = any(map(is_complex, (*op.operands, *op.results)))
    return [*(COMPLEX_RULES.get(op.name, []) if on_complex else []), *RULES.get(op.name, [])]


def decomposes(*names: str, on_complex: bool = False) -> Callable[[Rule], Rule]:
    """Registers `rule(op, builder)`, which returns the op's replacement, or None to keep it."""

    def register(rule: Rule) -> Rule:
        for name in names:
            full_name = name if "." in name else f"stablehlo.{name}"
            (COMPLEX_RULES if on_complex else RULES)[full_name].append(rule)
        return rule

    return register


def formula(
    name: str, *, at_least: np.dtype | None = F32, on_complex: bool = False
) -> Callable[[Formula], Formula]:
    """Registers a function from an op's operands to its result.

    Floats that are narrower than `at_least` are widened first, and the result is rounded once.
    On a target without that type, they are widened to f32.
    """

    def register(function: Formula) -> Formula:
        @decomposes(name, on_complex=on_complex)
        def rule(op: Operation, builder: Builder) -> Value:
            inputs = operands(op, builder)
            if at_least is not None:
                is_missing = ELEMENT_NAMES[at_least] in current().missing_types
                inputs = [each.widened(F32 if is_missing else at_least) for each in inputs]
            return function(*inputs).astype(op.result.dtype).value

        return function

    return register


def complex_formula(name: str) -> Callable[[Formula], Formula]:
    return formula(name, on_complex=True)


def operands(op: Operation, builder: Builder) -> list[Tensor]:
    return [Tensor(builder, value) for value in op.operands]


def is_complex(value: Value) -> bool:
    return isinstance(value.type, TensorType) and kind(value.dtype) == "c"
