"""`tinyiree.jit` and `from_jax`. Expected values come from `jax.jit`."""

import copy
import gc
import subprocess
import sys
import threading
import weakref
from functools import partial

import numpy as np
import pytest

import tinyiree
from tests.frontends.jax.support import X, assert_same, check, jax, jnp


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

    monkeypatch.setattr("tinyiree.frontends.jax.calling.compile", compile)
    x = jnp.ones(4096)
    result = tinyiree.jit(lambda x: x + x)(x)
    assert np.shares_memory(seen[0], x)
    assert np.shares_memory(seen[1], result)


def test_a_second_call_takes_the_short_way_only_if_it_is_like_the_first(monkeypatch):
    def function(x, count, *, scale=1):
        return {"y": x[:count] * scale + 1}

    ours, theirs = (jit(function, static_argnums=1) for jit in (tinyiree.jit, jax.jit))
    calls = [
        ((X, 2), {}),
        ((X, 3), {}),
        ((X.astype(np.float64), 2), {}),
        ((jnp.arange(4), 2), {}),
        ((jnp.full(4, 2), 2), {}),  # which is weakly typed
        ((X, 2), {"scale": jnp.float32(3)}),
    ]
    for x64 in False, True:
        with jax.enable_x64(x64):
            for args, kwargs in calls * 2:
                assert_same(ours(*args, **kwargs), theirs(*args, **kwargs))
    assert_same(*(jax.grad(lambda x, f=f: f(x, 2)["y"].sum())(X) for f in (ours, theirs)))
    monkeypatch.delattr("tinyiree.frontends.jax.internals.trace")
    assert_same(ours(-X, 2), theirs(-X, 2))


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
        (lambda: tinyiree.jit(lambda x: x, donate_argnames="y"), "donate_argnames"),
        (lambda: tinyiree.jit(lambda x: x, backend="cpu"), "no option `backend`"),
        (
            lambda: tinyiree.jit(jnp.sin).lower(X).compile()(X[:2]),
            r"float32\[4\], not float32\[2\]",
        ),
        (lambda: tinyiree.jit(jnp.sin).lower(X).compile()([X]), "compiled for the arguments"),
        (lambda: tinyiree.from_jax(lambda r: r[...], jax.new_ref(X)), "jax.Ref"),
        (lambda: jax.grad(lambda w: tinyiree.from_jax(lambda: w * 2))(1.0), "closes over"),
        (lambda: tinyiree.jit(3), "expected a function"),
        (lambda: tinyiree.jit(lambda x: x, device="gpu")(X), "no device 'gpu'"),
    ],
)
def test_misuse(call, message):
    with pytest.raises(tinyiree.Error, match=message):
        call()


@pytest.mark.parametrize(
    "entry",
    [lambda f, x: tinyiree.jit(f)(x), lambda f, x: jax.jit(tinyiree.jit(f))(x), tinyiree.from_jax],
)
@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda x: jnp.linalg.eig(x), "no plain StableHLO for `eig`\n"),
        (lambda x: jnp.roots(x[0], strip_zeros=False), r"`eig` \(in `roots"),
        (lambda x: jax.scipy.linalg.schur(x), "no plain StableHLO for `schur`"),
        (lambda x: jax.lax.linalg.hessenberg(x * x), "no plain StableHLO for `hessenberg`\n"),
        (lambda x: jax.scipy.linalg.qr(x, pivoting=True), r"`geqp3` \(in `qr`\)"),
        (lambda x: jax.debug.print("{}", x * x), "`debug_print` calls back"),
        (lambda x: jax.debug.callback(print, x, ordered=True), "`debug_callback` calls back"),
        (lambda x: jax.pure_callback(np.sin, x, -x), "`pure_callback` calls back"),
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


