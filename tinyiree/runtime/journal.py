"""What a call has overwritten in the state, so that a failure can put it back."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from tinyiree.runtime.buffers import allocate
from tinyiree.runtime.graph import Array

UNUSED = -1


class Journal:
    """For each update in a function: the old elements, and their offsets in the flat global.

    Kernels fill it in before they update. An offset that they have not reached stays `UNUSED`.
    """

    def __init__(self, names: Sequence[str], types: Sequence[Array]) -> None:
        """Each of the globals' `names` has two `types`."""
        self.names, of_offsets = names, types[1::2]
        starts = [0, *accumulate(type.nbytes for type in of_offsets)]
        self._all_offsets = allocate(starts[-1])
        self.arrays: list[np.ndarray] = []
        for old, offsets, start in zip(types[::2], of_offsets, starts):
            self.arrays.append(np.ndarray(old.shape, old.dtype, allocate(old.nbytes)))
            self.arrays.append(np.ndarray(offsets.shape, offsets.dtype, self._all_offsets, start))

    def clear(self) -> None:
        self._all_offsets.view(np.int64).fill(UNUSED)

    def undo(self, state: Mapping[str, np.ndarray]) -> None:
        """The latest first, since two updates may have met. It does no harm to do this twice."""
        entries = list(zip(self.names, self.arrays[::2], self.arrays[1::2]))
        for name, old, offsets in reversed(entries):
            is_saved = offsets != UNUSED
            state[name].reshape(-1)[offsets[is_saved]] = old[is_saved]
