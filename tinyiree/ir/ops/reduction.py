"""Ops that apply a region on scalars to many elements: map, reduce and pooling."""

import math
from collections.abc import Sequence

import numpy as np
from numpy import ndarray as Array

from tinyiree.errors import UnsupportedError
from tinyiree.ir.core import Operation, Region, Value
from tinyiree.ir.definitions import INTEGERS, Frame, define
from tinyiree.ir.ops.constraints import (
    other_dimensions,
    pick,
    reducer_types,
    require,
    require_dimensions,
    require_equal,
    require_length,
    require_signature,
    require_type,
    require_unique,
    scalar,
    show,
)
from tinyiree.ir.ops.indexing import is_sum, update_in_order
from tinyiree.ir.ops.numerics import convert, widest
from tinyiree.ir.ops.windows import (
    NO_PADDING,
    ONES,
    dilated,
    dilated_shape,
    require_window,
    sliding,
    window_count,
)
from tinyiree.ir.types import BOOL, TensorType, Type, kind

# Up to this many elements are folded one by one, as a loop would do it.
SHORT = 256


def _infer_map(op: Operation) -> list[Type]:
    inputs, body = op.operands, op.regions[0]
    require(inputs, "C2", "needs at least one input")
    require_equal("C1", "the inputs' shapes", *(each.shape for each in inputs))
    every = tuple(range(inputs[0].rank))
    message = f"dimensions must be {show(every)}, but is {show(op['dimensions'])}"
    require(op["dimensions"] == every, "C3", message)
    require(len(body.results) == 1, "C4", f"must compute one value, not {len(body.results)}")
    dtype = body.results[0].dtype
    arguments = [scalar(each.dtype) for each in inputs]
    require_signature("C4", "the computation", body, arguments, [scalar(dtype)])
    return [TensorType(inputs[0].shape, dtype)]


@define(
    "stablehlo.map",
    _infer_map,
    operands=None,
    regions=1,
    attributes={"dimensions": INTEGERS},
    result_rule="C1",
    uses_frame=True,
)
def map_(op: Operation, frame: Frame, *inputs: Array) -> list[Array]:
    """Applies a region to the inputs' elements at each index."""
    return frame.map(op.regions[0], inputs)


def _fold(
    frame: Frame, body: Region, inputs: Sequence[Array], inits: Sequence[Array], axes: Sequence[int]
) -> list[Array]:
    """Combines the init values, once, and then the elements along `axes`, in index order."""
    dtypes = [result.dtype for result in body.results]
    inputs, inits = list(map(convert, inputs, dtypes)), list(map(convert, inits, dtypes))
    wide = widest(dtypes[0])
    if is_sum(body) and (wide != dtypes[0] or kind(wide) in "biu"):
        # Exact, or with bits to spare, so the order cannot matter. A sum of f64 takes the tree.
        total = np.add.reduce(inputs[0], tuple(axes), wide, initial=inits[0].astype(wide)[()])
        return [total.astype(dtypes[0])]

    kept = other_dimensions(inputs[0].ndim, axes)
    shape, count = pick(inputs[0].shape, kept), math.prod(pick(inputs[0].shape, axes))
    rows = [x.transpose([*sorted(axes), *kept]).reshape(count, *shape) for x in inputs]
    while len(rows[0]) > SHORT:
        # Combining neighbours keeps the order, takes few steps, and keeps long sums accurate.
        end = len(rows[0]) // 2 * 2
        pairs = frame.map(body, [x[0:end:2] for x in rows] + [x[1:end:2] for x in rows])
        rows = [np.concatenate([pair, x[end:]]) for pair, x in zip(pairs, rows)]
    totals = [np.broadcast_to(init, shape) for init in inits]
    for index in range(len(rows[0])):
        totals = frame.map(body, totals + [x[index, ...] for x in rows])
    return totals


def _check_inputs(
    op: Operation, count_rule: str, shape_rule: str, init_rule: str
) -> Sequence[Value]:
    """Checks that the operands are inputs and then an init value for each. Returns the inputs."""
    count = len(op.operands) // 2
    message = f"takes inputs and as many init values, but has {len(op.operands)} operands"
    require(count and len(op.operands) % 2 == 0, count_rule, message)
    inputs, inits = op.operands[:count], op.operands[count:]
    require_equal(shape_rule, "the inputs' shapes", *(each.shape for each in inputs))
    for each, init in zip(inputs, inits):
        if init.rank and any(argument.type == init.type for argument in op.regions[0].arguments):
            raise UnsupportedError(
                f"the body must work on scalars; make {init} one, and the body too"
            )
        require_type(init_rule, init, scalar(each.dtype))
    return inputs


