"""The exercises of notebooks 4 to 6, on passes, and of notebook 11, on their faults."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from tinyiree.course.exercises.checks import (
    after,
    changed_results,
    checks,
    count,
    difference,
    first,
    is_close,
    normal,
    on_cases,
    program,
    shown,
)
from tinyiree.course.grading.programs import convolution
from tinyiree.interpreter import interpret
from tinyiree.ir import Builder, Operation, Value
from tinyiree.ir.parser import parse
from tinyiree.ir.types import ELEMENT_TYPES
from tinyiree.passes.pipeline import Pass, Pipeline, default_pipeline


@checks("4.1")
def breaks_maximum(numbers: Sequence[float]) -> str | None:
    """a list of three numbers."""
    x = np.asarray(numbers, np.float32).reshape(3)
    right, got = np.maximum(x, 0), np.where(x > 0, x, 0)
    return f"Both give {shown(got)}. Which floats compare oddly?" if is_close(got, right) else None


@checks("4.2")
def cancel_differences(function: Pass) -> str | None:
    """a pass."""

    def fill(name: str, second: int, builder: Builder, *xs: Value) -> Value:
        return builder.op(name, xs[0], xs[second])

    for element in "i32", "f32", "ui8", "i64", "f16", "bf16", "f64", "complex<f32>":
        dtype = ELEMENT_TYPES[element]
        is_integer = dtype.kind in "iu"
        x, y = np.array([[1, 2 if is_integer else np.inf], [5, 3]]).astype(dtype)
        for spelling, name, second in (
            ("x - x", "subtract", 0),
            ("x - y", "subtract", 1),
            ("x + x", "add", 0),
        ):
            before = program(partial(fill, name, second), [2], [2], dtype=dtype)
            changed, case = (
                after(function, before),
                f"For {spelling} in {element}, with x = {shown(x)}",
            )
            if complaint := changed_results(case, before, changed, x, y):
                return complaint
            if is_integer and spelling == "x - x" and count(changed, "subtract"):
                return f"For x - x in {element}, the subtraction is still there."
    return None


@checks("4.3")
def merge_exponentials(function: Pass) -> str | None:
    """a pass."""

    def fill(name: str, others: Callable[..., Any], builder: Builder, *xs: Value) -> list[Value]:
        p, q = (builder.op("exponential", x) for x in xs)
        return [builder.op(name, p, q), *others(builder, p, q)]

    cases: dict[str, tuple[str, Callable[..., Any], int]] = {
        "p * q": ("multiply", lambda b, p, q: [], 1),
        "p * q, p and q": ("multiply", lambda b, p, q: [p, q], 2),
        "p * q and p + q": ("multiply", lambda b, p, q: [b.op("add", p, q)], 2),
        "p + q": ("add", lambda b, p, q: [], 2),
    }
    for spelling, (name, others, fewest) in cases.items():
        before = program(partial(fill, name, others), [], [])
        changed, case = after(function, before), f"With p = exp(a) and q = exp(b), for {spelling}"
        if complaint := changed_results(case, before, changed, 0.5, 2):
            return complaint
        if (left := count(changed, "exponential")) > fewest:
            return f"{case}, it leaves {left} exponentials where {fewest} would do."
    return None


@checks("5.1")
def windows_along(function: Callable[..., int]) -> str | None:
    """a function of the size, the window, the stride and the two paddings."""
    right: dict[tuple[Any, ...], Any] = {}
    for case in product([7, 8, 24], [3, 1, 4], [1, 2, 3], [0, 1], [0, 2]):
        size, window, stride, low, high = case
        right[case] = sum(start + window <= size + high for start in range(-low, size + 9, stride))
    return on_cases(function, right)


@checks("5.2")
def without_groups(multiplications: Callable[[Operation], int]) -> str | None:
    """a function that takes a convolution, and returns a number."""
    for groups in 1, 2, 6:
        fill = partial(convolution, feature_group_count=groups)
        [op] = program(fill, [1, 7, 6, 6], [3, 2, 6 // groups, 12]).walk()
        case = f"For a 3x2 window from 6 to 12 features in {groups} groups, at 5x5 places"
        if complaint := difference(case, multiplications(op), 5 * 5 * 3 * 2 * 6 * 12):
            return complaint
    return None


@checks("5.3")
def stops_a_transpose(text: str) -> str | None:
    """the text that `three_layers` makes."""
    left = count(default_pipeline().until("sink-transposes").run(parse(text)), "transpose")
    return None if left >= 9 else f"Only {left} of the nine transposes stay."


@checks("5.4")
def commutes_with_pad(names: Collection[str]) -> str | None:
    """a list of some of the names "tanh", "exp" and "relu"."""
    chosen = {name.lower() for name in names}
    if not chosen <= {"tanh", "exp", "relu"}:
        raise ValueError(names)
    if "exp" in chosen:
        return "Compare the borders of pad(exp(x)) and exp(pad(x))."
    return None if len(chosen) == 2 else "It is right for more of them."


@checks("6.1")
def count_dispatches(guesses: Sequence[int]) -> str | None:
    """a list of four numbers."""
    wrong = [
        n for n, pair in enumerate(zip(guesses, [1, 2, 1, 2], strict=True)) if len({*pair}) > 1
    ]
    return f"Look again at puzzles[{wrong[0]}], or ask `explain`." if wrong else None


@checks("6.2")
def traffic(function: Callable[[str, Pipeline], int]) -> str | None:
    """a function of a program's text and a pipeline."""
    fusing = default_pipeline()

    def fill(builder: Builder, x: Value, y: Value) -> Value:
        return builder.op("tanh", builder.op("add", x, y))

    for element, size in ("f32", 4), ("f64", 8):
        text = str(program(fill, [100], [100], dtype=ELEMENT_TYPES[element]))
        case = f"For tanh(x + y) on 100 {element}"
        if complaint := first(
            difference(f"{case}, fused", function(text, fusing), 300 * size),
            difference(
                f"{case}, unfused", function(text, fusing.without("form-dispatches")), 500 * size
            ),
        ):
            return complaint
    return None


