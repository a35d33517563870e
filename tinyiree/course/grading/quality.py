"""How good is a right answer? Each measure is a ratio to the built-in pass, and less is better."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from tinyiree.compiler import compile
from tinyiree.course.grading.assignment import Outcome
from tinyiree.course.grading.judging import find_mistake
from tinyiree.course.grading.programs import Example
from tinyiree.course.grading.work import Work
from tinyiree.ir import Module
from tinyiree.passes.pipeline import Pipeline, default_pipeline

ROUNDS = 15


def credit_for_ratio(ratio: float, full: float, none: float) -> float:
    """1 at `full` or below, 0 at `none` or above, and a straight line between."""
    return min(1.0, max(0.0, (none - ratio) / (none - full)))


def judge_size(
    work: Work,
    examples: Iterable[Example],
    measure: Callable[[Module], float],
    unit: str,
    *,
    full: float,
    none: float,
    until: str | None = None,
    only: Sequence[str] = (),
) -> Outcome:
    """Compares the sum of `measure`, such as a count of dispatches, over the compiled examples.

    A wrong result earns nothing. `until` and `only` are as for `judge`. A pass that replaces none
    is compared with the pipeline without it.
    """
    until, examples = until or work.last_pass(*only), list(examples)
    own, default = work.pipeline(*only).until(until), default_pipeline()
    last_built_in = next(name for name in own.names[::-1] if name in default.names)
    pipelines = own, default.until(last_built_in)
    if mistake := find_mistake(examples, pipelines[0]):
        return replace(mistake, only=tuple(only))
    yours, built_in = (sum(measure(p.run(each.module)) for each in examples) for p in pipelines)
    replaces = any(slot.replaces for slot in work.slots(*only))
    other = "the built-in pass" if replaces else "the pipeline without your pass"
    story = f"You need {yours:,} {unit}, and {other} needs {built_in:,}."
    return _scored(story, yours / built_in if built_in else math.inf if yours else 1, full, none)


def judge_speed(
    work: Work,
    examples: Iterable[Example],
    *,
    full: float,
    none: float,
    baseline: Pipeline | None = None,
    only: Sequence[str] = (),
) -> Outcome:
    """Compares the time on one thread, as a geometric mean. A wrong result earns nothing."""
    pipelines, examples = (work.pipeline(*only), baseline), list(examples)
    if mistake := find_mistake(examples, pipelines[0]):
        return replace(mistake, only=tuple(only))
    ratios = []
    for each in examples:
        programs = [compile(each.module, pipeline, device="local-sync") for pipeline in pipelines]
        best = [math.inf, math.inf]
        # They take turns and the best time counts, so a busy machine harms neither side.
        for _ in range(ROUNDS):
            for side, program in enumerate(programs):
                start = time.perf_counter()
                program(*each.arguments)
                best[side] = min(best[side], time.perf_counter() - start)
        ratios.append(best[0] / best[1])
    parts = [f"{r:.2f} on {each.about or 'a program'}" for r, each in zip(ratios, examples)]
    story = f"Your time, where the built-in pass takes 1, is {', '.join(parts)}."
    return _scored(story, math.prod(ratios) ** (1 / len(ratios)), full, none)


def _scored(story: str, ratio: float, full: float, none: float) -> Outcome:
    ratio = round(ratio, 2)  # what is shown is what counts
    scale = f"That is a ratio of {ratio:.2f}: {full:g} earns full marks, and {none:g} earns none."
    return Outcome(credit_for_ratio(ratio, full, none), f"{story} {scale}")
