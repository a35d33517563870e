"""The two tables that say how to differentiate an op.

A *rule* gets an op with one result, the gradient `g` of that result, and the operands. It returns
the gradient of each operand in turn, and may leave out integers at the end:

    @gradient_of("multiply")
    def multiply(op, g, x, y):
        return g * y, g * x

In place of a gradient that it does not know, it gives None, which is refused if it is needed. If it
returns just None, or the op has no rule, then the op's *recipe* writes it in other ops, and those
are differentiated. An op without a recipe uses its decomposition as one.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from tinyiree.ir import Builder, Operation, Value
from tinyiree.ir.builder import Results
from tinyiree.ir.queries import named
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.decompose.registry import rules_for

Gradients = Sequence[Tensor | None] | None
Rule = TypeVar("Rule", bound=Callable[..., Gradients])
Recipe = Callable[[Operation, Builder], Results | None]

RULES: dict[str, Callable[..., Gradients]] = {}
RECIPES: dict[str, Recipe] = {}


def gradient_of(names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(named(names), rule))
        return rule

    return register


def recipe_for(names: str) -> Callable[[Recipe], Recipe]:
    def register(recipe: Recipe) -> Recipe:
        RECIPES.update(dict.fromkeys(named(names), recipe))
        return recipe

    return register


def in_other_ops(op: Operation, builder: Builder) -> Results | None:
    """Computes the op's results once more, by its recipe or else its decomposition."""
    recipes = [RECIPES[op.name]] if op.name in RECIPES else rules_for(op)
    answers = (recipe(op, builder) for recipe in recipes)
    return next((answer for answer in answers if answer is not None), None)


def unbroadcast(value: Value) -> Value:
    """The value that `value` repeats."""
    while broadcast := value.made_by("stablehlo.broadcast_in_dim"):
        value = broadcast.operands[0]
    return value
