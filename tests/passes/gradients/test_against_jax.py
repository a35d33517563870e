"""`grad` of what JAX exports, against `jax.grad` of the function itself."""

import numpy as np
import pytest

import tinyiree
from tinyiree.ir.types import BF16

jax = pytest.importorskip("jax")

import jax.numpy as jnp  # noqa: E402
from jax import lax  # noqa: E402
from jax.scipy import linalg, special  # noqa: E402

NUMBERS = np.random.default_rng(0)
QUICK = {"xla_backend_optimization_level": 0}


def normal(*shape, dtype=np.float32):
    return NUMBERS.normal(size=shape).astype(dtype)


def floats(*elements):
    return np.array(elements, np.float32)


def weighted(function):
    """A plain sum would hide a gradient that goes to the wrong element."""

    def loss(*args):
        leaves = jax.tree.leaves(function(*args))
        weights = (np.cos(1 + np.arange(y.size)).reshape(y.shape) for y in leaves)
        return sum((y * w.astype(y.dtype)).sum() for y, w in zip(leaves, weights))

    return loss


def compare(loss, *args, compiled=False, tolerance=2e-5):
    wrt = tuple(n for n, x in enumerate(args) if jnp.issubdtype(x.dtype, jnp.inexact))
    value, gradients = jax.jit(jax.value_and_grad(loss, wrt), compiler_options=QUICK)(*args)
    module = tinyiree.grad(tinyiree.from_jax(loss, *args), wrt)
    results = tinyiree.compile(module)(*args) if compiled else tinyiree.interpret(module, *args)
    for got, wanted in zip(results, (value, *gradients), strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        got, wanted = (np.asarray(each).astype(np.complex128) for each in (got, wanted))
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-30)  # XLA flushes subnormals
        np.testing.assert_allclose(got, wanted, tolerance, tolerance * scale)


def each_of(*functions):
    """One program for many functions, since each costs a compile of XLA's."""
    return lambda *args: [function(x) for function, x in zip(functions, args, strict=True)]


def pool(x, init, step, window, strides, padding="VALID", **dilations):
    return lax.reduce_window(x, init, step, window, strides, padding, **dilations)


def convolve(strides, padding, layout=("NHWC", "HWIO", "NHWC"), **options):
    return lambda x, kernel: lax.conv_general_dilated(
        x, kernel, strides, padding, dimension_numbers=layout, **options
    )


def largest_and_place(x):
    def better(a, b):
        return jax.tree.map(lambda p, q: jnp.where(a[0] >= b[0], p, q), a, b)

    places = lax.broadcasted_iota(np.float32, x.shape, 1) + 0 * x  # JAX needs a tangent for each
    value, place = lax.reduce((x, places), (-np.inf, 0.0), better, [1])
    return value, place


def largest_by_pairs(x):
    value, place = largest_and_place(x)
    return value * (place + 1)


def gaussian_process(a, y):
    factor = jnp.linalg.cholesky(a @ a.T + jnp.eye(4))
    return linalg.cho_solve((factor, True), y), jnp.log(jnp.diag(factor))


ON_UNIT_INTERVAL = (
    *(lax.neg, lax.sqrt, lax.rsqrt, lax.cbrt, lax.exp, lax.exp2, lax.expm1, lax.log, lax.log1p),
    *(lax.logistic, lax.sin, lax.cos, lax.tan, lax.tanh, lax.square, lax.asin, lax.acos, lax.atan),
    *(lax.sinh, lax.cosh, lax.asinh, lax.atanh, lambda x: lax.acosh(x + 1), lax.erf, lax.erfc),
    *(lambda x: special.polygamma(2, x), jnp.log2),
    *(lambda x: x * jnp.floor(3 * x), lambda x: x * jnp.round(3 * x) * jnp.sign(x)),
    *(lambda x: x * (3 * x).astype(np.int32), lambda x: lax.reduce_precision(x, 5, 4)),
)
# JAX 0.12 writes these out as formulas that take floats apart into bits, which is refused.
if "chlo.erf_inv" in jax.jit(lax.erf_inv).lower(0.5).as_text():
    ON_UNIT_INTERVAL += (lax.erf_inv, lax.lgamma, lax.digamma)
