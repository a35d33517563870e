"""How large a program may be. docs/limits.md gives the reason for each number."""

import math

from tinyiree.errors import Error
from tinyiree.ir.types import TensorType, TupleType, Type

MAX_BRACKETS = 200  # open at once in the text
MAX_NESTING = 64  # regions and calls inside one another; also tuple types, and attributes
MAX_RANK = 32
MAX_ELEMENTS = 2**40
MAX_ATTRIBUTE_ELEMENTS = 10_000  # in a list spelled `dense<0>`, which costs no text
MAX_INLINED_OPS = 1_000_000


class LimitError(Error):
    """A limit that a valid program may come to exceed, as the passes rewrite it."""


def check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise LimitError(f"regions are nested too deeply: the limit is {MAX_NESTING}")


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) > MAX_RANK:
        raise LimitError(f"a tensor has rank {len(shape)}, and the limit is {MAX_RANK}")
    # NumPy refuses a shape whose strides overflow, even if the array is empty.
    elements = math.prod(size for size in shape if size > 0)
    if elements > MAX_ELEMENTS:
        raise LimitError(
            f"a tensor of shape {'x'.join(map(str, shape))} is too large: its sizes multiply to "
            f"{elements:,} elements, and the limit is {MAX_ELEMENTS:,}"
        )


def check_type(type: Type, depth: int = 1) -> None:
    if isinstance(type, TensorType):
        check_shape(type.shape)
    elif not isinstance(type, TupleType):
        raise Error(f"{type!r} is not a type")
    elif depth > MAX_NESTING:
        raise Error(f"tuples are nested too deeply: the limit is {MAX_NESTING}")
    else:
        for element in type.elements:
            check_type(element, depth + 1)
