"""Sorting, counting, fitting, and small linear algebra."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import logsumexp

from .inputs import given, integers, normal, uniform


def positive_definite(a):
    return a @ a.mT / a.shape[-1] + jnp.eye(a.shape[-2])


@given(normal(300_000))
def quantiles(x):
    return jnp.quantile(x, jnp.array([0.05, 0.5, 0.95]))


@given(normal(100_000))
def ranks(x):
    return jnp.argsort(jnp.argsort(x))


@given(normal(500, 500))
def sort_rows(x):
    return jnp.sort(x, 1)


@given(integers(1000, 100_000))
def distinct_values(x):
    return jnp.unique(x, size=1000, return_counts=True)


@given(normal(300_000))
def histogram(x):
    return jnp.histogram(x, jnp.arange(-32, 33) / 8)[0]


@given(normal(300_000))
def keep_positive(x):
    return x[jnp.nonzero(x > 0, size=100_000)[0]]


@given(normal(20_000, 100), integers(100, 20_000))
def confusion_matrix(logits, labels):
    return jnp.zeros((100, 100), jnp.int32).at[labels, logits.argmax(1)].add(1)


@given(normal(5000, 64))
def correlations(x):
    return jnp.corrcoef(x.T)


@given(normal(5000, 8))
def k_means(points):
    def step(_, centres):
        nearest = ((points[:, None] - centres) ** 2).sum(-1).argmin(1)
        return jax.ops.segment_sum(points, nearest, 16) / jnp.bincount(nearest, length=16)[:, None]

    return lax.fori_loop(0, 3, step, points[:16])


@given(normal(10_000))
def mixture_of_normals(x):
    def step(_, means):
        weights = jax.nn.softmax(-((x[:, None] - means) ** 2) / 2)
        return (weights * x[:, None]).sum(0) / weights.sum(0)

    return lax.fori_loop(0, 10, step, jnp.array([-1.0, 0, 1]))


@given(normal(2000), normal(500))
def kernel_density(x, at):
    return logsumexp(-50 * (at[:, None] - x) ** 2, 1)


@given(uniform(200, 200))
def sinkhorn(cost):
    kernel = jnp.exp(-10 * cost)
    return lax.fori_loop(0, 100, lambda _, v: 1 / (kernel.T @ (1 / (kernel @ v))), jnp.ones(200))


@given(normal(3000, 20), integers(2, 3000))
def online_logistic_regression(x, labels):
    def step(w, example):
        return w + 0.05 * (example[1] - jax.nn.sigmoid(w @ example[0])) * example[0], None

    return lax.scan(step, jnp.zeros(20), (x, labels))[0]


@given(normal(1000, 8), integers(1000, 1000, 2))
def factorization_gradient(table, pairs):
    def loss(table):
        return lax.scan(lambda s, p: (s + (table[p[0]] @ table[p[1]] - 1) ** 2, None), 0.0, pairs)[
            0
        ]

    return jax.grad(loss)(table)


@given(normal(256, 256), normal(256))
def conjugate_gradients(a, b):
    return jax.scipy.sparse.linalg.cg(positive_definite(a), b, maxiter=20)[0]


@given(normal(200, 200), normal(200))
def gaussian_process(a, y):
    return jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(positive_definite(a)), True), y)


@given(normal(100, 100), normal(100))
def linear_system(a, b):
    return jnp.linalg.solve(a + 20 * jnp.eye(100), b)


@given(normal(2000, 4, 4))
def many_inverses(a):
    return jnp.linalg.inv(positive_definite(a))


@given(normal(32, 200))
def principal_variances(x):
    return jnp.linalg.eigvalsh(positive_definite(x))


@given(normal(50))
def rosenbrock_hessian(x):
    return jax.hessian(lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())(x)
