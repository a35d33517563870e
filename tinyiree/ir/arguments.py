"""Choosing the function to run, and checking what a caller passes to it."""

import reprlib
from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tinyiree.errors import Error
from tinyiree.ir.core import Function, Module
from tinyiree.ir.definitions import suggestion
from tinyiree.ir.globals import is_global, visible
from tinyiree.ir.types import (
    BF16,
    BYTE_TYPES,
    ELEMENT_NAMES,
    TensorType,
    TupleType,
    Type,
    integer_range,
    kind,
)

FIXED = "fixed_"  # the attribute `fixed_2` lists the elements that argument 2 must have


def select_function(module: Module, name: str | None) -> Function:
    """The named function. Without a name, or for "main": @main, or the only public function."""
    name = "main" if name is None else name
    public = [function for function in module.functions if function.public]
    if name in module and not is_global(module[name]):
        return module[name]
    if name == "main" and len(public) == 1:
        return public[0]
    names = [f"@{function.name}" for function in public]
    known = ", ".join(names) or "no public function"
    hint = suggestion(f"@{name}", names)
    location = module.functions[0].location if module.functions else None
    raise Error(f"there is no function @{name}; the module has {known}{hint}", location)


def convert_arguments(function: Function, args: Sequence[Any]) -> list[Any]:
    """The arguments as arrays of the function's types. Arrays that already fit are not copied."""
    parameters = visible(function).body.arguments
    if len(args) != len(parameters):
        types = ", ".join(str(parameter.type) for parameter in parameters[:8])
        listed = f" ({types}{', ...' if len(parameters) > 8 else ''})" if parameters else ""
        takes = f"{len(parameters)} argument{'' if len(parameters) == 1 else 's'}{listed}"
        raise Error(f"@{function.name} takes {takes}, but got {len(args)}", function.location)
    converted = []
    for position, (parameter, given) in enumerate(zip(parameters, args)):
        try:
            converted.append(_convert(given, parameter.type))
        except Error as error:
            which = f"argument {position} ({parameter}) of @{function.name}"
            message = f"{which} must be {parameter.type}, but {error.message}"
            raise Error(message, function.location) from None
    for position, fixed in fixed_values(function).items():
        if converted[position].tobytes() != fixed.tobytes():
            was, got = (reprlib.repr(x.tolist()) for x in (fixed, converted[position]))
            which = f"argument {position} ({parameters[position]}) of @{function.name}"
            message = f"{which} fixed a shape when it was {was}, so it cannot be {got}"
            raise Error(message, function.location)
    return converted


def fixed_values(function: Function) -> dict[int, np.ndarray]:
    """The arguments whose values the function's shapes were made for, by position."""
    values = {}
    for position, parameter in enumerate(function.body.arguments if function.attributes else ()):
        if (elements := function.attributes.get(f"{FIXED}{position}")) is not None:
            try:
                values[position] = np.array(elements, parameter.dtype).reshape(parameter.shape)
            except (TypeError, ValueError, OverflowError):
                message = f"{FIXED}{position} must list the elements of a {parameter.type}"
                raise Error(message, function.location) from None
    return values


def convert_array(given: Any, dtype: np.dtype) -> np.ndarray:
    """An argument of any shape."""
    shape = _as_array(given, object if isinstance(given, list | tuple) else None).shape
    return _convert(given, TensorType(shape, dtype))


class NoSuchGlobal(Error, KeyError):
    """A `KeyError` too, which is what `Mapping.get` and its like expect."""

    @staticmethod
    def among(names: Collection[str], name: object) -> "NoSuchGlobal":
        hint = suggestion(str(name), names) or f"; there are {reprlib.repr(list(names))}"
        return NoSuchGlobal(f"there is no mutable global {name!r}{hint}")


def convert_state(
    current: Mapping[str, np.ndarray], given: Mapping[str, Any]
) -> dict[str, np.ndarray]:
    """New values for some of the `current` globals, as arrays of their types."""
    if not isinstance(given, Mapping):
        raise Error(f"state maps the names of globals to arrays; got {reprlib.repr(given)}")
    converted = {}
    for name, value in given.items():
        if name not in current:
            raise NoSuchGlobal.among(current, name)
        expected = TensorType(current[name].shape, current[name].dtype)
        try:
            converted[name] = _convert(value, expected)
        except Error as error:
            raise Error(f"the global @{name} must be {expected}, but {error.message}") from None
    return converted


def convert_path(given: object) -> Path:
    if not isinstance(given, str | PathLike):
        raise Error(f"a file is named by a str or a Path, not by {reprlib.repr(given)}")
    return Path(given)


def _convert(given: Any, expected: Type) -> Any:
    if isinstance(expected, TupleType):
        if not isinstance(given, tuple) or len(given) != len(expected.elements):
            raise Error(f"got {reprlib.repr(given)} for a tuple of {len(expected.elements)}")
        return tuple(map(_convert, given, expected.elements))
    # Python's numbers have no element type of their own. Everything else must have the right one.
    if isinstance(given, int | float | complex | list | tuple | range) and not isinstance(
        given, np.generic
    ):
        array = _from_python(given, expected)
    else:
        array = _as_array(given)
    if (expected.dtype, array.dtype) in BYTE_TYPES.items():  # NumPy by itself has no int4
        low, high = integer_range(expected.dtype)
        if array.size and not low <= array.min() <= array.max() <= high:
            raise Error(f"its elements are not all from {low} to {high}")
        array = array.astype(expected.dtype)
    if array.dtype != expected.dtype:
        element = ELEMENT_NAMES.get(array.dtype, array.dtype)
        raise Error(f"its elements are {element}; convert it with .astype('{expected.dtype}')")
    if not expected.admits(TensorType(array.shape, array.dtype)):
        raise Error(f"got {TensorType(array.shape, array.dtype)}")
    return array


def _as_array(given: Any, dtype: type | None = None) -> np.ndarray:
    try:
        if hasattr(given, "detach"):  # PyTorch hands NumPy no tensor that needs a gradient, or bf16
            given = given.detach()
            if str(given.dtype).endswith("bfloat16"):
                given = np.asarray(given.float()).astype(BF16)
        array = np.asarray(given, dtype)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"NumPy cannot make an array of it: {error}") from None
    if dtype is None and array.dtype.kind in "OSU":
        raise Error(f"got {reprlib.repr(given)}")
    return array


def _from_python(given: Any, expected: TensorType) -> np.ndarray:
    """Floats may round, but nothing else about a number may change."""
    exact = _as_array(given, object)  # NumPy's own choice of type would round large integers
    if (
        exact.size == 0 == expected.size and expected.is_static
    ):  # [] is the only way to spell a shape such as 0x3
        return np.empty(expected.shape, expected.dtype)
    letter = kind(expected.dtype)
    try:
        with np.errstate(all="ignore"):
            if letter in "fc":
                wide = exact.astype(np.complex128)
                array = (wide if letter == "c" else wide.real).astype(expected.dtype)
                kept = (np.isfinite(array) == np.isfinite(wide)) & (
                    (wide.imag == 0) | (letter == "c")
                )
            else:
                array = exact.astype(expected.dtype)
                kept = array.astype(object) == exact
        if np.all(kept) and not any(x is None or isinstance(x, str | bytes) for x in exact.flat):
            return array
    except (TypeError, ValueError, OverflowError):
        pass
    raise Error(f"{reprlib.repr(given)} is not an array of {ELEMENT_NAMES[expected.dtype]} values")
