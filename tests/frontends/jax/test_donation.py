"""A donated array is updated where it lies, but only if nothing else can see that."""

import numpy as np
import pytest

import tinyiree
from tests.frontends.jax.support import jax, jnp

SHAPE = 128, 64
UPDATES = {
    "slice": lambda cache, at: jax.lax.dynamic_update_slice(cache, jnp.ones((2, 64)), (at, 0)),
    "scatter": lambda cache, at: cache.at[at].add(3),
    "loop": lambda cache, at: jax.lax.fori_loop(0, at, lambda n, c: c.at[n].add(1), cache),
    "map": lambda cache, at: cache * 2 + at,
}


def add_one(cache):
    return cache.at[0].add(1)


@pytest.mark.parametrize("name", UPDATES)
@pytest.mark.parametrize("number", [int, np.int32, jnp.int32])
def test_a_loop_of_calls_keeps_one_buffer(name, number):
    step, places = tinyiree.jit(UPDATES[name], donate_argnums=0), set()
    cache = wanted = np.zeros(SHAPE, np.float32)
    for at in range(5):
        old, cache = cache, step(cache, number(at))
        wanted = UPDATES[name](jnp.asarray(wanted), at)
        places.add(cache.unsafe_buffer_pointer())
    assert len(places) == 1 and old.is_deleted()
    np.testing.assert_array_equal(cache, wanted)


def test_a_tree_and_a_random_key():
    def step(state, key):
        key, other = jax.random.split(key)
        return {"cache": state["cache"].at[0].set(jax.random.uniform(other, (64,)))}, key

    ours, theirs = tinyiree.jit(step, donate_argnames=["state", "key"]), jax.jit(step)
    got, wanted = [({"cache": jnp.zeros(SHAPE)}, jax.random.key(0)) for _ in range(2)]
    places = set()
    for _ in range(3):
        got, wanted = ours(*got), theirs(*wanted)
        places.add(got[0]["cache"].unsafe_buffer_pointer())
    assert len(places) == 1
    np.testing.assert_array_equal(got[0]["cache"], wanted[0]["cache"])


def test_views_and_numpy_arrays_keep_their_values():
    step, own = tinyiree.jit(add_one, donate_argnums=0), np.zeros(SHAPE, np.float32)
    first = step(own)
    view = np.asarray(first)
    second = step(first)
    shared = jnp.from_dlpack(second)
    third = step(second)
    assert [x[0, 0] for x in (own, view, shared, third)] == [0, 1, 2, 3]


def test_an_array_that_is_passed_twice_is_not_overwritten():
    def function(x, y):
        return x + y[::-1], y + 1

    for donated in 0, (0, 1):
        x = tinyiree.jit(add_one, donate_argnums=0)(jnp.zeros(SHAPE))
        got, wanted = tinyiree.jit(function, donate_argnums=donated)(x, x), function(x, x)
        np.testing.assert_array_equal(got, wanted)


def test_under_a_transformation_nothing_is_donated():
    step, x = tinyiree.jit(add_one, donate_argnums=0), jnp.zeros(SHAPE)
    assert (jax.grad(lambda x: step(x).sum())(x) == 1).all() and not x.any()


def test_one_layer_of_a_stacked_cache_is_not_copied():
    def step(cache, query, at):
        for layer in range(8):
            cache = cache.at[layer, at].set(query[0])
            seen = jnp.where(jnp.arange(256) <= at, query @ cache[layer].T, -jnp.inf)
            query = jax.nn.softmax(seen) @ cache[layer] + 1
        return cache, query

    arguments = jnp.zeros((8, 256, 16)), jnp.ones((1, 16)), 3
    module = tinyiree.default_pipeline().run(tinyiree.from_jax(step, *arguments))
    assert module["main"].attributes["arena_size"] < 256 * 16 * 4
    wanted = jax.jit(step)(*arguments)
    for got, right in zip(tinyiree.jit(step, donate_argnums=0)(*arguments), wanted):
        np.testing.assert_allclose(got, right, rtol=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"is_causal": True}, {"key_value_seq_lengths": np.int32([20])}]
)
def test_jaxs_own_attention_is_one_kernel(options):
    def attend(query, key, value):
        return jax.nn.dot_product_attention(query, key, value, **options)

    random = np.random.default_rng(0)
    arrays = [random.standard_normal((1, 40, heads, 8), np.float32) for heads in (4, 2, 2)]
    assert "tinyiree.attention" in str(
        tinyiree.default_pipeline().run(tinyiree.from_jax(attend, *arrays))
    )
    np.testing.assert_allclose(tinyiree.jit(attend)(*arrays), attend(*arrays), atol=1e-5)
