"""Flax and Optax run unchanged."""

import numpy as np
import pytest

import tinyiree

jax = pytest.importorskip("jax")
optax = pytest.importorskip("optax")
nn = pytest.importorskip("flax.linen")
TrainState = pytest.importorskip("flax.training.train_state").TrainState


class ConvNet(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.max_pool(nn.relu(nn.Conv(8, (3, 3))(x)), (2, 2), (2, 2))
        x = nn.avg_pool(nn.relu(nn.Conv(16, (3, 3))(x)), (2, 2), (2, 2))
        return nn.Dense(4)(x.reshape(len(x), -1))


def test_twenty_steps_of_training_match_jax():
    random = np.random.default_rng(0)
    labels = random.integers(0, 4, (20, 16))
    images = random.normal(size=(4, 12, 12, 1))[labels] + random.normal(size=(20, 16, 12, 12, 1))
    model, traces = ConvNet(), []
    params = jax.jit(model.init)(jax.random.key(0), images[0])
    start = TrainState.create(apply_fn=model.apply, params=params, tx=optax.adam(3e-3))

    def train(jit):
        @jit
        def step(state, images, labels):
            def loss(params):
                logits = state.apply_fn(params, images)
                return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

            traces.append(jit)
            value, gradients = jax.value_and_grad(loss)(state.params)
            return state.apply_gradients(grads=gradients), value

        state, losses = start, []
        for batch in zip(images, labels):
            state, loss = step(state, *batch)
            losses.append(float(loss))
        assert state.step == 20
        return losses

    ours, theirs = train(tinyiree.jit), train(jax.jit)
    print("largest relative difference", np.abs(np.divide(ours, theirs) - 1).max())
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)
    assert ours[-1] < ours[0] / 2
    assert traces == [tinyiree.jit, jax.jit]


def test_an_nnx_module_is_an_argument():
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)  # it can lag behind the newest JAX
    model, x = nnx.Linear(3, 2, rngs=nnx.Rngs(0)), np.ones((1, 3), np.float32)
    np.testing.assert_allclose(tinyiree.jit(lambda model, x: model(x))(model, x), model(x), 1e-5)


def test_locations_skip_the_lines_of_flax():
    x = jax.ShapeDtypeStruct((1, 12, 12, 1), np.float32)
    module = tinyiree.from_jax(
        ConvNet().apply, jax.eval_shape(ConvNet().init, jax.random.key(0), x), x
    )
    locations = [op.location for op in module.walk() if op.name == "stablehlo.convolution"]
    assert [each.source_line[each.column - 1 :][:10] for each in locations] == [
        "nn.Conv(8,",
        "nn.Conv(16",
    ]
