"""`tinyiree.jit` and `from_jax`. Expected values come from `jax.jit`."""

import threading
from functools import partial

import numpy as np
import pytest

import tinyiree
from tinyiree.frontends.jax import jitting as frontend

jax = pytest.importorskip("jax")
jnp = jax.numpy

X = np.arange(1, 5, dtype=np.float32)


@pytest.fixture
def compiles(monkeypatch):
    """The keyword arguments of each compile."""
    seen = []

    def counted(text, **options):
        seen.append(options)
        return tinyiree.compile(text, **options)

    monkeypatch.setattr(frontend, "compile", counted)
    return seen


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


def test_pytrees_keywords_none_and_unused_arguments():
    def function(tree, unused, nothing, *, z, a):
        return {"sum": tree["b"][0] - tree["a"], "rest": [None, (z - a, nothing)], "same": z}

    check(function, {"b": (X, None), "a": jnp.ones(4)}, X[:2], None, z=X * 3, a=X[::-1])


@pytest.mark.parametrize("result", [None, (), {"a": None}, 3, (1.5,)])
def test_results_that_need_no_kernel(result):
    check(lambda: result)


@pytest.mark.parametrize("scalar", [2, 2.5, True, 1j, np.float64(2), np.int64(3), np.int8(3)])
def test_scalars_promote_as_in_jax(scalar):
    check(lambda x, s: (x * s, s + 1), X.astype(np.float16), scalar)


def test_a_weak_result_goes_back_in_without_a_compile(compiles):
    step, count = tinyiree.jit(lambda count: count + 1), 0
    for _ in range(3):
        count = step(count)
    assert (count, len(compiles)) == (3, 1)


def test_bf16():
    check(lambda x: x * 3 + x, jnp.asarray(X, jnp.bfloat16))


def test_x64_is_part_of_the_signature():
    def function(x):
        return x + np.float64(1e-12)

    ours = tinyiree.jit(function)
    for x in X, np.float64(X):
        assert_same(ours(x), jax.jit(function)(x))
        with jax.enable_x64():
            assert ours(x).dtype == np.float64
            np.testing.assert_array_equal(ours(x), np.float64(X) + 1e-12)


@pytest.mark.parametrize("make", [jax.random.key, jax.random.PRNGKey])
def test_random_keys(make):
    def function(key, keys):
        key, other = jax.random.split(key)
        return key, keys[::-1], jax.random.uniform(other, (4,))

    check(function, make(7), jax.random.split(make(8), 3))


def test_the_gradient_of_an_integer():
    check(
        lambda x, zero: (jax.grad(lambda x, n: (x * n).sum(), (0, 1), allow_int=True)(x, 2), zero),
        X,
        np.zeros(2, jax.dtypes.float0),
    )


def test_cholesky_and_triangular_solve_need_no_lapack():
    def solve(matrix, vector):
        return jax.scipy.linalg.solve_triangular(jnp.linalg.cholesky(matrix), vector, lower=True)

    check(solve, np.outer(X, X) + 9 * np.eye(4, dtype=np.float32), X)


def test_one_compile_for_each_signature(compiles):
    double = tinyiree.jit(device="local-sync", workers=1)(lambda x: x + x)
    for x in X, jnp.asarray(X), X[::-1], np.float64(X), X[:2], X:
        np.testing.assert_array_equal(double(x), 2 * x)
    assert compiles == [{"device": "local-sync", "workers": 1}] * 2


