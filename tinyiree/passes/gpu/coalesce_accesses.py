"""coalesce-accesses: let neighbouring invocations touch neighbouring elements."""

from dataclasses import replace

from tinyiree.ir import Function, Module, remark
from tinyiree.passes.gpu.plans import refine_plans
from tinyiree.passes.gpu.words import shares_a_word
from tinyiree.passes.plans import Plan


def coalesce_accesses(module: Module) -> Module:
    """Needs plans for a GPU. Interleaves the tiles of a workgroup's invocations.

    A CPU core wants a stretch of memory to itself. A GPU runs 32 invocations in step, and makes
    their 32 loads one if the addresses are next to each other.

    Before:  in0[256 * workgroup + 4 * invocation + lane4]
    After:   in0[256 * workgroup + invocation + 64 * lane4]
    """
    return refine_plans(module, interleave)


def interleave(function: Function, plan: Plan) -> Plan:
    interleaved = replace(plan, interleaved=1)
    if plan.tree_leaves:
        return plan  # its invocations take turns already
    if plan.lanes < 0 or plan.invocations[plan.lanes] == 1:
        remark(function, f"not coalesced: @{function.name} has no tiles side by side")
    elif result := shares_a_word(interleaved, function.body):
        remark(function, f"not coalesced: each invocation must write whole words of {result}")
    else:
        remark(function, f"coalesced: the invocations of @{function.name} take turns")
        return interleaved
    return plan
