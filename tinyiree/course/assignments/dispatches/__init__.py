"""Assignment 6: fuse ops into few dispatches, none of which uses more than eight buffers."""

from dataclasses import replace

from tinyiree.course.assignments.dispatches.programs import Piece, Steps, network
from tinyiree.course.assignments.dispatches.rules import dispatches, keeps_the_rules
from tinyiree.course.grading import (
    Assignment,
    Check,
    Outcome,
    Random,
    Slot,
    Work,
    judge,
    judge_size,
)
from tinyiree.ir import Module
from tinyiree.passes.form_dispatches import form
from tinyiree.passes.fusion import Fusion

UNTIL = "outline-dispatches"  # which refuses a region that could not become a kernel
FILLERS: list[Piece] = [Steps.activation, Steps.gate, Steps.layer, Steps.bias]


def is_one_dispatch(before: Module, after: Module) -> str | None:
    if (count := len(dispatches(after))) > 1:
        return f"this takes {count} dispatches, but one can do it all."
    return keeps_the_rules(before, after)


def check_layers(work: Work, random: Random) -> Outcome:
    kinds: list[list[Piece]] = [[Steps.activation, Steps.bias], [Steps.layer], [Steps.gated_layer]]
    programs = [network(random, steps) for steps in kinds * 2]
    return judge(work, programs, is_one_dispatch, until=UNTIL)


def _among_others(work: Work, random: Random, *steps: Piece) -> Outcome:
    """A program for each step, which stands after a random one and before an activation."""
    earlier = [FILLERS[n] for n in random.integers(len(FILLERS), size=len(steps))]
    programs = [network(random, [*pair, Steps.activation]) for pair in zip(earlier, steps)]
    return judge(work, programs, keeps_the_rules, until=UNTIL)


def check_repeats(work: Work, random: Random) -> Outcome:
    sharing = Steps.shared, Steps.shared_view, Steps.neighbours
    return _among_others(work, random, *sharing, Steps.centred, Steps.conv_layer, Steps.two_matmuls)


def check_control_flow(work: Work, random: Random) -> Outcome:
    return _among_others(work, random, Steps.loop, Steps.branch, Steps.update, Steps.sort)


def check_buffers(work: Work, random: Random) -> Outcome:
    return _among_others(work, random, Steps.mixture, Steps.tree, Steps.mixture, Steps.tree)


def check_count(work: Work, random: Random) -> Outcome:
    """Every program has the same steps, in some order, so no seed is harder than another."""
    layers: list[Piece] = [Steps.layer, Steps.gated_layer, Steps.residual_layer] * 2
    programs = [
        network(random, [*(layers[n] for n in random.permutation(len(layers))), Steps.mixture])
        for _ in range(2)
    ]
    if (legal := judge(work, programs, keeps_the_rules, until=UNTIL)).credit < 1:
        return replace(legal, credit=0)
    return judge_size(
        work, programs, lambda m: len(dispatches(m)), "dispatches", full=1.35, none=2, until=UNTIL
    )


ASSIGNMENT = Assignment(
    name="dispatches",
    number=6,
    title="Forming dispatches",
    slots=(Slot("form_dispatches", "form-dispatches"),),
    banned=(form, Fusion.place),
    checks=(
        Check("A layer is one dispatch", 20, check_layers),
        Check("Nothing is computed twice", 20, check_repeats),
        Check("Control flow and updates", 15, check_control_flow),
        Check("At most eight buffers", 25, check_buffers),
        Check("Few dispatches", 20, check_count),
    ),
)
