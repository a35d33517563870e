"""From the record of a global, in the spelling of `ml_program` or `util`, to IR."""

from collections.abc import Callable
from typing import Any

import numpy as np
from lark import Token

from tinyiree.errors import Error, Location, UnsupportedError
from tinyiree.ir.constants import splat
from tinyiree.ir.core import Function
from tinyiree.ir.globals import make_global
from tinyiree.ir.syntax.literals import read_elements
from tinyiree.ir.syntax.records import Dense, OpSyntax, TupleSyntax, TypeSyntax
from tinyiree.ir.syntax.source import brief
from tinyiree.ir.types import TensorType, Type

GLOBALS = {"ml_program.global", "util.global"}


def read_global(
    syntax: OpSyntax,
    location: Location,
    read_type: Callable[[TypeSyntax], Type],
    read_constant: Callable[[Dense], np.ndarray],
) -> Function:
    """Its other attributes are hints, such as `noinline`."""
    written = syntax.attributes
    name, mutable = written["sym_name"], written.get("is_mutable") is True
    initial: Any = written.get("value", written.get("initial_value"))
    spelled = written.get("type")
    if isinstance(spelled, str):  # in the generic form it was read as an attribute
        spelled = Token("TYPE", str(spelled), getattr(spelled, "start_pos", syntax.start))
    if not (isinstance(spelled, Token | TupleSyntax) and spelled):
        raise Error(f"@{name} needs a type, as in `: tensor<2xf32>`")
    type = read_type(spelled)
    if not isinstance(type, TensorType):
        raise UnsupportedError(f"@{name} must be a tensor: give each part of {type} its own global")
    if type.quantization:
        raise UnsupportedError(f"@{name} is quantized: store its integers, and use bitcast_convert")

    if initial is None and not mutable and syntax.name == "ml_program.global":
        raise Error(f"@{name} is not mutable, so it needs an initial value")
    if not (type.is_static or isinstance(initial, Dense)):
        raise UnsupportedError(f"@{name} keeps one shape, so it needs an initial value to tell it")
    if initial is None or initial == "#util.uninitialized":
        value = splat(0, type.shape, type.dtype)
    elif isinstance(initial, Dense):
        value = read_constant(initial)
    elif isinstance(initial, bool | int | float):
        value = read_elements(str(initial).lower(), type)
    else:
        message = f"the initial value {brief(initial)} is not supported: write it as dense<...>"
        raise UnsupportedError(message)
    if not type.admits(given := TensorType(value.shape, value.dtype)):
        raise Error(f"@{name} is declared as {type}, but its initial value is {given}")
    return make_global(name, value, mutable, location)
