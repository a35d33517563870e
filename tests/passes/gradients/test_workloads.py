"""Compiled gradients of the benchmarks' programs, against `jax.grad`."""

import numpy as np
import pytest

import tinyiree

jax = pytest.importorskip("jax")

from benchmarks.workloads import TIERS, WORKLOADS, mobilenet  # noqa: E402
from benchmarks.workloads.weights import Weights  # noqa: E402
from tests.passes.gradients.test_against_jax import QUICK  # noqa: E402

pytestmark = pytest.mark.slow


def compare(loss, args, wrt, floor=0.0):
    """Each gradient may be off by 1e-4 of its largest element, or of `floor`."""
    value, gradients = jax.jit(jax.value_and_grad(loss, wrt), compiler_options=QUICK)(*args)
    module = tinyiree.grad(tinyiree.from_jax(loss, *args), wrt)
    result, *ours = tinyiree.compile(module)(*args)
    np.testing.assert_allclose(result, value, 1e-3, 1e-2)  # millions of terms, of both signs
    for got, wanted in zip(ours, gradients, strict=True):
        np.testing.assert_allclose(got, wanted, 0, 1e-4 * max(np.abs(wanted).max(), floor))
    return module


@pytest.mark.parametrize("name", TIERS["kernels"])
def test_the_sum_of_a_kernels_result(name):
    function, args = WORKLOADS[name]()
    # Each row of a softmax sums to 1, so that gradient is 0 but for rounding.
    floor = 1e-2 if name == "softmax" else 0
    compare(lambda *xs: function(*xs)[0].sum(), args, tuple(range(len(args))), floor)


def test_the_loss_of_mobilenet(monkeypatch):
    monkeypatch.setattr(mobilenet, "momentum_step", lambda *parts: parts)
    loss, values, _, *batch = mobilenet.mobilenet_v3_train()

    def flat(*args):
        return loss(Weights(dict(zip(values, args))), *args[len(values) :])

    module = compare(flat, (*values.values(), *batch), tuple(range(len(values))))
    assert any(op.attributes.get("batch_group_count") == 16 for op in module.walk())
