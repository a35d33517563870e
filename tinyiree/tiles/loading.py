"""The source of a kernel as a Python function, and running that as it is."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, zip_longest
from types import FunctionType
from typing import Any

import numpy as np

from tinyiree.tiles.primitives import Buffer, Memory, Scratch, Shared


def load_function(source: str | bytes, file: str) -> Callable[..., None]:
    namespace: dict[str, object] = {"__name__": "tinyiree_kernel"}
    exec(compile(source, file, "exec"), namespace)
    functions = (each for each in namespace.values() if isinstance(each, FunctionType))
    return next(each for each in functions if each.__globals__ is namespace)


def run_workgroups(kernel: Callable[..., Any], count: int, buffers: Sequence[np.ndarray]) -> None:
    """`buffers` hold the bytes of all parameters but scratch and workgroup memory."""
    given, parameters, types = iter(buffers), [], dict(kernel.__annotations__)
    invocations = types.pop("invocation", None)
    for type in types.values():
        dtype, is_own = type.element.dtype, isinstance(type, Scratch | Shared)
        array = np.zeros(type.size, dtype) if is_own else next(given).view(dtype)
        parameters.append(Memory(array))
    with np.errstate(all="ignore"):
        for workgroup in range(count):
            if invocations:
                _take_turns([kernel(workgroup, n, *parameters) for n in range(invocations.count)])
            else:
                kernel(workgroup, *parameters)


def _take_turns(invocations: Sequence[Iterator[None] | None]) -> None:
    """A kernel with barriers is a generator. In each round, every invocation runs to the next."""
    for _ in zip_longest(*filter(None, invocations)):
        pass


def scratch_offsets(buffers: Sequence[Buffer]) -> list[int]:
    """Where each scratch buffer starts, on a cache line of its own, and where the last ends."""
    sizes = [b.size * b.element.dtype.itemsize for b in buffers if isinstance(b, Scratch)]
    return [0, *accumulate(-(-size // 64) * 64 for size in sizes)]
