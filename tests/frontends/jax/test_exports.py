"""What `jax.export` makes: symbolic shapes, artifacts and bytecode. JAX itself is the oracle."""

import io

import numpy as np
import pytest

import tinyiree

jax = pytest.importorskip("jax")
jnp, lax, export = jax.numpy, jax.lax, pytest.importorskip("jax.export")

RANDOM = np.random.default_rng(0)
WEIGHTS, KERNEL = (RANDOM.normal(size=shape).astype("f4") for shape in [(4, 4), (3, 4, 2)])


def attention(x):
    scores = jnp.einsum("bld,bmd->blm", x @ WEIGHTS, x)
    return jax.nn.softmax(jnp.where(jnp.tri(x.shape[1], dtype=bool), scores, -1e9)) @ x


def recurrent(x):
    return lax.scan(lambda h, row: (jnp.tanh(h @ WEIGHTS + row),) * 2, jnp.zeros_like(x[0]), x)


def twice(x):
    return jnp.concatenate([x, 2 * x], 1).mT


MODELS = {
    "attention": attention,
    "gradient": jax.grad(lambda x: attention(x).mean()),
    "scan": recurrent,
    "convolution": lambda x: lax.conv_general_dilated(
        x, KERNEL, (2,), "SAME", dimension_numbers=("NWC", "WIO", "NWC")
    ),
    "random": lambda x: jax.random.normal(jax.random.key(0), x.shape),
    "random_bits": lambda x: jax.random.uniform(jax.random.key(0, impl="rbg"), x.shape),
    "windows": lambda x: lax.reduce_window(x, 0.0, lax.add, (1, x.shape[1], 1), (1, 1, 1), "SAME"),
    "top_k": lambda x: lax.top_k(twice(x), x.shape[1]),
    "approximate_top_k": lambda x: lax.approx_max_k(twice(x), x.shape[1]),
    "slice_from_data": lambda x: lax.dynamic_slice_in_dim(x, x[0, 0].argmax(), 2, 2),
    "eigh": lambda x: jnp.linalg.eigvalsh(x.mT @ x),
}


def exported(function, *shapes, **options):
    scope = export.SymbolicScope()
    shapes = [jax.ShapeDtypeStruct(export.symbolic_shape(s, scope=scope), "f4") for s in shapes]
    return export.export(jax.jit(function), **options)(*shapes)


def assert_same(got, wanted):
    for x, y in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "name",
    [name if name == "scan" else pytest.param(name, marks=pytest.mark.slow) for name in MODELS],
)
def test_symbolic_shapes(name):
    platforms = ["tpu", "cuda"] if name == "eigh" else None
    text = str(tinyiree.parse(exported(MODELS[name], "b, n, 4", platforms=platforms)))
    for shape in (2, 5, 4), (1, 4, 4):
        x = RANDOM.normal(size=shape).astype("f4")
        assert_same(tinyiree.interpret(text, x), jax.jit(MODELS[name])(x))


def test_a_failed_assertion_names_the_dimension():
    program = tinyiree.compile(exported(jnp.add, "batch", "batch"), device="python")
    assert program([1, 2], [3, 4]).tolist() == [4, 6]
    with pytest.raises(tinyiree.Error, match=r"args\[1\].shape\[0\] \(= 3\).*'batch' \(= 2\)"):
        program([1, 2], [3, 4, 5])


def test_an_artifact_takes_the_arguments_of_its_function(tmp_path):
    def function(unused, key, x):
        return lax.platform_dependent(x, cpu=jnp.negative, default=jnp.abs)

    x = np.float32([1, -2])
    artifact = export.export(jax.jit(function), platforms=["tpu", "cpu"])(0.0, jax.random.key(0), x)
    (path := tmp_path / "any_name").write_bytes(artifact.serialize())
    assert tinyiree.interpret(path, 0, [0, 0], x).tolist() == [-1, 2]


@pytest.mark.slow
def test_bytecode_and_portable_artifacts():
    plain = io.BytesIO()
    jax.jit(jnp.negative).lower(np.float32([0, 0])).compiler_ir().operation.write_bytecode(plain)
    portable = exported(jnp.negative, "n").mlir_module_serialized
    for source in plain.getvalue(), portable:
        assert tinyiree.compile(source, device="python")([1, -2]).tolist() == [-1, 2]
        assert "stablehlo.negate" in str(tinyiree.trace(source, [1, -2]).module)


@pytest.mark.slow
def test_a_damaged_file_is_an_error():
    artifact = exported(jnp.negative, "n")
    whole, inside = bytes(artifact.serialize()), artifact.mlir_module_serialized
    for data in whole[:-40], whole[3:], inside[:-40], inside[:40] + bytes(len(inside) - 40):
        with pytest.raises(tinyiree.Error, match="damaged"):
            tinyiree.parse(data)
