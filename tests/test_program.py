"""`compile`, and calling what it returns."""

import io
import re
import sys

import numpy as np
import pytest

import tinyiree
from tests.passes.support import MODELS, as_tuple, assert_close, random_arguments
from tests.runtime.support import DOUBLE
from tinyiree.passes import progress

X = np.arange(24, dtype=np.float32).reshape(4, 6)


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


LAYOUTS = {
    "column-major": np.asfortranarray(X),
    "strided": np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": X[::-1, ::-1],
    "broadcast": np.broadcast_to(X[1], X.shape),
    "read-only": np.frombuffer(X.tobytes(), X.dtype).reshape(X.shape),
    "unaligned": unaligned(X),
    "subclass": X.view(np.recarray),
    "list": X.tolist(),
    "memoryview": memoryview(X),
}


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "sanitized"])
def double(request):
    return tinyiree.compile(DOUBLE, sanitize=request.param)


@pytest.mark.parametrize("name", LAYOUTS)
def test_an_argument_may_lie_anyhow_in_memory(double, name):
    before = np.array(LAYOUTS[name], np.float32)
    np.testing.assert_array_equal(double(LAYOUTS[name]), 2 * before, strict=True)
    np.testing.assert_array_equal(LAYOUTS[name], before)


def test_unaligned_arguments_of_a_network():
    arguments = random_arguments(MODELS[0])
    results = tinyiree.compile(MODELS[0])(*map(unaligned, arguments))
    assert_close(results, tinyiree.interpret(MODELS[0], *arguments))


def test_swapped_bytes_are_never_read_as_they_lie(double):
    try:
        np.testing.assert_array_equal(double(X.astype(X.dtype.newbyteorder())), 2 * X)
    except tinyiree.Error as error:
        assert ".astype('float32')" in error.message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "takes 1 argument"),
        ((X, X), "but got 2"),
        ((X.T,), "tensor<6x4xf32>"),
        ((X[:2],), "tensor<2x6xf32>"),
        ((X.view(np.int32),), "i32"),
        ((None,), "None"),
    ],
)
def test_wrong_arguments(double, arguments, cause):
    with pytest.raises(tinyiree.Error, match=cause) as caught:
        double(*arguments)
    assert caught.value.location.line == 2
    np.testing.assert_array_equal(double(X), 2 * X)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "cuda"}, "choose from local-task, local-sync"),
        ({"workers": 0}, "workers must be"),
        ({"workers": 1.5}, "workers must be"),
        ({"pipeline": ["inline"]}, "default_pipeline"),
    ],
)
def test_wrong_options(options, cause):
    with pytest.raises(tinyiree.Error, match=cause):
        tinyiree.compile(DOUBLE, **options)


def test_functions_by_name():
    negate = DOUBLE.replace("main", "negate").replace("add %x,", "negate")
    program = tinyiree.compile(DOUBLE.replace("main", "double") + negate)
    np.testing.assert_array_equal(program["double"](X), 2 * X)
    np.testing.assert_array_equal(program["negate"](X), -X)
    with pytest.raises(tinyiree.Error, match="@double, @negate"):
        program(X)
    with pytest.raises(tinyiree.Error, match="did you mean @negate"):
        program["negat"]


def test_tuples_in_and_out():
    text = """
    func.func @main(%pair: tuple<S, tuple<S>>) -> (tuple<S>, S) {
      %0 = stablehlo.get_tuple_element %pair[0] : (tuple<S, tuple<S>>) -> S
      %1 = stablehlo.get_tuple_element %pair[1] : (tuple<S, tuple<S>>) -> tuple<S>
      return %1, %0 : tuple<S>, S
    }""".replace("S", "tensor<i32>")
    assert tinyiree.compile(text)((1, (2,))) == ((2,), 1)


SUMS = """
func.func @main(%x: tensor<300x500xf32>, %at: tensor<300x1xi32>)
    -> (tensor<f32>, tensor<500xf32>, tensor<300xf32>, tensor<500x500xf32>, tensor<4x500xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %all = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0, 1]
    : (tensor<300x500xf32>, tensor<f32>) -> tensor<f32>
  %columns = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
    : (tensor<300x500xf32>, tensor<f32>) -> tensor<500xf32>
  %rows = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]
    : (tensor<300x500xf32>, tensor<f32>) -> tensor<300xf32>
  %product = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0]
    : (tensor<300x500xf32>, tensor<300x500xf32>) -> tensor<500x500xf32>
  %empty = stablehlo.constant dense<0.0> : tensor<4x500xf32>
  %collisions = "stablehlo.scatter"(%empty, %at, %x) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %sum = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %sum : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
      inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<4x500xf32>, tensor<300x1xi32>, tensor<300x500xf32>) -> tensor<4x500xf32>
  return %all, %columns, %rows, %product, %collisions
    : tensor<f32>, tensor<500xf32>, tensor<300xf32>, tensor<500x500xf32>, tensor<4x500xf32>
}
"""


@pytest.mark.parametrize("source", [SUMS, *MODELS], ids=lambda each: getattr(each, "stem", "sums"))
def test_results_are_bit_identical_for_any_number_of_workers(source):
    arguments = random_arguments(source)
    alone = as_tuple(tinyiree.compile(source, device="local-sync")(*arguments))
    for got, want in zip(alone, as_tuple(tinyiree.interpret(source, *arguments)), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-3)
    for workers in (1, 2, 3, 7):
        program = tinyiree.compile(source, workers=workers)
        for _ in range(5):
            results = as_tuple(program(*arguments))
            assert [x.tobytes() for x in results] == [x.tobytes() for x in alone]


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_long_compile_shows_progress_on_a_terminal_only(is_terminal, monkeypatch):
    class Screen(io.StringIO):
        def isatty(self):
            return is_terminal

    monkeypatch.setattr(sys, "stderr", screen := Screen())
    monkeypatch.setattr(progress, "QUIET_SECONDS", -1)
    monkeypatch.setenv("TERM", "xterm")
    for name in ("TTY_COMPATIBLE", "TTY_INTERACTIVE", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    tinyiree.compile(DOUBLE)
    assert re.search("kernels: add", screen.getvalue()) if is_terminal else not screen.getvalue()
