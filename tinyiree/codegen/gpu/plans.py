"""Checks how a plan shares its points out among invocations, since a user's pass may write it."""

import math

from tinyiree.ir.core import Region
from tinyiree.passes.gpu.reduce_in_trees import can_regroup, sums_of_points
from tinyiree.passes.gpu.stage_operands import reason_not_to_stage
from tinyiree.passes.gpu.words import shares_a_word
from tinyiree.passes.plans import Kind, Plan
from tinyiree.target import current


def bad_sharing(plan: Plan, body: Region) -> str | None:
    if not plan.invocations and (plan.interleaved or plan.staged_terms or plan.tree_leaves):
        return "it has no `invocations`"
    if plan.invocations and (fault := _bad_invocations(plan) or _bad_teamwork(plan, body)):
        return fault
    if result := shares_a_word(plan, body):
        return f"two invocations would write one word of {result}"
    return None


def _bad_invocations(plan: Plan) -> str | None:
    if any(
        n % (count * size) for n, count, size in zip(plan.workgroup, plan.invocations, plan.tile)
    ):
        return (
            f"the workgroup {plan.workgroup} does not give each of its {plan.invocations} "
            f"invocations whole tiles of {plan.tile}"
        )
    if plan.kind is Kind.UPDATE and plan.root:
        if plan.root.name == "stablehlo.sort":
            return "a sort is the work of one invocation"
        if plan.loops != plan.root.result.shape or math.prod(plan.tile) > 1:
            return "the invocations of an update loop over its result, a point at a time"
        if plan.interleaved or plan.tree_leaves:
            return "each invocation of an update needs a box to itself"
    if current().is_gpu and plan.workgroup_invocations > (limit := current().invocations):
        return f"a workgroup has {plan.workgroup_invocations} invocations; the limit is {limit}"
    return None


def _bad_teamwork(plan: Plan, body: Region) -> str | None:
    if plan.staged_terms and (reason := reason_not_to_stage(plan)):
        return f"its operands cannot be staged, since {reason}"
    if leaves := plan.tree_leaves:
        if leaves < 2 or leaves.bit_count() > 1:
            return f"`tree_leaves` must be a power of two from 2 up, but is {leaves}"
        if math.prod(plan.invocations) * math.prod(plan.tile) > 1:
            return "a tree takes one point at a time, so its `invocations` and `tile` must be ones"
        if not all(map(can_regroup, sums_of_points(body, plan.points))):
            return "its terms must be combined one after another, and not in a tree"
    return None