ACTIVATIONS = (
    *(jax.nn.softplus, jax.nn.log_sigmoid, jax.nn.sigmoid, jax.nn.silu, jax.nn.mish, jax.nn.elu),
    *(jax.nn.gelu, lambda x: jax.nn.gelu(x, approximate=False), jax.nn.leaky_relu, jax.nn.softmax),
    *(jax.nn.log_softmax, jax.nn.logsumexp, lambda x: jnp.logaddexp(x, x[::-1])),
    lambda x: jnp.logaddexp2(x, x[::-1]),
)
ON_COMPLEX = (
    *(jnp.abs, jnp.real, jnp.imag, jnp.angle, lambda z: (z * jnp.conj(z) ** 2 / (z + 3)).imag),
    *(lambda z: (jnp.exp(z) + jnp.log(z) + jnp.sqrt(z) + jnp.tanh(z) + jnp.arcsin(z)).real,),
)
TIED = floats([1, 3, 3, 0], [2, 2, 2, 2], [3, -1, 0, -1])
EDGES = floats(-2, -1, -0.0, 0, 1, 2)
PLACES = np.array([2, 0, 2, 7, -9, 2], np.int32)
IMAGE = normal(2, 7, 6, 4)

CASES = {
    "functions": (each_of(*ON_UNIT_INTERVAL), *[floats(0.1, 0.45, 0.9)] * len(ON_UNIT_INTERVAL)),
    "activations at 0 and far out": (
        each_of(*ACTIVATIONS),
        *[floats(-100, -1, 0, 2, 100)] * len(ACTIVATIONS),
    ),
    "two operands": (
        lambda x, y: (x / y, lax.rem(x, y), lax.atan2(x, y), abs(x) ** y, x % y, x**3),
        *(3 * normal(9), normal(9)),
    ),
    "abs at 0": (jnp.abs, EDGES),
    "maximum and minimum at ties": (
        lambda x, y: (jnp.maximum(x, y), 3 * jnp.minimum(x, y), jnp.clip(x, -1, 1)),
        *(EDGES, floats(-2, 1, 0, 0, -1, 2)),
    ),
    "clamp at its bounds": (lax.clamp, np.full(6, -1, np.float32), EDGES, np.ones(6, np.float32)),
    "clamp by tensors": (lax.clamp, normal(9) - 2, 3 * normal(9), normal(9) + 2),
    "NaN in the unused branch": (lambda x: jnp.where(x > 0, jnp.sqrt(x), 2 * x), EDGES),
    "NaN kept from the unused branch": (
        lambda x, y: jnp.where(x > 0, jnp.log(jnp.where(x > 0, x, 1)), jnp.where(x > 5, y, 0)),
        *(EDGES, np.full(6, np.nan, np.float32)),
    ),
    "power at 0": (jnp.power, floats(0, 0, 0, 0, 2, -2), floats(0, 0.5, 1, 2, 0, 2)),
    "polynomial at 0": (lambda x: x[:, None] ** jnp.arange(4), EDGES),
    "reduce at ties": (lambda x: (x.max(1), x.min(0), x.max(), x.max(1, initial=2.5)), TIED),
    "product with zeros": (lambda x: (x.prod(1), x.prod(0), x.prod()), TIED * floats(1, 1, 1, 0)),
    "moments": (lambda x: (x.mean((0, 2)), x.std(1), jnp.linalg.norm(x)), IMAGE),
    "argmax pairs": (largest_by_pairs, normal(3, 7)),
    "a reducer of the user's": (
        lambda x: lax.reduce(x, 0.0, lambda a, b: a + b + a * b, [0, 2]),
        0.3 * normal(3, 2, 5),
    ),
    "max pooling at ties": (
        lambda x: (
            pool(x, -np.inf, lax.max, (2, 2), (1, 2), "SAME"),
            pool(x, np.inf, lax.min, (2, 3), (1, 1), [(1, 0), (0, 2)]),
            pool(x, -np.inf, lax.max, (2, 3), (1, 2), base_dilation=(1, 2)),
        ),
        TIED,
    ),
    "sum pooling": (
        lambda x: (
            pool(x, 0.0, lax.add, (1, 3, 2, 1), (1, 2, 3, 1), "SAME"),
            pool(x, 0.0, lax.add, (1, 3, 2, 1), (1, 2, 1, 1), window_dilation=(1, 2, 1, 1)),
            pool(x, 0.0, lax.add, (1, 3, 2, 1), (1, 2, 1, 1), base_dilation=(1, 3, 2, 1)),
        ),
        IMAGE,
    ),
    "cumulative": (
        lambda x: (x.cumsum(1), lax.cumsum(x, 1, True), lax.cummax(x, 1), x[:, :9].cumprod(1)),
        normal(2, 70),
    ),
    "cumulative logsumexp": (lambda x: lax.cumlogsumexp(x, 0), normal(6)),
    "sort and top-k at ties": (
        lambda x, y: (jnp.sort(x, 0), lax.top_k(x, 2)[0], lax.sort_key_val(x, y)[1]),
        *(TIED, normal(3, 4)),
    ),
    "gather": (
        lambda x, i: (x[i % 4], x.at[i].get(mode="clip"), x.at[i].get(mode="fill", fill_value=0)),
        *(normal(4, 3), PLACES),
    ),
    "scatter": (
        lambda x, i, u: (x.at[i].add(u), x.at[i].set(u), x.at[i].subtract(u)),
        *(normal(4, 3), PLACES, normal(6, 3)),
    ),
    "scatter at ties": (
        lambda x, i, u: (x.at[i].max(u), x.at[i].min(u)),
        *(floats(1, 2, 3), np.array([0, 0, 1, 2, 2], np.int32), floats(1, 1, 5, 4, 4)),
    ),
    "scatter of products": (
        lambda x, u: x.at[np.array([2, 0])].multiply(u, unique_indices=True),
        *(normal(4), floats(0, 2)),
    ),
    "dynamic slices out of bounds": (
        lambda x, i, u: (lax.dynamic_slice(x, i, (2, 2)), lax.dynamic_update_slice(x, u, i)),
        *(normal(4, 5), np.array([9, 1], np.int32), normal(2, 3)),
    ),
    "movement": (
        lambda x, filler: (
            lax.pad(x, filler, [(1, -1, 2), (-2, 3, 0)]),
            jnp.concatenate([x[::-1, 1::2].T, jnp.tile(x[:2, :1], 4)]),
        ),
        *(normal(4, 5), np.float32(2)),
    ),
    "batched products": (
        lambda x, y: jnp.einsum("ibkl,lbjk->jbi", x, y),
        *(normal(2, 3, 4, 5), normal(5, 3, 6, 4)),
    ),
    "strided convolution": (convolve((2, 3), "SAME"), IMAGE, normal(3, 2, 4, 5)),
    "dilated convolution": (
        convolve((2, 1), [(2, -1), (0, 3)], lhs_dilation=(3, 2), rhs_dilation=(1, 2)),
        *(IMAGE, normal(3, 2, 4, 5)),
    ),
    "feature groups": (convolve((2, 2), "SAME", feature_group_count=2), IMAGE, normal(3, 3, 2, 6)),
    "batch groups": (
        convolve((1, 2), "VALID", ("CHWN", "OIWH", "HCNW"), batch_group_count=2),
        *(IMAGE, normal(6, 2, 2, 3)),
    ),
    "branches": (
        lambda x, y, n: [
            lax.switch(n + k, [lambda: jnp.sin(x) * y, lambda: x, lambda: jnp.ones(3)])
            + lax.cond(x[k] > 0, lambda: lax.cond(n > 0, jnp.log, jnp.exp, y), lambda: x * x)
            for k in range(3)
        ],
        *(floats(1, -1, 2), normal(3), np.int32(0)),
    ),
    "a branch that is not taken makes no NaN": (
        lambda x: lax.cond(x > 0, jnp.sqrt, jnp.sin, x),
        np.float32(-1),
    ),
    "calls and barriers": (
        lambda x: jax.checkpoint(jax.jit(jnp.sin))(jax.jit(jnp.tanh)(lax.optimization_barrier(x))),
        normal(3),
    ),
    "a loop beside the way": (
        lambda x, key, n: x * jax.random.normal(key, x.shape) * lax.fori_loop(0, n, jnp.add, 1.0),
        *(normal(5), np.array([1, 3], np.uint32), np.int32(3)),
    ),
    "unrolled scan": (
        lambda x: lax.scan(lambda h, u: (jnp.tanh(h * u), h), x[0], x, unroll=True),
        normal(4, 2),
    ),
    "complex": (
        each_of(*ON_COMPLEX),
        *[(normal(4) + 1j * normal(4)).astype(np.complex64)] * len(ON_COMPLEX),
    ),
    "Fourier transforms": (
        lambda x: [
            *(jnp.fft.irfft2(jnp.fft.rfft2(x) ** 2, (3, n)) for n in (6, 7)),
            abs(jnp.fft.ifft(jnp.fft.fft(x) ** 2 + 1j)),
        ],
        normal(3, 6),
    ),
    "Cholesky factor": (gaussian_process, normal(4, 4), normal(4, 2)),
}


