"""The first few numbers of each value, for a program that is small enough to run at every step."""

from contextlib import suppress
from typing import Any

import numpy as np

from tinyiree.errors import Error
from tinyiree.explore.steps import Steps, count
from tinyiree.explore.values import watch
from tinyiree.ir import Module, Value

MOST_BYTES = 4_000_000
MOST_VALUES = 500  # which also ends a long loop early
SHOWN = 6


def first_numbers(trace: Steps, module: Module) -> dict[Value, str]:
    found: dict[Value, str] = {}
    budget = MOST_VALUES

    def listener(value: Value, contents: Any) -> None:
        nonlocal budget
        if (budget := budget - 1) < 0:
            raise Error("the program runs for too long")
        # Inside a reduction, the interpreter gives a scalar's name to many scalars at once.
        if isinstance(contents, np.ndarray) and contents.shape == value.shape:
            found.setdefault(value, _beginning(contents))

    counts = count(module)
    is_small = counts.bytes <= MOST_BYTES and counts.ops <= MOST_VALUES
    can_run = module is trace.module or module is not trace._first  # the other has open shapes
    if is_small and can_run and trace.arguments is not None and trace.function in module:
        with suppress(Error):  # the values up to a failed check are still worth seeing
            watch(module, module[trace.function], trace.arguments, listener)
    return found


def _beginning(array: np.ndarray) -> str:
    elements = array.flat[:SHOWN].tolist()
    texts = [f"{x:.4g}" if isinstance(x, float | complex) else str(x).lower() for x in elements]
    return ", ".join(texts + ["…"] * (array.size > SHOWN)) or "no elements"