def test_threads_share_one_compile(compiles):
    double, barrier, results = tinyiree.jit(lambda x: x + x), threading.Barrier(4), {}

    def call(n):
        barrier.wait()
        results[n] = double(X + n).tolist()

    threads = [threading.Thread(target=call, args=(n,)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {n: (2 * (X + n)).tolist() for n in range(4)}
    assert len(compiles) == 1


def test_arrays_are_not_copied_on_the_way_in_or_out(monkeypatch):
    seen = []

    def compile(text, **options):
        program = tinyiree.compile(text, **options)
        return lambda x: seen.extend([x, program(x)]) or seen[-1]

    monkeypatch.setattr(frontend, "compile", compile)
    x = jnp.ones(4096)
    result = tinyiree.jit(lambda x: x + x)(x)
    assert np.shares_memory(seen[0], x)
    assert np.shares_memory(seen[1], result)


def test_a_result_outlives_later_calls():
    double = tinyiree.jit(lambda x: x + x)
    kept = [double(np.full(4096, n, np.float32)) for n in range(6)]
    assert [each.at[0].add(1)[:2].tolist() for each in kept] == [
        [2 * n + 1, 2 * n] for n in range(6)
    ]


@pytest.mark.parametrize("static", [{"static_argnums": 1}, {"static_argnames": "count"}])
def test_static_arguments_by_position_or_name(static, compiles):
    @partial(tinyiree.jit, **static)
    def first(x, count=1):
        """Its own docstring."""
        return x[:count]

    calls = [first(X, 2), first(X, 3), first(X + 1, 2), first(X, count=3), first(X)]
    assert [each.tolist() for each in calls] == [[1, 2], [1, 2, 3], [2, 3], [1, 2, 3], [1]]
    assert len(compiles) == 4
    assert (first.__name__, first.__doc__) == ("first", "Its own docstring.")


def test_equal_static_values_of_other_types_are_other_signatures():
    echo = tinyiree.jit(lambda value: value, static_argnums=-1)
    assert [echo(value).dtype for value in (1, 1.0, True)] == [np.int32, np.float32, np.bool_]


@pytest.mark.parametrize("jit", [jax.jit, tinyiree.jit])
def test_methods(jit):
    class Scale:
        def __init__(self, factor):
            self.factor = factor

        @partial(jit, static_argnums=0)
        def apply(self, x):
            return x * self.factor

    assert [Scale(factor).apply(X)[1] for factor in (2, 3)] == [4, 6]
    assert tinyiree.interpret(tinyiree.from_jax(Scale(5).apply, X), X)[1] == 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tinyiree.jit(lambda x: x)("text"), "'text' is not an array.*static_argnums"),
        (lambda: tinyiree.jit(lambda x: x)(2**40), "too large"),
        (lambda: tinyiree.jit(lambda x: 1, static_argnums=0)([1]), "must be hashable"),
        (lambda: tinyiree.jit(lambda x: x, static_argnames="y"), "static_argnames"),
        (lambda: tinyiree.jit(3), "expected a function"),
        (lambda: tinyiree.jit(lambda x: x, device="gpu")(X), "no device 'gpu'"),
        (lambda: jax.grad(tinyiree.jit(jnp.sum))(X), "inside jax.grad"),
        (lambda: jax.vmap(tinyiree.jit(jnp.sum))(X), "outermost"),
        (lambda: jax.jit(tinyiree.jit(jnp.sum))(X), "outermost"),
        (lambda: jax.grad(lambda w: tinyiree.jit(lambda x: x @ w)(X))(X), "outermost"),
    ],
)
def test_misuse(call, message):
    with pytest.raises(tinyiree.Error, match=message):
        call()


@pytest.mark.parametrize("entry", [lambda f, x: tinyiree.jit(f)(x), tinyiree.from_jax])
@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda x: jnp.linalg.eigvalsh(x), "no plain StableHLO for `eigh`"),
        (lambda x: jnp.linalg.pinv(x), "no plain StableHLO"),
        (lambda x: jax.debug.print("{}", x), "debug_print"),
        (lambda x: jax.pure_callback(np.sin, x, x), "call back into Python"),
        (lambda x: jnp.linalg.qr(x), "@Qr"),
        (lambda x: x.astype(jnp.float8_e5m2).astype(x.dtype), "f8E5M2"),
    ],
)
def test_what_cannot_lower_is_reported_at_its_line(entry, step, message):
    with pytest.raises(tinyiree.UnsupportedError, match=message) as caught:
        entry(lambda x: step(x + 1), np.eye(3, dtype=np.float32))
    location = caught.value.location
    assert (location.file, location.line) == (__file__, step.__code__.co_firstlineno)
    assert "(lambda x: " in str(caught.value)


def test_from_jax_locates_every_op():
    def model(x):
        größe = jax.nn.relu(x)
        total = jax.lax.fori_loop(0, 3, lambda _, total: total * größe, x)
        return jax.nn.relu(total - 2)

    module = tinyiree.from_jax(model, X)
    np.testing.assert_array_equal(tinyiree.interpret(tinyiree.parse(str(module)), X), model(X))
    inlined = tinyiree.default_pipeline().until("inline").run(module)
    assert {op.location.file for op in inlined.walk()} == {__file__}

    def pointed_at(name):
        locations = [op.location for op in inlined.walk() if op.name == f"stablehlo.{name}"]
        return [each.source_line[each.column - 1 :] for each in locations]

    assert pointed_at("maximum") == ["jax.nn.relu(x)", "jax.nn.relu(total - 2)"]
    assert pointed_at("multiply") == ["total * größe, x)"]
    assert pointed_at("subtract") == ["total - 2)"]


@pytest.mark.parametrize("jit", [jax.jit, tinyiree.jit])
def test_from_jax_keeps_static_and_unused_arguments(jit):
    function = jit(lambda unused, x, count: -x[:count], static_argnames="count")
    module = tinyiree.from_jax(function, 1, jax.ShapeDtypeStruct((4,), np.float32), count=2)
    assert tinyiree.interpret(module, 1, X).tolist() == [-1, -2]
    assert "-x[:count]" in module["main"].body.operations[-1].location.source_line
