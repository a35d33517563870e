"""The public checks. Students get this file, so that they can grade themselves."""

import numpy as np

from tinyiree.course.grading import (
    Assignment,
    Check,
    Example,
    Outcome,
    Random,
    Slot,
    Work,
    example,
    judge,
)
from tinyiree.ir import Module, TensorType


def product(random: Random, factor: float) -> Example:
    """A program that multiplies its argument by `factor`. All that varies comes from `random`."""
    type = TensorType((int(random.integers(2, 20)),), np.dtype(np.float32))
    return example([type], lambda builder, x: builder.op("multiply", x, factor), random)


def has_no_product(before: Module, after: Module) -> str | None:
    """The job of the pass. It returns a complaint, or None."""
    if any(op.name == "stablehlo.multiply" for op in after.walk()):
        return "a product with 2 is still there."
    return None


def check_sums(work: Work, random: Random) -> Outcome:
    return judge(work, [product(random, 2) for _ in range(5)], has_no_product)


ASSIGNMENT = Assignment(
    name="doubling",
    number=13,
    title="Adding in place of multiplying",
    slots=(Slot("doubling_pass", "simplify", replaces=False),),
    checks=(Check("Products become sums", 70, check_sums),),
)
