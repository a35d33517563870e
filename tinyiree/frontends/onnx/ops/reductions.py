"""Ops that combine the elements along axes, or order them."""

from collections.abc import Callable
from functools import partial

from tinyiree.frontends.arrays.arithmetic import absolute, is_float
from tinyiree.frontends.arrays.checks import axis_of, require
from tinyiree.frontends.arrays.reductions import arg_best, cumulative, mean, monoid, reduce, sort
from tinyiree.frontends.arrays.shapes import expand_dims, flip, pad
from tinyiree.frontends.onnx.ops.table import Call, Numbers, axes_of, number_of, rule
from tinyiree.ir.types import F64, I64
from tinyiree.passes.decompose.notation import Tensor, exp, iota, log, sqrt, where

Reduction = Callable[[Tensor, list[int]], Tensor]  # it keeps the axes, at size 1
total = partial(reduce, "sum", keep=True)


def _log_sum_exp(x: Tensor, axes: list[int]) -> Tensor:
    top = reduce("max", x, axes, keep=True)
    top = where(top.apply("is_finite"), top, 0)  # inf - inf would be NaN
    return top + log(total(exp(x - top), axes))


def _of_floats(reduction: Reduction) -> Reduction:
    return lambda x, axes: reduction(x if is_float(x) else x.astype(F64), axes).astype(x.dtype)


REDUCTIONS: dict[str, Reduction] = {
    **{op: partial(reduce, op.lower(), keep=True) for op in ("Sum", "Prod", "Max", "Min")},
    "Mean": partial(mean, keep=True),
    "SumSquare": lambda x, axes: total(x * x, axes),
    "L1": lambda x, axes: total(absolute(x), axes),
    "L2": _of_floats(lambda x, axes: sqrt(total(x * x, axes))),
    "LogSum": _of_floats(lambda x, axes: log(total(x, axes))),
    "LogSumExp": _of_floats(_log_sum_exp),
}


@rule(" ".join(f"Reduce{name}" for name in REDUCTIONS), widens=True)
def reduce_axes(
    call: Call,
    x: Tensor,
    axes: Numbers | None = None,
    *,
    keepdims: int,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    chosen = [] if axes is None else axes_of(axes, x.rank)
    chosen = chosen if chosen or noop_with_empty_axes else list(range(x.rank))
    y = REDUCTIONS[call.node.op.removeprefix("Reduce")](x, chosen)
    return (
        y if keepdims else y.reshape(*(n for axis, n in enumerate(y.shape) if axis not in chosen))
    )


@rule("ArgMax ArgMin")
def position_of_best(
    call: Call, x: Tensor, axis: int, keepdims: int, select_last_index: int = 0
) -> Tensor:
    axis, largest = axis_of(axis, x.rank), call.node.op == "ArgMax"
    require(x.shape[axis], "an empty axis has no best element")
    if select_last_index:
        position = x.shape[axis] - 1 - arg_best(flip(x, [axis]), axis, largest)
    else:
        position = arg_best(x, axis, largest)
    return expand_dims(position, axis) if keepdims else position


def hardmax(x: Tensor, axis: int) -> Tensor:
    best = expand_dims(arg_best(x, axis, largest=True), axis)
    return (iota(x.builder, x.shape, axis, I64) == best).astype(x.dtype)


@rule("CumSum CumProd", widens=True)
def running(call: Call, x: Tensor, axes: Tensor, exclusive: int, reverse: int) -> Tensor:
    [axis], name = axes_of(axes, x.rank), call.node.op.removeprefix("Cum").lower()
    flipped = [axis] if reverse else []
    x = flip(x, flipped)
    if exclusive:  # each element moves one place on
        x = pad(x, [(1, -1), *[(0, 0)] * (x.rank - 1 - axis)], monoid(name, x.dtype)[1])
    return flip(cumulative(name, x, axis), flipped)


@rule("TopK")
def top(
    call: Call, x: Tensor, k: Numbers, axis: int, largest: int = 1, sorted: int = 1
) -> list[Tensor]:
    """Without `sorted`, any order will do."""
    axis, count = axis_of(axis, x.rank), number_of(k, "k")
    return [each.slice(axis, 0, count) for each in sort(x, axis, descending=bool(largest))]
