"""Broadcasting ops, collectives, custom calls and requests for accuracy."""

import numpy as np
import pytest

import tinyiree
from tests.passes.decompose_support import assert_close, lowered, one_op, run, sample
from tinyiree import Error, UnsupportedError
from tinyiree.ir import TensorType
from tinyiree.ir.ops.elementwise import F64_ULPS
from tinyiree.ir.syntax.broadcasts import BROADCASTS

X = sample((2, 3), "f4")
T = "tensor<2x3xf32>"
ALONE = "replica_groups = dense<0> : tensor<1x1xi64>"
SUM = """({ ^bb0(%a: tensor<f64>, %b: tensor<f64>):
  %c = stablehlo.add %a, %b : tensor<f64> stablehlo.return %c : tensor<f64> })"""


def text(op, result, *arrays):
    """A function whose second line applies `op`, with the arguments in place of ARGS."""
    types = [str(TensorType(each.shape, each.dtype)) for each in arrays]
    names = [f"%x{number}" for number in range(len(arrays))]
    return f"""func.func @main({", ".join(map(": ".join, zip(names, types)))}) -> {result} {{
      %0 = {op.replace("ARGS", ", ".join(names))} : ({", ".join(types)}) -> {result}
      return %0 : {result}
    }}"""


def assert_gives(want, op, *arrays):
    module = tinyiree.parse(text(op, TensorType(want.shape, want.dtype), *arrays))
    assert_close(tinyiree.interpret(str(module), *arrays), want)


@pytest.mark.parametrize("name", sorted({*BROADCASTS} - {"chlo.constant_like"}))
def test_broadcasting_is_numpys(name):
    short = name.removeprefix("chlo.broadcast_")
    dtype = "i4" if short.startswith(("shift", "and", "or", "xor")) else "f4"
    arrays = [sample((2, 1, 3), dtype), sample((4, 1), dtype, 1)]
    arrays[:0] = [sample((3,), "?")] if short == "select" else []
    attributes = {"comparison_direction": "LT"} if short == "compare" else {}
    written = "{comparison_direction = #chlo<comparison_direction LT>}" if attributes else ""
    plain = f"chlo.{short}" if short in ("next_after", "polygamma", "zeta") else short
    whole = np.broadcast_arrays(*arrays)
    assert_gives(
        *run(one_op(plain, *whole, **attributes), *whole), f"{name} ARGS {written}", *arrays
    )


def test_broadcast_dimensions_and_constant_like():
    op = "chlo.broadcast_subtract ARGS {broadcast_dimensions = array<i64: 0>}"
    assert_gives(X[:, :1] - X, op, X[:, 0], X)
    assert_gives(X[:0], "chlo.broadcast_add ARGS", X[:1], X[:0])
    assert_gives(np.full_like(X, 1.5), '"chlo.constant_like"(ARGS) {value = 1.5 : f32}', X)


@pytest.mark.parametrize(
    ("op", "want"),
    [
        (f'all_gather"(ARGS) {{all_gather_dim = 1, {ALONE}}}', X),
        (f'all_reduce"(ARGS) {SUM} {{{ALONE}}}', X.astype("f8")),
        (f'collective_reduce"(ARGS) {SUM} {{{ALONE}}}', X.astype("f8")),
        (f'reduce_scatter"(ARGS) {SUM} {{scatter_dimension = 0, {ALONE}}}', X.astype("f8")),
        (f'all_to_all"(ARGS) {{split_dimension=0, concat_dimension=1, split_count=1, {ALONE}}}', X),
        ('collective_broadcast"(ARGS) {replica_groups = dense<> : tensor<0x0xi64>}', X),
        ('collective_permute"(ARGS) {source_target_pairs = dense<0> : tensor<1x2xi64>}', X),
        ('collective_permute"(ARGS) {source_target_pairs = dense<> : tensor<0x2xi64>}', 0 * X),
    ],
)
def test_collectives_on_one_device(op, want):
    assert_gives(want, f'"stablehlo.{op}', X)


@pytest.mark.parametrize("count", ["num_replicas", "num_partitions"])
def test_a_module_for_several_devices_has_no_one_number(count):
    function = text('"stablehlo.replica_id"()', "tensor<ui32>")
    assert tinyiree.interpret(f"module attributes {{mhlo.{count} = 1 : i32}} {{{function}}}") == 0
    with pytest.raises(UnsupportedError, match=r":2:.*single device"):
        tinyiree.parse(f"module attributes {{mhlo.{count} = 2 : i32}} {{{function}}}")


