"""Assignment 11: a search for schedules. The task is in handout.md."""

from collections.abc import Callable

from tinyiree.course.assignments.searching.support import (
    BUDGET,
    LANES,
    REGISTERS,
    SCRATCH_BYTES,
    Matmul,
)
from tinyiree.scheduling import Schedule


def legal_schedules(matmul: Matmul) -> list[Schedule]:
    """Every schedule that keeps the handout's rules, once each and in any order."""
    raise NotImplementedError(f"{REGISTERS} registers of {LANES}, {SCRATCH_BYTES} bytes of scratch")


def count_accesses(matmul: Matmul, schedule: Schedule) -> int:
    """The loads and stores of all the workgroups together."""
    raise NotImplementedError("count those of x, w, the totals and y")


def search_schedules(matmul: Matmul, measure: Callable[[Schedule], float]) -> Schedule:
    """A fast schedule. `measure(schedule)` gives its time."""
    raise NotImplementedError(f"find one, with at most {BUDGET} measurements")
