"""Schedules written by hand: a kernel's tile, its workgroups and the order of its loops.

A schedule changes the speed, and how sums are rounded. One that could change more is refused.
"""

import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from tinyiree.codegen.outer_sums import can_move_sum
from tinyiree.codegen.plans import read_plan
from tinyiree.errors import Error
from tinyiree.ir import Function, Module
from tinyiree.ir.parser import parse
from tinyiree.ir.queries import summed_extents
from tinyiree.passes.layout import last_long_dimension
from tinyiree.passes.pipeline import Pipeline, checked, default_pipeline
from tinyiree.passes.plans import OPTIONAL_ATTRIBUTES, Kind, Plan, plan_of
from tinyiree.target import current

__all__ = ["Schedule", "kernels", "scheduled"]

PLANNERS = "tile-dispatches", "reduce-in-trees", "stage-operands", "coalesce-accesses"


@dataclass(frozen=True)
class Schedule:
    """Each tuple has a number for each loop but the sum's. What is None, the compiler chooses."""

    tile: tuple[int, ...] | None = None  # how many points are computed at once, in registers
    workgroup: tuple[int, ...] | None = None  # how many points a worker takes at a time
    order: str | None = None  # the loops' letters, outermost first, such as "ikj"
    invocations: tuple[int, ...] | None = None  # on a GPU, how many share a workgroup's points
    staged: int | None = None  # on a GPU, the terms that go through workgroup memory at a time

    def __post_init__(self) -> None:
        for name in "tile", "workgroup", "invocations":
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, _counts(name, given))
        if not isinstance(self.order, str | None):
            raise Error(f'an order is a string of letters such as "ikj", not {self.order!r}')

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"Schedule({', '.join(given)})"


@dataclass(frozen=True)
class Kernel:
    loops: dict[str, int]  # the extent of each, by its letter. `k` is a contraction's sum.
    schedule: Schedule


def kernels(source: str | Path | Module, pipeline: Pipeline | None = None) -> dict[str, Kernel]:
    """The kernels that can be scheduled, by name, each with the schedule that it has now."""
    module = _unpacked(pipeline).until("stream").run(parse(source))
    return {name: _described(plan) for name, plan in _plans(module).items()}


def scheduled(
    schedules: Schedule | Mapping[str, Schedule], pipeline: Pipeline | None = None
) -> Pipeline:
    """The pipeline with one schedule for every contraction, or with one for each named kernel."""
    each = list(schedules.values()) if isinstance(schedules, Mapping) else [schedules]
    if not all(isinstance(schedule, Schedule) for schedule in each):
        raise Error(f"give a Schedule, or a dict from kernels' names to those, not {schedules!r}")
    wanted = dict(schedules) if isinstance(schedules, Mapping) else schedules

    def apply_schedules(module: Module) -> Module:
        chosen = _by_name(wanted, _plans(module))
        changed = (_apply(chosen[f.name], f) if f.name in chosen else f for f in module.functions)
        return Module(tuple(changed))

    pipeline = _unpacked(pipeline)
    last = next((name for name in pipeline.names[::-1] if name in PLANNERS), PLANNERS[0])
    return pipeline.insert_after(last, apply_schedules)


def _unpacked(pipeline: Pipeline | None) -> Pipeline:
    """Packing lays operands out for the compiler's own tile, so here they stay as they lie."""
    checked(pipeline, current())
    whole = pipeline or default_pipeline()
    return whole.without("pack-operands") if "pack-operands" in whole.names else whole


def _counts(name: str, given: Any) -> tuple[int, ...]:
    try:
        counts = tuple(map(operator.index, given))
    except TypeError:
        counts = (0,)
    if min(counts, default=1) < 1:
        raise Error(f"`{name}` has an integer from 1 up for each loop, as (4, 16) has: {given!r}")
    return counts


def _plans(module: Module) -> dict[str, Plan]:
    """A sort or a scatter brings its own loops."""
    plans = {f.name: plan_of(f) for f in module.functions if f.attributes.get("loops")}
    return {name: plan for name, plan in plans.items() if plan.kind is not Kind.UPDATE}


