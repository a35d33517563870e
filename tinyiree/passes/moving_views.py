"""Moving work past views, towards the memory that they read."""

from collections.abc import Callable, Sequence

import numpy as np

from tinyiree.interpreter import evaluate
from tinyiree.ir import Builder, Operation, TensorType, Value
from tinyiree.ir.queries import VIEWS, named
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.layout import DEEPEST_VIEW

REARRANGEMENTS = named("reshape transpose slice reverse")


def beneath_views(
    x: Tensor, change: Callable[[Tensor], Tensor], depth: int = DEEPEST_VIEW
) -> Tensor:
    """An elementwise `change(x)`, made before any views or padding, so that it joins the kernel
    that computes x."""
    op = x.value.made_by(*VIEWS, "stablehlo.pad") if depth else None
    if op is None:
        return change(x)
    first, *rest = (x.wrap(value) for value in op.operands)
    first = beneath_views(first, change, depth - 1)
    rest = [*map(change, rest)] if op.name == "stablehlo.pad" else rest
    return first.apply(op.name, *rest, type=TensorType(x.shape, first.dtype), **op.attributes)


def before_widening(x: Tensor, convert: Operation) -> Tensor:
    """x is a view of what `convert` makes. This is the same view of what it reads."""
    return beneath_views(x, lambda _: x.wrap(convert.operands[0]))


def viewed(builder: Builder, value: Value, views: Sequence[Operation]) -> Value:
    """`value` through each of the `views`, which were made for another value of its shape."""
    for view in views:
        type = TensorType(view.result.shape, value.dtype)
        value = builder.op(view.name, value, type=type, **view.attributes)
    return value


def computed(value: Value) -> np.ndarray:
    """The elements of a value that depends on no argument."""
    assert value.producer
    return evaluate(value.producer, [*map(computed, value.producer.operands)])[0]


def is_rearranged_constant(value: Value, depth: int = DEEPEST_VIEW) -> bool:
    op = value.made_by(*REARRANGEMENTS, "stablehlo.pad") if depth else None
    if op is None:
        return value.constant is not None
    return all(is_rearranged_constant(each, depth - 1) for each in op.operands)


def folded(builder: Builder, value: Value) -> Value:
    """Weights that a pass has rearranged as a constant again, for the next pass to know them by."""
    is_stale = value.constant is None and is_rearranged_constant(value)
    return builder.constant(computed(value)) if is_stale else value
