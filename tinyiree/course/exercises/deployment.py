"""The exercises of notebooks 16 to 19, on importers, other machines and language models."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from tinyiree.course.assignments.searching.support import Matmul
from tinyiree.course.exercises.checks import checks, difference, first, normal, on_cases, program
from tinyiree.course.machines import gpu_kernel
from tinyiree.interpreter import interpret
from tinyiree.scheduling import Schedule, scheduled


@checks("16.1")
def whole_gemm(rule: Callable[..., Any]) -> str | None:
    """a function of a builder, the attributes and three values."""
    (a, b), c = normal(2, 3, 3), normal(3)

    def complaint(attributes: dict[str, Any], right: np.ndarray) -> str | None:
        module = program(
            lambda builder, *x: rule(builder, dict(attributes), *x), [3, 3], [3, 3], [3]
        )
        return difference(f"With {attributes}", interpret(module, a, b, c), right, atol=1e-5)

    return first(
        complaint({}, a @ b + c),
        complaint({"transB": 1}, a @ b.T + c),
        complaint({"transA": 1, "transB": 0}, a.T @ b + c),
        complaint({"alpha": 2.0}, 2 * a @ b + c),
        complaint({"alpha": 0.5, "beta": 3.0}, 0.5 * a @ b + 3 * c),
    )


@checks("16.2")
def bucket(function: Callable[[int], int]) -> str | None:
    """a function from a length to a length."""
    padded = {length: function(length) for length in range(16, 1025)}
    for length, size in padded.items():
        if size != int(size) or not length <= size <= 1.25 * length:
            return f"It pads {length} to {size}, and may go from {length} to {int(1.25 * length)}."
    count = len(set(padded.values()))
    return f"That takes {count} compiles." if count > 25 else None


@checks("16.3")
def masked_mean(function: Callable[..., Any]) -> str | None:
    """a function of x and a mask."""
    mask = np.array([[True, True, False], [True, False, False]])
    padded = {pad: np.where(mask, [[1, 3, 0], [5, 0, 0]], pad) for pad in (0.0, 9.0, np.nan)}
    case = "For [1, 3] and [5], padded with {}".format
    return first(*(difference(case(pad), function(x, mask), [2, 5]) for pad, x in padded.items()))


@checks("17.1")
def bytes_loaded(function: Callable[[int, int, int], int]) -> str | None:
    """a function of n, and the rows and columns of a block."""
    return on_cases(function, {(2, 2, 2): 32, (2, 1, 1): 64, (8, 2, 4): 1536, (64, 16, 16): 2**17})


@checks("17.2")
def feed_it(schedule: Schedule) -> str | None:
    """a Schedule for a GPU."""
    if (totals := np.prod(schedule.tile or 1)) > 64:
        return f"That tile has {totals} totals."
    kernel = gpu_kernel(Matmul(1024, 1024, 1024).text, scheduled(schedule))
    intensity = 2 * 1024**3 / kernel.bytes_read
    return None if intensity >= 25 else f"That makes {intensity:.3g} operations for each byte."


@checks("17.3")
def lines_fetched(function: Callable[[int], int]) -> str | None:
    """a function of the stride."""
    return on_cases(function, {(1,): 1, (2,): 2, (5,): 5, (1024,): 32, (0,): 1})


@checks("18.1")
def as_bytes(function: Callable[[np.ndarray], bytes]) -> str | None:
    """a function from an array to bytes."""
    rows = np.array([[1, 2, 3], [4, 5, 6]], "<f4")
    arrays = {
        "f32": rows,
        "f32 that lies column by column": np.asfortranarray(rows),
        "f64": rows.astype("f8"),
        "i32": rows.astype("i4"),
        "big-endian f32": rows.astype(">f4"),
    }
    read = {name: np.frombuffer(function(array), "<f4") for name, array in arrays.items()}
    return first(*(difference(f"For an array of {x}", read[x], rows.ravel()) for x in read))


@checks("18.2")
def best_tile(function: Callable[[int], tuple[int, int]]) -> str | None:
    """a function of the number of registers, which returns rows and vectors."""
    for registers in 8, 14, 16, 32:
        tiles = product(range(1, registers), repeat=2)
        loads = {(r, v): (r + v) / (r * v) for r, v in tiles if r * v + v + 1 <= registers}
        if (tile := tuple(function(registers))) not in loads:
            return f"A tile of {tile} does not fit in {registers} registers."
        if loads[tile] > min(loads.values()):
            least = f"and {min(loads.values()):.2f} is possible"
            return f"With {registers} registers, {tile} makes {loads[tile]:.2f} loads, {least}."
    return None


@checks("18.3")
def least_memory(function: Callable[..., Any]) -> str | None:
    """a function of the widths, which returns the bytes of flash and of RAM."""
    cases: dict[tuple[Any, ...], Any] = {((4, 3),): (12, 7), ((10, 20, 5),): (300, 30)}
    return on_cases(function, cases | {((50, 2, 30, 30, 1),): (1090, 60)})


@checks("19.1")
def cache_bytes(function: Callable[..., int]) -> str | None:
    """a function of the tokens, layers, heads and features."""
    return on_cases(function, {(1, 1, 1, 1): 8, (10, 2, 3, 64): 30_720})


@checks("19.2")
def tokens_a_second(function: Callable[..., float]) -> str | None:
    """a function of the weights, their bits, the bytes of cache and the bandwidth."""
    return on_cases(
        function, {(1e9, 8, 0, 2e10): 20, (1e9, 4, 0, 2e10): 40, (1e9, 4, 5e8, 2e10): 20}
    )


@checks("19.3")
def merge(function: Callable[..., Any]) -> str | None:
    """a function of two triples (most, total, mix)."""
    values = normal(4, 2).astype(float)

    def summary(scores: np.ndarray, values: np.ndarray) -> tuple[Any, Any, Any]:
        powers = np.exp(scores - scores.max())
        return scores.max(), powers.sum(), powers @ values

    for scores in np.array(
        [[0, 1, 3, 2], [2000, 2001, 2003, 1999], [0, 1, 900, 901], [900, 1, 0, 2]]
    ):
        _, total, mix = summary(scores, values)
        with np.errstate(all="ignore"):
            got = function(summary(scores[:2], values[:2]), summary(scores[2:], values[2:]))
        if complaint := difference(f"For the scores {scores.tolist()}", got, mix / total):
            return complaint
    return None
