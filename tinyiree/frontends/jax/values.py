"""Between JAX's values and the NumPy arrays of a compiled program. Neither way copies."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from tinyiree.frontends.jax import internals


def is_key(type: Any) -> bool:
    return not isinstance(type.dtype, np.dtype)


def stored_type(type: Any) -> Any:
    """A random key is a few integers. An integer's gradient, which holds nothing, is bools."""
    if is_key(type):
        type = jax.eval_shape(jax.random.key_data, type)
    dtype = bool if type.dtype == jax.dtypes.float0 else type.dtype
    return jax.core.ShapedArray(type.shape, np.dtype(dtype))


def to_numpy(values: Sequence[Any], types: Sequence[Any]) -> list[np.ndarray]:
    arrays = []
    for value, type in zip(values, types):
        if is_key(type):
            arrays.append(np.asarray(jax.random.key_data(value)))
        elif type.dtype == jax.dtypes.float0:
            arrays.append(np.zeros(type.shape, bool))
        else:
            arrays.append(np.asarray(value, type.dtype))  # without x64, this narrows 64 bits to 32
    return arrays


def to_jax(arrays: Sequence[np.ndarray], types: Sequence[Any]) -> list[Any]:
    """`jax.device_put` takes longer than a small program does, and forgets that a type is weak.

    A step counter that came back strong would be a new signature, and a second compile.
    """
    device = internals.get_default_device()
    sharding = internals.make_single_device_sharding(device)
    values = []
    with internals.explicit_device_put_scope():  # which `jax.transfer_guard` allows
        for array, type in zip(arrays, types):
            if is_key(type):
                value = jax.random.wrap_key_data(array, dtype=type.dtype)
            elif type.dtype == jax.dtypes.float0:
                value = np.zeros(type.shape, type.dtype)
            else:
                value = internals.put_on_device(type, sharding, [array], [device], False)
            values.append(value)
    return values
