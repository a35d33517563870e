"""Ops that combine the elements along some axes. `keepdim` is left to the translator."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from tinyiree.frontends.arrays import reductions
from tinyiree.frontends.arrays.arithmetic import log_add_exp, nonzero
from tinyiree.frontends.arrays.indexing import take
from tinyiree.frontends.arrays.reductions import arg_best, count, extreme, reduce, scan
from tinyiree.frontends.arrays.shapes import expand_dims, flatten
from tinyiree.frontends.torch.ops.table import Call, rule
from tinyiree.ir.types import I64, kind
from tinyiree.passes.decompose.notation import Tensor, iota

Axes = Sequence[int] | int | None


def _axes(x: Tensor, axes: Axes) -> Sequence[int]:
    """None means all of them, and so does an empty list."""
    return [axes] if isinstance(axes, int) else axes or range(x.rank)


def combine(call: Call, x: Tensor, axes: Axes = None, keep: bool = False, *, how: str) -> Tensor:
    return reduce(how, call.promoted(x), _axes(x, axes))


rule("sum sum.dim_IntList")(partial(combine, how="sum"))
rule("prod prod.dim_int")(partial(combine, how="prod"))
rule("max amax")(partial(combine, how="max"))
rule("min amin")(partial(combine, how="min"))


@rule("any any.dim any.dims")
def any_(call: Call, x: Tensor, axes: Axes = None, keep: bool = False) -> Tensor:
    """Here an empty list means no axis."""
    return reduce("max", nonzero(x), [] if axes == [] else _axes(x, axes))


@rule("mean mean.dim")
def mean(call: Call, x: Tensor, axes: Axes = None, keep: bool = False) -> Tensor:
    return reductions.mean(call.promoted(x), _axes(x, axes))


@rule("var.correction var_mean.correction", widens=True)
def variance(
    call: Call, x: Tensor, axes: Axes, correction: float | None, keep: bool
) -> list[Tensor]:
    axes = _axes(x, axes)
    centre = reductions.mean(x, axes, keep=True)
    distance = abs(x - centre) if kind(x.dtype) == "c" else x - centre
    freedom = max(0, count(x, axes) - (1 if correction is None else correction))
    return [reduce("sum", distance * distance, axes) / freedom, centre]


@rule("linalg_vector_norm", widens=True)
def norm(call: Call, x: Tensor, order: float, axes: Axes = None, keep: bool = False) -> Tensor:
    x = x if kind(x.dtype) == "c" or call.dtype.itemsize < x.dtype.itemsize else call.promoted(x)
    return reductions.norm(x, order, _axes(x, axes))


@rule("dist")
def distance(call: Call, x: Tensor, y: Tensor, order: float) -> Tensor:
    return norm(call, (x.astype(call.operand_type) - y.astype(call.operand_type)).widened(), order)


@rule("_cdist_forward", widens=True)
def all_distances(call: Call, x: Tensor, y: Tensor, order: float, method: int | None) -> Tensor:
    return reductions.norm(expand_dims(x, -2) - expand_dims(y, -3), order, [-1])


@rule("_pdist_forward", widens=True)
def distances_of_pairs(call: Call, x: Tensor, order: float) -> Tensor:
    first, second = (take(x, rows, 0) for rows in np.triu_indices(x.shape[0], 1))
    return reductions.norm(first - second, order, [-1])


def position(call: Call, x: Tensor, axis: int | None, keep: bool, *, largest: bool) -> Tensor:
    return arg_best(flatten(x), 0, largest) if axis is None else arg_best(x, axis, largest)


def best(call: Call, x: Tensor, axis: int, keep: bool, *, largest: bool) -> list[Tensor]:
    return [reduce("max" if largest else "min", x, [axis]), arg_best(x, axis, largest)]


def running_best(call: Call, x: Tensor, axis: int, *, largest: bool) -> list[Tensor]:
    better = partial(reductions.better, largest=largest, last=True, last_nan=True)
    positions = iota(call.builder, x.shape, axis, I64)
    return scan([x, positions], better, [extreme(x.dtype, not largest), -1], axis)


for name, largest in ("max", True), ("min", False):
    rule(f"arg{name}", takes_axis=True)(partial(position, largest=largest))
    rule(f"{name}.dim", takes_axis=True)(partial(best, largest=largest))
    rule(f"cum{name}", takes_axis=True)(partial(running_best, largest=largest))


@rule("cumsum", takes_axis=True)
def running_sum(call: Call, x: Tensor, axis: int) -> Tensor:
    return reductions.cumulative("sum", call.promoted(x), axis)


@rule("cumprod", takes_axis=True)
def running_product(call: Call, x: Tensor, axis: int) -> Tensor:
    return reductions.cumulative("prod", call.promoted(x), axis)


@rule("logcumsumexp", takes_axis=True, widens=True)
def running_log_sum_exp(call: Call, x: Tensor, axis: int) -> list[Tensor]:
    return scan([x], log_add_exp, [-math.inf], axis)
