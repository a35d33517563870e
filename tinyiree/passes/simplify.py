"""simplify: fold constants, apply algebraic identities, and share repeated work."""

from collections.abc import Hashable

import numpy as np

from tinyiree.interpreter import evaluate
from tinyiree.ir import Module, Operation, Value, remark, rewrite
from tinyiree.ir.builder import Results
from tinyiree.ir.constants import is_splat, stored
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.queries import VIEWS, combiner, named
from tinyiree.ir.rewriting import Rewriter
from tinyiree.passes.identities import apply_identities
from tinyiree.passes.moving_views import computed
from tinyiree.passes.narrow_weights import are_narrow_weights, recipe, weights_in

MOST_GROWTH = 4  # a folded constant may be this many times as large as its inputs
# A barrier exists to stop folding. The others are free as they are, and large once folded.
NEVER_FOLDED = named("constant optimization_barrier iota broadcast_in_dim tinyiree.windows")
SUMMARIES = named("reduce dot_general einsum")


def simplify(module: Module) -> Module:
    """Needs nothing. Leaves the same program, with no op that is constant, repeated or unused.

    Before:  %0 = stablehlo.add %two, %three        After:  %0 = stablehlo.constant dense<5>
             %1 = stablehlo.multiply %x, %0                 %1 = stablehlo.multiply %x, %0
             %2 = stablehlo.multiply %x, %0                 %3 = stablehlo.add %1, %1
             %3 = stablehlo.add %1, %2
    """
    seen: dict[Hashable, tuple[Value, ...]] = {}

    def rule(op: Operation, builder: Rewriter) -> Results | None:
        if (
            answer := fold(op, builder)
            or fold_recipes(op, builder)
            or apply_identities(op, builder)
        ):
            return answer
        # Each region has its own builder, so no value is shared with a place that cannot see it.
        if (key := fingerprint(op)) and seen.setdefault((builder, key), op.results) != op.results:
            if op.operands:
                remark(op, f"shared: {op.result} repeats {seen[builder, key][0]}")
            return seen[builder, key]
        return None

    return rewrite(module, rule, repeat=True)


def fold(op: Operation, builder: Rewriter) -> Results | None:
    """Folding is the interpreter applied to constants, so it has no meaning of its own."""
    arrays = [value.constant for value in op.operands if value.constant is not None]
    if not op.results or not op.operands or len(arrays) < len(op.inputs) or has_control_flow(op):
        return None
    if any(value.dtype.kind == "c" for value in op.results):
        return None  # kernels make complex numbers only from their two parts
    if op.name in VIEWS and is_splat(arrays[0]):
        return builder.like(op.result, arrays[0].flat[0])
    if is_elementwise(op) and all(map(is_splat, arrays)) and op.result.shape == arrays[0].shape:
        [element] = evaluate(op, [np.asarray(array.flat[0]) for array in arrays])
        return builder.like(op.result, element)
    if op.name in NEVER_FOLDED:
        return None
    have, make = sum(stored(array).size for array in arrays), sum(v.size for v in op.results)
    if max(make, *(array.size for array in arrays)) > MOST_GROWTH * have:
        remark(op, f"not folded: {op.result} would grow {have} stored elements to {make}")
        return None
    have, make = arrays[0].nbytes, op.result.tensor.nbytes
    if op.name == "stablehlo.convert" and make > have and are_narrow_weights(arrays[0]):
        remark(op, f"not folded: {op.result} would widen {have} bytes of weights to {make}")
        return None
    remark(op, f"folded: {op.result} depends only on constants")
    return [builder.constant(array) for array in evaluate(op, arrays)]


def fold_recipes(op: Operation, builder: Rewriter) -> Results | None:
    """Widened weights are no constant. What is small again, such as their sum, still folds."""
    if not op.results or not (is_elementwise(op) or op.name in SUMMARIES) or has_control_flow(op):
        return None
    steps = []
    for value in op.inputs:
        if not (ops := recipe(value)):
            return None
        steps += ops
    weights = weights_in(steps)
    if not weights or len(op.inputs) > len(op.operands) or op.result.dtype.kind == "c":
        return None
    if sum(value.tensor.nbytes for value in op.results) > max(x.nbytes for x in weights):
        return None
    largest = max(stored(x).size for x in weights)
    if any(step.name.endswith("barrier") or step.result.size > largest for step in steps):
        return None
    remark(op, f"folded: {op.result} depends only on constants")
    return [builder.constant(array) for array in evaluate(op, [*map(computed, op.operands)])]


def has_control_flow(op: Operation) -> bool:
    """Folding never runs a loop, which might not end."""
    return op.name in named("while func.call composite") or any(
        has_control_flow(inner) for region in op.regions for inner in region.operations
    )


def fingerprint(op: Operation) -> Hashable:
    """Equal for two ops that compute the same thing. None if that is too costly to tell."""
    if not op.results or op.name.startswith("stream."):
        return None
    types = tuple(result.type for result in op.results)
    if op.name == "stablehlo.constant":
        elements = stored(op["value"])
        return (types, elements.shape, elements.tobytes()) if elements.size <= 64 else None
    step = combiner(op) if op.name == "stablehlo.reduce" else None
    if op.regions and not step:
        return None
    return op.name, op.operands, types, step, repr(sorted(op.attributes.items()))
