"""Values that are known at import, such as a shape that a model computes from other shapes."""

import numpy as np

from tinyiree.errors import UnsupportedError
from tinyiree.interpreter import evaluate
from tinyiree.ir import Value
from tinyiree.ir.globals import LOAD, ORDERED
from tinyiree.passes.decompose.notation import Tensor

MOST_ELEMENTS = 2**22  # in an array that an importer computes, so a bad file cannot fill the memory


def known(x: Tensor) -> np.ndarray | None:
    """The elements of x, if they follow from constants by small steps, without control flow."""
    arrays: dict[Value, np.ndarray] = {}
    waiting = [x.value]
    while waiting:
        op = waiting[-1].producer
        if op is None or op.name in (LOAD, *ORDERED) or op.inputs != op.operands:
            return None
        if op.name != "stablehlo.constant" and any(v.size > MOST_ELEMENTS for v in op.results):
            return None
        if missing := [value for value in op.operands if value not in arrays]:
            waiting += missing
        elif waiting.pop() not in arrays:
            arrays.update(zip(op.results, evaluate(op, [arrays[v] for v in op.operands])))
    return arrays[x.value]


def integers(x: Tensor, what: str) -> list[int]:
    """The elements of an operand that decides a shape, in a flat list."""
    if x.dtype.kind not in "iu" or x.value.size > MOST_ELEMENTS:
        raise UnsupportedError(f"{what} must be a few integers, not {x.value.type}")
    if (array := known(x)) is None:
        raise UnsupportedError(f"{what} must be known before the model runs, but depends on data")
    return array.ravel().tolist()


def positions(count: int) -> np.ndarray:
    """`arange`, for a table with a row for each place along an axis."""
    if count > MOST_ELEMENTS:
        raise UnsupportedError(f"an axis has {count:,} places, and the limit is {MOST_ELEMENTS:,}")
    return np.arange(count)
