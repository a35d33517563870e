"""Aligned memory, and its reuse between calls."""

import ctypes
import weakref
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tinyiree.runtime.graph import Array, Graph
from tinyiree.system.limits import memory_bytes

ALIGNMENT = 64
MOST_SPARES = 2  # `state = step(state)` alternates between two
_HEADER, _POINTER_AT = object.__basicsize__, ctypes.c_void_p.from_address


def address(array: np.ndarray) -> int:
    """`array.ctypes.data`, which takes a microsecond, and a call may have hundreds of arrays. In
    NumPy's C interface, the pointer follows the header that every object has."""
    return _POINTER_AT(id(array) + _HEADER).value or 0


def require_memory(nbytes: int) -> None:
    """Linux and macOS grant more memory than they have, and kill the process that then uses it."""
    if nbytes > memory_bytes():
        raise MemoryError(f"It takes {nbytes:,} bytes, and this machine has {memory_bytes():,}.")


def require_memory_for(graph: Graph) -> None:
    results = sum(result.nbytes for result in graph.results)
    constants = sum(constant.nbytes for constant in graph.constants)
    require_memory(graph.arena_bytes + results + constants)


def allocate(nbytes: int, zeroed: bool = False) -> np.ndarray:
    require_memory(nbytes)
    memory = (np.zeros if zeroed else np.empty)(nbytes + ALIGNMENT, np.uint8)
    start = -address(memory) % ALIGNMENT
    return memory[start : start + nbytes]


def aligned_copy(array: np.ndarray) -> np.ndarray:
    """Fresh zeros take no memory until they are written, so an empty cache costs nothing."""
    if array.size and not any(array.strides) and not any(array.flat[0].tobytes()):
        return np.ndarray(array.shape, array.dtype, allocate(array.nbytes, zeroed=True))
    return _copy_into(allocate(array.nbytes), array)


def _copy_into(memory: np.ndarray, array: np.ndarray) -> np.ndarray:
    copy = np.ndarray(array.shape, array.dtype, memory)
    copy[...] = array
    return copy


class Slab:
    """One allocation for many arrays. NumPy asks for huge pages for a large one, and weights stream
    from those half again as fast as from small pages, each of which costs a look in the page table.
    """

    def __init__(self, arrays: Iterable[np.ndarray]) -> None:
        self._free = allocate(sum(array.nbytes + ALIGNMENT for array in arrays))

    def copy(self, array: np.ndarray) -> np.ndarray:
        """Room that is left over is never touched, and so takes no memory."""
        copy = _copy_into(self._free, array)
        self._free = self._free[array.nbytes + -array.nbytes % ALIGNMENT :]
        return copy


class _Owner(np.ndarray):
    """NumPy points a view at the last base of the view's own class. If the memory under a result
    belongs to this class, every view of the result keeps the result itself alive."""


@dataclass(slots=True)
class _Block:
    memory: _Owner
    offset: int
    address: int
    holder: weakref.ref | None = None


class ResultPool:
    """Memory for one result. Fresh pages cost more than many kernels do, so once the caller has
    dropped a result and all its views, its memory serves the next call."""

    def __init__(self, type: Array) -> None:
        self._shape, self._dtype, self._nbytes = type.shape, type.dtype, type.nbytes
        self._blocks: list[_Block] = []

    def take(self) -> tuple[np.ndarray, int]:
        for block in self._blocks:
            if block.holder is None or block.holder() is None:
                break
        else:
            memory = _Owner(self._nbytes + ALIGNMENT, np.uint8)
            offset = -address(memory) % ALIGNMENT
            block = _Block(memory, offset, address(memory) + offset)
            self._blocks = [*self._blocks, block][-MOST_SPARES:]
        result = np.ndarray(self._shape, self._dtype, block.memory, block.offset)
        block.holder = weakref.ref(result)
        return result, block.address