def _by_name(wanted: Schedule | dict[str, Schedule], plans: dict[str, Plan]) -> dict[str, Schedule]:
    known = ", ".join(plans) or "none"
    if isinstance(wanted, Schedule):
        names = [name for name, plan in plans.items() if plan.kind is Kind.CONTRACTION]
        if not names:
            raise Error(f"there is no contraction to schedule; name a kernel: {known}")
        return dict.fromkeys(names, wanted)
    if missing := [name for name in wanted if name not in plans]:
        raise Error(f"there is no kernel {missing[0]!r} to schedule; there are: {known}")
    return wanted


def _letters(plan: Plan) -> str:
    """The last two loops are i and j, and any before them a, b and so on."""
    others = ascii_lowercase.replace("ijk", "")
    return others[: max(len(plan.loops) - 2, 0)] + "ij"[: len(plan.loops)]


def _described(plan: Plan) -> Kernel:
    letters = _letters(plan)
    loops, order = dict(zip(letters, plan.loops)), [letters[d] for d in plan.order]
    if plan.kind is Kind.CONTRACTION and plan.root and plan.root.name != "stablehlo.convolution":
        loops["k"] = math.prod(summed_extents(plan.root))
        order.insert(len(order) - plan.loops_in_sum, "k")
    for_gpu = (plan.invocations, plan.staged_terms) if plan.invocations else ()
    return Kernel(loops, Schedule(plan.tile, plan.workgroup, "".join(order), *for_gpu))


def _apply(schedule: Schedule, function: Function) -> Function:
    plan = plan_of(function)
    if fault := _misfit(schedule, plan):
        raise Error(f"{schedule} does not suit @{function.name}: {fault}", function.location)
    if schedule.tile and schedule.tile != plan.tile:
        lanes = last_long_dimension(schedule.tile)  # the vectors run along that
        plan = replace(plan, tile=schedule.tile, lanes=-1 if lanes is None else lanes)
        plan = replace(plan, interleaved=0 if lanes is None else plan.interleaved)
    if schedule.order:
        order = tuple(_letters(plan).index(each) for each in schedule.order.replace("k", ""))
        plan = replace(plan, order=order, loops_in_sum=len(schedule.order.partition("k")[2]))
    if schedule.staged is not None:
        plan = replace(plan, staged_terms=schedule.staged)
    plan = replace(plan, invocations=schedule.invocations or plan.invocations)
    plan = replace(plan, workgroup=schedule.workgroup or _fitting_workgroup(plan, schedule))
    cleared = {name: 0 for name in OPTIONAL_ATTRIBUTES if name in function.attributes}
    function = function.with_attributes(**cleared | plan.attributes)
    read_plan(function)
    return function


def _fitting_workgroup(plan: Plan, schedule: Schedule) -> tuple[int, ...]:
    """On a GPU, a tile for each invocation. On a CPU, the compiler's, in whole tiles."""
    if plan.invocations and (schedule.tile or schedule.invocations):
        return tuple(count * size for count, size in zip(plan.invocations, plan.tile))
    return tuple(-(-chunk // size) * size for chunk, size in zip(plan.workgroup, plan.tile))


def _misfit(schedule: Schedule, plan: Plan) -> str | None:
    loops = _described(plan).loops
    for name in "tile", "workgroup", "invocations":
        if (counts := getattr(schedule, name)) is not None and len(counts) != len(plan.loops):
            return f"`{name}` needs a number for each of the loops {', '.join(_letters(plan))}"
    if schedule.order is not None and sorted(schedule.order) != sorted(loops):
        return f"`order` must name each of the loops {', '.join(loops)} once"
    if (schedule.order or "").partition("k")[2] and not can_move_sum(plan):
        return "`k` must come last here, since its totals have no memory to wait in"
    if not plan.invocations and (schedule.invocations or schedule.staged):
        return "`invocations` and `staged` are for a GPU"
    return None
