"""The backward pass: the chain rule, from the last op to the first.

The gradient of a value has that value's type. It is the sum of what each use of the value sends
back, and all uses come after the op that makes it, so the sum is complete when the walk gets there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from tinyiree.errors import UnsupportedError
from tinyiree.ir import Builder, Operation, Region, Value
from tinyiree.ir.builder import as_tuple
from tinyiree.ir.updating import updated
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.gradients.activity import BRANCHES, is_inexact, mark_active
from tinyiree.passes.gradients.registry import RULES, in_other_ops

Seeds = Sequence[tuple[Value, Value]]  # values, each with its gradient


def backpropagate(
    builder: Builder, operations: Sequence[Operation], seeds: Seeds, variables: Sequence[Value]
) -> list[Value]:
    """Builds the gradients of `variables`, from those in `seeds` of what `operations` compute."""
    walk = _Walk(builder, set(variables))
    walk.through(operations, seeds)
    return [walk.gradients.get(each) or builder.like(each, 0) for each in variables]


@dataclass
class _Walk:
    builder: Builder
    active: set[Value]
    gradients: dict[Value, Value] = field(default_factory=dict)  # one that is missing is zero

    def through(self, operations: Sequence[Operation], seeds: Seeds) -> None:
        mark_active(operations, self.active)
        for value, gradient in seeds:
            self.send(value, gradient)
        for op in reversed(operations):
            if any(result in self.gradients for result in op.results):
                self.builder.location = op.location
                if op.name in BRANCHES:
                    self.branches(op)
                elif not self.by_rule(op):
                    self.by_recipe(op)

    def wants(self, value: Value) -> bool:
        return value in self.active and is_inexact(value)

    def send(self, value: Value, gradient: Value) -> None:
        if self.wants(value):
            gradient = self.builder.convert(gradient, value.dtype)  # an op may widen its operands
            if value in self.gradients:
                gradient = self.builder.op("add", self.gradients[value], gradient)
            self.gradients[value] = gradient

    def seeds(self, op: Operation, twins: Sequence[Value]) -> Seeds:
        """The gradients of the op's results, for `twins` that compute the same."""
        pairs = zip(op.results, twins)
        return [(twin, self.gradients[each]) for each, twin in pairs if each in self.gradients]

    def by_rule(self, op: Operation) -> bool:
        if op.name not in RULES or len(op.results) > 1:
            return False
        values = (self.gradients[op.result], *op.operands)
        gradients = RULES[op.name](op, *(Tensor(self.builder, value) for value in values))
        if gradients is None:
            return False
        for position, value in enumerate(op.operands):
            if self.wants(value):
                if (gradient := gradients[position]) is None:
                    raise _refusal(op, f" with respect to its operand {position}")
                self.send(value, gradient.value)
        return True

    def by_recipe(self, op: Operation) -> None:
        if op.name == "stablehlo.while":
            error = _refusal(op, ": the backward pass would need the values of every trip")
            error.note = "write the trips out; in JAX, `scan` and `fori_loop` take unroll=True"
            raise error
        start = len(self.builder.operations)
        # The op stays in the program, and a region can stand in only one place.
        regions = tuple(map(self.builder.copy_region, op.regions))
        twin = updated(op, op.operands, regions)
        try:
            if (results := in_other_ops(twin, self.builder)) is not None:
                self.through(self.builder.operations[start:], self.seeds(op, as_tuple(results)))
                return
        except UnsupportedError as cause:
            error = _refusal(op)
            error.note = f"written in simpler ops, {cause.message}"
            raise error from None
        raise _refusal(op, " for this body" if op.regions else "")

    def branches(self, op: Operation) -> None:
        """The same branch is taken again. It computes its values anew, since they did not outlive
        it, and then the gradients of what it read from outside."""
        outside = [value for value in dict.fromkeys(op.inputs) if value in self.active]

        def backward(branch: Region, inner: Builder) -> list[Value]:
            results = inner.inline(branch, [])
            return backpropagate(inner, list(inner.operations), self.seeds(op, results), outside)

        if outside:
            regions = [self.builder.region([], partial(backward, each)) for each in op.regions]
            gradients = self.builder.ops(op.name, *op.operands, regions=regions)
            for value, gradient in zip(outside, gradients):
                self.send(value, gradient)


def _refusal(op: Operation, detail: str = "") -> UnsupportedError:
    return UnsupportedError(f"{op.name} has no gradient{detail}", op.location)
