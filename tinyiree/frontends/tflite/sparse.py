"""Sparse weights, which are filled out with their zeros as the file is read.

The stored elements are the leaves of a tree with one level for each axis. A dense level gives every
node so many children. A compressed one lists them, as a sparse matrix does for its rows (CSR).
An axis that is cut into blocks has two levels: which block, and where in it.
"""

import math
from collections.abc import Sequence

import numpy as np

from tinyiree.errors import Error

Level = int | tuple[np.ndarray, np.ndarray]  # a size, or where each list starts and all lists
MOST_GROWTH = 1000  # elements of the result for each one stored
ALWAYS_ALLOWED = 2**20  # elements
MOST_ELEMENTS = 2**26


def densify(
    stored: np.ndarray,
    shape: tuple[int, ...],
    levels: Sequence[Level],
    order: Sequence[int],
    blocked: Sequence[int],
) -> np.ndarray:
    """`order` has each level's axis. Axis `len(shape) + n` runs within a block of `blocked[n]`."""
    size, rank = math.prod(shape), len(shape)
    if size > min(MOST_ELEMENTS, max(ALWAYS_ALLOWED, MOST_GROWTH * stored.size)):
        raise Error(f"is sparse, and would grow from {stored.size:,} elements to {size:,}")
    misfit = Error("is sparse, and its indices do not fit its shape or its elements")
    if sorted(order) != list(range(rank + len(blocked))) or len(levels) != len(order):
        raise misfit
    strides = [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    for n, axis in enumerate(blocked):
        block = levels[order.index(rank + n)]
        if not isinstance(block, int) or not 0 <= axis < rank:
            raise misfit
        strides.append(strides[axis])
        strides[axis] *= block

    offsets = np.zeros(1, int)  # in the result, of each node at this level
    for axis, level in zip(order, levels):
        if isinstance(level, int):
            if not 0 <= level * offsets.size <= size:
                raise misfit
            offsets = np.add.outer(offsets, np.arange(level) * strides[axis]).ravel()
        else:
            counts, indices = np.diff(level[0]), level[1]
            if counts.size != offsets.size or (counts < 0).any() or counts.sum() != indices.size:
                raise misfit
            offsets = offsets.repeat(counts) + indices * strides[axis]
    if offsets.size != stored.size or ((offsets < 0) | (offsets >= size)).any():
        raise misfit
    dense = np.zeros(size, stored.dtype)
    dense[offsets] = stored
    return dense.reshape(shape)
