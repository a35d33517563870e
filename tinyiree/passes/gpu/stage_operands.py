"""stage-operands: read a contraction's operands through workgroup memory."""

import math
from dataclasses import replace

from tinyiree.ir import Function, Module, remark
from tinyiree.ir.queries import summed_extents
from tinyiree.passes.gpu.plans import matrix_loops, refine_plans
from tinyiree.passes.plans import Kind, Plan
from tinyiree.target import current

FEWEST_TERMS, MOST_TERMS = 4, 16  # in one stage, which costs two barriers


def stage_operands(module: Module) -> Module:
    """Needs plans for a GPU. Says how many terms of a matmul's sums are staged at a time.

    All 16 invocations in a row of the workgroup need the same rows of the left operand, and each
    loads them from global memory. Staged, the workgroup loads them once, and all read that copy.

    Before:  attributes {tile = [4, 4], workgroup = [64, 64], invocations = [16, 16]}
    After:   attributes {..., staged_terms = 16}
    """
    return refine_plans(module, stage)


def stage(function: Function, plan: Plan) -> Plan:
    if plan.kind is not Kind.CONTRACTION or not plan.root or plan.tree_leaves:
        return plan
    if reason := reason_not_to_stage(plan):
        remark(plan.root, f"not staged: @{function.name}, since {reason}")
        return plan
    # One term takes a column of the left operand's block, and a row of the right one's.
    elements = sum(size for size in plan.workgroup if size > 1)
    room = current().shared_bytes // (elements * max(plan.root.result.dtype.itemsize, 4))
    terms = min(math.prod(summed_extents(plan.root)), MOST_TERMS, room)
    if terms < FEWEST_TERMS:
        remark(plan.root, f"not staged: @{function.name}, since {terms} terms are not worth it")
        return plan
    remark(plan.root, f"staged: @{function.name} loads {terms} terms at a time")
    return replace(plan, staged_terms=terms)


def reason_not_to_stage(plan: Plan) -> str | None:
    if plan.kind is not Kind.CONTRACTION or not plan.root or not (found := matrix_loops(plan.root)):
        return "it is no product of two matrices"
    loops, owned = found
    is_flat = all(size == 1 for d, size in enumerate(plan.workgroup) if d not in owned)
    if plan.loops != loops or not is_flat:
        return "its workgroups are not blocks of rows and columns"
    if plan.workgroup_invocations == 1 or plan.tree_leaves:
        return "no two invocations read the same element"
    return None