@checks("6.3")
def flipped_softmax(text: str) -> str | None:
    """the text of a program."""
    x, module = normal(64, 64), parse(text)
    if not is_close(interpret(module, x), np.exp(x) / np.exp(x).sum(axis=0), rtol=1e-4):
        return "This is not the softmax over the columns of %x."
    if any(op.name == "stablehlo.reduce" and op["dimensions"] != (1,) for op in module.walk()):
        return "The result is right, but its sums must run along rows."
    return None


@checks("11.1")
def merge_slices(function: Pass) -> str | None:
    """a pass."""

    def fill(cuts: Sequence[tuple[int, int]], builder: Builder, x: Value) -> Value:
        for start, stride in cuts:
            edges = {"start_indices": [start, 0], "limit_indices": x.shape}
            x = builder.op("slice", x, type=None, strides=[stride, 1], **edges)
        return x

    for cuts in product([(0, 1), (3, 1), (0, 2), (1, 3)], [(0, 1), (2, 1), (1, 2)]):
        before = program(partial(fill, cuts), [24, 1])
        changed = after(function, before)
        case = "For x" + "".join(f"[{start}::{stride}]" for start, stride in cuts)
        if complaint := changed_results(case, before, changed, np.arange(24, dtype="f4")[:, None]):
            return f"{complaint} Here x counts from 0."
        if count(changed, "slice") > 1:
            return f"{case}, the results are right, but there are still two slices."
    return None


@checks("11.2")
def wraps_around(numbers: Sequence[int]) -> str | None:
    """a list of three integers that fit an i32: x, y and c."""
    x, y, c = (np.array([int(each)], np.int32) for each in numbers)
    is_shown = (x + c > y + c) != (x > y)
    return None if is_shown else f"x + c is {(x + c)[0]} and y + c is {(y + c)[0]}: the same order."


@checks("11.3")
def scale_last(function: Pass) -> str | None:
    """a pass."""

    def fill(gains: Sequence[float], builder: Builder, x: Value) -> Value:
        scaled = builder.op("multiply", x, builder.constant(np.array(gains, np.float32)))
        return builder.op("maximum", scaled, 0)

    for gains in [2, 0.5, 3], [2, -1, 3], [-2, -1, -3], [-1, 2, 3]:
        before = program(partial(fill, gains), [3])
        changed = after(function, before)
        if complaint := changed_results(f"For c = {gains}", before, changed, [1, -2, 3]):
            return complaint
        if min(gains) > 0 and not changed["main"].body.results[0].made_by("stablehlo.multiply"):
            return f"For c = {gains}, the rule is right, and the pass must still apply it."
    return None
