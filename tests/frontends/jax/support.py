"""Comparing with `jax.jit`. Importing this skips a file's tests where there is no JAX."""

import numpy as np
import pytest

import tinyiree

jax = pytest.importorskip("jax")
jnp = jax.numpy

X = np.arange(1, 5, dtype=np.float32)


def assert_same(actual, expected):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected)):
        assert jax.typeof(ours) == jax.typeof(theirs)  # shape, element type and weakness
        assert isinstance(ours, jax.Array) == isinstance(theirs, jax.Array)
        if jnp.issubdtype(theirs.dtype, jax.dtypes.prng_key):
            ours, theirs = jax.random.key_data(ours), jax.random.key_data(theirs)
        if jnp.issubdtype(theirs.dtype, jnp.inexact):
            np.testing.assert_allclose(np.complex128(ours), np.complex128(theirs), 1e-5, 1e-6)
        elif theirs.dtype != jax.dtypes.float0:
            np.testing.assert_array_equal(ours, theirs)


def check(function, *args, **kwargs):
    assert_same(tinyiree.jit(function)(*args, **kwargs), jax.jit(function)(*args, **kwargs))
