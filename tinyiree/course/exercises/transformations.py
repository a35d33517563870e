"""The exercises of notebooks 13 to 15, on schedules, gradients and quantization."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinyiree.course.assignments.gradients.support import find_fault
from tinyiree.course.exercises.checks import checks, difference, first, normal, on_cases, program
from tinyiree.scheduling import Schedule


@checks("13.1")
def strides(function: Callable[[str, int, int], Any]) -> str | None:
    """a function of an order, the depth and the columns, which returns three numbers."""
    right = {"ijk": (1, 7, 0), "kij": (0, 1, 1), "jki": (5, 0, 7), "jik": (1, 7, 0)}
    case = 'For ("{}", 5, 7)'.format
    return first(*(difference(case(x), function(x, 5, 7), right[x]) for x in right))


@checks("13.2")
def unfinished_bytes(function: Callable[[Schedule], int]) -> str | None:
    """a function of a Schedule."""
    totals = {"ijk": 2 * 8, "ikj": 2 * 32, "jki": 6 * 8, "kij": 6 * 32, "kji": 6 * 32}
    right = {Schedule((2, 8), (6, 32), order): 4 * count for order, count in totals.items()}
    return first(*(difference(f"For {each}", function(each), right[each]) for each in right))


@checks("13.3")
def sixteen_workers(schedule: Schedule) -> str | None:
    """a Schedule with a tile and a workgroup."""
    rows, columns = schedule.workgroup or ()
    if schedule.tile != (4, 16) or rows % 4 or columns % 16:
        return "The workgroup must be made of whole tiles of (4, 16)."
    if 128 % rows or 512 % columns or rows * columns * 16 != 128 * 512:
        return "That does not cut 128 by 512 into 16 equal workgroups."
    if rows != columns:
        return f"Each fetches {rows} rows and {columns} columns, and fewer in all would do."
    return None


@checks("14.1")
def divide_rule(rule: Callable[..., Any]) -> str | None:
    """a function of an op, a gradient and a builder."""
    module = program(lambda builder, a, b: builder.op("divide", a, b), [2], [2], dtype="f8")
    return find_fault(module, rule)


@checks("14.2")
def of_broadcast(function: Callable[..., Any]) -> str | None:
    """a function of a gradient and a shape."""
    g = normal(2, 3, 3)
    right = {
        (3,): g.sum((0, 1)),
        (3, 1): g.sum((0, 2))[:, None],
        (2, 1, 3): g.sum(1, keepdims=True),
        (): g.sum(),
    }
    case = "For a g of 2x3x3 and the shape {}".format
    return first(*(difference(case(x), function(g, x), right[x], atol=1e-5) for x in right))


@checks("14.3")
def of_filter(function: Callable[..., Any]) -> str | None:
    """a function of x, g, the number of taps and the stride."""
    x = np.arange(1.0, 9.0)
    for g, count, stride in ([1, 10], 2, 1), ([1, 10, 100], 3, 2), ([1, 10], 4, 3):
        right = [sum(x[p * stride + t] * each for p, each in enumerate(g)) for t in range(count)]
        case = f"For x = 1 to 8, g = {g}, {count} taps and a stride of {stride}"
        if complaint := difference(case, function(x, np.array(g, float), count, stride), right):
            return complaint
    return None


@checks("15.1")
def unsigned_ruler(function: Callable[[float, float], Any]) -> str | None:
    """a function of low and high, which returns a scale and a zero point."""
    right: dict[tuple[Any, ...], Any] = {(0, 510): (2, 0), (-51, 204): (1, 51), (5, 25.5): (0.1, 0)}
    return on_cases(function, right | {(-2.55, -1): (0.01, 255), (-2.7, 252.3): (1, 3)})


@checks("15.2")
def corrected(function: Callable[..., Any]) -> str | None:
    """a function of the products, x, w and the two zero points."""
    x, w = np.array([[1, 2, 3], [4, 0, 9]]), np.array([[5, 1], [2, 7], [0, 3]])
    return first(
        *(
            difference(f"For zx = {a} and zw = {b}", function(x @ w, x, w, a, b), (x - a) @ (w - b))
            for a, b in [(3, 0), (0, 2), (3, 2)]
        )
    )


@checks("15.3")
def most_terms(function: Callable[[int, int], int]) -> str | None:
    """a function of the bits of a factor and of the total."""
    return on_cases(function, {(8, 16): 1, (4, 8): 1, (4, 12): 31, (8, 32): 131_071})
