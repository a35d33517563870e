"""The exercises of notebooks 1 to 3, on programs and their meaning, and of notebook 12."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tinyiree.compiler import load
from tinyiree.course.exercises.checks import (
    after,
    checks,
    difference,
    first,
    normal,
    on_cases,
    program,
    shown,
)
from tinyiree.interpreter import interpret
from tinyiree.ir import Builder, Function, Module, Operation, Value, rewrite
from tinyiree.ir.mistakes.rules import checked_decomposition
from tinyiree.passes.pipeline import Pipeline
from tinyiree.program import Program

LONGEST_WALK = 0.05  # seconds of this thread, where a walk over a few hundred ops takes 0.0005


@checks("1.1")
def leaky_relu(text: str) -> str | None:
    """the text of a program."""
    inputs = np.array([[-16, -8, 0, 8], [3, -1, 100, -0.5]], "f4")
    return first(
        *(difference(f"On {shown(x)}", interpret(text, x), np.maximum(x, x / 8)) for x in inputs)
    )


@checks("1.2")
def without_fusion(pipeline: Pipeline) -> str | None:
    """a pipeline."""
    module = pipeline.run(program(lambda b, x: b.op("tanh", b.op("abs", b.op("sine", x))), [64]))
    calls = [op for op in module.walk() if op.name == "stream.dispatch"]
    if not any("task" in op.attributes for op in calls):
        return "This pipeline stops early. It must still compile a program."
    return None if len(calls) == 3 else "With this pipeline, three ops still share kernels."


@checks("1.3")
def five_numbers(compiled: Program) -> str | None:
    """a compiled program."""
    x = np.array([-4, -1.5, 0, 1, 7], "f4")
    return difference(f"On {shown(x)}", compiled(x), x * np.clip(x + 3, 0, 6) / 6)


@checks("2.1")
def add_row(text: str) -> str | None:
    """the text of a program."""
    rows, row = np.array([[1, 2, 3], [40, 50, 60]], "f4"), np.array([700, 800, -900], "f4")
    return difference(f"On {shown(rows)} and {shown(row)}", interpret(text, rows, row), rows + row)


@checks("2.2")
def longest_chain(depth: Callable[[Function], int]) -> str | None:
    """a function that takes a function of the IR, and returns a number."""

    def doubling(builder: Builder, x: Value, times: int) -> Value:
        for _ in range(times):
            x = builder.op("add", x, x)
        return x

    def seconds(function: Function) -> float:
        start = time.thread_time()
        depth(function)
        return time.thread_time() - start

    cases: dict[str, tuple[Callable[..., Any], int]] = {
        "abs(x) + sine(x)": (lambda b, x: b.op("add", b.op("abs", x), b.op("sine", x)), 2),
        "x + abs(sine(x))": (lambda b, x: b.op("add", x, b.op("abs", b.op("sine", x))), 3),
        "x + 1, where the constant counts": (lambda b, x: b.op("add", x, 1), 2),
        "two results, of which the last is shorter": (
            lambda b, x: [doubling(b, x, 3), b.op("abs", x)],
            3,
        ),
        "two results, of which the first is shorter": (
            lambda b, x: [b.op("abs", x), doubling(b, x, 3)],
            3,
        ),
    }
    for case, (fill, right) in cases.items():
        if complaint := difference(f"For {case}", depth(program(fill, [])["main"]), right):
            return complaint
    for times in *range(8, 32, 2), 200:  # in small steps, so that the check itself ends
        function = program(lambda b, x, times=times: doubling(b, x, times), [])["main"]
        if seconds(function) > LONGEST_WALK and seconds(function) > LONGEST_WALK:
            return f"It is slow already for doubling({times}). Work out each value's depth once."
    return None


@checks("2.3")
def where_the_weights_are(weights: Callable[[Module], tuple[int, float]]) -> str | None:
    """a function that takes a module, and returns a count and a share from 0 to 1."""
    arrays = [normal(2, 3), np.full((9, 9), 2, "f4"), normal(20), normal(4), normal(2, 5)]
    module = program(lambda b: [b.constant(each) for each in arrays])
    case = "For constants of 2x3, 20, 4 and 2x5 numbers, and a splat of 9x9"
    return difference(case, weights(module), (40, 30 / 40), rtol=1e-2)


@checks("3.1")
def softplus(decomposition: Callable[[Operation, Builder], Value]) -> str | None:
    """a decomposition: a function of an op and a builder."""

    def decompose(module: Module) -> Module:
        # Any op with one operand can stand in for softplus, so none has to be defined here.
        return rewrite(module, checked_decomposition(decomposition))

    module = after(decompose, program(lambda b, x: b.op("abs", x), []))
    for x in 0, 1, -3, 20, -20, 100, -80, 1e30, -1e30, np.inf, -np.inf:
        right = np.logaddexp(0, x)
        if complaint := difference(f"For {x}", interpret(module, x), right, atol=1e-37):
            return complaint
    return None


@checks("3.2")
def wrong_sign(pair: Sequence[int]) -> str | None:
    """a pair of numbers: the dividend and the divisor."""
    a, b = (int(each) for each in np.ravel(pair))
    if not b:
        return "The divisor must not be zero."
    quotient = int(interpret(program(lambda o, *x: o.op("divide", *x), [], [], dtype="i1"), a, b))
    return None if quotient * a * b < 0 else f"{a} / {b} is {quotient}, whose sign is right."


@checks("3.3")
def order_matters(numbers: Sequence[float]) -> str | None:
    """three numbers."""
    a, b, c = np.asarray(numbers, np.float32)
    left, right = (a + b) + c, a + (b + c)
    return None if (left, right) == (1, 0) else f"In f32, the two sums are {left} and {right}."


@checks("12.1")
def worth_of_a_pass(factor: float) -> str | None:
    """a number: the arithmetic without the pass, divided by that with it."""
    if factor < 1:
        return "Divide the other way round: without the pass there is more to do."
    if not 1.75 <= factor <= 2.05:
        return f"It is not {factor:.2f}. Compare the whole of `step`, with the pass and without."
    return None


@checks("12.2")
def shipped(path: str | Path, finished: Callable[[np.ndarray], Any]) -> str | None:
    """the path of the saved program, and the function `finished`."""
    if not Path(path).exists():
        return "Nothing is saved at that path."
    images = normal(32, 20, 20, 1)
    return difference("On a batch", load(path)(images), finished(images), rtol=1e-2, atol=1e-2)


@checks("12.3")
def amdahl(speedup: Callable[..., float]) -> str | None:
    """a function of a list of times and a list of factors."""
    cases = {((8, 2), (2, 1)): 10 / 6, ((1, 1, 2), (1, 4, 8)): 4 / 1.5, ((3, 5), (2, 2)): 2}
    return on_cases(lambda times, factors: speedup(list(times), list(factors)), dict(cases))