@pytest.mark.parametrize("array", [np.asarray, jnp.asarray])
def test_a_megabyte_that_is_closed_over_is_a_constant(array):
    weights = array(np.random.default_rng(0).integers(-9, 9, (512, 512)).astype(np.float32))
    x = np.arange(512, dtype=np.float32)

    def layer(x):
        return jax.jit(lambda x: weights @ x)(x) + weights[0]

    check(layer, x)
    np.testing.assert_array_equal(tinyiree.interpret(tinyiree.from_jax(layer, x), x), layer(x))


def test_normal_numbers():
    check(lambda key: jax.random.normal(key, (50,)), jax.random.key(3))


def test_searchsorted():
    """From JAX 0.12 on, it stays whole in the jaxpr, and is expanded only for lowering."""
    check(lambda x: jnp.searchsorted(x, 2.5), X)


def test_eigh_and_svd():
    def function(matrices):
        values, vectors = jnp.linalg.eigh(matrices, UPLO="U", symmetrize_input=False)
        u, singular, vt = jnp.linalg.svd(matrices[0, :2])
        signless = jnp.abs(vectors), jnp.abs(u), jnp.abs(vt)
        return values, singular, jnp.linalg.svdvals(matrices), signless

    matrices = np.random.default_rng(0).normal(size=(2, 3, 3))
    with jax.enable_x64():
        assert_same(tinyiree.jit(function, device="python")(matrices), jax.jit(function)(matrices))


def test_a_copy_keeps_the_options(compiles):
    first = copy.deepcopy(tinyiree.jit(lambda x, n: x[:n], static_argnums=1, device="python"))
    assert first(X, 2).tolist() == [1, 2]
    assert compiles == [{"device": "python", "workers": None}]


def test_a_transfer_guard_sees_no_transfer():
    x = jnp.asarray(X)
    with jax.transfer_guard("disallow"):
        result = tinyiree.jit(lambda x: x + x)(x)
    assert result.tolist() == [2, 4, 6, 8]


def test_an_error_of_the_function_stays_its_own():
    with pytest.raises(TypeError, match="incompatible shapes"):
        tinyiree.jit(lambda x, name: x + x[:3], static_argnums=-1)(X, "static")


def test_a_new_seed_offset_is_a_new_signature():
    def function():
        return jax.random.key_data(jax.random.key(1))

    ours, before = tinyiree.jit(function), jax.config.jax_random_seed_offset
    first = ours()
    try:
        jax.config.update("jax_random_seed_offset", before + 5)
        assert_same(ours(), function())
        assert ours().tolist() != first.tolist()
    finally:
        jax.config.update("jax_random_seed_offset", before)


@pytest.mark.parametrize(
    ("setting", "message"),
    [(jax.numpy_dtype_promotion, "strict"), (jax.numpy_rank_promotion, "raise")],
)
def test_a_new_promotion_mode_is_a_new_signature(setting, message):
    add, counts = tinyiree.jit(lambda x, y: x + y), np.ones((1, 4), np.int32)
    assert add(X, counts).tolist() == [[2, 3, 4, 5]]
    with setting(message), pytest.raises(ValueError, match="promotion"):
        add(X, counts)


def test_disable_jit_runs_the_python(compiles):
    with jax.disable_jit():
        assert tinyiree.jit(lambda x: "big" if x > 1 else "small")(X[2]) == "big"
    assert compiles == []


@pytest.mark.parametrize(
    ("setting", "kind", "x"), [(jax.debug_nans, "nan", -X), (jax.debug_infs, "inf", 0 * X)]
)
def test_debug_nans_names_the_op(setting, kind, x):
    function = tinyiree.jit(lambda x: (jnp.log(x) + 1, x.astype(int)))
    assert not np.isfinite(function(x)[0]).any()
    with setting(True):
        assert np.isfinite(function(X)[0]).all()
        with pytest.raises(FloatingPointError, match=rf"\({kind}\) encountered in log"):
            function(x)


def test_debug_nans_sees_the_backward_pass():
    norm = tinyiree.jit(lambda x: jnp.sqrt(x * x))
    with jax.debug_nans(True), pytest.raises(FloatingPointError, match="nan"):
        jax.grad(norm)(0.0)


