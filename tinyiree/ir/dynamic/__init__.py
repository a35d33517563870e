"""From a module with dynamic shapes to the static module for one call.

This file picks the functions. `refining.py` makes one of them static, and is the place to start.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tinyiree.errors import Error
from tinyiree.ir.arguments import convert_arguments, select_function
from tinyiree.ir.core import Function, Module
from tinyiree.ir.dynamic.refining import refine
from tinyiree.ir.garbage import collector_paused
from tinyiree.ir.globals import is_global, is_initializer, visible
from tinyiree.ir.model_files import read_model
from tinyiree.ir.open_ops import is_open
from tinyiree.ir.ops.constraints import types_of
from tinyiree.ir.parser import parse
from tinyiree.ir.signatures import Arguments, NeedsArguments
from tinyiree.ir.sizes import DYNAMIC
from tinyiree.ir.types import TensorType
from tinyiree.ir.verifier import callees, verify

MOST_SIZES_SHOWN = 6


def specialize(source: str | Path | Module, *args: Any, function: str = "main") -> Module:
    """The static module for a call of `function` with `args`.

    It is for their shapes, and for the values of those that a shape depends on. Other public
    functions stay if they are static already.
    """
    if file := read_model(source):
        return file.read().specialize(args)
    module = parse(source)
    entry = select_function(module, function)
    arguments = convert_arguments(entry, args) if args else None
    if is_static(module):
        return module
    entries = [each for each in module.functions if each.public and _is_ready(module, each)]
    return _module_of(module, [*entries, _refined(module, entry, arguments)])


def specialize_function(module: Module, function: Function, arguments: Sequence[Any]) -> Module:
    """A static module whose only public function is this one, for converted `arguments`."""
    return _module_of(module, [_refined(module, function, arguments)])


def is_static(module: Module) -> bool:
    return all(map(_is_static, module.functions))


def static_part(module: Module) -> Module:
    """The public functions that can be made static without a call."""
    if is_static(module):
        return module
    entries = []
    for function in (each for each in module.functions if each.public):
        with suppress(NeedsArguments):
            entries.append(_refined(module, function, None))
    return _module_of(module, entries)


def require_static(module: Module) -> Module:
    """Makes all public functions static, or raises `NeedsArguments`."""
    if is_static(module):
        return module
    entries = [each for each in module.functions if each.public]
    return _module_of(module, [_refined(module, each, None) for each in entries])


def _is_static(function: Function) -> bool:
    body = function.body
    return all(x.type.is_static for x in body.arguments) and not any(map(is_open, body.walk()))


def _is_ready(module: Module, function: Function) -> bool:
    return all(map(_is_static, _with_callees(module, [function])))


def _with_callees(module: Module, functions: list[Function]) -> Iterator[Function]:
    waiting, found = list(functions), {each.name for each in functions}
    while waiting:
        yield (function := waiting.pop())
        names = {name for op in function.body.walk() for name in callees(op)} - found
        found |= names
        waiting += [module[name] for name in names]


def _module_of(module: Module, entries: list[Function]) -> Module:
    """The static functions `entries`, with the globals of `module` and all that they call."""
    state = [each for each in module.functions if is_global(each) or is_initializer(each)]
    roots = {each.name: _refined(module, each, None) for each in state}
    public = {each.name: each for each in entries}
    kept = {each.name: each for each in _with_callees(module, [*(roots | public).values()])}
    functions = (kept[each.name] for each in module.functions if each.name in kept)
    static = Module(tuple(replace(each, public=each.name in public) for each in functions))
    verify(static)
    return static


@collector_paused()
def _refined(module: Module, function: Function, arrays: Sequence[Any] | None) -> Function:
    """Without `arrays`, the function's own types must do."""
    if _is_ready(module, function):
        return function
    parameters = visible(function).body.arguments
    arguments = Arguments(types_of(parameters)) if arrays is None else Arguments.of(arrays)
    for position, type in enumerate(arguments.types):
        if not type.is_static:
            message = f"@{function.name} leaves a shape open: argument {position} is {type}"
            raise NeedsArguments(message, function.location)
    try:
        static = refine(module, function, arguments)
    except Error as error:
        error.location = error.location or function.location
        if arrays is not None and not error.note:
            error.message += _sizes_behind(error, function, arrays)
            error.args = (error.message,)
        raise
    return arguments.noted_on(Module((static,)), static.name).functions[0]


def _sizes_behind(error: Error, function: Function, arrays: Sequence[Any]) -> str:
    """An op's error speaks of its own operands, so this adds where their sizes came from."""
    sizes: dict[str, int] = {}
    for position, (parameter, array) in enumerate(zip(function.body.arguments, arrays)):
        which, type = f"argument {position} ({parameter})", parameter.type
        if isinstance(type, TensorType):
            open_dimensions = (d for d, size in enumerate(type.shape) if size == DYNAMIC)
            sizes |= {f"dimension {d} of {which}": array.shape[d] for d in open_dimensions}
            if not type.shape and type.dtype.kind in "iu":
                sizes[which] = int(array)
    if len(sizes) > MOST_SIZES_SHOWN:
        quoted = set(map(int, re.findall(r"\d+", error.message)))
        # One place for each size says more than many places for the same size.
        places = {size: place for place, size in reversed(sizes.items()) if size in quoted}
        sizes = {place: size for place, size in sizes.items() if place in places.values()}
    shown = [f"{place} is {size}" for place, size in sizes.items()][:MOST_SIZES_SHOWN]
    return f". In this call, {'; '.join(shown)}" if shown else ""
