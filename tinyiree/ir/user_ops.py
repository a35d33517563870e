"""`define_op`: how a user adds an op from a file or a notebook of their own."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tinyiree.errors import Error
from tinyiree.ir import definitions
from tinyiree.ir.builder import Builder, Results
from tinyiree.ir.constants import read_only
from tinyiree.ir.core import Operation, plain
from tinyiree.ir.definitions import DEFINITIONS, Attribute, Definition, Meaning
from tinyiree.ir.mistakes.arguments import mistake
from tinyiree.ir.mistakes.mends import explained
from tinyiree.ir.mistakes.rules import checked_decomposition
from tinyiree.ir.mistakes.watching import Watched
from tinyiree.ir.types import TensorType

# The dialects that tinyiree defines, or reads as other spellings of its own ops.
RESERVED = {name.partition(".")[0] for name in DEFINITIONS} | {
    *("arith", "builtin", "math", "mhlo", "ml_program", "std", "tensor", "util")
}
KINDS: dict[type, Attribute] = {
    bool: definitions.BOOLEAN,
    int: definitions.INTEGER,
    float: definitions.NUMBER,
    str: definitions.STRING,
    tuple: definitions.INTEGERS,
}


def define_op(
    name: str,
    *,
    result_type: Callable[[Operation], TensorType | Sequence[TensorType]],
    decomposition: Callable[[Operation, Builder], Results | None] | None = None,
    attributes: Mapping[str, Any] | None = None,
) -> Callable[[Meaning], Meaning]:
    """Makes the decorated function, `meaning(op, *operands)` in NumPy, the op called `name`.

    `result_type(op)` checks the op's constraints, and returns the type of its result, or a list.
    `decomposition(op, builder)` builds it from other ops; without one it cannot be compiled.
    `attributes` gives each attribute's type (bool, int, float, str or tuple), or its default.

    Defining a name again replaces all of this.
    """
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w*(\.\w+)+", name, re.ASCII)):
        raise Error(f"an op's name is a dialect, a dot and a word, as in 'my.op', not {name!r}")
    if (dialect := name.partition(".")[0]) in RESERVED:
        raise Error(f"the dialect {dialect} is taken: use a name such as my.{name.split('.')[-1]}")
    if not (callable(result_type) and (decomposition is None or callable(decomposition))):
        raise Error(f"the result_type and the decomposition of {name} must be functions")
    declared = {key: _attribute(key, given) for key, given in (attributes or {}).items()}

    def constraints(op: Operation) -> list[TensorType]:
        watched = Watched(result_type)
        try:
            types = _as_list(_call("its result_type", watched, op))
        except Error as error:
            if not error.__cause__:
                error.user_lines = ()  # it was raised on purpose, and is about the program
            elif isinstance(error.__cause__, IndexError) and not op.results:
                error.mend = "a new op has no result yet: work its type out from op.operands"
            raise
        if not (types and all(type(each) is TensorType for each in types)):
            with watched:
                message = f"its result_type must give a TensorType or a list of them, not {types}"
                raise mistake(message, "return TensorType(shape, dtype), or an operand's .type")
        return [TensorType(tuple(map(int, each.shape)), np.dtype(each.dtype)) for each in types]

    def register(meaning: Meaning) -> Meaning:
        def evaluate(op: Operation, *operands: np.ndarray) -> list[np.ndarray]:
            with Watched(meaning) as watched:
                # Values share their arrays, so a meaning that wrote to one would change others.
                answer = _call(f"the meaning of {name}", watched, op, *map(read_only, operands))
                return _as_results(op, _as_list(answer))

        summary = " ".join((meaning.__doc__ or "").split())
        DEFINITIONS[name] = Definition(
            name,
            constraints,
            evaluate,
            summary,
            operands=_operand_count(name, meaning),
            attributes=declared,
            decomposition=decomposition and checked_decomposition(decomposition),
        )
        return meaning

    return register


def _attribute(name: str, given: Any) -> Attribute:
    given = plain(given)
    if isinstance(given, type) and given in KINDS:
        return KINDS[given]
    if type(given) in KINDS and KINDS[type(given)].accepts(given):
        return KINDS[type(given)].optional(given)
    kinds = "bool, int, float, str or tuple (of integers)"
    raise Error(f"the attribute {name} must be {kinds}, or a default of such a type, not {given!r}")


def _operand_count(name: str, meaning: Callable[..., Any]) -> int | None:
    """One for each parameter after `op`, or any number for `*operands`."""
    parameters = inspect.signature(meaning).parameters.values()
    if any(each.kind is each.VAR_POSITIONAL for each in parameters):
        return None
    if not parameters:
        raise Error(f"the meaning of {name} must take the op, and then its operands")
    return len(parameters) - 1


def _call(what: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except (Error, MemoryError):
        raise
    except Exception as cause:
        raise explained(what, cause) from cause


def _as_list(answer: Any) -> list[Any]:
    return list(answer) if isinstance(answer, list | tuple) else [answer]


def _as_results(op: Operation, answers: list[Any]) -> list[np.ndarray]:
    """The meaning may compute in a wider type, but must get the shapes right."""
    arrays = [np.asarray(each) for each in answers]
    given = [None if array.dtype.kind in "OSU" else array.shape for array in arrays]
    if given != [result.shape for result in op.results]:
        wanted = ", ".join(str(result.type) for result in op.results)
        shapes = ", ".join("no array" if each is None else f"shape {each}" for each in given)
        message = f"the meaning of {op.name} must give {wanted}, but gave {shapes or 'nothing'}"
        raise mistake(message, "return an array of the shape that the op's result_type gives")
    return [array.astype(result.dtype, copy=False) for array, result in zip(arrays, op.results)]
