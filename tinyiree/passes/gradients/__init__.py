"""Reverse-mode differentiation, as a transformation from module to module.

`backward.py` walks a function from its last op to its first, and asks each op's rule for the
gradients of its operands. The rules are in a file for each topic, and `registry.py` says how to
write one.
"""

import reprlib
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from pathlib import Path

from tinyiree.errors import Error
from tinyiree.ir import Builder, Function, Module, Region, TensorType, Value
from tinyiree.ir.arguments import select_function
from tinyiree.ir.builder import Names
from tinyiree.ir.dynamic import require_static
from tinyiree.ir.globals import visible
from tinyiree.ir.parser import parse
from tinyiree.ir.types import kind
from tinyiree.ir.updating import remove_dead_code
from tinyiree.passes.gradients import (  # noqa: F401  (importing a topic registers its rules)
    contractions,
    elementwise,
    indexing,
    linear_algebra,
    movement,
    reductions,
)
from tinyiree.passes.gradients.activity import is_inexact
from tinyiree.passes.gradients.backward import backpropagate
from tinyiree.passes.gradients.preparing import prepare


def grad(source: str | Path | Module, wrt: int | Iterable[int] = (0,)) -> Module:
    """A module whose @main returns the scalar result of `source`, and then its gradient with
    respect to each of the arguments that `wrt` numbers.

        func.func @main(%x) {                 func.func @main(%x) {
          %y = stablehlo.sine %x                %y = stablehlo.sine %x
          return %y                    =>       %0 = stablehlo.constant dense<1.0>
        }                                       %1 = stablehlo.cosine %x
                                                %2 = stablehlo.multiply %0, %1
                                                return %y, %2
                                              }
    """
    module = require_static(parse(source))
    entry = select_function(module, "main")
    _require_scalar_result(visible(entry))
    positions = _positions(visible(entry), wrt)
    module = prepare(module, entry)
    old = module[entry.name]
    new = replace(old, body=_with_gradients(old, positions))
    return Module(tuple(new if each is old else each for each in module.functions))


def _with_gradients(function: Function, positions: list[int]) -> Region:
    body = function.body
    result, *written_globals = body.results
    builder = Builder((result.producer or function).location, Names(body))
    variables = [body.arguments[position] for position in positions]
    seeds = [(result, builder.like(result, 1))]
    gradients = backpropagate(builder, body.operations, seeds, variables)
    operations = (*body.operations, *builder.operations)
    # Each rule builds the gradients of all its operands, and here those that nobody asked for go.
    return remove_dead_code(
        Region(body.arguments, operations, (result, *gradients, *written_globals))
    )


def _require_scalar_result(function: Function) -> None:
    match function.body.results:
        case [Value(type=TensorType(shape=(), dtype=dtype))] if kind(dtype) == "f":
            return
    types = ", ".join(str(result.type) for result in function.body.results) or "nothing"
    message = f"grad needs one floating-point scalar, but @{function.name} returns {types}"
    error = Error(message, function.location)
    error.note = "return only the value to differentiate, such as a loss or the sum of a tensor"
    raise error


def _positions(function: Function, wrt: int | Iterable[int]) -> list[int]:
    given = list(wrt) if isinstance(wrt, Iterable) else [wrt]
    if not given or any(isinstance(n, bool) or not isinstance(n, Integral) for n in given):
        raise Error(f"wrt must number some arguments, as (0, 2) does, not {reprlib.repr(wrt)}")
    arguments, name = function.body.arguments, f"@{function.name}"
    for n in given:
        if not 0 <= n < len(arguments):
            has = f"arguments 0 to {len(arguments) - 1}" if arguments else "no arguments"
            raise Error(f"wrt names argument {n}, but {name} has {has}", function.location)
        if not is_inexact(arguments[n]):
            which = f"argument {n} ({arguments[n]}) of {name}, which is {arguments[n].type}"
            message = (
                f"wrt names {which}: only a tensor of floats or complex numbers has a gradient"
            )
            raise Error(message, function.location)
    return [int(n) for n in given]
