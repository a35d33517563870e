"""Which values are *active*: they change when the variables change a little.

Only these get a gradient, so an op without a rule is refused only if it is in the way.
"""

from collections.abc import Iterable, Sequence

from tinyiree.ir import Operation, TensorType, Value
from tinyiree.ir.queries import named
from tinyiree.ir.types import kind

BRANCHES = named("if case")
# Their results are constant between jumps, so their slope is 0 wherever they have one.
STEPS = named("floor ceil round_nearest_even round_nearest_afz sign")


def is_inexact(value: Value) -> bool:
    return isinstance(value.type, TensorType) and kind(value.dtype) in "fc"


def mark_active(operations: Sequence[Operation], active: set[Value]) -> None:
    """Adds to `active` all that `operations` compute from it."""
    for op in operations:
        if op.name in BRANCHES:
            for branch in op.regions:
                mark_active(branch.operations, active)
                _pass_on(branch.results, op.results, active)
        elif op.name == "stablehlo.while":
            body, count = op.regions[1], -1
            _pass_on(op.operands, body.arguments, active)
            while count < len(active):  # each trip may bring activity to one more carried value
                count = len(active)
                mark_active(body.operations, active)
                _pass_on(body.results, body.arguments, active)
            _pass_on(body.arguments, op.results, active)
        elif sources := [value for value in op.inputs if value in active]:
            active.update(result for result in op.results if _follows(op, result, sources))


def _pass_on(sources: Iterable[Value], targets: Iterable[Value], active: set[Value]) -> None:
    active.update([target for source, target in zip(sources, targets) if source in active])


def _follows(op: Operation, result: Value, sources: Sequence[Value]) -> bool:
    if result.size == 0 or kind(result.dtype) == "b":
        return False
    if kind(result.dtype) in "iu":
        # An integer is a step function too, unless it holds the bits of a float. Those have no
        # gradient, but they stay active: to make a float of them again is refused, and not zero.
        return op.name == "stablehlo.bitcast_convert" or not all(map(is_inexact, sources))
    return op.name not in STEPS or kind(result.dtype) == "c"  # a complex sign is z / |z|
