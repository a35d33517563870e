"""Checks what a pass hands to `rewrite` and to the builder."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tinyiree.errors import Error
from tinyiree.ir.core import Function, Module, Operation, Value
from tinyiree.ir.definitions import definition


def mistake(message: str, mend: str) -> Error:
    error = Error(message)
    error.mend = mend
    return error


def described(thing: object) -> str:
    if isinstance(thing, Operation):
        return f"the op `{thing!r}`"
    if isinstance(thing, Value):
        return f"the value {thing}"
    if isinstance(thing, np.ndarray):
        return "a NumPy array"
    if thing is None or isinstance(thing, bool | int | float | str | np.generic):
        return reprlib.repr(thing)
    return f"a {type(thing).__name__}"


def how_to_get_a_value(thing: object) -> str:
    if isinstance(thing, Operation):
        return "an op is not a value: use its .result"
    if isinstance(thing, np.ndarray):
        return "an array is not a value: make one with builder.constant(array)"
    if isinstance(thing, int | float | np.generic):
        return f"a number is not a value: make a constant with builder.like(op.result, {thing})"
    if isinstance(thing, list | tuple):
        return "give the values one by one, or spread a list of them with *values"
    if thing is None:
        return "made_by, .constant and a function without `return` give None: test for that first"
    return "values come from op.operands and from the builder"


def require_module_and_rule(module: object, rule: object) -> None:
    if isinstance(module, Module) and callable(rule):
        return
    mend = "write rewrite(module, rule): the module first, and then the rule, not called"
    if isinstance(module, str):
        mend = "make a module of the text with tinyiree.parse"
    if isinstance(module, Function):
        mend = "give it the whole module, or Module([function])"
    raise mistake(f"rewrite was given {described(module)} and {described(rule)}", mend)


def require_value(thing: object, method: str) -> None:
    if not isinstance(thing, Value):
        message = f"builder.{method} takes a value, not {described(thing)}"
        raise mistake(message, how_to_get_a_value(thing))


def require_ahead(op: object, is_ahead: bool) -> None:
    if not isinstance(op, Operation):
        message = f"builder.replace takes an op first, not {described(op)}"
        raise mistake(message, "a value's op is value.producer")
    if not is_ahead:
        message = f"`{op!r}` is further up, in another region, newly built or already replaced"
        raise mistake(message, "replace only ops from builder.users(value, ahead=True), once each")


def require_elements(name: str, operands: Sequence[Any]) -> None:
    """For `builder.op`, where what is not a value must be the elements of a constant."""
    entry = definition(name if "." in name else f"stablehlo.{name}")
    for number, operand in enumerate(operands):
        parts = operand if isinstance(operand, list | tuple) else [operand]
        if isinstance(operand, Value):
            continue
        if entry.attributes and entry.operands is not None and number >= entry.operands:
            keywords = ", ".join(f"{each}=..." for each in list(entry.attributes)[:3])
            message = f"{entry.name} was given {described(operand)} after its last operand"
            keywords = "**attributes" if isinstance(operand, Mapping) else keywords
            raise mistake(message, f"attributes are keywords: {keywords}")
        if any(part is None or isinstance(part, Operation | Value) for part in parts):
            require_value(operand, "op")
