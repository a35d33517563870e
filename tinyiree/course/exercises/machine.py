"""The exercises of notebooks 7 to 10, on memory, loops, tiles and tasks."""

import dis
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from types import CodeType
from typing import Any

import numpy as np

from tinyiree.codegen.indices import Variable, as_index
from tinyiree.course.exercises.checks import checks, difference, is_close, normal, on_cases
from tinyiree.interpreter import interpret
from tinyiree.ir.memory import ALIGNMENT
from tinyiree.ir.parser import parse
from tinyiree.passes.pipeline import default_pipeline

KIB = 1024


@checks("7.1")
def beat_the_planner(offsets: Sequence[int]) -> str | None:
    """a list of four offsets, in bytes."""
    sizes = 4 * KIB, 3 * KIB, 3 * KIB, 4 * KIB
    places = [range(offset, offset + size) for offset, size in zip(offsets, sizes, strict=True)]
    for number, place in enumerate(places, 1):
        if place.start < 0 or place.start % ALIGNMENT:
            return f"%h{number} must start at a multiple of {ALIGNMENT} bytes, from 0 up."
        if place.stop > 7 * KIB:
            return f"%h{number} ends at byte {place.stop}, and 7 KiB are {7 * KIB}."
    for number, (one, other) in enumerate(pairwise(places), 1):
        if one.start < other.stop and other.start < one.stop:
            return f"%h{number + 1} overlaps %h{number}, which its kernel reads."
    return None


@checks("7.2")
def less_memory(text: str) -> str | None:
    """the text of a program."""
    (x, y), up, down, module = normal(2, 64, 16), normal(16, 256), normal(256, 16), parse(text)
    if not is_close(interpret(module, x, y, up, down), [x @ up @ down, y @ up @ down], atol=1e-2):
        return "The program no longer computes the same two results."
    size = default_pipeline().run(module)["main"].attributes.get("arena_size", 0)
    return None if size <= 64 * KIB else f"The arena has {size} bytes, and {64 * KIB} would do."


@checks("7.3")
def swap(copies: Sequence[tuple[str, str]]) -> str | None:
    """a list of copies, each a pair (from, to) of the names "a", "b" and "spare"."""
    holds = {"a": "the old a", "b": "the old b", "spare": "nothing"}
    for source, target in copies:
        holds[target] = holds[source]
    if (holds["a"], holds["b"]) != ("the old b", "the old a"):
        return f"At the end, a holds {holds['a']}, and b holds {holds['b']}."
    return None if len(copies) == 3 else "That swaps them, and fewer copies would too."


@checks("8.1")
def offset(function: Callable[[int, int], int]) -> str | None:
    """a function of i and j."""
    return on_cases(function, dict(np.ndenumerate(np.arange(40).reshape(5, 8)[1::2, ::-1].T)))


@checks("8.2")
def fool_the_proof(formula: Callable[[Any], Any]) -> str | None:
    """a function of k, which counts from 0 to 7."""
    if (lowest := min(map(formula, range(8)))) < 0:
        return f"This one really is negative: it goes down to {lowest}."
    low = as_index(formula(as_index(Variable("k", 0, 7)))).low
    return None if low < 0 else f"The proof is not fooled: its lowest value is {low}."


@checks("8.3")
def safe_and_wrong(refusal: Exception | str) -> str | None:
    """the error that compiling raises."""
    visit = re.search(r"visit (\d+) points.* the (\d+) elements", str(refusal), re.DOTALL)
    if visit and int(visit[1]) == int(visit[2]) - 1:
        return None
    return "This is not the refusal of a loop that stops one step early."


@checks("9.1")
def tiled_matmul(function: Callable[..., np.ndarray]) -> str | None:
    """a function of x, w, and the rows and columns of a tile."""
    for x, w, *tile in (normal(8, 5), normal(5, 32)), (normal(6, 9), normal(9, 4), 2, 4):
        case = f"For {len(x)}x{len(w)} times {len(w)}x{w.shape[1]}"
        if complaint := difference(case, function(x, w, *tile), x @ w, atol=1e-4):
            return complaint
    banned = {"@", "@=", "dot", "vdot", "matmul", "sum", "einsum", "tensordot", "inner"}
    used = sorted(banned.intersection(_words(inspect.unwrap(function).__code__)))
    return f"The result is right, but do without {used[0]}." if used else None


def _words(code: CodeType) -> Iterator[str]:
    """The operators, globals and attributes that `code` uses."""
    yield from code.co_names
    for each in dis.get_instructions(code):
        if each.opname == "BINARY_OP":
            yield each.argrepr
        elif isinstance(each.argval, CodeType):
            yield from _words(each.argval)


@checks("9.2")
def loads_for_each_fma(function: Callable[[int, int], float]) -> str | None:
    """a function of the rows and the vectors of a tile."""
    return on_cases(function, {(12, 1): 13 / 12, (6, 2): 8 / 12, (1, 1): 2, (5, 4): 9 / 20})


@checks("9.3")
def break_even(function: Callable[..., float]) -> str | None:
    """a function of operations a second, bytes a second and bytes a weight."""
    return on_cases(function, {(100e9, 10e9, 4): 20, (100e9, 10e9, 1): 5, (60e9, 20e9, 2): 3})


@checks("10.1")
def parallel_twins(order: Sequence[int]) -> str | None:
    """a list of the numbers 0 to 3, in some order."""
    place = {int(line): at for at, line in enumerate(order)}
    if sorted(order) != [0, 1, 2, 3]:
        return "Give each of the four lines once."
    if place[1] < place[0] or place[3] < place[2]:
        return "A line uses a value before it is defined."
    if place[1] < place[2] or place[3] < place[0]:
        return "The hidden values are not live together, so they share bytes, and one must wait."
    return None


@checks("10.2")
def lost_update(turns: Sequence[str]) -> str | None:
    """an order of turns, such as "aabb"."""
    if sorted(turns) != ["a", "a", "b", "b"]:
        return "Each of the workers a and b has two turns."
    return "The first worker writes before the other reads." if turns[0] == turns[1] else None


@checks("10.3")
def finish_time(function: Callable[..., float]) -> str | None:
    """a function of the number of workgroups, the workers' speeds and the work."""
    cases: dict[tuple[Any, ...], Any] = {(4,): 24, (48,): 8, (3, (1, 1), 6): 4}
    return on_cases(function, cases | {(5, (2, 0.5), 10): 4, (2, (2, 0.5), 10): 10})
