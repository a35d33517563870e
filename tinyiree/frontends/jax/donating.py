"""`donate_argnums`: the program may overwrite those arrays, and JAX then counts them as deleted.

An array of JAX's may lie in a NumPy array of the user's, or have a view that the user still holds.
So we overwrite only memory that one of our own calls returned, once JAX has let go of it. Any
other array is copied first, which in a loop happens only on the first trip.
"""

import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinyiree.frontends.jax import internals
from tinyiree.frontends.jax.calling import Settings, program_for
from tinyiree.frontends.jax.values import to_numpy
from tinyiree.program import CompiledFunction
from tinyiree.runtime.buffers import address, aligned_copy

# The view that JAX was given of each result, by its address, for as long as JAX holds it.
_LENT = weakref.WeakValueDictionary[int, np.ndarray]()


def donating(jaxpr: Any, settings: Settings, donated: tuple[int, ...]) -> Callable[..., Any]:
    """A call that takes JAX's values, and gives NumPy arrays to be lent to JAX."""
    function, types = program_for(jaxpr, settings, donated)["main"], jaxpr.in_avals
    assert isinstance(function, CompiledFunction)
    overwritten = set(function._donated)

    def call(values: Sequence[Any]) -> list[np.ndarray]:
        counts = Counter(map(id, values))  # an array that is passed twice is still needed
        taken = {
            n
            for n in overwritten
            if type(values[n]) is internals.ArrayImpl and counts[id(values[n])] == 1
        }
        # The others come first, so that a mistake in one of them loses no array.
        arrays = {n: to_numpy([x], [types[n]])[0] for n, x in enumerate(values) if n not in taken}
        for n in overwritten:
            arrays[n] = _take(values[n], types[n].dtype) if n in taken else aligned_copy(arrays[n])
        results = function._call([arrays[n] for n in range(len(values))], is_donating=True)
        return [_lend(x) for x in (results if isinstance(results, tuple) else [results])]

    return call


def _lend(result: np.ndarray) -> np.ndarray:
    _LENT[address(result)] = view = result.view()
    return view


def _take(value: Any, dtype: np.dtype) -> np.ndarray:
    """Deletes the array, and returns its elements in memory that nothing else can see."""
    key = value.unsafe_buffer_pointer()
    lent = _LENT.get(key)
    is_ours = lent is not None and (lent.shape, lent.dtype) == (value.shape, dtype)
    array = lent.view() if lent is not None and is_ours else aligned_copy(np.asarray(value, dtype))
    del lent
    value.delete()
    internals.collect_garbage()  # JAX puts off dropping its references to Python's objects
    return aligned_copy(array) if is_ours and key in _LENT else array