@pytest.mark.parametrize("name", CASES)
def test_interpreted(name):
    function, *args = CASES[name]
    compare(weighted(function), *args)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["scatter", "max pooling at ties", "batch groups", "branches"])
def test_compiled(name):
    function, *args = CASES[name]
    compare(weighted(function), *args, compiled=True)


def small_network(x, kernel, weights):
    y = jnp.tanh(convolve((1, 1), "SAME", feature_group_count=4)(x, kernel))
    y = pool(y, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1)).mean((1, 2))
    return jax.nn.log_softmax(jnp.dot(y, weights, preferred_element_type=np.float32))


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(np.float16, 1e-2), (BF16, 6e-2), (np.float64, 1e-6)]
)
def test_element_types(dtype, tolerance):
    args = [each.astype(dtype) for each in (IMAGE, 0.2 * normal(3, 3, 1, 4), normal(4, 3))]
    with jax.enable_x64(dtype is np.float64):
        compare(weighted(small_network), *args, tolerance=tolerance)


def test_gradient_of_a_gradient_that_jax_took():
    def penalty(*args):
        return jax.grad(weighted(small_network), (0, 1))(*args)

    compare(weighted(penalty), IMAGE, 0.2 * normal(3, 3, 1, 4), normal(4, 3))


def test_softplus_is_smooth_at_zero():
    compare(jax.grad(lambda x: jax.nn.softplus(2 * x)), np.float32(0))
    module = tinyiree.grad(tinyiree.from_jax(jax.nn.softplus, np.float32(0)))
    assert tinyiree.interpret(module, 0.0)[1] == 0.5


def test_log_sigmoid_as_pytorch_writes_it_is_smooth_at_zero():
    def log_sigmoid(x):
        return jnp.minimum(0, x) - jnp.log1p(jnp.exp(-abs(x)))

    module = tinyiree.grad(tinyiree.from_jax(lambda x: log_sigmoid(x).sum(), EDGES))
    value, slopes = tinyiree.interpret(module, EDGES)
    np.testing.assert_allclose(value, jax.nn.log_sigmoid(EDGES).sum(), 1e-6)
    np.testing.assert_allclose(slopes, jax.nn.sigmoid(-EDGES), 1e-6)


def test_a_refusal_points_at_the_line_of_python():
    def repeated(x):
        return lax.fori_loop(0, 20, lambda _, y: jnp.sin(y), x)

    with pytest.raises(tinyiree.UnsupportedError, match=r"stablehlo\.while has no") as caught:
        tinyiree.grad(tinyiree.from_jax(repeated, np.float32(1)))
    assert "fori_loop(0, 20" in caught.value.location.source_line
