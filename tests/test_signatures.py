"""A program whose shapes are open compiles once for each signature, and shares all that it can."""

import gc
import os
import shlex
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner

import tinyiree
from tinyiree import compiler
from tinyiree import program as programs
from tinyiree.backends import DEVICES
from tinyiree.backends.python import PythonBackend, PythonDevice
from tinyiree.cli import main
from tinyiree.explore.page.data import page_data
from tinyiree.storage import warm_start

WEIGHTS = np.random.default_rng(0).standard_normal((32, 384), np.float32)
DENSE = f"""
func.func @main(%x: tensor<?x32xf32>) -> tensor<?x384xf32> {{
  %w = stablehlo.constant dense<"0x{WEIGHTS.tobytes().hex()}"> : tensor<32x384xf32>
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
    : (tensor<?x32xf32>, tensor<32x384xf32>) -> tensor<?x384xf32>
  return %y : tensor<?x384xf32>
}}"""
MOST = """
ml_program.global private mutable @most(dense<0> : tensor<i32>) : tensor<i32>
func.func @main(%x: tensor<?xi32>) -> tensor<i32> {
  %old = ml_program.global_load @most : tensor<i32>
  %new = stablehlo.reduce(%x init: %old) applies stablehlo.maximum across dimensions = [0]
    : (tensor<?xi32>, tensor<i32>) -> tensor<i32>
  ml_program.global_store @most = %new : tensor<i32>
  return %new : tensor<i32>
}
func.func @peek() -> tensor<i32> {
  %most = ml_program.global_load @most : tensor<i32>
  return %most : tensor<i32>
}"""
COUNT = """
func.func @main(%n: tensor<1xi64>) -> tensor<?xi32> {
  %y = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi64>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}"""


def rows(count):
    return np.random.default_rng(count).standard_normal((count, 32), np.float32)


def assert_dense(program, count):
    np.testing.assert_allclose(program(rows(count)), rows(count) @ WEIGHTS, atol=1e-4)


@pytest.fixture
def compiles(monkeypatch, tmp_path):
    """The arguments of each call that the passes have run for. The cache starts empty."""
    monkeypatch.setenv("TINYIREE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(warm_start, "_own_source", lambda: warm_start._IMPORTED_SOURCE)
    calls, real = [], compiler.translate

    def translate(*given):
        calls.extend([given[-1].arguments] if given[-1] else [])
        return real(*given)

    monkeypatch.setattr(compiler, "translate", translate)
    return calls


def test_each_signature_compiles_once_however_many_threads_ask(compiles):
    program = tinyiree.compile(DENSE, tinyiree.default_pipeline(), "local-sync")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda count: assert_dense(program, count), [1, 9] * 6))
    assert sorted(len(x) for [x] in compiles) == [1, 9]
    assert program(rows(9).tolist()).shape == (9, 384) and len(compiles) == 2
    assert len(program.profile(rows(9)).dispatches) == 1 and len(program.kernel_files) == 2
    assert len(program.compile_times.kernels) == 1 and "specialize" in program.compile_times.passes


def test_weights_are_uploaded_once_for_all_signatures(monkeypatch):
    uploads = []

    class Counting(PythonDevice):
        def upload(self, array):
            uploads.append(array.nbytes)
            return super().upload(array)

    monkeypatch.setattr(PythonBackend, "load", lambda self, executable, *_: Counting(executable))
    monkeypatch.setitem(DEVICES, "counting", PythonBackend())
    program = tinyiree.compile(DENSE, device="counting")
    for count in 1, 2, 5, 12, 31:
        assert_dense(program, count)
    assert uploads == [WEIGHTS.nbytes]


def test_static_functions_share_their_packed_weights():
    texts = [DENSE.replace("?", size).replace("@main", f"@f{size}") for size in ("1", "12")]
    graphs = tinyiree.compile("".join(texts), device="python")._device.graphs
    assert graphs["f1"].constants[0] is graphs["f12"].constants[0]


def test_the_least_recently_used_signature_goes(compiles, monkeypatch):
    monkeypatch.setattr(programs, "MOST_SIGNATURES", 2)
    program = tinyiree.compile(MOST, device="python")
    for size in 1, 2, 1, 3, 1, 2:
        program([0] * size)
    assert [len(x) for [x] in compiles] == [1, 2, 3, 2]


def test_signatures_and_static_functions_share_the_state():
    program = tinyiree.compile(MOST, device="python")
    assert program.state["most"] == 0 and repr(program) == "<Program of @peek, @main>"
    assert [program([3, 7]), program([5]), program["peek"]()] == [7, 7, 7]
    program.state["most"] = 8
    assert program([1, 2, 3]) == 8


def test_a_value_that_fixes_a_shape_is_part_of_the_signature(compiles, monkeypatch):
    monkeypatch.setattr(warm_start, "SHORTEST_TEXT", 0)
    for _ in "cold", "warm":
        program, n = tinyiree.compile(COUNT, device="python"), np.array([0])
        for n[0] in 2, 4, 2, 3, 4:
            assert program(n).tolist() == list(range(n[0]))
        assert len(compiles) == 3


def test_a_static_module_refuses_another_value():
    text = str(tinyiree.specialize(COUNT, [3]))
    for run in tinyiree.compile(text, device="python"), lambda n: tinyiree.interpret(text, n):
        assert run(np.array([3])).tolist() == [0, 1, 2]
        with pytest.raises(tinyiree.Error, match=r"when it was \[3\], so it cannot be \[4\]"):
            run(np.array([4]))


