"""The rules that keep ordinary programs off cliffs: each fires, and each agrees with JAX."""

import numpy as np
import pytest

import tinyiree
from tests.passes.support import as_tuple
from tinyiree.codegen.generating import generate
from tinyiree.codegen.python_source import print_kernel
from tinyiree.ir.memory import inputs_and_outputs, is_fused_loop
from tinyiree.passes.costs import bytes_moved
from tinyiree.passes.pipeline import run_steps
from tinyiree.passes.plans import plan_of
from tinyiree.target import Target, host

jax = pytest.importorskip("jax")
jnp, lax = jax.numpy, jax.lax


def numbers(*shape, high=9, dtype=np.float32):
    return np.random.default_rng(len(shape)).integers(-high, high, shape).astype(dtype)


def lowered(function, *arguments, target=None):
    """The last stage and all remarks. The compiled program must give exactly JAX's results."""
    module = tinyiree.from_jax(function, *arguments)
    pipeline = tinyiree.default_pipeline().for_target(target or host())
    steps = list(run_steps(pipeline, module))
    if target is None:
        wanted = jax.tree.leaves(jax.jit(function)(*arguments))
        for got, want in zip(as_tuple(tinyiree.compile(module)(*arguments)), wanted, strict=True):
            np.testing.assert_array_equal(got, want, strict=True)
    return steps[-1].after, "\n".join(remark.text for step in steps for remark in step.remarks)


def whole_writes_in_loops(module, size):
    """Dispatches in a loop that write a buffer of this size, other than by updating it."""
    loops = [op for op in module.walk() if op.name == "stream.while"]
    assert loops
    found = []
    for op in (op for loop in loops for op in loop.regions[1].walk() if "callee" in op.attributes):
        inputs, outputs = inputs_and_outputs(module, op)
        is_update = plan_of(module[op["callee"]]).kind.name == "UPDATE"
        found += [op for x in outputs if x.size == size and not (is_update and x in inputs)]
    return found


def in_a_branch(table):
    def step(i, table):
        return lax.cond(table[i, 0] > 0, lambda t: t.at[i].add(1), lambda t: t, table)

    return lax.fori_loop(0, 50, step, table)


def in_a_loop_in_a_branch(table):
    def spread(i, table):
        return lax.fori_loop(0, i % 3, lambda j, t: t.at[i + j].mul(-1), table)

    return lax.fori_loop(
        0, 50, lambda i, t: lax.cond(t[i, 1] > 0, spread, lambda i, t: t, i, t), table
    )


def swap_rows(table):
    return lax.fori_loop(0, 50, lambda i, t: t.at[i].set(t[2 * i]).at[2 * i].set(t[i]), table)


def gradient_of_two_rows(table):
    def loss(table):
        return lax.fori_loop(0, 50, lambda i, total: total + table[i] @ table[i * 7 % 100], 0.0)

    return jax.grad(loss)(table)


@pytest.mark.parametrize(
    "function", [in_a_branch, in_a_loop_in_a_branch, swap_rows, gradient_of_two_rows]
)
def test_a_loop_that_changes_rows_never_writes_the_whole_table(function):
    module, _ = lowered(function, numbers(100, 4))
    assert whole_writes_in_loops(module, 400) == []


def test_a_loop_that_takes_a_row_from_all_rows_copies_nothing():
    def eliminate(table):
        return lax.fori_loop(0, 20, lambda i, t: jnp.minimum(t, t[:, i, None] + t[i]), table)

    module, _ = lowered(eliminate, abs(numbers(20, 20)))
    assert len(whole_writes_in_loops(module, 400)) == 1


def test_a_branch_leaves_alone_what_is_read_after_it():
    def both(x, flag):
        y = x + 1
        return lax.cond(flag, lambda: y.at[0].set(5), lambda: y), y

    lowered(both, numbers(300), np.True_)


