"""Values that are known at import, such as a shape that a model computes from other shapes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from tinyiree.errors import UnsupportedError
from tinyiree.interpreter import evaluate
from tinyiree.ir import Value
from tinyiree.ir.globals import LOAD, ORDERED
from tinyiree.ir.limits import MAX_RANK
from tinyiree.ir.signatures import Arguments
from tinyiree.passes.decompose.notation import Tensor

MOST_ELEMENTS = 2**22  # in an array that an importer computes, so a bad file cannot fill the memory
MOST_SIZES = 2 * MAX_RANK  # in a tensor that describes a shape: padding has two for each axis


_CALL = ContextVar[tuple[Sequence[Value], Arguments] | None]("call", default=None)


@contextmanager
def importing_for(given: Arguments) -> Iterator[tuple[Value, ...]]:
    """Makes the arguments of @main. Within the block, `needed` may ask for their values."""
    arguments = tuple(Value(type, f"arg{number}") for number, type in enumerate(given.types))
    token = _CALL.set((arguments, given))
    try:
        yield arguments
    finally:
        _CALL.reset(token)


def needed(x: Tensor, what: str) -> np.ndarray:
    """The elements of x, which decide a shape. Arguments that they follow from become fixed."""
    if (array := known(x, may_ask=True)) is None:
        raise UnsupportedError(f"{what} must be known before the model runs, but depends on data")
    return array


def known(x: Tensor, may_ask: bool = False) -> np.ndarray | None:
    """The elements of x, if they follow from constants by small steps, without control flow."""
    call = _CALL.get() if may_ask else None
    arrays: dict[Value, np.ndarray] = {}
    waiting = [x.value]
    while waiting:
        op = waiting[-1].producer
        if op is None and call and waiting[-1] in call[0] and _may_be_a_shape(waiting[-1]):
            argument = waiting.pop()
            arrays[argument] = call[1].value(call[0].index(argument))
            continue
        if op is None or op.name in (LOAD, *ORDERED) or op.inputs != op.operands:
            return None
        if op.name != "stablehlo.constant" and any(v.size > MOST_ELEMENTS for v in op.results):
            return None
        if missing := [value for value in op.operands if value not in arrays]:
            waiting += missing
        elif waiting.pop() not in arrays:
            arrays.update(zip(op.results, evaluate(op, [arrays[v] for v in op.operands])))
    return arrays[x.value]


def _may_be_a_shape(argument: Value) -> bool:
    """Anything else is data, and each new value of it would cost a compile."""
    return argument.size <= MOST_SIZES and (argument.rank <= 1 or argument.dtype.kind in "iu")


def folded(x: Tensor) -> Tensor:
    """As a constant, if it is known. Then nothing has to work it out from the start again."""
    array = known(x) if x.value.constant is None else None
    return x if array is None else x.wrap(x.builder.constant(array))


def integers(x: Tensor, what: str) -> list[int]:
    """The elements of an operand that decides a shape, in a flat list."""
    if x.dtype.kind not in "iu" or x.value.size > MOST_ELEMENTS:
        raise UnsupportedError(f"{what} must be a few integers, not {x.value.type}")
    return needed(x, what).ravel().tolist()


def positions(count: int) -> np.ndarray:
    """`arange`, for a table with a row for each place along an axis."""
    if count > MOST_ELEMENTS:
        raise UnsupportedError(f"an axis has {count:,} places, and the limit is {MOST_ELEMENTS:,}")
    return np.arange(count)
