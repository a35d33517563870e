"""Recognizing a mask that hides all keys after some position, as a causal one or a cache's does.

The kernel can stop there. The mask itself is still applied, so the position may be too late.
"""

import numpy as np

from tinyiree.ir import Builder, Operation, TensorType, Value
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.types import kind
from tinyiree.passes.attention.scores import DEEPEST, SPREADS, Scores, is_cheap
from tinyiree.passes.attention.softmaxes import keeps_rows
from tinyiree.passes.identities import splat_element
from tinyiree.passes.moving_views import viewed

SWALLOWS_ANY_SCORE = -1e30  # to add this is to replace the score by it

Views = list[Operation]


def last_key(builder: Builder, scores: Scores) -> tuple[Value, float] | None:
    """The last key that each row may see, and the score that those after it get."""
    (value, views), highest = beneath_spreads(scores.value), 0.0
    if add := value.made_by("stablehlo.add"):
        masks = [each for each in add.operands if each.producer not in scores.operations]
        (value, views), highest = beneath_spreads((masks or [value])[0]), SWALLOWS_ANY_SCORE
    if not (select := value.made_by("stablehlo.select")):
        return None
    condition, if_true, if_false = select.operands
    for is_seen, masked in (True, if_false), (False, if_true):
        score = splat_element(beneath_spreads(masked)[0])
        found = bound_in(condition, is_seen, views, DEEPEST)
        if found and score is not None and score < highest:
            bounds = first_column(builder, *found, DEEPEST)
            return builder.reshape(bounds, scores.shape[:-1]), float(score)
    return None


def beneath_spreads(value: Value) -> tuple[Value, Views]:
    """What lies behind broadcasts and reshapes that keep the keys last, and those."""
    views: Views = []
    while (op := value.made_by(*SPREADS)) and len(views) < DEEPEST:
        last = op.attributes.get("broadcast_dimensions", (value.rank - 1,))[-1:]
        if op.operands[0].size > 1 and not (keeps_rows(op) and last == (value.rank - 1,)):
            break
        value, views = op.operands[0], [op, *views]
    return value, views


def bound_in(
    condition: Value, is_seen: bool, outer: Views, depth: int
) -> tuple[Value, Views] | None:
    """A bound such that `condition` equals `is_seen` for no key past it, and its views."""
    condition, views = beneath_spreads(condition)
    op, views = condition.producer, views + outer
    if not op or not depth or condition.size == 1:
        return None
    if op.name == "stablehlo.not":
        return bound_in(op.operands[0], not is_seen, views, depth - 1)
    if op.name == "stablehlo.select" and splat_element(op.operands[2]) == (not is_seen):
        return bound_in(op.operands[0], True, views, depth - 1)  # as JAX writes `tril`
    if op.name == ("stablehlo.and" if is_seen else "stablehlo.or"):
        bounds = (bound_in(each, is_seen, views, depth // 2) for each in op.operands)
        return next(filter(None, bounds), None)
    if op.name != "stablehlo.compare" or kind(op.operands[0].dtype) != "i":
        return None
    if (direction := op["comparison_direction"]) in ("EQ", "NE"):
        return None
    keys, bound = op.operands[:: 1 if direction.startswith("L") == is_seen else -1]
    return (bound, views) if counts_keys(keys) and not varies(bound, DEEPEST) else None


def counts_keys(value: Value) -> bool:
    (inner, _), count = beneath_spreads(value), value.shape[-1]
    if inner.shape[-1:] != (count,) or count > np.iinfo(value.dtype).max:
        return False
    if iota := inner.made_by("stablehlo.iota"):
        return iota["iota_dimension"] == inner.rank - 1
    return inner.constant is not None and bool((inner.constant == np.arange(count)).all())


def varies(value: Value, depth: int) -> bool:
    """Whether it may differ from one key to the next."""
    value, _ = beneath_spreads(value)
    if value.size == 1 or splat_element(value) is not None:
        return False
    if not (op := value.producer) or not depth:
        return True
    if op.name == "stablehlo.iota":
        return op["iota_dimension"] == value.rank - 1
    if op.name == "stablehlo.broadcast_in_dim":
        pairs = zip(op["broadcast_dimensions"], op.operands[0].shape)
        return any(d == value.rank - 1 and size > 1 for d, size in pairs)
    return not is_elementwise(op) or any(varies(each, depth // 2) for each in op.operands)


def first_column(builder: Builder, value: Value, views: Views, depth: int) -> Value:
    """What `value` holds for the first key, computed without the others."""
    op = value.producer
    if op and depth and is_cheap(op):
        operands = [first_column(builder, each, views, depth // 2) for each in op.operands]
        type = TensorType(operands[0].shape, value.dtype)
        return builder.op(op.name, *operands, type=type, **op.attributes)
    whole = viewed(builder, value, views)
    return builder.slice(whole, [0] * whole.rank, [*whole.shape[:-1], 1])
