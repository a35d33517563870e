"""What is rewritten before the backward pass: calls, tuples, and two functions that frameworks
export as formulas whose values are right, but whose gradients would not be."""

from dataclasses import replace
from itertools import permutations

from tinyiree.ir import Builder, Function, Module, Operation, Value, rewrite
from tinyiree.ir.builder import Results
from tinyiree.ir.queries import named
from tinyiree.ir.types import TupleType, kind
from tinyiree.passes.decompose.notation import Tensor, where
from tinyiree.passes.gradients.registry import in_other_ops, unbroadcast
from tinyiree.passes.identities import splat_element
from tinyiree.passes.inline import inline
from tinyiree.passes.quantized import lower_quantized


def prepare(module: Module, entry: Function) -> Module:
    """Leaves `entry` as the only public function, with the same results."""
    functions = (replace(each, public=each is entry) for each in module.functions)
    module = rewrite(lower_quantized(inline(Module(tuple(functions)))), untuple, repeat=True)
    return rewrite(module, lambda op, builder: logistic(op, builder) or logaddexp(op, builder))


def untuple(op: Operation, builder: Builder) -> Results | None:
    """Lets tensors go around tuples, so that a gradient is always a tensor."""
    has_tuple = any(isinstance(value.type, TupleType) for value in (*op.operands, *op.results))
    return in_other_ops(op, builder) if has_tuple else None


def logistic(op: Operation, builder: Builder) -> Value | None:
    """Makes one op of `1 / (1 + exp(-x))`. Far below 0 the `exp` overflows, and op by op the slope
    would be 0 * inf, which is NaN."""
    if op.name != "stablehlo.divide" or not (add := op.operands[1].made_by("stablehlo.add")):
        return None
    power = add.operands[1].made_by("stablehlo.exponential")
    negate = power and power.operands[0].made_by("stablehlo.negate")
    ones = (splat_element(unbroadcast(each.operands[0])) for each in (op, add))
    if negate and kind(op.result.dtype) == "f" and all(one == 1 for one in ones):
        return builder.op("logistic", negate.operands[0])
    return None


def logaddexp(op: Operation, builder: Builder) -> Value | None:
    """Mends `max(a, b) + log1p(exp(-|a - b|))`, as in `softplus`, and `min(a, b) - log1p(...)`.

    Each is smooth, since its two kinks at a = b cancel. But there `maximum` takes the mean of its
    slopes and `abs` the right-hand one, so softplus would have the slope 0 at 0, and not 1/2.
    A `select` takes the same side as `abs`.
    """
    partner = {"stablehlo.add": "maximum", "stablehlo.subtract": "minimum"}.get(op.name)
    if not (partner and (extremum := op.operands[0].made_by(f"stablehlo.{partner}"))):
        return None
    term, steps = op.operands[1], set()
    while step := term.made_by(*named("log_plus_one exponential exp2 negate multiply")):
        term = step.operands[-1]  # in base 2, the formula has constant factors too
        steps.add(step.name)
    if "stablehlo.log_plus_one" not in steps or not (size := term.made_by("stablehlo.abs")):
        return None
    for a, b in permutations(Tensor(builder, each) for each in extremum.operands):
        if _is_difference(size.operands[0], a.value, b.value):
            chosen = where(a >= b, a, b) if partner == "maximum" else where(a >= b, b, a)
            return builder.op(op.name, chosen.value, op.operands[1])
    return None


def _is_difference(value: Value, a: Value, b: Value) -> bool:
    if value is a:
        return splat_element(unbroadcast(b)) == 0
    step = value.made_by("stablehlo.subtract")
    return step is not None and [*map(unbroadcast, step.operands)] == [*map(unbroadcast, (a, b))]
