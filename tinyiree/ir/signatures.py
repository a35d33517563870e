"""What a source with open shapes may know of a call.

A *signature* is the shapes of a call's arguments, and the values of those that a shape depends on.
Nobody works out beforehand which those are. While a static module is built, whoever needs a value
asks `Arguments` for it, and asking is what makes it part of the signature.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.arguments import FIXED, convert_array
from tinyiree.ir.constants import read_only
from tinyiree.ir.core import Module
from tinyiree.ir.garbage import collector_paused
from tinyiree.ir.limits import check_type
from tinyiree.ir.remarks import counted
from tinyiree.ir.types import ELEMENT_NAMES, TensorType, TupleType, Type

SHARES_WEIGHTS = "shares_weights"  # an attribute of a function that has other signatures too
MOST_ELEMENTS = 1024  # in a value that is part of a signature; more than that is data
OPEN_SHAPES = "the file leaves a shape open. If that is the cause, give example arguments"


class NeedsArguments(UnsupportedError):
    """There is no static module without a call to make it for."""

    def __init__(self, message: str, *rest: Any) -> None:
        super().__init__(message, *rest)
        self.note = (
            "give example arguments, as in tinyiree.specialize(source, *args), or with --input"
        )


@dataclass(frozen=True)
class Call:
    function: str
    arguments: Sequence[Any]  # converted: arrays, and tuples of them


@dataclass
class Arguments:
    """The static types of a call's arguments, and their values for whoever asks."""

    types: list[Type]
    _values: Sequence[Any] | None = None
    _asked: dict[int, np.ndarray] = field(default_factory=dict)

    @staticmethod
    def of(arrays: Sequence[Any]) -> "Arguments":
        return Arguments(list(map(_type_of, arrays)), arrays)

    def value(self, position: int) -> np.ndarray:
        if self._values is None:
            raise NeedsArguments(f"a shape depends on the value of argument {position}")
        type = self.types[position]
        if isinstance(type, TupleType) or type.size > MOST_ELEMENTS or type.dtype.kind == "c":
            raise UnsupportedError(f"a shape depends on the data in argument {position}, a {type}")
        return self._asked.setdefault(position, read_only(self._values[position].copy()))

    def noted_on(self, module: Module, name: str) -> Module:
        """The module, whose function `name` now refuses other values than were asked for."""
        notes = {f"{FIXED}{n}": tuple(x.ravel().tolist()) for n, x in self._asked.items()}
        noted = replace(module[name], attributes={**module[name].attributes, **notes})
        return Module(tuple(noted if each.name == name else each for each in module.functions))


def _type_of(value: Any) -> Type:
    if isinstance(value, tuple):
        return TupleType(tuple(map(_type_of, value)))
    return TensorType(value.shape, value.dtype)


@dataclass(frozen=True)
class Parameter:
    """An input, as a model file declares it."""

    name: str
    dtype: np.dtype
    # A text is an open dimension: its name, or "?". None leaves the rank open too.
    shape: tuple[int | str, ...] | None
    suggested: tuple[int, ...] | None = None  # the shape to take if there is no call

    @property
    def is_open(self) -> bool:
        return self.shape is None or any(isinstance(size, str) for size in self.shape)

    def __str__(self) -> str:
        shape = "of any shape" if self.shape is None else f"[{', '.join(map(str, self.shape))}]"
        return f"{self.name}: {ELEMENT_NAMES[self.dtype]} {shape}"


@dataclass(frozen=True)
class Model:
    """A model file, as its front end has read it. It is imported anew for each signature."""

    parameters: tuple[Parameter, ...]
    build: Callable[[Arguments], Module]
    other_files: tuple[Path, ...] = ()  # where else its weights were read from

    def specialize(self, args: Sequence[Any] = ()) -> Module:
        """The static module for a call. Without `args`, the file's own shapes must do."""
        if args or not self.parameters:
            return self._built_for(Arguments.of(convert_for(self.parameters, args)))
        try:
            return self._built_for(Arguments([_declared_type(each) for each in self.parameters]))
        except Error as error:
            if any(each.is_open for each in self.parameters):
                error.note = error.note or OPEN_SHAPES
            raise

    @collector_paused()
    def _built_for(self, arguments: Arguments) -> Module:
        for type in arguments.types:
            check_type(type)
        return arguments.noted_on(self.build(arguments), "main")


def convert_for(parameters: Sequence[Parameter], args: Sequence[Any]) -> list[np.ndarray]:
    """The arguments as arrays, if they fit the parameters and each other."""
    if len(args) != len(parameters):
        takes, listed = counted(len(parameters), "argument"), map(str, parameters)
        raise Error(f"the model takes {takes}, but got {len(args)}: {'; '.join(listed)}")
    arrays, sizes = [], dict[str, tuple[int, str]]()
    for parameter, given in zip(parameters, args):
        try:
            arrays.append(convert_array(given, parameter.dtype))
        except Error as error:
            raise Error(f"the model takes {parameter}, but {error.message}") from None
        _require_shape(parameter, arrays[-1].shape, sizes)
    return arrays


def _declared_type(parameter: Parameter) -> TensorType:
    shape: Any = parameter.suggested if parameter.is_open else parameter.shape
    if shape is None:
        raise NeedsArguments(f"the model leaves a shape open: it takes {parameter}")
    return TensorType(shape, parameter.dtype)


def _require_shape(
    parameter: Parameter, shape: tuple[int, ...], sizes: dict[str, tuple[int, str]]
) -> None:
    """`sizes` remembers the size of each named dimension, and the argument that gave it."""
    if (declared := parameter.shape) is None:
        return
    pairs = list(zip(declared, shape))
    if len(shape) != len(declared) or any(isinstance(x, int) and x != y for x, y in pairs):
        wanted = ", ".join(map(str, declared))
        raise Error(f"{parameter.name} must have the shape [{wanted}], not {list(shape)}")
    for name, size in pairs:
        if isinstance(name, str) and name != "?":
            first, giver = sizes.setdefault(name, (size, parameter.name))
            if size != first:
                message = f"the dimension {name} is {first} in {giver}"
                raise Error(f"{message}, but {size} in {parameter.name}")
