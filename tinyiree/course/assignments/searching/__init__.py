"""Assignment 11: list a matmul's schedules, count what each costs, and search with few trials."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import islice
from numbers import Real
from statistics import geometric_mean

from tinyiree.course.assignments.searching.machine import Machine, accesses, broken_rule, space
from tinyiree.course.assignments.searching.support import BUDGET, Matmul
from tinyiree.course.grading import (
    Assignment,
    Check,
    Outcome,
    Random,
    Work,
    credit_for_ratio,
    judge_cases,
)
from tinyiree.errors import Error
from tinyiree.scheduling import Schedule

SEARCHES, FULL, NONE = 12, 1.1, 1.3  # the last two are ratios to the best schedule's time


def check_space(work: Work, random: Random) -> Outcome:
    function = work.guarded("legal_schedules")

    def fault(matmul: Matmul) -> str | None:
        right, answer = space(matmul), function(matmul)
        if not isinstance(answer, Iterable):
            return f"You return {answer!r}, and no list of schedules."
        given = list(islice(answer, 10 * len(right)))
        for each in given:
            if rule := broken_rule(matmul, each):
                return f"You list {each!r}, but {rule}."
        counts = Counter(given)
        for each in right:
            if counts[each] != 1:
                return f"You list {each} {counts[each]} times. It is legal, and should come once."
        return None

    rows = int(random.choice([6, 10, 15]))
    sizes = (1, 8), (2, 16), (rows, 24), (14, 8), (7, 16), (3, 56), (64, 128), (rows * 4, 160)
    return judge_cases((Matmul(*size, int(random.integers(2, 9))) for size in sizes), fault)


def check_counts(work: Work, random: Random, orders: tuple[str, ...]) -> Outcome:
    function = work.guarded("count_accesses")

    def fault(case: tuple[Matmul, Schedule]) -> str | None:
        got, parts = function(*case), accesses(*case)
        if isinstance(got, Real) and got == sum(parts.values()):
            return None
        each = ", ".join(f"{count} for {name}" for name, count in parts.items())
        return f"You count {got!r}, where {sum(parts.values())} is right: {each}."

    depth = int(random.integers(2, 6))
    sizes = [
        (Matmul(2, 16, depth), (1, 8), (2, 16)),
        (Matmul(6, 32, depth), (3, 16), (6, 32)),
        (Matmul(24, 96, depth + 7), (2, 16), (8, 48)),
    ]
    cases = [(matmul, Schedule(a, b, order)) for matmul, a, b in sizes for order in orders]
    return judge_cases(cases, fault)


def _search(work: Work, matmul: Matmul, hidden: Machine) -> tuple[Schedule, list[Schedule]]:
    """What the student's search returns, and what it has measured."""
    measured: list[Schedule] = []

    def measure(schedule: Schedule) -> float:
        if rule := broken_rule(matmul, schedule):
            raise Error(f"You measure {schedule!r}, but {rule}")
        measured.append(schedule)
        if len(measured) > BUDGET:
            raise Error(f"You measure more than {BUDGET} times")
        return hidden.cycles(matmul, schedule)

    found = work.guarded("search_schedules")(matmul, measure)
    if len(measured) > BUDGET:  # the student's code may have caught the error
        raise Error(f"You measure more than {BUDGET} times")
    if rule := broken_rule(matmul, found):
        raise Error(f"Your search returns {found!r}, but {rule}")
    return found, measured


def _large(random: Random) -> Matmul:
    sizes = [96, 120, 144, 240], [96, 192, 288, 384], [96, 192, 384]
    return Matmul(*(int(random.choice(each)) for each in sizes))


def check_rules(work: Work, random: Random) -> Outcome:
    hidden = Machine.draw(random)

    def fault(matmul: Matmul) -> str | None:
        found, measured = _search(work, matmul, hidden)
        if not measured:
            return "Your search measures nothing."
        time = partial(hidden.cycles, matmul)
        if time(best := min(measured, key=time)) < time(found):
            return f"You return {found}, of {time(found)} cycles, but {best} took {time(best)}."
        return None

    return judge_cases(
        [Matmul(1, 8, 4), Matmul(4, 16, 8), Matmul(12, 48, 16), _large(random)], fault
    )


def check_quality(work: Work, random: Random) -> Outcome:
    results = []
    for _ in range(SEARCHES):
        matmul, hidden = _large(random), Machine.draw(random)
        time = partial(hidden.cycles, matmul)
        found, best = _search(work, matmul, hidden)[0], min(space(matmul), key=time)
        story = f"{matmul} on {hidden}\nYou return {found}, of {time(found)} cycles."
        results.append((time(found) / time(best), f"{story}\nThe best is {best}, of {time(best)}."))
    ratio = round(geometric_mean(ratio for ratio, _ in results), 2)
    feedback = (
        f"Your schedules take {ratio:.2f} times as long as the best, on average: "
        f"{FULL} earns full marks, and {NONE} earns none."
    )
    worst = f"\nCounterexample: {max(results)[1]}" * (ratio > FULL)
    return Outcome(credit_for_ratio(ratio, FULL, NONE), feedback + worst)


ASSIGNMENT = Assignment(
    name="searching",
    number=11,
    title="A search for schedules",
    slots=(),
    other_functions=("legal_schedules", "count_accesses", "search_schedules"),
    checks=(
        Check("The legal schedules", 25, check_space),
        Check("Accesses with the sum innermost", 10, partial(check_counts, orders=("ijk", "jik"))),
        Check(
            "Accesses in any order", 15, partial(check_counts, orders=("ikj", "jki", "kij", "kji"))
        ),
        Check("The search keeps the rules", 15, check_rules),
        Check("The search finds a fast schedule", 35, check_quality),
    ),
)
