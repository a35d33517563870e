"""A `tinyiree.jit` function inside JAX's transformations. Expected values come from `jax.jit`."""

from functools import partial

import numpy as np
import pytest

import tinyiree
from tests.frontends.jax.support import X, assert_same, jax, jnp

lax = jax.lax
W = np.float32([[0.1, -0.2, 0.3, 0.0], [0.2, 0.1, -0.1, 0.1], [0.0, 0.3, 0.1, -0.2]])


def loss(w, x):
    return jnp.tanh(w @ x).sum()


@jax.custom_vjp
def clipped(x):
    return x * x


clipped.defvjp(lambda x: (x * x, x), lambda x, g: (jnp.minimum(g * x, 2.5),))


def scanned(f):
    return lambda w: lax.scan(lambda total, x: (total + f(w, x * total), None), 1.0, W)[0]


def compiled_rule(jit):
    """One call takes a value and its tangent, and `grad` must take that call apart."""
    cube = jax.custom_jvp(lambda x: x**3)
    cube.defjvp(jit(lambda x, dx: (x[0] ** 3, 5 * x[0] ** 2 * dx[0])))
    return jax.value_and_grad(cube)(2.0)


def through_a_ref(jit):
    def function(x):
        ref = jax.new_ref(x)
        jit(lambda ref: ref.set(jnp.sin(ref[...])))(ref)
        return ref[...].sum()

    return jax.grad(function)(X)


def ref_in_a_scan(jit):
    total = jax.new_ref(0.0)

    @jit
    def add(x):
        total[...] += x

    lax.scan(lambda _, x: (None, add(x)), None, X)
    return total[...]


def inner_ref(x):
    ref = jax.new_ref(x)
    ref[0] *= ref[1]
    return (ref[...] ** 2).sum()


def on_one_device(f):
    mesh = jax.make_mesh((1,), ("data",), axis_types=(jax.sharding.AxisType.Auto,))
    return jax.shard_map(f, mesh=mesh, in_specs=jax.P("data"), out_specs=jax.P("data"))


CASES = {
    "value_and_grad": lambda jit: jax.value_and_grad(jit(loss), (0, 1))(W, X),
    "jvp": lambda jit: jax.jvp(jit(loss), (W, X), (W, X)),
    "vmap": lambda jit: jax.vmap(jit(loss), (None, 1))(W, W.T),
    "eval_shape": lambda jit: jnp.zeros_like(jax.eval_shape(jit(jnp.matmul), W, X)),
    "jit": lambda jit: jax.jit(lambda x: jit(loss)(W, x + 1) * 2)(X),
    "jit_of_grad": lambda jit: jax.jit(jax.grad(jit(loss)))(W, X),
    "grad_of_jit": lambda jit: jax.grad(jax.jit(jit(loss)))(W, X),
    "vmap_of_grad": lambda jit: jax.vmap(jax.grad(jit(loss)), (None, 0))(W, W),
    "grad_of_vmap": lambda jit: jax.grad(lambda w: jax.vmap(jit(loss), (None, 0))(w, W).sum())(W),
    "grad_of_grad": lambda jit: jax.grad(jax.grad(jit(lambda x: x**3)))(2.0),
    "hessian": lambda jit: jax.hessian(jit(loss), 1)(W, X),
    "linear_transpose": lambda jit: jax.linear_transpose(partial(jit(jnp.dot), W), X)(X[:3]),
    "scan": lambda jit: scanned(jit(loss))(W),
    "grad_of_scan": lambda jit: jax.grad(scanned(jit(loss)))(W),
    "scan_inside": lambda jit: jax.grad(jit(scanned(loss)))(W),
    "cond": lambda jit: jax.grad(lambda x: lax.cond(x > 0, jit(jnp.sin), jit(jnp.cos), x))(1.0),
    "while_inside": lambda jit: jax.jvp(
        jit(lambda x: lax.while_loop(lambda y: y < 9, lambda y: y * x, x)), (2.0,), (1.0,)
    ),
    "checkpoint": lambda jit: jax.grad(jax.checkpoint(jit(loss)))(W, X),
    "checkpoint_inside": lambda jit: jax.grad(jit(jax.checkpoint(loss)))(W, X),
    "custom_vjp_inside": lambda jit: jax.grad(jit(lambda x: clipped(x).sum()))(X),
    "custom_jvp_inside": lambda jit: jax.grad(jit(lambda x: jax.nn.relu(x - 2).sum()))(X),
    "compiled_rule": compiled_rule,
    "nested": lambda jit: jit(jax.grad(lambda w: jit(loss)(w, X)))(W),
    "closed_over_tracer": lambda jit: jax.grad(lambda w: jit(lambda x: loss(w, x))(X))(W),
    "integers_and_aux": lambda jit: jax.grad(
        jit(lambda x, n: (x[n], {"n": n + 1, "top": x.argmax()})), has_aux=True
    )(X, 2),
    "named_axis": lambda jit: jax.vmap(jit(lambda x: x / lax.psum(x, "i")), axis_name="i")(X),
    "unbatched_result": lambda jit: jax.vmap(
        jit(lambda x, y: (x + y, -y)), (0, None), out_axes=(0, None)
    )(X, 2.0),
    "zero_tangent": lambda jit: jax.jvp(
        lambda x: jnp.sqrt(jit(lambda x, y: (x * y, y + y))(x, 0.0)[1]), (1.0,), (1.0,)
    ),
    "zero_cotangent": lambda jit: jax.grad(
        lambda x: jit(lambda x, y: (x + x, y + y))(x, jnp.sqrt(x))[0]
    )(0.0),
    "keys": lambda jit: jax.jit(jax.vmap(jit(lambda key: (key, jax.random.key_data(key) + 1))))(
        jax.random.split(jax.random.key(0))
    ),
    "odd_types": lambda jit: jax.jit(jit(lambda x: (x > 2, x * 1j, x.astype("bfloat16"), x[:0])))(
        X
    ),
    "through_a_ref": through_a_ref,
    "ref_in_a_scan": ref_in_a_scan,
    "jit_of_inner_ref": lambda jit: jax.jit(jax.grad(scanned(jit(lambda w, x: inner_ref(w @ x)))))(
        W
    ),
    "inner_ref": lambda jit: jax.grad(jit(inner_ref))(X),
}


