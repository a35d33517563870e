"""Does a student's pass keep a program's meaning, and does it do its job?"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from tinyiree.course.grading.assignment import Outcome
from tinyiree.course.grading.failures import advice, describe, is_unwritten
from tinyiree.course.grading.programs import Example
from tinyiree.course.grading.work import Work
from tinyiree.explore.blaming import Blame, blame
from tinyiree.explore.shrinking import shrink
from tinyiree.ir import Module
from tinyiree.passes.pipeline import Pipeline, run_steps

# Looks at a program before and after the student's passes. Returns a complaint, or None.
Job = Callable[[Module, Module], str | None]

MOST_LINES_SHOWN = 30


def judge(
    work: Work,
    examples: Iterable[Example],
    job: Job,
    *,
    until: str | None = None,
    only: Sequence[str] = (),
    without: Sequence[str] = (),
) -> Outcome:
    """Credit for the share of examples that keep their meaning and draw no complaint from `job`.

    A compiler must never be wrong, so one wrong result or crash halves the credit. The pipeline
    stops after the student's last pass, or after `until`. With `until="schedule"`, kernels are
    compiled and checked too, which is slow. `only` is as for `Work.pipeline`, and `without` names
    built-in passes to leave out.
    """
    pipeline = work.pipeline(*only).until(until or work.last_pass(*only))
    for name in without:
        pipeline = pipeline.without(name)
    examples, right = list(examples), 0
    wrong: list[tuple[Example, Blame]] = []
    complaints: list[str] = []
    for each in examples:
        if fault := blame(each.module, *each.arguments, pipeline=pipeline):
            wrong.append((each, fault))
            continue
        before, after = stages(work, each, pipeline, only)
        if complaint := job(before, after):
            story = [_about(each) + complaint, "Your pass was given:", _excerpt(before)]
            is_same = str(after) == str(before)
            story += ["It came out unchanged."] if is_same else ["It came out as:", _excerpt(after)]
            complaints.append("\n".join(story))
        else:
            right += 1
    tally = f"{right} of {len(examples)} programs came out as they should."
    if wrong:
        mistake = replace(_explain(*wrong[0], pipeline), only=tuple(only), without=tuple(without))
        if is_unwritten(wrong[0][1].error) and not right:
            return mistake
        feedback = f"{tally} {len(wrong)} went wrong, which halves the marks.\n{mistake.feedback}"
        return replace(mistake, credit=right / len(examples) / 2, feedback=feedback)
    return Outcome(right / len(examples), "\n".join([tally, *complaints[:1]]))


def find_mistake(examples: Iterable[Example], pipeline: Pipeline) -> Outcome | None:
    """No credit and a shrunk counterexample, for the first example that goes wrong."""
    for each in examples:
        if fault := blame(each.module, *each.arguments, pipeline=pipeline):
            return _explain(each, fault, pipeline)
    return None


def stages(
    work: Work, example: Example, pipeline: Pipeline, only: Sequence[str] = ()
) -> tuple[Module, Module]:
    """What the student's first pass is given, and what the pipeline ends with."""
    modules = [example.module, *(step.after for step in run_steps(pipeline, example.module))]
    slots = work.slots(*only)
    first = pipeline.names.index(slots[0].built_in) + (not slots[0].replaces) if slots else 0
    return modules[first], modules[-1]


def _explain(example: Example, fault: Blame, pipeline: Pipeline) -> Outcome:
    if is_unwritten(fault.error):
        return Outcome(0, describe(fault.error))
    small = shrink(example.module, *example.arguments, pipeline=pipeline)
    # The place in the program before it was shrunk would mislead, and the note is of no use here.
    found = small.blame
    shown = str(replace(small, blame=replace(found, location=None, error=None)))
    opening = "here is the smallest program found that shows the fault."
    story = [f"{_about(example)}{opening}" if example.about else opening.capitalize(), shown]
    if lines := advice(found.error):  # these say more than the program does, so they go first
        story = [found.message, lines, story[0], shown.removesuffix(found.message)]
    if found.kind == "wrong value" and found.pass_name in pipeline.names:
        story += ["It came out as:", _excerpt(pipeline.until(found.pass_name).run(small.module))]
    return Outcome(0, "\n".join(story).rstrip(), small.test)


def _about(example: Example) -> str:
    return f"On {example.about}: " if example.about else ""


def _excerpt(module: Module) -> str:
    """Of a kernel, only the first line: that holds its plan, and its ops would bury the rest."""
    parts = [str(f) if f.public else f"{str(f).splitlines()[0]} ... }}" for f in module.functions]
    text = "\n".join(parts)
    lines = [line if len(line) < 400 else f"{line[:400]}..." for line in text.splitlines()]
    rest = len(lines) - MOST_LINES_SHOWN
    return "\n".join(lines[:MOST_LINES_SHOWN] + [f"... and {rest} more lines"] * (rest > 0))