def test_bad_arguments_compile_nothing(compiles):
    program = tinyiree.compile(DENSE, device="python")
    for bad in (), (rows(2).T,), (rows(2).astype(float),), ("text",):
        with pytest.raises(tinyiree.Error, match=r"tensor<\?x32xf32>"):
            program(*bad)
    assert not compiles


def test_a_compile_holds_up_no_known_signature_and_no_child_and_survives_ctrl_c(monkeypatch):
    program, real = tinyiree.compile(MOST, device="python"), compiler.translate
    program([1])
    started, release = threading.Event(), threading.Event()

    def stuck(*given):
        started.set()
        assert release.wait(60)
        raise KeyboardInterrupt

    monkeypatch.setattr(compiler, "translate", stuck)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(program, [1, 9])
        assert started.wait(60)
        monkeypatch.setattr(compiler, "translate", real)
        try:
            assert program([2]) == 2 and program([1, 2, 3]) == 3
            if hasattr(os, "fork"):
                if not (child := os.fork()):
                    os._exit(int(program([4, 5])))
                assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 5
        finally:
            release.set()
        assert isinstance(waiting.exception(), KeyboardInterrupt)
    assert program([1, 6]) == 6


def test_a_warm_start_serves_each_signature_from_one_copy_of_the_weights(compiles, tmp_path):
    for _ in "cold", "warm":
        program = tinyiree.compile(DENSE, device="python")
        for count in 1, 7, 20:
            assert_dense(program, count)
    [stored] = tmp_path.glob("cache/weights/*")
    assert len(compiles) == 3
    assert all(x.stat().st_size < WEIGHTS.nbytes / 4 for x in tmp_path.glob("cache/programs/*"))
    assert_dense(program, 3)  # it has yet to parse its source
    stored.write_bytes(stored.read_bytes()[:-1])
    for _ in "damaged", "mended":
        assert_dense(tinyiree.compile(DENSE, device="python"), 7)
        assert len(compiles) == 5


def test_the_tools_specialize_for_their_arguments():
    trace = tinyiree.trace(DENSE, rows(3), device="python")
    assert trace[0].name == "specialize" and trace[1].name == "inline"
    assert "?x32" in str(trace[0].before) and "?" not in str(trace[0].after)
    np.testing.assert_allclose(trace[0].value("%y"), rows(3) @ WEIGHTS, atol=1e-4)
    assert page_data(trace)["stages"][1]["name"] == "specialize"
    assert "pack-operands" in str(
        trace.compare(tinyiree.default_pipeline().without("pack-operands"))
    )
    assert tinyiree.blame(DENSE, rows(3), device="python") is None
    for tool in tinyiree.trace, tinyiree.blame, tinyiree.shrink, tinyiree.grad:
        with pytest.raises(tinyiree.UnsupportedError, match=r"(?s)shape open.*specialize"):
            tool(DENSE)


def test_the_explorer_names_the_pass_that_failed_after_specializing():
    broken = tinyiree.default_pipeline().replace("decompose", lambda module: 1 / 0)
    trace = tinyiree.trace(COUNT, [2], pipeline=broken, device="python")
    assert page_data(trace)["failure"]["name"] == "decompose"


@pytest.mark.parametrize(
    "line, printed",
    [
        ("run --device=python --verify", "SUCCESS"),
        ("run --interpret", "3xi32=0 1 2"),
        ("opt --compile-to=input", "tensor<3xi32>"),
        ("bench --device=python --seconds=0", "median of 5"),
        ("blame --device=python", "nothing to blame"),
        ("explore --device=python", "wrote count.html"),
    ],
)
def test_commands_take_shapes_from_the_inputs(line, printed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "count.mlir").write_text(COUNT)
    words = [*shlex.split(line), "count.mlir"]
    assert printed in CliRunner().invoke(main, [*words, "--input=1xi64=3"]).output
    refusal = CliRunner().invoke(main, words)
    assert refusal.exit_code == 1 and "--input" in refusal.output


def test_opt_without_passes_leaves_shapes_open():
    assert "tensor<?xi32>" in CliRunner().invoke(main, ["opt"], input=COUNT).output


def test_memory_does_not_grow_with_signatures_that_come_from_the_cache(compiles):
    """Here the weights are there twice: as a constant, and as the first value of the state."""
    weights = f'dense<"0x{WEIGHTS.tobytes().hex() * 8}"> : tensor<256x384xf32>'
    text = f"""
    ml_program.global private mutable @w({weights}) : tensor<256x384xf32>
    func.func @main(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<f32>) {{
      %old = ml_program.global_load @w : tensor<256x384xf32>
      %step = stablehlo.constant {weights}
      %new = stablehlo.add %old, %step : tensor<256x384xf32>
      %0 = stablehlo.slice %new [0:1, 0:1] : (tensor<256x384xf32>) -> tensor<1x1xf32>
      %1 = stablehlo.reshape %0 : (tensor<1x1xf32>) -> tensor<f32>
      return %x, %1 : tensor<?xf32>, tensor<f32>
    }}"""
    for _ in "cold", "warm":
        program = tinyiree.compile(text, device="python")
        program([0])
        tracemalloc.start()
        for size in range(2, 6):
            assert program([0] * size)[1] == 2 * WEIGHTS[0, 0]
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert held < 8 * WEIGHTS.nbytes
