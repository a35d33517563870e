"""The backward walk of assignment 9, and a test of its result by finite differences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinyiree.errors import Error
from tinyiree.interpreter import interpret
from tinyiree.ir import Builder, Function, Module, Operation, Region, Value
from tinyiree.ir.builder import Names
from tinyiree.ir.mistakes.arguments import described, mistake
from tinyiree.ir.mistakes.watching import Watched
from tinyiree.ir.parser import parse
from tinyiree.ir.updating import remove_dead_code
from tinyiree.ir.verifier import verify
from tinyiree.samples.drawing import draw_arguments

__all__ = ["differentiate", "find_fault"]

Rule = Callable[[Operation, Value, Builder], Sequence[Value | None]]
STEP, TOLERANCE = 1e-6, 1e-5


def differentiate(source: str | Module, rule: Rule) -> Module:
    """@main gets one more argument, the gradient of its result, and returns its arguments'."""
    body = parse(source)["main"].body
    builder, [result] = Builder(names=Names(body)), body.results
    seed, gradients = Value(result.type, "g"), dict[Value, Value]()
    gradients[result] = seed
    for op in reversed(body.operations):
        if op.result in gradients and op.operands:
            for operand, gradient in _ask(rule, op, gradients[op.result], builder):
                if operand in gradients:  # it has several uses
                    gradient = builder.op("add", gradients[operand], gradient)
                gradients[operand] = gradient
    results = tuple(gradients.get(each) or builder.like(each, 0) for each in body.arguments)
    region = Region((*body.arguments, seed), (*body.operations, *builder.operations), results)
    module = Module((Function("main", remove_dead_code(region)),))
    verify(module)
    return module


def _ask(rule: Rule, op: Operation, g: Value, builder: Builder) -> list[tuple[Value, Value]]:
    with Watched(rule) as watched:
        answer: Any = watched(op, g, builder)
        if not isinstance(answer, list | tuple) or len(answer) != len(op.operands):
            is_list = isinstance(answer, list | tuple)
            found = f"a list of {len(answer)}" if is_list else described(answer)
            message = f"for {op.name}, the rule returned {found}"
            raise mistake(message, f"return a list of {len(op.operands)}: one for each operand")
        pairs = [(x, gradient) for x, gradient in zip(op.operands, answer) if gradient is not None]
        for x, gradient in pairs:
            if not isinstance(gradient, Value) or gradient.type != x.type:
                found = str(gradient.type) if isinstance(gradient, Value) else described(gradient)
                message = f"for {op.name}, the gradient of {x} is {found}"
                raise mistake(message, f"it must be a value of the operand's type, {x.type}")
    return pairs


def find_fault(source: str | Module, rule: Rule) -> str | None:
    """Says which gradient is wrong, if one is. The program should be small."""
    module = parse(source)
    if any(value.dtype != np.float64 for value in module["main"].body.arguments):
        raise Error("write the program in f64: in less, finite differences are too coarse")
    backward = differentiate(module, rule)
    # Away from 0 and from each other, so that no step crosses a pole or a kink.
    *arguments, g = (
        np.asarray(np.round(x + np.copysign(0.5, x), 1) + number / 100, x.dtype)
        for number, x in enumerate(draw_arguments(backward["main"], seed=0))
    )
    results = interpret(backward, *arguments, g)
    names = module["main"].body.arguments
    for position, got in enumerate(results if len(arguments) > 1 else [results]):
        right = _finite_differences(module, arguments, position, g)
        if not np.allclose(got, right, TOLERANCE, TOLERANCE):
            given = [*zip(map(str, names), arguments), ("g", g), ("yours", got), ("right", right)]
            lines = [f"{name} = {np.round(array, 4).tolist()}" for name, array in given]
            return "\n".join([f"The gradient of {names[position]} is wrong.", *lines])
    return None


def _finite_differences(
    module: Module, arguments: Sequence[np.ndarray], position: int, g: np.ndarray
) -> np.ndarray:
    """How `sum(g * result)` changes with each element of one argument."""

    def nudged(index: tuple[int, ...], step: float) -> float:
        changed = [each.copy() for each in arguments]
        changed[position][index] += step
        return float(np.sum(g * interpret(module, *changed)))

    shape = arguments[position].shape
    slopes = [(nudged(i, STEP) - nudged(i, -STEP)) / (2 * STEP) for i in np.ndindex(shape)]
    return np.reshape(slopes, shape)