def _infer_reduce(op: Operation) -> list[Type]:
    inputs, dimensions = _check_inputs(op, "C3", "C1", "C2"), op["dimensions"]
    require_dimensions("C4", "dimensions", dimensions, inputs[0].rank)
    require_unique("C5", "dimensions", dimensions)
    shape = pick(inputs[0].shape, other_dimensions(inputs[0].rank, dimensions))
    return [TensorType(shape, d) for d in reducer_types("C6", "the body", op.regions[0], inputs)]


@define(
    "stablehlo.reduce",
    _infer_reduce,
    operands=None,
    regions=1,
    attributes={"dimensions": INTEGERS},
    result_rule="C7",
    uses_frame=True,
)
def reduce(op: Operation, frame: Frame, *operands: Array) -> list[Array]:
    """Combines the init value, once, with the elements along some dimensions, in index order."""
    count = len(op.results)
    return _fold(frame, op.regions[0], operands[:count], operands[count:], op["dimensions"])


def _infer_reduce_window(op: Operation) -> list[Type]:
    inputs = _check_inputs(op, "C1", "C2", "C3")
    rank = inputs[0].rank
    require_window(op, rank, window_dimensions=("C4", "C5"), window_strides=("C6", "C7"))
    require_window(op, rank, base_dilations=("C8", "C9"), window_dilations=("C10", "C11"))
    require_length("C12", op, "padding", rank)
    sizes = dilated_shape(inputs[0].shape, op["padding"], op["base_dilations"])
    window = op["window_dimensions"], op["window_strides"], op["window_dilations"]
    shape = tuple(map(window_count, sizes, *window))
    return [TensorType(shape, d) for d in reducer_types("C13", "the body", op.regions[0], inputs)]


@define(
    "stablehlo.reduce_window",
    _infer_reduce_window,
    operands=None,
    regions=1,
    attributes={
        "window_dimensions": INTEGERS,
        "window_strides": ONES,
        "base_dilations": ONES,
        "window_dilations": ONES,
        "padding": NO_PADDING,
    },
    result_rule="C15",
    uses_frame=True,
)
def reduce_window(op: Operation, frame: Frame, *operands: Array) -> list[Array]:
    """Reduces each window of the inputs, which are padded and dilated with the init values."""
    count, rank = len(op.results), op.result.rank
    inputs, inits = operands[:count], operands[count:]
    if op.result.size == 0:
        return [np.empty(result.shape, result.dtype) for result in op.results]
    window = op["window_dimensions"], op["window_strides"], op["window_dilations"]
    views = [
        sliding(dilated(x, init, op["padding"], op["base_dilations"]), *window)
        for x, init in zip(inputs, inits)
    ]
    return _fold(frame, op.regions[0], views, inits, range(rank, 2 * rank))


def _infer_select_and_scatter(op: Operation) -> list[Type]:
    operand, source, init = op.operands
    element, rank = scalar(operand.dtype), operand.rank
    require_equal("C1", "the element types of operand and source", operand.dtype, source.dtype)
    require_type("C3", init, element)
    require_window(op, rank, window_dimensions=("C4", "C5"), window_strides=("C6", "C7"))
    require_length("C8", op, "padding", rank)
    sizes = dilated_shape(operand.shape, op["padding"], [1] * rank)
    counts = tuple(map(window_count, sizes, op["window_dimensions"], op["window_strides"]))
    require_equal("C2", "the source's shape and the numbers of windows", source.shape, counts)
    require_signature("C9", "select", op.regions[0], [element] * 2, [scalar(BOOL)])
    [dtype] = reducer_types("C10", "scatter", op.regions[1], [operand])
    return [TensorType(operand.shape, dtype)]


@define(
    "stablehlo.select_and_scatter",
    _infer_select_and_scatter,
    operands=3,
    regions=2,
    attributes={"window_dimensions": INTEGERS, "window_strides": ONES, "padding": NO_PADDING},
    result_rule="C11",
    uses_frame=True,
)
def select_and_scatter(op: Operation, frame: Frame, x: Array, source: Array, init: Array) -> Array:
    """The gradient of pooling: sends each source element to the place that its window selects."""
    select, scatter = op.regions
    result = np.full(x.size, convert(init, op.result.dtype))
    if x.size == 0 or source.size == 0:
        return result.reshape(x.shape)
    # Slide the windows over the places in `x`. Padding is -1, and is never selected.
    ones, elements = [1] * x.ndim, x.reshape(-1)
    places = dilated(np.arange(x.size).reshape(x.shape), np.array(-1), op["padding"], ones)
    places = sliding(places, op["window_dimensions"], op["window_strides"], ones)
    chosen = np.full(source.shape, -1)
    for offset in np.ndindex(op["window_dimensions"]):
        rival = places[(..., *offset)]
        (stays,) = frame.map(select, [elements[chosen], elements[rival]])
        chosen = np.where((rival < 0) | (stays & (chosen >= 0)), chosen, rival)
    updates = convert(source[chosen >= 0], result.dtype)
    update_in_order(frame, scatter, [result], chosen[chosen >= 0], [updates])
    return result.reshape(x.shape)
