"""Reads and checks the plan that `tile-dispatches` left, since that pass can be replaced."""

import math

from tinyiree.codegen.gpu.plans import bad_sharing
from tinyiree.codegen.outer_sums import bad_outer_sum
from tinyiree.errors import Error, MissingPassError
from tinyiree.ir.core import Function, Operation, Region
from tinyiree.ir.queries import interior
from tinyiree.passes.plans import Kind, Plan, free_dimensions, plan_of

LISTS = "loops", "tile", "workgroup", "order"
# What does not fit in the registers, LLVM keeps on the worker's stack, where nothing checks it.
MOST_TILE_ELEMENTS, MOST_TILE_ROWS = 1024, 64


def read_plan(function: Function, may_overrun: bool = False) -> Plan:
    """Raises an `Error` unless the plan visits each element of each result exactly once.

    With `may_overrun`, loops that simply run past the end of a result are left for the bounds proof
    to refuse, so that the sanitizer can show that fault happening.
    """
    if "loops" not in function.attributes:
        raise MissingPassError(
            f"@{function.name} has no loops", "tile-dispatches", function.location
        )
    if not (fault := bad_form(function)):
        plan, body = plan_of(function), function.body
        fault = _bad_tile(plan) or _bad_cover(plan, body, may_overrun) or bad_sharing(plan, body)
        if not (fault := fault or bad_outer_sum(plan)):
            return plan
    error = Error(f"the plan of @{function.name} is wrong: {fault}", function.location)
    error.dispatch = function.name
    raise error


def _is_integer(number: object, least: int) -> bool:
    return type(number) is int and least <= number < 2**62


def bad_form(function: Function) -> str | None:
    plan = function.attributes
    if missing := [name for name in (*LISTS, "lanes") if name not in plan]:
        return f"it has no `{missing[0]}`"
    for name in (*LISTS, "invocations") if "invocations" in plan else LISTS:
        numbers, least = plan[name], 0 if name == "order" else 1
        if not isinstance(numbers, tuple | list) or not all(_is_integer(n, least) for n in numbers):
            return f"`{name}` must be a tuple of Python ints from {least} up, but is {numbers!r}"
        if len(numbers) != len(plan["loops"]):
            return f"`{name}` is {numbers}, but needs one number for each of {plan['loops']}"
    rank = len(plan["loops"])
    if sorted(plan["order"]) != list(range(rank)):
        return f"`order` must name each of the {rank} loops once, but is {plan['order']}"
    if not _is_integer(plan["lanes"], -1) or plan["lanes"] >= rank:
        return f"`lanes` must be -1 or one of the {rank} loops, but is {plan['lanes']!r}"
    for name in "cost", "loops_in_sum", "interleaved", "staged_terms", "tree_leaves":
        if not _is_integer(plan.get(name, 0), 0):
            return f"`{name}` must be a Python int from 0 up, but is {plan[name]!r}"
    return None


def _bad_tile(plan: Plan) -> str | None:
    tile = tuple(map(min, plan.tile, plan.loops))
    rows = [size for d, size in enumerate(tile) if size > 1 and d != plan.lanes]
    if math.prod(tile) > MOST_TILE_ELEMENTS or max(rows, default=1) > MOST_TILE_ROWS:
        return (
            f"a tile of {tile} is far too large for the registers, and would spill onto the stack; "
            f"the limit is {MOST_TILE_ELEMENTS} elements, in at most {MOST_TILE_ROWS} rows"
        )
    if len(rows) > 1:
        return f"the tile {tile} may span only the loop of its `lanes` and one other, its rows"
    for extent, size, chunk in zip(plan.loops, plan.tile, plan.workgroup):
        if chunk < extent and chunk % size:
            return f"the workgroup {plan.workgroup} is not made of whole tiles of {plan.tile}"
    return None


def _bad_boxes(plan: Plan, op: Operation) -> str | None:
    cut = {d for d, (extent, chunk) in enumerate(zip(plan.loops, plan.workgroup)) if chunk < extent}
    free = sorted(free_dimensions(op))
    if tuple(plan.loops) != op.result.shape or not cut.issubset(free):
        other = f", or else {op.result.shape} with workgroups cut only along {free}" if free else ""
        return f"{op.name} works in order and brings its own loops, so `loops` must be (){other}"
    if op.name == "tinyiree.merge" and 1 in cut and plan.workgroup[1] % (2 * op["run"]):
        return f"the workgroup {plan.workgroup} is not made of whole stretches of {2 * op['run']}"
    return None


def _bad_cover(plan: Plan, body: Region, may_overrun: bool) -> str | None:
    points = plan.points
    if points > 1 and plan.kind is Kind.UPDATE and plan.root and not plan.invocations:
        return _bad_boxes(plan, plan.root)
    for result in body.results:
        value = interior(body, result)
        runs_past_the_end = points > value.size and value is result and result.rank > 0
        if value.size % points and not (runs_past_the_end and may_overrun):
            return (
                f"the loops {plan.loops} visit {points} points, which cannot share out the "
                f"{value.size} elements of {value} evenly"
            )
        if value.size > points and math.prod(map(min, plan.tile, plan.loops)) > 1:
            return (
                f"each point of the loops {plan.loops} stands for {value.size // points} "
                f"elements of {value}, so the tile must be a single point, not {plan.tile}"
            )
    return None
