"""Ops that sort, or pick an element by its rank. Of equal elements, the first comes first."""

from tinyiree.frontends.arrays.arithmetic import is_nan
from tinyiree.frontends.arrays.indexing import take_along_axis
from tinyiree.frontends.arrays.reductions import reduce, sort
from tinyiree.frontends.arrays.shapes import flatten
from tinyiree.frontends.torch.ops.table import Call, rule
from tinyiree.ir.types import I64
from tinyiree.passes.decompose.notation import Tensor, maximum, where


@rule("sort", takes_axis=True)
def any_sort(call: Call, x: Tensor, axis: int, descending: bool) -> list[Tensor]:
    return sort(x, axis, descending)


@rule("sort.stable", takes_axis=True)
def stable_sort(call: Call, x: Tensor, stable: bool, axis: int, descending: bool) -> list[Tensor]:
    return sort(x, axis, descending)


@rule("topk", takes_axis=True)
def top(call: Call, x: Tensor, k: int, axis: int, largest: bool, ordered: bool) -> list[Tensor]:
    return [each.slice(axis, 0, k) for each in sort(x, axis, descending=largest)]


@rule("kthvalue", takes_axis=True)
def kth(call: Call, x: Tensor, k: int, axis: int, keep: bool) -> list[Tensor]:
    return [each.slice(axis, k - 1, k) for each in sort(x, axis)]


def _median(call: Call, x: Tensor, axis: int | None, skip_nan: bool) -> list[Tensor]:
    """The lower of the middle two. NaN is sorted last, and wins unless it is skipped."""
    if x.value.size == 0:
        return [call.tensor(float("nan"))]
    x, axis = (flatten(x), 0) if axis is None else (x, axis)
    numbers = reduce("sum", (~is_nan(x)).astype(I64), [axis], keep=True)
    middle = maximum(numbers - 1, 0) >> 1
    rank = middle if skip_nan else where(numbers < x.shape[axis], numbers, middle)
    return [take_along_axis(each, rank, axis) for each in sort(x, axis)]


@rule("median median.dim", takes_axis=True)
def median(call: Call, x: Tensor, axis: int | None = None, keep: bool = False) -> list[Tensor]:
    return _median(call, x, axis, skip_nan=False)


@rule("nanmedian nanmedian.dim", takes_axis=True)
def nan_median(call: Call, x: Tensor, axis: int | None = None, keep: bool = False) -> list[Tensor]:
    return _median(call, x, axis, skip_nan=True)
