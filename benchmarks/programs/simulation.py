"""Physics, automata and control: small steps, many times."""

import jax
import jax.numpy as jnp
from jax import lax

from .inputs import given, integers, normal, uniform


def repeat(count, step, state):
    return lax.fori_loop(0, count, lambda _, state: step(state), state)


def laplacian(u):
    return (
        sum(jnp.roll(u, shift, axis) for shift in (1, -1) for axis in range(u.ndim))
        - 2 * u.ndim * u
    )


def runge_kutta(slope, y, dt):
    a = slope(y)
    b = slope(y + dt / 2 * a)
    c = slope(y + dt / 2 * b)
    return y + dt / 6 * (a + 2 * b + 2 * c + slope(y + dt * c))


@given(normal(256, 256))
def heat(u):
    return repeat(50, lambda u: u + 0.2 * laplacian(u), u)


@given(normal(1000))
def wave(u):
    return repeat(500, lambda s: (2 * s[0] - s[1] + 0.25 * laplacian(s[0]), s[0]), (u, u))[0]


@given(normal(130, 130))
def jacobi_relaxation(u):
    def step(u):
        return u.at[1:-1, 1:-1].set((u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4)

    return repeat(100, step, u)


@given(normal(48, 48, 48))
def diffusion_in_space(u):
    return repeat(20, lambda u: u + 0.1 * laplacian(u), u)


@given(integers(2, 256, 256))
def game_of_life(board):
    def step(board):
        around = (
            sum(jnp.roll(board, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1)) - board
        )
        return ((around == 3) | ((around == 2) & (board == 1))).astype(jnp.int32)

    return repeat(20, step, board)


@given(integers(2, 512))
def rule_110(row):
    def step(row, _):
        return ((110 >> (4 * jnp.roll(row, 1) + 2 * row + jnp.roll(row, -1))) & 1,) * 2

    return lax.scan(step, row, length=512)[1]


@given(uniform(128, 128), uniform(128, 128))
def gray_scott(u, v):
    def step(state):
        u, v = state
        rate = u * v * v
        return u + 0.16 * laplacian(u) - rate + 0.035 * (1 - u), v + 0.08 * laplacian(
            v
        ) + rate - 0.1 * v

    return repeat(50, step, (u, v / 4))


@given(normal(512, 3), uniform(512))
def gravity(x, mass):
    apart = x[None] - x[:, None]
    return (apart * (mass / ((apart**2).sum(-1) + 0.01) ** 1.5)[..., None]).sum(1)


@given(uniform(256, 2))
def soft_disc_forces(x):
    def energy(x):
        apart = (x[None] - x[:, None] + 0.5) % 1 - 0.5
        return (jnp.maximum(0.01 - (apart**2).sum(-1), 0) ** 2).sum()

    return jax.grad(energy)(x)


@given(uniform(2))
def pendulum(y):
    def step(y, _):
        return (runge_kutta(lambda y: jnp.stack([y[1], -jnp.sin(y[0]) - y[1] / 10]), y, 0.01),) * 2

    return lax.scan(step, y, length=2000)[1]


@given(uniform(1000, 3))
def lorenz_ensemble(points):
    def slope(p):
        x, y, z = p
        return jnp.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    return jax.vmap(lambda p: repeat(50, lambda p: runge_kutta(slope, p, 0.005), p))(points)


@given(uniform(2))
def epidemic_gradient(rates):
    def peak(rates):
        def day(state, _):
            healthy, ill = state
            new = (1 + rates[0]) * healthy * ill / 20
            return (healthy - new, ill + new - rates[1] * ill / 20), ill

        return lax.scan(day, (0.99, 0.01), length=2000)[1].sum()

    return jax.grad(peak)(rates)


@given(uniform(256, 256))
def mandelbrot(noise):
    c = (noise - 0.5) / 4 + 1j * (noise.T - 0.5) / 4
    return jnp.abs(repeat(30, lambda z: z * z + c, c))


@given(integers(1000, 2000))
def collatz(starts):
    def length(n):
        def step(state):
            return jnp.where(state[0] % 2, 3 * state[0] + 1, state[0] // 2), state[1] + 1

        return lax.while_loop(lambda state: state[0] > 1, step, (n + 1, 0))[1]

    return lax.map(length, starts)


@given(uniform(10_000))
def newton_roots(targets):
    def root(a):
        return lax.while_loop(
            lambda x: jnp.abs(x**3 - a) > 1e-5, lambda x: x - (x**3 - a) / (3 * x**2), 2.0
        )

    return jax.vmap(root)(targets + 1)


@given(normal(20_000))
def pid_controller(noise):
    def step(state, disturbance):
        level, integral, last = state
        error = 1 - level
        force = jnp.clip(2 * error + 0.1 * integral + 0.5 * (error - last), -3, 3)
        return (level + 0.05 * (force - level + disturbance), integral + error, error), level

    return lax.scan(step, (0.0, 0.0, 0.0), noise)[1]


@given(normal(500, 2), normal(4, 4))
def kalman_filter(observations, noise):
    move, observe = 0.9 * jnp.eye(4) + noise / 50, jnp.eye(2, 4)

    def step(state, seen):
        mean, spread = move @ state[0], move @ state[1] @ move.T + jnp.eye(4) / 10
        gain = jnp.linalg.solve(observe @ spread @ observe.T + jnp.eye(2), observe @ spread).T
        mean = mean + gain @ (seen - observe @ mean)
        return (mean, spread - gain @ observe @ spread), mean

    return lax.scan(step, (jnp.zeros(4), jnp.eye(4)), observations)[1]


@given(uniform(100_000), normal(100_000))
def particles_on_a_grid(x, charge):
    cell, part = jnp.floor(x * 255).astype(jnp.int32), x * 255 % 1
    field = jnp.zeros(257).at[cell].add(charge * (1 - part)).at[cell + 1].add(charge * part)
    return field[cell + 1] - field[cell]


@given(uniform(5000), uniform(5000))
def queue_waits(arrivals, services):
    return lax.scan(
        lambda wait, gap: (jnp.maximum(wait + gap, 0),) * 2, 0.0, services * 0.9 - arrivals
    )[1]


@given(uniform(2000), normal(2000))
def tridiagonal_solve(diagonal, right):
    def forward(last, row):
        pivot = row[0] + 3 - last[0]
        return ((1 / pivot, (row[1] - last[1]) / pivot),) * 2

    factors = lax.scan(forward, (0.0, 0.0), (diagonal, right))[1]
    return lax.scan(lambda x, row: (row[1] - row[0] * x,) * 2, 0.0, factors, reverse=True)[1]
