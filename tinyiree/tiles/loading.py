"""The source of a kernel as a Python function, and running that as it is."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from types import FunctionType

import numpy as np

from tinyiree.tiles.primitives import Buffer, Memory, Scratch


def load_function(source: str | bytes, file: str) -> Callable[..., None]:
    namespace: dict[str, object] = {"__name__": "tinyiree_kernel"}
    exec(compile(source, file, "exec"), namespace)
    functions = (each for each in namespace.values() if isinstance(each, FunctionType))
    return next(each for each in functions if each.__globals__ is namespace)


def run_workgroups(kernel: Callable[..., None], count: int, buffers: Sequence[np.ndarray]) -> None:
    """`buffers` hold the bytes of all parameters but the scratch."""
    given, parameters = iter(buffers), []
    for type in kernel.__annotations__.values():
        dtype, is_scratch = type.element.dtype, isinstance(type, Scratch)
        array = np.zeros(type.size, dtype) if is_scratch else next(given).view(dtype)
        parameters.append(Memory(array))
    with np.errstate(all="ignore"):
        for workgroup in range(count):
            kernel(workgroup, *parameters)


def scratch_offsets(buffers: Sequence[Buffer]) -> list[int]:
    """Where each scratch buffer starts, on a cache line of its own, and where the last ends."""
    sizes = [b.size * b.element.dtype.itemsize for b in buffers if isinstance(b, Scratch)]
    return [0, *accumulate(-(-size // 64) * 64 for size in sizes)]
