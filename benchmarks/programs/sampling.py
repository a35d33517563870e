"""Random numbers, Monte Carlo, and choosing a language model's next token."""

import jax
import jax.numpy as jnp
from jax import lax, random

from .inputs import given, integers, key, normal, uniform


@given(key)
def estimate_pi(key):
    return 4 * ((random.uniform(key, (200_000, 2)) ** 2).sum(1) < 1).mean()


@given(key)
def brownian_paths(key):
    return jnp.cumsum(random.normal(key, (256, 1000)), 1)


@given(key)
def asian_option(key):
    def day(price, key):
        return (price * jnp.exp(0.01 * random.normal(key, price.shape)),) * 2

    return jnp.maximum(
        lax.scan(day, jnp.ones(2000), random.split(key, 100))[1].mean(0) - 1, 0
    ).mean()


@given(key)
def metropolis(key):
    def step(x, key):
        move, accept = random.split(key)
        proposal = x + random.normal(move)
        return (
            jnp.where(random.uniform(accept) < jnp.exp((x**2 - proposal**2) / 2), proposal, x),
        ) * 2

    return lax.scan(step, 0.0, random.split(key, 2000))[1]


@given(key, normal(100))
def langevin(key, x):
    def step(x, key):
        return x - 0.01 * (x + x**3) + 0.14 * random.normal(key, x.shape), None

    return lax.scan(step, x, random.split(key, 500))[0]


@given(normal(200, 10), normal(10), normal(10))
def leapfrog(data, position, momentum):
    force = jax.grad(lambda w: jax.nn.log_sigmoid(data @ w).sum() - w @ w / 2)

    def step(_, state):
        half = state[1] + 0.005 * force(state[0])
        position = state[0] + 0.01 * half
        return position, half + 0.005 * force(position)

    return lax.fori_loop(0, 100, step, (position, momentum))


@given(key, integers(2, 64, 64))
def ising_sweeps(key, spins):
    colour = jnp.indices(spins.shape).sum(0) % 2

    def sweep(i, s):
        field = sum(jnp.roll(s, shift, axis) for shift in (1, -1) for axis in (0, 1))
        flips = random.uniform(random.fold_in(key, i), s.shape) < jnp.exp(-0.8 * s * field)
        return jnp.where(flips & (colour == i % 2), -s, s)

    return lax.fori_loop(0, 40, sweep, 2 * spins - 1)


@given(key, normal(5000))
def bootstrap(key, x):
    return x[random.randint(key, (100, len(x)), 0, len(x))].mean(1)


@given(key)
def shuffle(key):
    return random.permutation(key, 50_000)


@given(key, integers(10, 10_000))
def weighted_choice(key, weights):
    bounds = jnp.cumsum(weights)
    return jnp.searchsorted(bounds, random.randint(key, (20_000,), 0, bounds[-1]), "right")


@given(key, normal(16, 32_000))
def categorical(key, logits):
    return random.categorical(key, logits)


@given(key, normal(8, 32_000))
def top_k_sampling(key, logits):
    values, tokens = lax.top_k(logits, 50)
    return tokens[jnp.arange(8), random.categorical(key, values)]


@given(normal(50_000))
def nucleus_mass(logits):
    return jnp.cumsum(jax.nn.softmax(-jnp.sort(-logits)))


@given(normal(20, 1000), normal(1000))
def beam_search(steps, bias):
    def step(scores, logits):
        return lax.top_k((scores[:, None] + jax.nn.log_softmax(logits + bias)).ravel(), 8)

    return lax.scan(step, -jnp.arange(8.0), steps)[1]


@given(key, uniform(2000))
def gamma_draws(key, shapes):
    return random.gamma(key, shapes + 1).mean()


@given(key, uniform(5000))
def poisson_draws(key, rates):
    return random.poisson(key, 5 * rates).mean()


@given(key, normal(512, 512))
def dropout(key, x):
    return jnp.where(random.bernoulli(key, 0.9, x.shape), x / 0.9, 0)


@given(key, uniform(50, 50))
def markov_chain(key, scores):
    def step(state, key):
        return (random.categorical(key, scores[state]),) * 2

    return lax.scan(step, 0, random.split(key, 1000))[1]


@given(key, integers(10**6, 10_000))
def reservoir(key, stream):
    slots = random.randint(key, stream.shape, 0, jnp.arange(len(stream)) + 1)

    def step(kept, item):
        return lax.cond(
            item[0] < 512, lambda k: k.at[item[0]].set(item[1]), lambda k: k, kept
        ), None

    return lax.scan(step, jnp.zeros(512, jnp.int32), (slots, stream))[0]
