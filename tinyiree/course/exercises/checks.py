"""The table of checks, and what they share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinyiree.interpreter import interpret
from tinyiree.ir import Builder, Function, Module, TensorType
from tinyiree.ir.builder import Results
from tinyiree.ir.parser import parse
from tinyiree.passes.pipeline import Pass, default_pipeline

Check = Callable[..., str | None]
CHECKS: dict[str, Check] = {}
MOST_SHOWN = 8  # elements of a wrong result


def checks(exercise: str) -> Callable[[Check], Check]:
    return lambda check: CHECKS.setdefault(exercise, check)


def program(fill: Callable[..., Results], *shapes: Sequence[int], dtype: Any = "f4") -> Module:
    """The program that `fill(builder, *arguments)` builds. As text, its ops get lines."""
    body = Builder().region([TensorType(tuple(shape), dtype) for shape in shapes], fill)
    return parse(str(Module((Function("main", body),))))


def after(function: Pass, module: Module) -> Module:
    """What a student's pass makes of `module`, once it is verified."""
    return default_pipeline().until("inline").insert_after("inline", function).run(module)


def count(module: Module, name: str) -> int:
    return sum(op.name == f"stablehlo.{name}" for op in module.walk())


def is_close(got: Any, right: Any, rtol: float = 1e-5, atol: float = 0.0) -> bool:
    """Of the same shape, and with NaN in the same places."""
    got, right = (np.asarray(each).astype(complex) for each in (got, right))
    return got.shape == right.shape and np.allclose(got, right, rtol, atol, equal_nan=True)


def difference(case: str, got: Any, right: Any, **tolerance: float) -> str | None:
    """The complaint if the two differ."""
    if got is None:
        return f"{case}, it returns None."
    if is_close(got, right, **tolerance):
        return None
    got, right = np.asarray(got), np.asarray(right)
    if got.shape != right.shape:
        return f"{case}, its result has the shape {got.shape}, not {right.shape}."
    if right.size > MOST_SHOWN:
        at = next(i for i in np.ndindex(right.shape) if not is_close(got[i], right[i], **tolerance))
        case, got, right = f"{case}, at {list(at)}", got[at], right[at]
    return f"{case}, it gives {shown(got)}, not {shown(right)}."


def shown(numbers: Any) -> str:
    array = np.asarray(numbers)
    return f"[{', '.join(map(shown, array))}]" if array.ndim else f"{array.item():.7g}"


def changed_results(case: str, before: Module, changed: Module, *arguments: Any) -> str | None:
    return difference(case, interpret(changed, *arguments), interpret(before, *arguments))


def first(*complaints: str | None) -> str | None:
    return next(filter(None, complaints), None)


def on_cases(function: Callable[..., Any], right: dict[tuple[Any, ...], Any]) -> str | None:
    """Compares a student's function with the right result for each tuple of arguments."""
    for arguments, result in right.items():
        case = f"For ({', '.join(map(shown, arguments))})"
        if complaint := difference(case, function(*arguments), result, rtol=1e-2):
            return complaint
    return None


def normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)
