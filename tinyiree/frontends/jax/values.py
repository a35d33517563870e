"""Between JAX's values and the NumPy arrays of a compiled program. Neither way copies."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def to_numpy(values: Sequence[Any], types: Sequence[Any]) -> list[np.ndarray]:
    import jax

    arrays = []
    for value, type in zip(values, types):
        if not isinstance(type.dtype, np.dtype):  # a random key, which is a few integers
            arrays.append(np.asarray(jax.random.key_data(value)))
        elif type.dtype == jax.dtypes.float0:  # an integer's gradient, which holds nothing
            arrays.append(np.zeros(type.shape, bool))
        else:
            arrays.append(np.asarray(value, type.dtype))  # without x64, this narrows 64 bits to 32
    return arrays


def to_jax(arrays: Sequence[np.ndarray], types: Sequence[Any]) -> list[Any]:
    import jax

    values = jax.device_put(list(arrays), may_alias=True)
    for position, type in enumerate(types):
        if not isinstance(type.dtype, np.dtype):
            values[position] = jax.random.wrap_key_data(values[position], dtype=type.dtype)
        elif type.dtype == jax.dtypes.float0:
            values[position] = np.zeros(type.shape, type.dtype)
        elif type.weak_type:
            values[position] = _weakened(values[position])
    return values


def _weakened(array: Any) -> Any:
    """What comes of Python's scalars alone is weak: it adopts the type of any array it meets.

    A step counter that came back strong would be a new signature, and a second compile.
    """
    from jax.extend.core.primitives import convert_element_type_p

    return convert_element_type_p.bind(array, new_dtype=array.dtype, weak_type=True, sharding=None)