def collatz(starts):
    def step(state):
        return jnp.where(state[0] % 2, 3 * state[0] + 1, state[0] // 2), state[1] + 1

    return lax.map(lambda n: lax.while_loop(lambda s: s[0] > 1, step, (n, 0))[1], starts)


def test_nested_loops_are_one_kernel_that_goes_on_where_it_stopped():
    module, _ = lowered(collatz, np.arange(1, 1000, dtype=np.int32))
    outer, *inner = (op for op in module.walk() if op.name == "stream.while")
    assert is_fused_loop(outer) and len(inner) == 1
    assert outer["trips_in_a_task"] < 178  # which 871 takes, so both loops must be resumed


def test_a_loop_of_large_tasks_is_not_fused():
    _, remarks = lowered(lambda x: lax.fori_loop(0, 20, lambda _, x: -x, x), numbers(100_000))
    assert "not one kernel: a trip takes about" in remarks


@pytest.mark.parametrize("shape", [(5003,), (5, 700)])
def test_top_k_sorts_no_whole_row(shape):
    x = numbers(*shape, high=300)
    x[..., 7], x[..., 90], x[..., -1] = np.nan, -np.inf, np.inf
    module, _ = lowered(lambda x: lax.top_k(x, 5), x)
    assert all(op.result.size < x.size / 8 for op in module.walk() if op.name == "stablehlo.sort")


@pytest.mark.parametrize("length", [1025, 3840, 20_011])
def test_a_long_sort_is_merged_and_stable(length):
    x = numbers(length)
    x[::97] = np.nan
    module, _ = lowered(jnp.argsort, x)
    assert any(op.name == "tinyiree.merge" for op in module.walk())


@pytest.mark.parametrize(
    "function", [jnp.sort, jnp.cumsum, lambda x: lax.top_k(x, 5)[0], lambda x: jnp.fft.rfft(x).imag]
)
def test_grad_goes_through_long_rows(function):
    def loss(x):
        return (function(x) ** 2).mean()

    x = np.random.default_rng(0).standard_normal(5120, np.float32)
    _, got = tinyiree.interpret(tinyiree.grad(tinyiree.from_jax(loss, x)), x)
    want = jax.grad(loss)(x)
    np.testing.assert_allclose(got, want, atol=1e-4 * abs(want).max())


def test_a_comparator_that_ignores_nan_loses_no_element():
    text = """func.func @main(%x: tensor<2000xf32>) -> tensor<2000xf32> {
      %y = "stablehlo.sort"(%x) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %less : tensor<i1> }) : (tensor<2000xf32>) -> tensor<2000xf32>
      return %y : tensor<2000xf32> }"""
    x = numbers(2000, high=1000)
    x[::3] = np.nan
    np.testing.assert_array_equal(np.sort(tinyiree.compile(text)(x)), np.sort(x))


@pytest.mark.parametrize(
    "function, shape",
    [
        (lambda x: jnp.sort(x, 1), (300, 40)),
        (jnp.sort, (50_000,)),
        (lambda x: jnp.zeros((50, 130)).at[jnp.arange(900) * 7 % 60].add(x), (900, 130)),
        (lambda x: lax.dynamic_update_slice(x, -x[3:], (x[0, 0].astype(int), 0)), (300, 400)),
    ],
)
def test_a_large_update_is_shared(function, shape):
    lowered(function, numbers(*shape))
    module, _ = lowered(function, numbers(*shape), target=Target("four cores", cores=4))
    plans = [plan_of(each) for each in module.functions if not each.public]
    assert max(plan.workgroups for plan in plans if plan.kind.name == "UPDATE") > 1


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_does_linear_work(reverse):
    module, remarks = lowered(lambda x: lax.cumsum(x, 0, reverse), numbers(4100, 2))
    assert "doubling" not in remarks
    assert sum(bytes_moved(each.body) for each in module.functions[1:]) < 10 * 4100 * 2 * 4


def test_an_argmax_is_two_plain_reduces():
    x = numbers(5, 100)
    x[1, [40, 20]], x[2] = np.nan, -np.inf
    module, _ = lowered(lambda x: (x.argmax(1), x.argmin(1)), x)
    assert {len(op.results) for op in module.walk() if op.name == "stablehlo.reduce"} == {1}


def test_a_wide_transposed_convolution_is_one_convolution():
    def spread(x, kernel):
        return lax.conv_transpose(x, kernel, (32,), "VALID")

    _, remarks = lowered(spread, numbers(1, 9, 3), numbers(64, 3, 2))
    assert "is now 1 convolution," in remarks


def test_an_fft_is_one_real_matmul_for_each_stage():
    module = tinyiree.default_pipeline().run(tinyiree.from_jax(jnp.fft.rfft, numbers(3, 4096)))
    products = [op for op in module.walk() if op.name == "stablehlo.einsum"]
    assert len(products) in (2, 3, 4)
    assert max(op.result.size for op in products) < 1.2 * 3 * 4096  # half of the spectrum
    assert plan_of(module.functions[-1]).lanes == -1  # which puts the frequencies in order


@pytest.mark.parametrize("terms, is_in_lanes", [(10, False), (100, True)])
def test_lanes_run_along_a_sum_only_if_it_is_long(terms, is_in_lanes):
    module, _ = lowered(jnp.matmul, numbers(50, terms), numbers(terms))
    (product,) = (op for op in module.walk() if op.name == "stablehlo.einsum")
    assert (tuple(product["tile"]) == (1,)) == is_in_lanes


def test_a_few_numbers_stay_scalars():
    module, _ = lowered(jnp.negative, numbers(3))
    assert plan_of(module.functions[-1]).tile == (1,)


@pytest.mark.slow
def test_an_lu_factorization_goes_in_panels():
    a = np.random.default_rng(0).standard_normal((2, 40, 45), np.float32)
    module = tinyiree.from_jax(lax.linalg.lu, a)
    assert sum(op.name == "stablehlo.while" for op in module.walk()) == 2
    for got, want in zip(tinyiree.compile(module)(a), lax.linalg.lu(a), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-4)


def test_only_a_kernel_with_a_contraction_may_flush_subnormals():
    tiny = np.full((8, 8), 1e-39, np.float32)
    module = tinyiree.from_jax(lambda x, y: (x @ y, x + x), tiny, tiny)
    program = tinyiree.compile(module, device="local-sync")
    for _ in range(2):  # the mode is put back, for the next kernel and for NumPy
        product, doubled = program(tiny, np.eye(8, dtype=np.float32))
        assert (doubled == tiny + tiny).all() and doubled.all()
        assert (product == (0 if host().has_slow_subnormals else tiny)).all()
    kernels = generate(tinyiree.default_pipeline().run(module), host(), print_kernel).kernels
    assert sum("@may_flush" in kernel.text for kernel in kernels) == host().has_slow_subnormals
