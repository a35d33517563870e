"""The simplest plans for a GPU: many invocations, each alone with a few points."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from tinyiree.ir import Function, Module, Operation, Region
from tinyiree.ir.queries import interior, subscripts
from tinyiree.passes.gpu.boxes import box_to_own
from tinyiree.passes.gpu.words import per_word, shares_a_word
from tinyiree.passes.plans import Kind, Plan, blank_plan, plan_of
from tinyiree.target import current

SIDE = 4  # of a tile. Thousands of invocations divide the registers between them.
INVOCATIONS = 64  # hardware runs 32 or 64 in step, so a smaller workgroup would waste some


def plan_for_gpu(body: Region) -> Plan:
    """A plan that stays blank leaves everything to one invocation."""
    plan = blank_plan(body)
    root, sizes = plan.root, [result.size for result in body.results]
    if plan.kind is Kind.UNEVEN or not any(sizes):
        return plan
    if any(interior(body, result) is not result for result in body.results):
        return plan  # a border, which `form-dispatches` avoids on a GPU
    match plan.kind, root:
        case Kind.UPDATE, Operation() as root:
            if root.name == "stablehlo.sort" or not root.result.rank:
                return plan
            return shared_out(plan, root.result.shape, box_to_own(root))
        case Kind.ROWS, Operation() as root:
            rows = min(per_word(body.results), root.result.size)  # enough to fill a word
            return shared_out(plan, (root.result.size,), (rows,))
        case Kind.CONTRACTION, Operation() as root:
            if (squares := plan_squares(plan, root)) and not shares_a_word(squares, body):
                return squares
    points = root.result.size if root else max(sizes)
    tile = (min(SIDE, points),)
    return replace(shared_out(plan, (points,), tile), tile=tile, lanes=0)


def shared_out(plan: Plan, loops: tuple[int, ...], share: tuple[int, ...]) -> Plan:
    """Each invocation takes a box of `share` points, one at a time."""
    room, counts = min(INVOCATIONS, current().invocations), list[int]()
    for extent, points in zip(loops[::-1], share[::-1]):
        counts.insert(0, min(room // math.prod(counts), -(-extent // points)))
    return replace(
        plan,
        loops=loops,
        tile=(1,) * len(loops),
        order=tuple(range(len(loops))),
        workgroup=tuple(count * points for count, points in zip(counts, share)),
        invocations=tuple(counts),
    )


def plan_squares(plan: Plan, op: Operation) -> Plan | None:
    """A product of matrices gets a square of invocations, each with a square tile."""
    if not (found := matrix_loops(op)):
        return None
    loops, owned = found
    side = math.isqrt(current().invocations)
    tile = tuple(min(SIDE, n) if d in owned else 1 for d, n in enumerate(loops))
    counts = tuple(min(side, -(-n // SIDE)) if d in owned else 1 for d, n in enumerate(loops))
    plan = replace(shared_out(plan, loops, tile), tile=tile, lanes=len(loops) - 1)
    return replace(plan, invocations=counts, workgroup=tuple(n * k for n, k in zip(tile, counts)))


def matrix_loops(op: Operation) -> tuple[tuple[int, ...], tuple[int, int]] | None:
    """Sees an einsum as a batch of matmuls, by merging dimensions that the same operands span.

    Gives the loops, and the one that only the left operand spans and that only the right does. For
    a convolution with the result 8x7x7x64, those are (392, 64) and (0, 1). The last loop must be
    one of the two, since it runs along memory.
    """
    if op.name == "stablehlo.convolution":
        return None
    left, right, output = subscripts(op)
    long = [((d in left, d in right), size) for d, size in zip(output, op.result.shape) if size > 1]
    runs = [(key, math.prod(n for _, n in run)) for key, run in groupby(long, lambda x: x[0])]
    loops, owned = tuple(size for _, size in runs), []
    for side in (True, False), (False, True):
        if options := [d for d, (key, _) in enumerate(runs) if key == side]:
            owned.append(max(options, key=lambda d: (d == len(loops) - 1, loops[d])))
    return (loops, (owned[0], owned[1])) if len(owned) == 2 and len(loops) - 1 in owned else None


def refine_plans(module: Module, refine: Callable[[Function, Plan], Plan]) -> Module:
    """Offers `refine` each dispatch whose plan has invocations."""

    def refined(function: Function) -> Function:
        if not function.attributes.get("invocations"):
            return function
        return function.with_attributes(**refine(function, plan_of(function)).attributes)

    return Module(tuple(map(refined, module.functions))) if current().is_gpu else module
