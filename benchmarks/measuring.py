"""Timing a call, and checking its results."""

import statistics
import time

import numpy as np
from engines import Arrays, Call

TOLERANCE = 2e-4
ROUNDS = 3
ROUND_SECONDS = 0.5
ROUND_CALLS = 5  # at least


class Wrong(Exception):
    """An engine's results differ from the expected ones."""


def compare(results: Arrays, expected: Arrays, tolerance: float = TOLERANCE) -> float:
    """The largest relative error of any output. Raises Wrong if any output is off."""
    if len(results) != len(expected):
        raise Wrong(f"{len(results)} outputs, not {len(expected)}")
    worst = 0.0
    for i, (got, want) in enumerate(zip(results, expected)):
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            raise Wrong(f"output {i} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}")
        if np.array_equal(got, want):
            continue
        if want.dtype.kind in "biu":
            raise Wrong(f"output {i} differs in {np.sum(got != want)} of {want.size} integers")
        error = float(np.abs(got - want).max()) / (float(np.abs(want).max()) or 1.0)
        if not error <= tolerance:  # NaN too
            raise Wrong(f"output {i} is off by {error:.1e} of its scale")
        worst = max(worst, error)
    return worst


def median_seconds(call: Call, seconds: float = ROUND_SECONDS) -> float:
    """The median time of a call, over one round."""
    call()
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < ROUND_CALLS:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
