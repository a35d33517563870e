import math

import pytest

import tinyiree
from tests.course.marking import assert_full_marks, assert_loses_marks, assert_no_marks, edited
from tinyiree.codegen.gpu.counting import _executions
from tinyiree.codegen.loops import Load, Store
from tinyiree.codegen.lowering import lower
from tinyiree.course.assignments import FOLDER
from tinyiree.course.assignments.searching.machine import ORDERS, accesses
from tinyiree.course.assignments.searching.support import LANES, Matmul
from tinyiree.scheduling import Schedule, scheduled


def test_the_reference_gets_full_marks():
    assert_full_marks("searching")


def test_the_starter_earns_nothing():
    starter = (FOLDER / "searching/starter.py").read_text(encoding="utf-8")
    assert_no_marks("searching", starter, "Not written yet")


@pytest.mark.parametrize("order", ORDERS)
def test_the_handouts_count_is_that_of_the_real_kernel(order):
    matmul, schedule = Matmul(12, 96, 5), Schedule((2, 16), (6, 48), order)
    module = scheduled(schedule).run(tinyiree.parse(matmul.text))
    kernel = lower(next(each for each in module.functions if not each.public), {})
    in_one = sum(
        times * each.offset.shape[0] * math.ceil(each.offset.shape[1] / LANES)
        for each, times in _executions(kernel.body)
        if isinstance(each, Load | Store)
    )
    assert in_one * (kernel.workgroup.high + 1) == sum(accesses(matmul, schedule).values())


@pytest.mark.parametrize(
    ("old", "new", "check", "phrase"),
    [
        (
            "vectors + 1 > REGISTERS",
            "1 > REGISTERS",
            "The legal schedules",
            "does not fit in the registers",
        ),
        (
            "range(step, size + 1, step)",
            "range(step, size, step)",
            "The legal schedules",
            "0 times",
        ),
        ("4 * waiting", "waiting", "The legal schedules", "do not fit in scratch"),
        ('(1 if last == "j" else across)', "across", "Accesses in any order", "order='ikj'"),
        ("(matmul.depth + 1)", "matmul.depth", "Accesses in any order", "for totals"),
        (
            "return short[min(times,",
            "return short[max(times,",
            "The search keeps the rules",
            "cycles, but",
        ),
        (
            "min(BUDGET, len(short))",
            "len(short)",
            "The search keeps the rules",
            "more than 60 times",
        ),
        ("min(BUDGET, len(short))", "1", "The search finds a fast schedule", "The best is"),
    ],
)
def test_a_mistake_gets_a_counterexample(old, new, check, phrase):
    assert_loses_marks("searching", edited("searching", old, new), check, "Counterexample", phrase)
