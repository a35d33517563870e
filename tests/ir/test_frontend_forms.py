"""What torch-mlir and JAX leave in their StableHLO."""

from pathlib import Path

import numpy as np
import pytest

import tinyiree

IOTA = """
func.func @main() -> (tensor<2x3xi64>, tensor<1xf32>) {
  %shape = arith.constant dense<[2, 3]> : tensor<2xi64>
  %weight = arith.constant dense_resource<torch_tensor_1_torch.float32> : tensor<1xf32>
  %0 = stablehlo.dynamic_iota %shape, dim = 1 : (tensor<2xi64>) -> tensor<2x3xi64>
  return %0, %weight : tensor<2x3xi64>, tensor<1xf32>
}
{-# dialect_resources: { builtin: { torch_tensor_1_torch.float32: "0x040000000000803F" } } #-}
"""


def test_a_dynamic_iota_of_a_static_type_is_an_iota():
    assert [each.tolist() for each in tinyiree.interpret(IOTA)] == [[[0, 1, 2]] * 2, [1]]
    with pytest.raises(tinyiree.Error, match="%shape must hold the shape of tensor<2x3xi64>"):
        tinyiree.parse(IOTA.replace("[2, 3]", "[3, 2]"))


def test_a_sharding_constraint_changes_nothing():
    text = """
      module @jit_f {
        sdy.mesh @empty_mesh = <[]> {stablehlo.mesh = {axes = []}}
        func.func public @main(%key: tensor<2xui32>) -> tensor<2xui32> {
          %0 = sdy.sharding_constraint %key <@empty_mesh, [{?}]> : tensor<2xui32>
          return %0 : tensor<2xui32>
        }
      }"""
    assert tinyiree.interpret(text, [232, 843]).tolist() == [232, 843]


def test_a_model_that_torch_mlir_wrote_gives_pytorchs_result():
    images = np.sin(np.arange(50, dtype=np.float32)).reshape(2, 1, 5, 5)
    result = tinyiree.interpret(Path(__file__).with_name("torch_mlir_sample.mlir"), images)
    expected = [[0.02251768, 0.52467126, 0.45281097], [0.19515654, 0.61733413, 0.18750930]]
    np.testing.assert_allclose(result, expected, rtol=1e-5)
