"""Graphs and sparse data: gathers, scatters and loops that follow indices."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.ops import segment_max, segment_sum

from .inputs import given, integers, normal, permutation, uniform

NODES = 5000
ends = integers(NODES, 50_000)


@given(ends, ends)
def page_rank(source, target):
    degree = jnp.maximum(jnp.bincount(source, length=NODES), 1)

    def step(_, rank):
        return 0.15 + 0.85 * segment_sum((rank / degree)[source], target, NODES)

    return lax.fori_loop(0, 20, step, jnp.ones(NODES))


@given(ends, ends, uniform(50_000))
def bellman_ford(source, target, length):
    start = jnp.full(NODES, 1e6).at[0].set(0)
    return lax.fori_loop(0, 15, lambda _, d: d.at[target].min(d[source] + length), start)


@given(ends, ends)
def connected_components(source, target):
    def step(state):
        labels = state[0].at[target].min(state[0][source])
        return labels, (labels != state[0]).any()

    return lax.while_loop(lambda state: state[1], step, (jnp.arange(NODES), True))[0]


@given(uniform(512, 512))
def breadth_first(noise):
    def step(level, depth):
        reached = ((noise < 0.006) & (depth == level)[:, None]).any(0)
        return jnp.where(reached & (depth < 0), level + 1, depth)

    return lax.fori_loop(0, 12, step, jnp.full(512, -1).at[:4].set(0))


@given(uniform(400, 400))
def dijkstra(lengths):
    def step(_, state):
        distance, done = state
        node = jnp.where(done, jnp.inf, distance).argmin()
        return jnp.minimum(distance, distance[node] + lengths[node]), done.at[node].set(True)

    return lax.fori_loop(0, 400, step, (jnp.full(400, 1e6).at[0].set(0), jnp.zeros(400, bool)))[0]


@given(uniform(128, 128))
def floyd_warshall(lengths):
    return lax.fori_loop(0, 128, lambda k, d: jnp.minimum(d, d[:, k, None] + d[k]), lengths)


@given(uniform(128, 128))
def min_plus_product(lengths):
    return (lengths[:, :, None] + lengths[None]).min(1)


@given(integers(2000, 3000, 2))
def union_find(edges):
    def root(parents, node):
        return lax.while_loop(lambda n: parents[n] != n, lambda n: parents[n], node)

    def join(parents, edge):
        a, b = root(parents, edge[0]), root(parents, edge[1])
        return parents.at[jnp.maximum(a, b)].set(jnp.minimum(a, b)), None

    return lax.scan(join, jnp.arange(2000), edges)[0]


@given(permutation(100_000))
def pointer_jumping(following):
    return lax.fori_loop(0, 16, lambda _, each: each[each], following)


@given(permutation(50_000))
def linked_list_walk(following):
    return lax.scan(lambda node, _: (following[node], node), 0, length=50_000)[1]


@given(uniform(400, 400))
def triangles(noise):
    edges = ((noise + noise.T) < 0.3).astype(jnp.float32)
    return jnp.trace(edges @ edges @ edges)


@given(ends, ends, normal(NODES, 64), normal(64, 64))
def graph_convolution(source, target, features, weights):
    return jax.nn.relu(segment_sum(features[source], target, NODES) @ weights)


@given(ends, ends, normal(NODES, 16))
def graph_attention(source, target, features):
    scores = (features[source] * features[target]).sum(1)
    weights = jnp.exp(scores - segment_max(scores, target, NODES)[target])
    weights = weights / segment_sum(weights, target, NODES)[target]
    return segment_sum(weights[:, None] * features[source], target, NODES)


@given(ends, ends, normal(NODES, 32))
def link_prediction_gradient(source, target, embeddings):
    return jax.grad(lambda e: jax.nn.softplus((e[source] * e[target]).sum(1)).sum())(embeddings)


@given(ends, ends)
def sort_edges(source, target):
    order = jnp.lexsort((target, source))
    return target[order], jnp.cumsum(jnp.bincount(source, length=NODES))


@given(normal(1000, 3))
def nearest_neighbours(points):
    return lax.top_k(-((points[:, None] - points[None]) ** 2).sum(-1), 8)[0]


@given(normal(4096, 3))
def farthest_points(points):
    def step(distance, _):
        chosen = distance.argmax()
        return jnp.minimum(distance, ((points - points[chosen]) ** 2).sum(1)), chosen

    return lax.scan(step, jnp.full(len(points), jnp.inf), length=64)[1]


@given(uniform(1000, 4), uniform(1000))
def suppress_overlaps(boxes, scores):
    boxes = boxes[jnp.argsort(-scores)]

    def step(i, kept):
        is_near = (jnp.abs(boxes - boxes[i]) < 0.2).all(1) & (jnp.arange(len(boxes)) > i)
        return lax.cond(kept[i], lambda: kept & ~is_near, lambda: kept)

    return lax.fori_loop(0, len(boxes), step, jnp.ones(len(boxes), bool))