@pytest.mark.parametrize(
    "options",
    [{"donate_argnums": 0}, {"donate_argnames": "x", "inline": True, "keep_unused": True}],
)
def test_a_small_donated_argument_stays_valid(options):
    x = jnp.asarray(X)
    assert tinyiree.jit(lambda x: x + x, **options)(x).tolist() == [2, 4, 6, 8]
    assert x.tolist() == [1, 2, 3, 4]


def test_compiling_ahead_of_the_call(compiles):
    function = tinyiree.jit(lambda x, count, *, y: {"z": x[:count] - y}, static_argnums=1)
    shape = jax.ShapeDtypeStruct((4,), np.float32)
    lowered = function.lower(shape, 2, y=1.0)
    assert tinyiree.interpret(lowered.as_text(), X, np.float32(1)).tolist() == [0, 1]
    assert __file__ in lowered.as_text(debug_info=True)
    assert function.eval_shape(shape, 2, y=1.0)["z"].shape == lowered.out_info["z"].shape == (2,)
    assert compiles == []
    program = lowered.compile()
    assert len(compiles) == 1
    assert program(X, y=2.0)["z"].tolist() == function(X, 2, y=2.0)["z"].tolist() == [-1, 0]
    assert len(compiles) == 1


def test_clearing_the_cache_traces_again():
    factor = [2]
    scale = tinyiree.jit(lambda x: x * factor[0])
    results = [scale(1)]
    for factor[0], clear in (3, scale.clear_cache), (4, jax.clear_caches):
        clear()
        results.append(scale(1))
    assert results == [2, 3, 4]


def test_a_program_goes_with_its_function(monkeypatch):
    programs = weakref.WeakSet()

    def compile(text, **options):
        programs.add(program := tinyiree.compile(text, **options))
        return program

    monkeypatch.setattr("tinyiree.frontends.jax.calling.compile", compile)
    double = tinyiree.jit(lambda x: x + x)
    double(X)
    assert len(programs) == 1
    del double
    gc.collect()
    assert len(programs) == 0


def test_refs():
    def run(jit):
        total, given = jax.new_ref(jnp.zeros(4)), jax.new_ref(jnp.ones(4))

        @jit
        def step(ref, x):
            scratch = jax.new_ref(x)
            scratch[0] = ref[3]
            ref[...] *= 2
            total[...] += scratch[...]
            return total[1]

        return [step(given, X) for _ in range(3)], total[...], given[...]

    assert_same(run(tinyiree.jit), run(jax.jit))


@pytest.mark.parametrize(
    ("branches", "expected"),
    [
        ({"cpu": jnp.negative, "cuda": jnp.square}, -3),
        ({"tpu": jnp.square, "cuda": jnp.negative, "cpu": jnp.negative, "default": jnp.sign}, -3),
        ({"cuda": jnp.square, "default": jnp.sign}, 1),
        ({"cpu": jnp.negative, "tinyiree": jnp.square}, 9),
    ],
)
def test_platform_dependent_takes_our_branch_or_the_cpus(branches, expected):
    module = tinyiree.from_jax(lambda x: jax.lax.platform_dependent(x, **branches), 3)
    assert tinyiree.interpret(module, 3) == expected


FIRST_CALLS = """
import threading
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import tinyiree

def double(x):
    traces.append(x)
    return x + x

def call(n):
    barrier.wait()
    return tinyiree.jit(double)(np.full(4, n, np.float32)).tolist()

barrier, traces = threading.Barrier(8), []
assert list(ThreadPoolExecutor(8).map(call, range(8))) == [[2 * n] * 4 for n in range(8)]
assert len(traces) == 1
"""


@pytest.mark.slow
def test_the_first_import_and_call_come_from_eight_threads():
    subprocess.run([sys.executable, "-c", FIRST_CALLS], check=True, timeout=300)
