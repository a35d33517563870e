"""One way to treat both kinds of source whose shapes may be open.

StableHLO with a `?` is refined (`dynamic/`), and a model file is imported anew (`signatures.py`).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tinyiree.errors import Error
from tinyiree.ir import dynamic
from tinyiree.ir.arguments import convert_arguments, select_function
from tinyiree.ir.core import Function, Module, Region, Value
from tinyiree.ir.globals import visible
from tinyiree.ir.model_files import read_model
from tinyiree.ir.parser import parse
from tinyiree.ir.signatures import SHARES_WEIGHTS, Model, NeedsArguments, Parameter, convert_for
from tinyiree.ir.sizes import DYNAMIC
from tinyiree.ir.types import TensorType

Source = Module | Model  # as it was read


def read_source(source: str | Path | Module) -> Source:
    return file.read() if (file := read_model(source)) else parse(source)


def is_open(source: Source) -> bool:
    if isinstance(source, Model):
        return any(each.is_open for each in source.parameters)
    return not dynamic.is_static(source)


def static_part(source: Source) -> Module:
    """What can be compiled before any call. It may have no public function, only state."""
    if isinstance(source, Module):
        return dynamic.static_part(source)
    try:
        return source.specialize()
    except Error as error:
        # The sizes that a file suggests need not suit it, and a call will bring others.
        if isinstance(error, NeedsArguments) or is_open(source):
            return Module(())
        raise


def static_for(source: Source, name: str | None, args: Sequence[Any]) -> Module:
    """What a program compiles for a call. Without `args`, the source's own shapes must do."""
    if isinstance(source, Model):
        module = source.specialize(args)
    elif not is_open(source):
        return source
    elif args:
        function = select_function(source, name)
        module = dynamic.specialize_function(source, function, convert_arguments(function, args))
    else:
        module = dynamic.specialize(source, function=name or "main")
    if not (args and is_open(source)):
        return module
    function = select_function(module, name)
    marked = function.with_attributes(**{SHARES_WEIGHTS: True})
    return Module(tuple(marked if each is function else each for each in module.functions))


def as_written(source: Source) -> Module:
    """A model has no ops until it is imported, so its module only shows what it takes."""
    if isinstance(source, Module):
        return source
    arguments = []
    for number, parameter in enumerate(source.parameters):
        sizes = ("?",) if parameter.shape is None else parameter.shape
        shape = tuple(DYNAMIC if isinstance(size, str) else size for size in sizes)
        arguments.append(Value(TensorType(shape, parameter.dtype), f"arg{number}"))
    return Module((Function("main", Region(tuple(arguments), (), ())),))


@dataclass(frozen=True)
class OpenFunction:
    """What is known of a function that is compiled for each signature."""

    signature: Function  # without ops
    parameters: tuple[Parameter, ...] | None = None  # a model's, which say more than types can

    def convert(self, args: Sequence[Any]) -> list[Any]:
        if self.parameters is None:
            return convert_arguments(self.signature, args)
        return convert_for(self.parameters, args)


def open_functions(source: Source, static: Module) -> list[OpenFunction]:
    """Those for which `static`, the static part of the source, is not enough."""
    if isinstance(source, Module):
        done = {each.name for each in static.functions if each.public}
        public = [each for each in source.functions if each.public]
        return [OpenFunction(visible(each)) for each in public if each.name not in done]
    if "main" in static and not is_open(source):
        return []
    return [OpenFunction(as_written(source)["main"], source.parameters)]
