import re

import numpy as np
import pytest

from tests.course.marking import assert_full_marks, assert_loses_marks, assert_no_marks, edited
from tinyiree.backends import DEVICES
from tinyiree.codegen.loops import Compute, walk
from tinyiree.course.assignments import FOLDER
from tinyiree.course.assignments.backend import programs
from tinyiree.course.assignments.backend.support import loop_nests


def test_the_reference_gets_full_marks():
    assert_full_marks("backend")


def test_shortcuts_earn_nothing():
    starter = (FOLDER / "backend/starter.py").read_text(encoding="utf-8")
    assert_no_marks("backend", starter, "Not written yet")
    assert DEVICES["numpy"].target.name == "numpy"
    borrowed = """from tinyiree.codegen.python_source import print_kernel as print_numpy
from tinyiree.runtime.stepping import step_through as run_graph"""
    assert_no_marks("backend", borrowed, "built-in")


def test_the_handout_lists_all_that_the_kernels_hold():
    handout = (FOLDER / "backend/handout.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"`([^`\s(]+)[`(]", handout))
    kinds = "maps", "views", "sums", "masks", "chains", "control_flow"
    examples = (
        x
        for n in range(3)
        for kind in kinds
        for x in getattr(programs, kind)(np.random.default_rng(n))
    )
    statements = [s for x in examples for kernel in loop_nests(x.module) for s in walk(kernel.body)]
    used = {type(each).__name__ for each in statements}
    assert used | {each.function for each in statements if isinstance(each, Compute)} <= listed


@pytest.mark.parametrize(
    ("old", "new", "check", "phrase"),
    [
        ("range({text(start)}, {stop})", "range({text(start)}, {text(stops[0])})", "Sums", ""),
        ('f"({text(x.of)} // {x.divisor})"', 'f"({text(x.of)} % {x.divisor})"', "Views", ""),
        ('"np.arange({0})[:, None]"', '"np.arange({0})"', "Sums", ""),
        ('" & ".join(tests) or "True"', '"True"', "Masks", "You printed"),
        ("range(task.workgroups)", "range(1)", "Tasks and memory", "is wrong"),
        (
            "place.number : place.number + place.nbytes",
            ": place.nbytes",
            "Tasks and memory",
            "is wrong",
        ),
        (
            "number if 0 <= number < len(branches) else -1",
            "min(number, len(branches) - 1)",
            "Loops and branches",
            "stablehlo.case",
        ),
    ],
)
def test_a_mistake_gets_a_counterexample(old, new, check, phrase):
    assert_loses_marks("backend", edited("backend", old, new), check, "Counterexample", phrase)
