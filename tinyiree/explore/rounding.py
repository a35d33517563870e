"""Tells a wrong number from one that was only rounded differently.

No fixed tolerance can. After cancellation a right answer has no right digit, a `floor` or an
argmax turns the last bit into a whole step, and a wrong gradient may be a millionth of the weight
that it is added to. So we measure: the program runs again with a little random noise wherever it
rounds. If the noise moves an element about as far as the compiler did, rounding explains it.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import ml_dtypes
import numpy as np

from tinyiree.codegen.reductions import LONGEST_RUN
from tinyiree.explore.watching import Evaluate
from tinyiree.ir import Operation
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.ops.numerics import as_unsigned, widened
from tinyiree.ir.queries import CONTRACTIONS, named
from tinyiree.ir.types import F64, I64, kind
from tinyiree.passes.costs import operations

# The most noise, in units of the type's epsilon. Sums of 16-bit floats are accumulated in f32, so
# in any order they are good to their last bit or two.
NOISE, NOISE_OF_SUMS, NOISE_OF_16_BITS = 8, 64, 2
MARGIN = 2  # a difference may be this many times what the noise did
PATIENCE = 12  # noisy runs in a row that explain next to nothing, before we stop looking

# Elementwise ops that have only one right answer.
EXACT = named(
    "abs negate sign maximum minimum clamp select floor ceil round_nearest_even round_nearest_afz "
    "remainder convert bitcast_convert reduce_precision real imag complex chlo.next_after"
)
EXACT_ON_WHOLE_NUMBERS = named("add subtract multiply")
SUMS = CONTRACTIONS | named(
    "dot fft cholesky triangular_solve batch_norm_training batch_norm_inference batch_norm_grad"
)
SUMS_IF_THEY_ADD = named("reduce reduce_window scatter select_and_scatter")

Key = TypeVar("Key", bound=Hashable)


class Noise:
    """Intercepts the ops of one run. Runs 2n and 2n + 1 get opposite noise, so that a value which
    is close to a threshold crosses it in one of the two."""

    def __init__(self, number: int) -> None:
        self.generator = np.random.default_rng(number // 2)
        self.sign = -1 if number % 2 else 1

    def __call__(self, op: Operation, operands: Sequence[Any], evaluate: Evaluate) -> list[Any]:
        if _is_sum(op):  # noise on each term makes cancellation show
            terms = [self.disturbed(operand, NOISE_OF_SUMS) for operand in operands]
            # Equal terms all round the same way, so a running total drifts with their number.
            drift = min(operations(op) // max(op.result.size, 1), LONGEST_RUN) // 4
            return [self.disturbed(each, NOISE_OF_SUMS + drift) for each in evaluate(terms)]
        results = evaluate(operands)
        if op.name in EXACT or not is_elementwise(op) or not _is_float(results[0]):
            return results
        if op.name in EXACT_ON_WHOLE_NUMBERS and all(map(_is_whole, (*operands, *results))):
            return results  # such as a loop's counter
        return [self.disturbed(result, NOISE) for result in results]

    def disturbed(self, x: np.ndarray, amount: int) -> np.ndarray:
        if not _is_float(x):
            return x

        def factor() -> np.ndarray:
            return self.generator.uniform(-1, 1, x.shape) * (self.sign * _share(x.dtype, amount))

        if kind(x.dtype) == "f":
            return np.asarray(widened(x) * (1 + factor())).astype(x.dtype)
        noisy = widened(x) * (1 + factor() + 1j * factor())
        return np.where(np.isfinite(x), noisy, x).astype(x.dtype)


def _is_sum(op: Operation) -> bool:
    if op.name in SUMS_IF_THEY_ADD:
        return any(inner.name == "stablehlo.add" for inner in op.regions[-1].operations)
    return op.name in SUMS


def _is_float(x: np.ndarray) -> bool:
    return kind(x.dtype) in "fc"


def _is_whole(x: np.ndarray) -> bool:
    """Whether `x` holds whole numbers, small enough that its type has all of them."""
    if kind(x.dtype) != "f":
        return False
    return bool(np.all(x == np.floor(x)) and np.all(abs(x) <= 1 / ml_dtypes.finfo(x.dtype).eps))


def _share(dtype: np.dtype, amount: int) -> float:
    return float(ml_dtypes.finfo(dtype).eps) * (NOISE_OF_16_BITS if dtype.itemsize == 2 else amount)


def distance(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How far apart the elements are. NaN is at no distance from NaN, and infinitely far from
    everything else."""
    with np.errstate(all="ignore"):
        if not _is_float(x):
            high, low = (np.asarray(pick(x, y)).astype(I64) for pick in (np.maximum, np.minimum))
            return as_unsigned(np.asarray(high - low)).astype(F64)
        gap = np.abs(widened(x) - widened(y))
        same = (x == y) | ((x != x) & (y != y))
        return np.where(same, 0.0, np.where(np.isnan(gap), np.inf, gap))


def last_bits(x: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """The difference that is too small to need an explanation."""
    if not _is_float(x):
        return np.zeros(x.shape)
    size = np.where(np.isfinite(x), np.abs(widened(x)), 0.0)
    rounding = _share(x.dtype, NOISE) * np.maximum(size, float(ml_dtypes.finfo(x.dtype).tiny))
    return rounding + tolerance * (1 + size)


@dataclass(frozen=True)
class Difference:
    """The elements of one array that rounding does not explain, and the first of them."""

    count: int
    size: int
    index: tuple[int, ...]
    got: Any
    expected: Any

    def __str__(self) -> str:
        numbers = f"{self.got!s} where {self.expected!s} is right"
        if not self.index:
            return f"is {numbers}"
        where = f"in {self.count} of {self.size} elements, first at {list(self.index)}"
        return f"is wrong {where}: {numbers}"


def unexplained(
    got: Mapping[Key, np.ndarray],
    expected: Mapping[Key, np.ndarray],
    noise_effects: Callable[[set[Key]], Iterator[Mapping[Key, np.ndarray]]],
    tolerance: float = 0.0,
) -> dict[Key, Difference]:
    """The arrays that differ by more than rounding, in the order of `got`.

    `noise_effects(keys)` yields, for one noisy run after another, how far those arrays moved.
    """
    gaps = {}  # of the elements that are still unexplained; zero elsewhere
    for key, array in got.items():
        if not np.array_equal(array, expected[key]):
            gap = distance(array, expected[key])
            if (is_far := gap > last_bits(expected[key], tolerance)).any():
                gaps[key] = np.where(is_far, gap, 0.0)

    effects, fewest, idle = noise_effects(set(gaps)), np.inf, 0
    while gaps and idle < PATIENCE:
        for key, moved in next(effects).items():
            if key in gaps:
                gaps[key][gaps[key] <= MARGIN * moved] = 0
        gaps = {key: gap for key, gap in gaps.items() if gap.any()}
        count = sum(int(np.count_nonzero(gap)) for gap in gaps.values())
        fewest, idle = (count, 0) if count <= 0.9 * fewest else (fewest, idle + 1)

    differences = {}
    for key, gap in gaps.items():
        index = tuple(map(int, np.unravel_index(np.argmax(gap > 0), gap.shape)))
        wrong = int(np.count_nonzero(gap))
        differences[key] = Difference(wrong, gap.size, index, got[key][index], expected[key][index])
    return differences
