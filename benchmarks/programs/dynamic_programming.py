"""Tables that are filled an entry or a row at a time."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import logsumexp

from .inputs import given, integers, normal, permutation, uniform


@given(integers(4, 300), integers(4, 300))
def edit_distance(a, b):
    def row(above, letter):
        def cell(left, inputs):
            return (jnp.minimum(jnp.minimum(left, inputs[0]) + 1, inputs[1]),) * 2

        cells = lax.scan(cell, above[0] + 1, (above[1:], above[:-1] + (b != letter)))[1]
        return jnp.concatenate([above[:1] + 1, cells]), None

    return lax.scan(row, jnp.arange(len(b) + 1), a)[0][-1]


@given(integers(4, 200), integers(4, 200))
def common_subsequence(a, b):
    def cell(i, j, table):
        best = jnp.maximum(table[i, j + 1], table[i + 1, j])
        return table.at[i + 1, j + 1].set(jnp.where(a[i] == b[j], table[i, j] + 1, best))

    def row(i, table):
        return lax.fori_loop(0, len(b), lambda j, table: cell(i, j, table), table)

    return lax.fori_loop(0, len(a), row, jnp.zeros((len(a) + 1, len(b) + 1), jnp.int32))


@given(normal(200), normal(200))
def time_warping(a, b):
    def row(above, x):
        def cell(left, inputs):
            return (inputs[0] + jnp.minimum(left, inputs[1]),) * 2

        cells = lax.scan(cell, jnp.inf, (jnp.abs(x - b), jnp.minimum(above[1:], above[:-1])))[1]
        return jnp.concatenate([jnp.array([jnp.inf]), cells]), None

    return lax.scan(row, jnp.full(len(b) + 1, jnp.inf).at[0].set(0), a)[0][-1]


@given(integers(50, 300), uniform(300))
def knapsack(weights, values):
    def item(best, pair):
        taken = jnp.where(jnp.arange(2000) >= pair[0], jnp.roll(best, pair[0]) + pair[1], 0)
        return jnp.maximum(best, taken), None

    return lax.scan(item, jnp.zeros(2000), (weights + 1, values))[0]


@given(integers(40, 8))
def coin_change(coins):
    def amount(n, fewest):
        return fewest.at[n].set(jnp.where(coins < n, fewest[n - coins - 1] + 1, 10**6).min())

    return lax.fori_loop(1, 5000, amount, jnp.zeros(5000, jnp.int32))


@given(permutation(1000))
def increasing_subsequence(x):
    def step(i, best):
        return best.at[i].set(1 + jnp.where((jnp.arange(len(x)) < i) & (x < x[i]), best, 0).max())

    return lax.fori_loop(0, len(x), step, jnp.zeros_like(x)).max()


@given(normal(100_000))
def best_stretch(x):
    def step(state, v):
        here = jnp.maximum(state[0] + v, v)
        return (here, jnp.maximum(state[1], here)), None

    return lax.scan(step, (0.0, 0.0), x - 0.1)[0][1]


@given(normal(32, 32), normal(1000, 32))
def viterbi(moves, emissions):
    def forward(score, emitted):
        options = score[:, None] + moves
        return options.max(0) + emitted, options.argmax(0)

    score, back = lax.scan(forward, jnp.zeros(32), emissions)
    return lax.scan(lambda state, row: (row[state], state), score.argmax(), back, reverse=True)[1]


def log_likelihood(moves, emissions):
    def forward(score, emitted):
        return logsumexp(score[:, None] + moves, 0) + emitted, None

    return logsumexp(lax.scan(forward, jnp.zeros(len(moves)), emissions)[0])


@given(normal(16, 16), normal(1000, 16))
def hidden_markov_forward(moves, emissions):
    return log_likelihood(moves, emissions)


@given(normal(16, 16), normal(100, 16))
def hidden_markov_gradient(moves, emissions):
    return jax.grad(log_likelihood, (0, 1))(moves - 3, emissions)


@given(normal(200, 30), integers(30, 81))
def alignment_loss(logits, labels):
    def step(alpha, scores):
        shifted = [jnp.pad(alpha, (n, 0), constant_values=-1e9)[: len(alpha)] for n in range(3)]
        return logsumexp(jnp.stack(shifted), 0) + scores[labels], None

    return lax.scan(step, jnp.full(81, -1e9).at[0].set(0), jax.nn.log_softmax(logits))[0][-1]


@given(uniform(4, 200, 200), normal(4, 200))
def value_iteration(moves, rewards):
    moves = moves / moves.sum(-1, keepdims=True)
    return lax.fori_loop(0, 50, lambda _, v: (rewards + 0.9 * moves @ v).max(0), jnp.zeros(200))


@given(integers(500, 5000), integers(4, 5000), normal(5000))
def q_learning(states, actions, rewards):
    def step(table, move):
        state, action, reward, following = move
        error = reward + 0.9 * table[following].max() - table[state, action]
        return table.at[state, action].add(0.1 * error), None

    return lax.scan(step, jnp.zeros((500, 4)), (states, actions, rewards, jnp.roll(states, -1)))[0]


@given(normal(1000, 64), normal(1000, 64))
def advantages(rewards, values):
    errors = rewards[:-1] + 0.99 * values[1:] - values[:-1]
    return lax.scan(lambda later, e: (e + 0.94 * later,) * 2, jnp.zeros(64), errors, reverse=True)[
        1
    ]


@given(uniform(300, 400))
def seam_carving(energy):
    def row(cost, here):
        padded = jnp.pad(cost, 1, constant_values=jnp.inf)
        return (here + jnp.minimum(jnp.minimum(padded[:-2], padded[2:]), cost),) * 2

    return lax.scan(row, jnp.zeros(400), energy)[1]


@given(uniform())
def binomial_option(strike):
    prices = 1.005 ** (2.0 * jnp.arange(501) - 500)

    def back(i, value):
        return jnp.maximum(
            0.4999 * (value + jnp.roll(value, -1)), strike + 0.5 - prices * 1.005 ** (i + 1)
        )

    return lax.fori_loop(0, 500, back, jnp.maximum(strike + 0.5 - prices, 0))[0]


@given(permutation(300))
def insertion_sort(x):
    def insert(i, x):
        def shift(state):
            return state[0] - 1, state[1].at[state[0]].set(state[1][state[0] - 1])

        value = x[i]
        j, x = lax.while_loop(lambda s: (s[0] > 0) & (s[1][s[0] - 1] > value), shift, (i, x))
        return x.at[j].set(value)

    return lax.fori_loop(1, len(x), insert, x)


@given(integers(2, 20_000))
def stack_machine(pushes):
    def step(state, item):
        def push(stack, top):
            return stack.at[top].set(item[1]), top + 1

        return lax.cond(
            item[0] > 0, push, lambda stack, top: (stack, jnp.maximum(top - 1, 0)), *state
        ), None

    return lax.scan(step, (jnp.zeros(4096, jnp.int32), 0), (pushes, jnp.arange(len(pushes))))[0]