@pytest.mark.parametrize(
    ("op", "error", "cause"),
    [
        (f'"stablehlo.all_gather"(ARGS) {{all_gather_dim = 2, {ALONE}}}', Error, "dimension 2"),
        (f'"stablehlo.all_reduce"(ARGS) {{{ALONE}}}', Error, "one region"),
        (
            '"mhlo.collective_broadcast"(ARGS) {replica_groups = [[0, 1]]}',
            UnsupportedError,
            "single device",
        ),
        ("stablehlo.custom_call @Eigh(ARGS)", Error, "backend_config"),
        ("stablehlo.custom_call @Qr(ARGS)", Error, "but declares"),
        ("stablehlo.custom_call @ApproxTopK(ARGS)", Error, "initial value"),
        ("stablehlo.custom_call @lapack_sgeev_ffi(ARGS)", UnsupportedError, "`eig`.*use `eigh`"),
        ("stablehlo.custom_call @lapack_sgeqrf_ffi(ARGS)", UnsupportedError, "`qr`.*tinyiree.jit"),
        ("stablehlo.custom_call @lapack_zgesdd_ffi(ARGS)", UnsupportedError, "`svd`"),
        ("stablehlo.custom_call @xla_ffi_python_cpu_callback(ARGS)", UnsupportedError, "Python"),
        ("stablehlo.custom_call @mine(ARGS) {size = #my.size<3>}", UnsupportedError, "@mine is"),
        ("stablehlo.dot_general ARGS {sparsity_config = #my<x>}", UnsupportedError, "dense"),
    ],
)
def test_mistakes_and_refusals(op, error, cause):
    with pytest.raises(Error, match=f":2:.*{cause}") as caught:
        tinyiree.parse(text(op, T, X))
    assert type(caught.value) is error


def test_operands_that_do_not_broadcast():
    with pytest.raises(Error, match="cannot broadcast"):
        tinyiree.parse(text("chlo.broadcast_add ARGS", T, X, X[:, 0]))
    with pytest.raises(Error, match="a place from 0 to 1"):
        tinyiree.parse(text("chlo.broadcast_add ARGS {broadcast_dimensions = [2]}", T, X, X[0]))


def test_what_jax_writes_gives_jaxs_results():
    jax = pytest.importorskip("jax")
    mesh = jax.make_mesh((1,), ("d",), axis_types=(jax.sharding.AxisType.Auto,))
    lax, spec = jax.lax, jax.sharding.PartitionSpec("d")

    @jax.shard_map(mesh=mesh, in_specs=spec, out_specs=spec)
    def exchange(x):
        x = lax.all_gather(x, "d", tiled=True) + lax.psum(x, "d") + lax.axis_index("d")
        return lax.ppermute(lax.psum_scatter(x, "d", tiled=True), "d", [(0, 0)])

    def function(x):
        smallest = lax.approx_min_k(x, 2, reduction_dimension=1, aggregate_to_topk=False)
        factors = jax.numpy.linalg.qr(x, mode="complete"), jax.numpy.linalg.qr(x.mT)
        return jax.tree.leaves([exchange(x), lax.approx_max_k(x, 3), smallest, factors])

    x = sample((2, 6, 4), "f4")
    module = tinyiree.parse(jax.jit(function).trace(x).lower(lowering_platforms=("x",)).as_text())
    for each in (str(module), lowered(module)):
        for got, want in zip(run(each, x), jax.jit(function)(x), strict=True):
            assert_close(got, np.asarray(want), ulps=16, of_largest=True)


def test_approximate_top_k_takes_nan_as_largest_and_keeps_ties_in_order():
    jax = pytest.importorskip("jax")
    function = jax.jit(lambda x: [*jax.lax.approx_max_k(x, 4), *jax.lax.approx_min_k(x, 4)])
    x = np.where(np.eye(20), np.nan, np.arange(20) * 7 % 9).astype("f4")
    source = function.trace(x).lower(lowering_platforms=("x",)).as_text()
    order = np.argsort(x, kind="stable")[:, :4].astype("i4")  # XLA's smallest are erratic near NaN
    expected = [*jax.lax.top_k(x, 4), np.take_along_axis(x, order, 1), order]
    for results in (run(source, x), tinyiree.compile(source)(x)):
        for got, want in zip(results, expected, strict=True):
            assert_close(got, np.asarray(want))


@pytest.mark.parametrize(
    "request_", [[("mode", "HIGHEST")], [("mode", "TOLERANCE"), ("ulps", 1)]], ids=str
)
def test_kernels_that_are_asked_for_accuracy_round_once(request_):
    x = 5 * sample((5000,), "f4")
    got = tinyiree.compile(one_op("tanh", x, result_accuracy=request_))(x)
    assert_close(got, np.tanh(x.astype("f8")).astype("f4"))


@pytest.mark.parametrize("name", ["exp2", "log2", "logistic", "rsqrt"])
def test_tolerances_in_double_precision(name):
    x = abs(30 * sample((5000,), "f8"))
    module = one_op(name, x, result_accuracy=[("mode", "TOLERANCE"), ("ulps", F64_ULPS)])
    assert_close(*run(lowered(module), x), *run(module, x), ulps=F64_ULPS)
    with pytest.raises(UnsupportedError, match="HIGHEST"):
        one_op(name, x, result_accuracy=[("mode", "TOLERANCE"), ("rtol", 1e-17)])
