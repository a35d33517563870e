"""One module with all that a task graph can hold, so that one export serves many tests."""

import numpy as np
from ml_dtypes import bfloat16, int4

import tinyiree
from tinyiree.backends.export.calling import call
from tinyiree.cli.loading import leaves

EVERYTHING = """
ml_program.global private mutable @a(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
ml_program.global private mutable @b : tensor<2xi32>

func.func @main(%x: M) -> M {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (M, M) -> M
  %1 = stablehlo.dot_general %0, %x, contracting_dims = [1] x [0] : (M, M) -> M
  return %1 : M
}
func.func @fibonacci() -> tensor<2xi32> {
  %a = ml_program.global_load @a : tensor<2xi32>
  %b = ml_program.global_load @b : tensor<2xi32>
  %sum = stablehlo.add %a, %b : tensor<2xi32>
  ml_program.global_store @a = %sum : tensor<2xi32>
  ml_program.global_store @b = %a : tensor<2xi32>
  return %sum : tensor<2xi32>
}
func.func @collatz(%start: I) -> (I, I) {
  %zero = stablehlo.constant dense<0> : I
  %one = stablehlo.constant dense<1> : I
  %0:2 = stablehlo.while(%n = %start, %steps = %zero) : I, I cond {
    %more = stablehlo.compare GT, %n, %one : (I, I) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %odd = stablehlo.and %n, %one : I
    %next = "stablehlo.case"(%odd) ({
      %half = stablehlo.shift_right_logical %n, %one : I
      stablehlo.return %half : I
    }, {
      %three = stablehlo.constant dense<3> : I
      %triple = stablehlo.multiply %n, %three : I
      %up = stablehlo.add %triple, %one : I
      stablehlo.return %up : I
    }) : (I) -> I
    %count = stablehlo.add %steps, %one : I
    stablehlo.return %next, %count : I, I
  }
  return %0#1, %start : I, I
}
func.func @pick(%index: I) -> I {
  %0 = "stablehlo.case"(%index) ({
    %first = stablehlo.constant dense<10> : I
    stablehlo.return %first : I
  }, {
    %last = stablehlo.constant dense<20> : I
    stablehlo.return %last : I
  }) : (I) -> I
  return %0 : I
}
func.func @nothing(%x: tensor<0x3xf32>) -> (tensor<0x3xf32>, tensor<3xf32>) {
  %one = stablehlo.constant dense<1.0> : tensor<f32>
  %0 = stablehlo.negate %x : tensor<0x3xf32>
  %1 = stablehlo.reduce(%x init: %one) applies stablehlo.multiply across dimensions = [0]
      : (tensor<0x3xf32>, tensor<f32>) -> tensor<3xf32>
  return %0, %1 : tensor<0x3xf32>, tensor<3xf32>
}
func.func @library(%x: tensor<5xf64>, %h: tensor<5xf16>) -> (tensor<5xf64>, tensor<5xf16>) {
  %0 = stablehlo.power %x, %x : tensor<5xf64>
  %1 = stablehlo.floor %h : tensor<5xf16>
  return %0, %1 : tensor<5xf64>, tensor<5xf16>
}
func.func @bytes(%x: Q) -> tensor<48x48xi32> {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (Q, Q) -> tensor<48x48xi32>
  return %0 : tensor<48x48xi32>
}
func.func @idle() { return }
func.func @kinds(%t: tuple<tensor<3xcomplex<f32>>, tensor<5xi1>>,
    %n: tensor<3xi4>, %h: tensor<bf16>)
    -> (tuple<tensor<3xcomplex<f32>>, tensor<5xi1>>, tensor<3xi4>, tensor<bf16>) {
  %0 = stablehlo.negate %n : tensor<3xi4>
  %1 = stablehlo.add %h, %h : tensor<bf16>
  return %t, %0, %1 : tuple<tensor<3xcomplex<f32>>, tensor<5xi1>>, tensor<3xi4>, tensor<bf16>
}
func.func @sorted(%x: tensor<64x200xf32>) -> tensor<64x200xf32> {
  %0 = "stablehlo.sort"(%x) ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %less = stablehlo.compare LT, %p, %q : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) {dimension = 1 : i64} : (tensor<64x200xf32>) -> tensor<64x200xf32>
  return %0 : tensor<64x200xf32>
}
"""
for letter, type in {"M": "128x128xf32", "I": "i32", "Q": "48x48xi8"}.items():
    EVERYTHING = EVERYTHING.replace(letter, f"tensor<{type}>")

_random = np.random.default_rng(0)
MATRIX = _random.integers(-3, 4, (128, 128)).astype(np.float32)  # exact in any order
PAIR = np.complex64([1j, 2, 3 - 4j]), np.arange(5) % 2 == 0
CALLS = [
    ("main", [MATRIX]),
    ("fibonacci", []),
    ("collatz", [np.int32(27)]),
    *(("pick", [np.int32(index)]) for index in (0, 1, -1, 7)),
    ("nothing", [np.zeros((0, 3), np.float32)]),
    ("library", [np.arange(5.0), np.float16([-1.5, 0, 0.5, 2.75, 1000])]),
    ("bytes", [_random.integers(-128, 128, (48, 48), np.int8)]),
    ("idle", []),
    ("kinds", [PAIR, np.array([-7, 0, 3], int4), np.array(1.5, bfloat16)]),
    ("sorted", [_random.standard_normal((64, 200), np.float32)]),
]


def assert_agrees_with_the_oracle(command):
    module = tinyiree.parse(EVERYTHING)
    for name, arguments in CALLS:
        right = list(leaves(tinyiree.interpret(module, *arguments, function=name)))
        results = call(command, name, list(leaves(tuple(arguments))), right)
        for got, wanted in zip(results, right, strict=True):
            np.testing.assert_array_equal(got, wanted, err_msg=name)
