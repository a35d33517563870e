"""Constants are read-only arrays. A splat is a view of one element, whatever its shape."""

import hashlib

import numpy as np
from numpy.typing import ArrayLike


def splat(element: ArrayLike, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.broadcast_to(np.asarray(element).astype(dtype), shape)


def is_splat(array: np.ndarray) -> bool:
    """Whether the array stores a single element. This looks at strides, not at values."""
    return array.size > 0 and stored(array).size == 1


def stored(array: np.ndarray) -> np.ndarray:
    """The array with each broadcast dimension cut down to size 1."""
    cuts = [slice(0, 1) if stride == 0 else slice(None) for stride in array.strides]
    return array[(*cuts, ...)]


def read_only(array: ArrayLike) -> np.ndarray:
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def digest(array: np.ndarray) -> str:
    """A name for the array's type and elements. Equal weights are kept once, under this name."""
    hashed = hashlib.sha256(f"{array.shape}{array.dtype}".encode())
    hashed.update(array.ravel().view(np.uint8).data)
    return hashed.hexdigest()