EVERY_RUN = "value_and_grad", "vmap_of_grad", "jit_of_grad", "zero_tangent", "closed_over_tracer"


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in EVERY_RUN else pytest.mark.slow) for n in CASES]
)
def test_agrees_with_jax(name):
    assert_same(CASES[name](partial(tinyiree.jit, device="python")), CASES[name](jax.jit))


@pytest.mark.parametrize("outer", [jax.jit, lambda f: f])
def test_a_call_from_xlas_shard_map_is_refused(outer):
    with pytest.raises(tinyiree.UnsupportedError, match="shard_map"):
        outer(on_one_device(tinyiree.jit(jnp.cumsum)))(X)


def test_checkify_looks_inside():
    from jax.experimental import checkify

    @tinyiree.jit(device="python")
    def logarithm(x):
        checkify.check(x < 9, "too large")
        return jnp.log(x)

    checked = checkify.checkify(logarithm, checkify.all_checks)
    assert checked(1.0)[0].get() is None
    assert "nan generated by primitive: log" in checked(-1.0)[0].get()
    assert "too large" in checked(10.0)[0].get()


def test_64_bits_reach_xlas_own_threads():
    """`jax.enable_x64` holds for one thread, and XLA runs a long program on another."""

    def function(jit, x):
        return jit(lambda x: x + 1e-12)((x @ x)[0])

    with jax.enable_x64():
        x = jnp.ones((200, 200))
        ours = jax.jit(partial(function, partial(tinyiree.jit, device="python")))(x)
        np.testing.assert_array_equal(ours, function(jax.jit, x), strict=True)


@pytest.mark.parametrize(
    ("transform", "programs"),
    [
        (lambda f: jax.jit(f), 1),
        (lambda f: lambda w, x: jax.vmap(f, (None, 0))(w, x[None]), 1),
        (lambda f: jax.grad(f), 2),
        (lambda f: jax.jit(jax.grad(f)), 2),
    ],
    ids=["jit", "vmap", "grad", "jit_of_grad"],
)
def test_our_kernels_do_the_work(transform, programs, monkeypatch):
    """Each program holds a product, and the answer is what the last one's kernels wrote."""
    ran, fault = [], [1]

    def compile(text, **options):
        program = tinyiree.compile(text, **options)

        def run(*arrays):
            ran.append(("dot_general" in text, bool(program.kernel_files)))
            results = program(*arrays)
            return results if isinstance(results, tuple) else np.asarray(results * fault[0])

        return run

    monkeypatch.setattr("tinyiree.frontends.jax.calling.compile", compile)
    ours, expected = transform(tinyiree.jit(lambda w, x: loss(w, x))), transform(loss)(W, X)
    assert_same(ours(W, X), expected)
    assert ran == [(True, True)] * programs
    fault[0] = 3  # the forward pass of `grad` has several results, so this hits only the backward
    assert_same(ours(W, X), 3 * expected)
    left_to_xla = jax.jit(ours).lower(W, X).as_text()
    assert "dot_general" not in left_to_xla and "tanh" not in left_to_xla


def test_a_second_gradient_compiles_nothing(compiles):
    function = tinyiree.jit(lambda w, x: loss(w, x), device="python")
    for scale in 1, 2, 3:
        jax.vmap(jax.grad(function), (None, 0))(W * scale, W)
    assert len(compiles) == 2


def test_a_call_inside_our_own_jit_is_inlined(compiles):
    inner = tinyiree.jit(lambda x: x + x)
    assert tinyiree.jit(lambda x: inner(inner(x)), device="python")(X).tolist() == [4, 8, 12, 16]
    assert len(compiles) == 1
