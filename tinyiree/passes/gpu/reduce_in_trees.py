"""reduce-in-trees: give each long sum a whole workgroup."""

import math
from dataclasses import replace

from tinyiree.ir import Function, Module, Operation, Region, remark
from tinyiree.ir.queries import CONTRACTIONS, combiner, named, subscripts, summed_extents
from tinyiree.passes.gpu.plans import refine_plans, shared_out
from tinyiree.passes.gpu.words import per_word, shares_a_word
from tinyiree.passes.layout import contiguous_dimension, source
from tinyiree.passes.plans import Kind, Plan
from tinyiree.target import current

FEWEST_TERMS, TERMS_IN_A_LEAF = 32, 4
CHOICES = named("compare select and or not maximum minimum")


def reduce_in_trees(module: Module) -> Module:
    """Needs plans for a GPU. Says how many invocations compute each sum together.

    With a row each, the invocations of a softmax read addresses that are a row apart, and a few
    long rows leave most of the GPU idle. In a tree, each combines a part of one row. The parts are
    then combined in pairs, in an order that the shapes alone decide.

    Before:  attributes {loops = [512], workgroup = [64], invocations = [64]}
    After:   attributes {loops = [512], workgroup = [1], invocations = [1], tree_leaves = 256}
    """
    return refine_plans(module, plant)


def plant(function: Function, plan: Plan) -> Plan:
    if plan.kind is Kind.UPDATE or not plan.root or len(plan.loops) > 1:
        return plan  # there is no sum, or it is a matmul
    tree = plan_tree(plan, plan.root, function.body)
    if isinstance(tree, str):
        remark(plan.root, f"no tree: @{function.name}, since {tree}")
        return plan
    remark(plan.root, f"tree: {tree.tree_leaves} invocations share each sum of @{function.name}")
    return tree


def plan_tree(plan: Plan, root: Operation, body: Region) -> Plan | str:
    """The plan with a tree, or the reason why there is none."""
    sums = sums_of_points(body, plan.points)
    if root not in sums or not all(map(can_regroup, sums)):
        return "its terms must be combined one after another"
    terms = math.prod(summed_extents(root))
    if terms < FEWEST_TERMS:
        return f"{terms} terms are not worth the barriers"
    if terms < plan.points and not sums_along_memory(root):
        return "neighbouring sums read neighbouring elements as it is"

    leaf_bytes = sum(max(result.dtype.itemsize, 4) for op in sums for result in op.results)
    most = min(
        terms // TERMS_IN_A_LEAF, current().invocations, current().shared_bytes // leaf_bytes
    )
    if most < 2:
        return "workgroup memory is too small"
    plan = replace(shared_out(plan, plan.loops, (1,)), lanes=-1, invocations=(1,))
    for points in 1, per_word(body.results):  # it may take several to fill a word
        tree = replace(plan, workgroup=(points,), tree_leaves=2 ** (most.bit_length() - 1))
        if not (result := shares_a_word(tree, body)):
            return tree
    return f"the rows of {result} are not whole words"


def sums_of_points(body: Region, points: int) -> list[Operation]:
    """The ops that combine many terms into one element for each point of the loops."""
    names = *CONTRACTIONS, "stablehlo.reduce"
    return [op for op in body.operations if op.name in names and op.result.size == points]


def can_regroup(op: Operation) -> bool:
    if op.name == "stablehlo.convolution" or 0 in summed_extents(op):
        return False
    return op.name in CONTRACTIONS or bool(combiner(op)) or picks_a_winner(op)


def picks_a_winner(op: Operation) -> bool:
    """Whether a reduce is like an argmax, which can be played as a tournament."""
    [body] = op.regions
    is_picked = all(v.made_by(*named("select maximum minimum")) for v in body.results)
    return len(op.results) > 1 and is_picked and all(x.name in CHOICES for x in body.operations)


def sums_along_memory(op: Operation) -> bool:
    """Whether the terms of one sum are neighbours in the largest operand."""
    if op.name == "stablehlo.reduce":
        return contiguous_dimension(op.operands[0]) in op["dimensions"]
    *inputs, output = subscripts(op)
    operand, letters = max(zip(op.operands, inputs), key=lambda pair: source(pair[0]).size)
    along = contiguous_dimension(operand)
    return along is not None and letters[along] not in output
