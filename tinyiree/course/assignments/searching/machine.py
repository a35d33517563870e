"""The simulated machine of assignment 11. Its times have no noise, so marks need no quiet CPU."""

from dataclasses import dataclass
from functools import cache
from itertools import permutations, product

from tinyiree.course.assignments.searching.support import LANES, REGISTERS, SCRATCH_BYTES, Matmul
from tinyiree.course.grading import Random
from tinyiree.scheduling import Schedule

ORDERS = tuple(map("".join, permutations("ijk")))
FLOAT_BYTES, PER_CYCLE = 4, 2  # a core starts two accesses and two multiply-adds in each cycle


def broken_rule(matmul: Matmul, schedule: object) -> str | None:
    if not isinstance(schedule, Schedule):
        return "it is not a Schedule"
    tile, workgroup, order = schedule.tile or (), schedule.workgroup or (), schedule.order or ""
    if (len(tile), len(workgroup)) != (2, 2) or order not in ORDERS:
        return "it needs a tile and a workgroup of two numbers each, and an order of i, j and k"
    if schedule != Schedule(tile, workgroup, order):
        return "it has settings for a GPU"
    if tile[1] % LANES:
        return "its tile is not a whole number of vectors wide"
    if (tile[0] + 1) * (tile[1] // LANES) + 1 > REGISTERS:
        return "its tile does not fit in the registers"
    if workgroup[0] % tile[0] or workgroup[1] % tile[1]:
        return "its workgroup is not made of whole tiles"
    if matmul.rows % workgroup[0] or matmul.columns % workgroup[1]:
        return "the result is not made of whole workgroups"
    inside = order.partition("k")[2]
    rows, columns = (workgroup[d] if letter in inside else tile[d] for d, letter in enumerate("ij"))
    if rows * columns * FLOAT_BYTES > SCRATCH_BYTES:
        return f"its {rows}x{columns} unfinished totals do not fit in scratch memory"
    return None


@cache
def space(matmul: Matmul) -> tuple[Schedule, ...]:
    def cuts(size: int, step: int) -> list[tuple[int, int]]:
        parts = [n for n in range(step, size + 1, step) if size % n == 0]
        return [(a, b) for a in parts if a < REGISTERS * step for b in parts if b % a == 0]

    choices = product(cuts(matmul.rows, 1), cuts(matmul.columns, LANES), ORDERS)
    schedules = (Schedule((i[0], j[0]), (i[1], j[1]), order) for i, j, order in choices)
    return tuple(each for each in schedules if not broken_rule(matmul, each))


def accesses(matmul: Matmul, schedule: Schedule) -> dict[str, int]:
    """The loads and stores of a whole run, by what they touch."""
    assert schedule.tile and schedule.workgroup
    (rows, columns), (height, width) = schedule.tile, schedule.workgroup
    tiles, last = matmul.rows // rows * (matmul.columns // columns), str(schedule.order)[-1]
    steps, vectors = tiles * matmul.depth, columns // LANES
    return {
        "x": rows * steps // (width // columns if last == "j" else 1),
        "w": vectors * steps // (height // rows if last == "i" else 1),
        "totals": 0 if last == "k" else 2 * rows * vectors * (steps + tiles),
        "y": rows * vectors * tiles,
    }


@dataclass(frozen=True)
class Machine:
    workers: int
    cache_bytes: int
    cycles_a_byte: float  # from memory to the cache
    latency: int  # of a multiply-add, in cycles
    cycles_to_start: int  # a workgroup
    free_registers: int  # a tile that needs more stores and loads the rest on each step

    @staticmethod
    def draw(random: Random) -> "Machine":
        return Machine(
            workers=int(random.choice([2, 3, 4, 6, 8])),
            cache_bytes=1024 * int(random.choice([16, 32, 64])),
            cycles_a_byte=int(random.integers(2, 7)) / 20,
            latency=int(random.integers(3, 7)),
            cycles_to_start=int(random.choice([2_000, 10_000, 30_000])),
            free_registers=int(random.integers(11, REGISTERS)),
        )

    def cycles(self, matmul: Matmul, schedule: Schedule) -> float:
        assert schedule.tile and schedule.workgroup
        (rows, columns), (height, width) = schedule.tile, schedule.workgroup
        count, order = matmul.rows // height * (matmul.columns // width), str(schedule.order)
        steps = height // rows * (width // columns) * matmul.depth
        arithmetic = steps * max(rows * columns / LANES / PER_CYCLE, self.latency)
        spilled = max(0, (rows + 1) * (columns // LANES) + 1 - self.free_registers)
        moving = sum(accesses(matmul, schedule).values()) / count / PER_CYCLE + 2 * spilled * steps

        # The block that the inner loop walks is fetched again on each outer trip, unless it fits.
        x, w = (size * matmul.depth * FLOAT_BYTES for size in (height, width))
        if order == "ijk" and w > self.cache_bytes:
            w *= height // rows
        if order == "jik" and x > self.cache_bytes:
            x *= width // columns
        one = max(arithmetic, moving) + (x + w) * self.cycles_a_byte + self.cycles_to_start
        return round(-(-count // self.workers) * one)
