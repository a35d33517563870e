"""Assignment 11: a search for schedules."""

from itertools import permutations, product

import numpy as np

from tinyiree.course.assignments.searching.support import BUDGET, LANES, REGISTERS, SCRATCH_BYTES
from tinyiree.scheduling import Schedule

ORDERS = ["".join(letters) for letters in permutations("ijk")]


def parts(size, step):
    return [n for n in range(step, size + 1, step) if size % n == 0]


def legal_schedules(matmul):
    found = []
    for rows, columns in product(parts(matmul.rows, 1), parts(matmul.columns, LANES)):
        vectors = columns // LANES
        if rows * vectors + vectors + 1 > REGISTERS:
            continue
        workgroups = product(parts(matmul.rows, rows), parts(matmul.columns, columns))
        for (height, width), order in product(workgroups, ORDERS):
            inside = order[order.index("k") :]
            waiting = (height if "i" in inside else rows) * (width if "j" in inside else columns)
            if 4 * waiting <= SCRATCH_BYTES:
                found.append(Schedule((rows, columns), (height, width), order))
    return found


def count_accesses(matmul, schedule):
    (rows, columns), (height, width), last = schedule.tile, schedule.workgroup, schedule.order[-1]
    down, across, vectors = height // rows, width // columns, columns // LANES
    x = rows * down * matmul.depth * (1 if last == "j" else across)
    w = vectors * across * matmul.depth * (1 if last == "i" else down)
    y = rows * vectors * down * across
    totals = 0 if last == "k" else 2 * y * (matmul.depth + 1)
    return (x + w + totals + y) * (matmul.rows // height) * (matmul.columns // width)


def search_schedules(matmul, measure):
    """The model picks a short list. Measurements first spread out over it, and then close in."""
    costs = {each: count_accesses(matmul, each) for each in legal_schedules(matmul)}
    limit, smallest = 1.6 * min(costs.values()), matmul.rows * matmul.columns / 16
    short = [x for x, cost in costs.items() if cost <= limit and np.prod(x.workgroup) >= smallest]
    places = np.array([[*np.log2(each.tile + each.workgroup), each.order < "j"] for each in short])
    places *= [0.3, 0.3, 1, 1, 0.3]  # the workgroup is what the model knows least about
    gaps, times = np.full(len(short), np.inf), {}
    for trial in range(min(BUDGET, len(short))):
        if trial < BUDGET // 3:
            chosen = int(np.argmax(gaps))
        else:
            distances = abs(places - places[min(times, key=times.get)]).sum(1)
            chosen = int(np.argmin(np.where(gaps == 0, np.inf, distances - 2 * gaps)))
        times[chosen] = measure(short[chosen])
        gaps = np.minimum(gaps, abs(places - places[chosen]).sum(1))
    return short[min(times, key=times.get)]
