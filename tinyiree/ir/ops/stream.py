"""The stream stage: dispatches write into buffers, and return nothing.

A buffer has a `memref` type. Arguments and constants stay tensors, so nothing can write to them,
unless `stream.take` makes a buffer of an argument that the caller has given up.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinyiree.errors import Error
from tinyiree.ir.core import Operation, Value
from tinyiree.ir.definitions import INTEGER, INTEGERS, STRING, Frame, define
from tinyiree.ir.types import BOOL, I32, BufferType, TensorType, Type

POISON = 0xFF  # memory that nothing has written reads as NaN, or as -1


def _infer_alloc(op: Operation) -> Sequence[Type]:
    if len(op.results) != 1 or not isinstance(op.result.type, BufferType):
        raise Error("its result must be one memref")
    if op.attributes.get("offset", 0) < 0:
        raise Error(f"its offset must not be negative, but is {op['offset']}")
    return [op.result.type]


@define(
    "stream.alloc",
    _infer_alloc,
    operands=0,
    attributes={"offset": INTEGER.optional(), "journal_of": INTEGER.optional()},
    uses_frame=True,
)
def alloc(op: Operation, frame: Frame) -> np.ndarray:
    """A buffer: at `offset` bytes into the function's arena, or else in memory of its own.
    Two with a `journal_of` hold old elements of the argument of that number, and their offsets."""
    type = op.result.tensor
    if "offset" not in op.attributes:
        return np.ndarray(type.shape, type.dtype, np.full(type.nbytes, POISON, np.uint8))
    if "arena" not in frame.state:
        size = frame.function.attributes.get("arena_size", 0)
        frame.state["arena"] = np.full(size, POISON, np.uint8)
    if op["offset"] + type.nbytes > frame.state["arena"].size:
        raise Error(f"{op.result} does not fit in the arena of {frame.state['arena'].size} bytes")
    return np.ndarray(type.shape, type.dtype, frame.state["arena"], op["offset"])


def _infer_take(op: Operation) -> Sequence[Type]:
    return [BufferType(op.operands[0].shape, op.operands[0].dtype)]


@define("stream.take", _infer_take, uses_frame=True)
def take(op: Operation, frame: Frame, argument: np.ndarray) -> np.ndarray:
    """The memory of a global or of a donated argument, as a buffer. The interpreter copies it."""
    return np.array(argument, order="C")


@define(
    "stream.dispatch",
    lambda op: [],
    operands=None,
    any_operands=True,
    attributes={"callee": STRING, "task": INTEGER.optional(), "after": INTEGERS.optional()},
    uses_frame=True,
)
def dispatch(op: Operation, frame: Frame, *operands: np.ndarray) -> None:
    """Calls a kernel on the first operands, and writes its results into the remaining ones. As a
    task, it may start once the tasks that it comes `after` have finished."""
    count = len(frame.module[op["callee"]].body.arguments)
    results = [np.array(result) for result in frame.call(op["callee"], operands[:count])]
    for buffer, result in zip(operands[count:], results):
        buffer[...] = result


def _require_scalar(values: Sequence[Value], dtype: np.dtype) -> None:
    if [(value.shape, value.dtype) for value in values] != [((), dtype)]:
        raise Error(f"it must decide by one {TensorType((), dtype)}, or a buffer of that")


def _infer_while(op: Operation) -> Sequence[Type]:
    _require_scalar(op.regions[0].results, BOOL)
    return _infer_effects(op)


def _infer_case(op: Operation) -> Sequence[Type]:
    _require_scalar(op.operands, I32)
    return _infer_effects(op)


def _infer_effects(op: Operation) -> Sequence[Type]:
    if not op.regions or any(region.arguments for region in op.regions):
        raise Error("it needs regions that take no arguments")
    return []


@define(
    "stream.while",
    _infer_while,
    operands=0,
    regions=2,
    attributes={"trips_in_a_task": INTEGER.optional()},  # set by `fuse-loops`
    uses_frame=True,
)
def while_(op: Operation, frame: Frame) -> None:
    """Runs the second region for as long as the first returns true. The state is in buffers."""
    condition, body = op.regions
    while frame.run(condition, [])[0]:
        frame.run(body, [])


@define("stream.case", _infer_case, regions=None, any_operands=True, uses_frame=True)
def case(op: Operation, frame: Frame, index: Any) -> None:
    """Runs the region that the index picks, or the last if there is no such region."""
    frame.run(op.regions[int(index) if 0 <= index < len(op.regions) else -1], [])
