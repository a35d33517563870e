"""Calls, state, limits and failures of the device."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tests.differential.cases import assert_equal
from tests.explore.planting import LAYER, LOOP
from tests.passes.decompose_support import one_op, program, sample
from tinyiree.backends.webgpu import printer, scalars

pytestmark = pytest.mark.usefixtures("gpu")
INCIDENTS = Path(__file__).parents[1] / "cases/incidents"
COUNTER = """
ml_program.global private mutable @sum(dense<0> : tensor<3xi8>) : tensor<3xi8>
func.func @main(%x: tensor<3xi8>) {
  %old = ml_program.global_load @sum : tensor<3xi8>
  %new = stablehlo.add %old, %x : tensor<3xi8>
  ml_program.global_store @sum = %new : tensor<3xi8>
  return
}
"""


def compile(source, pipeline=None):
    return tinyiree.compile(source, pipeline, "webgpu")


def agrees(module, *arrays, pipeline=None):
    assert_equal(compile(module, pipeline)(*arrays), tinyiree.interpret(module, *arrays))


def in_new_process(code):
    prologue = f"import tinyiree\nLOOP = {LOOP!r}\n"
    command = [sys.executable, "-c", prologue + code]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def load_arrays(name, part):
    with np.load(INCIDENTS / f"{name}.{part}.npz") as arrays:
        return tuple(arrays.values())


@pytest.mark.parametrize("name", ["multiple_results", "argmax_dead_value"])
def test_incidents(name):
    got = compile(INCIDENTS / f"{name}.mlir")(*load_arrays(name, "inputs"))
    assert_equal(got, load_arrays(name, "expected"))


def test_a_run_of_tasks_is_one_submission_and_no_weight_moves(monkeypatch):
    from tinyiree.backends.webgpu.gpu import on_gpu

    def fill(builder, x):
        for seed in range(3):
            weights = builder.constant(sample((8, 8), np.int32, seed))
            x = builder.op("dot_general", x, weights, **MATMUL)
        return x

    x = sample((8, 8), np.int32)
    function, queue, calls = compile(program(fill, x)), on_gpu(lambda gpu: gpu.queue), []
    function(x)
    for name in ("submit", "write_buffer"):
        real = getattr(queue, name)
        monkeypatch.setattr(queue, name, lambda *a, f=real: calls.append(f.__name__) or f(*a))
    function(x)
    assert calls == ["write_buffer", "submit", "submit"]  # the last fetches the result


MATMUL = {"lhs_contracting_dimensions": (1,), "rhs_contracting_dimensions": (0,)}


def test_state_lasts_and_can_be_set_and_saved(tmp_path):
    counter = compile(COUNTER)
    counter([1, 2, 100])
    counter([1, 2, 100])
    assert counter.state["sum"].tolist() == [2, 4, -56]
    counter.state["sum"] = [7, 8, 9]
    counter.save(tmp_path / "counter.tiree")
    loaded = tinyiree.load(tmp_path / "counter.tiree", device="webgpu")
    loaded([1, 1, 1])
    assert loaded.state["sum"].tolist() == [8, 9, 10]


def test_threads_get_their_own_results():
    function = compile(LOOP)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: function([1, 1, 1, n], [2, 2, 2, 2], n), range(16)))
    assert [each.tolist() for each in results] == [[2**n] * 3 + [n * 2**n] for n in range(16)]


def test_more_arguments_and_results_than_there_are_bindings():
    def fill(builder, *xs):
        weights = [builder.constant(sample((5,), np.int8, 50 + seed)) for seed in range(9)]
        totals = [xs[0]]
        for x in (*xs[1:], *weights):
            totals.append(builder.op("add", totals[-1], x))
        return [*totals, builder.op("concatenate", *xs, *weights, dimension=0)]

    arrays = [sample((5,), np.int8, seed) for seed in range(12)]
    agrees(program(fill, *arrays), *arrays)


def test_arrays_without_elements():
    x = np.zeros((0, 3), np.float32)
    agrees(one_op("add", x, x), x, x)


@pytest.mark.slow
def test_a_grid_past_65535_is_folded():
    x = np.arange(65_537 * 256, dtype=np.int32)
    function = compile(one_op("add", x, x))
    assert function._device.kernels[0].workgroups > 65_535
    assert_equal(function(x, x), 2 * x)


def test_the_longest_loop_that_is_accepted_runs_to_its_end():
    """Mesa's software driver would leave a longer one in silence."""

    def chain(length):
        def step(inner, total, x):
            return inner.op("add", inner.op("add", total, inner.op("add", total, total)), x)

        def fill(builder, x):
            zero = builder.constant(np.int32(0))
            region = builder.region([zero.type] * 2, step)
            return builder.op("reduce", x, zero, dimensions=(0,), regions=[region])

        return program(fill, np.zeros(length, np.int32))

    serial = tinyiree.default_pipeline().without("reduce-in-trees")
    x, expected = sample((65_534,), np.int32), 0
    for term in x.tolist():
        expected = (3 * expected + term) % 2**32
    assert compile(chain(x.size), serial)(x).view(np.uint32) == expected
    with pytest.raises(tinyiree.UnsupportedError, match="65536 trips"):
        compile(chain(x.size + 1), serial)


def test_a_buffer_that_is_too_large_is_refused_before_it_is_made():
    text = """func.func @main() -> tensor<2000000000xi32> {
      %0 = stablehlo.iota dim = 0 : tensor<2000000000xi32>
      return %0 : tensor<2000000000xi32> }"""
    with pytest.raises(tinyiree.UnsupportedError, match=r"results of @main would take 8,000,"):
        compile(text)


def test_a_validation_error_is_raised(monkeypatch):
    monkeypatch.setattr(printer, "declarations", lambda kernel: [])
    with pytest.raises(tinyiree.Error, match=r"(?s)WebGPU reports an error.*no definition"):
        compile(LOOP, tinyiree.default_pipeline())


def test_blame_finds_a_wrong_kernel(monkeypatch):
    arrays = [sample(x.shape, x.dtype) for x in tinyiree.parse(LAYER)["main"].body.arguments]
    assert tinyiree.blame(LAYER, *arrays, device="webgpu") is None
    monkeypatch.setitem(scalars.FOR_FLOATS, "absolute", "-{0}")
    assert "abs" in str(tinyiree.blame(LAYER, *arrays, device="webgpu"))


def test_kernel_files_are_wgsl():
    files = compile(LOOP).kernel_files.values()
    assert {file.suffix for file in files} == {".wgsl"}
    assert all("@compute" in file.read_text() for file in files)


@pytest.mark.slow
def test_ctrl_c_ends_a_loop_and_the_program_works_afterwards():
    assert "[8. 8. 8. 8.]" in in_new_process("""
import signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
program = tinyiree.compile(LOOP, device="webgpu")
threading.Timer(0.5, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
try:
    program([1] * 4, [1] * 4, 2**31 - 1)
except KeyboardInterrupt:
    print(program([1] * 4, [2] * 4, 3))
""")


@pytest.mark.slow
def test_a_lost_device_says_what_to_do():
    printed = in_new_process("""
from tinyiree.backends.webgpu.gpu import on_gpu
program = tinyiree.compile(LOOP, device="webgpu")
program([1] * 4, [1] * 4, 1)
on_gpu(lambda gpu: gpu.device.destroy())
for is_fresh in (False, True):
    try:
        tinyiree.compile(LOOP, device="webgpu") if is_fresh else program([1] * 4, [1] * 4, 1)
    except tinyiree.Error as error:
        print(error)
""")
    assert printed.count("Start Python again") == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("breaking", "advice"),
    [
        ("sys.modules['wgpu'] = None", "pip install 'tinyiree[webgpu]'"),
        ("os.environ['WGPUPY_WGPU_ADAPTER_NAME'] = 'none'", "mesa-vulkan-drivers"),
        ("tinyiree.compile(LOOP, device='webgpu'); os.fork() and os._exit(os.wait()[1])", "spawn"),
    ],
)
def test_what_is_missing_is_named(breaking, advice):
    assert advice in in_new_process(f"""
import os, sys
{breaking}
try:
    tinyiree.compile(LOOP, device="webgpu")
except tinyiree.Error as error:
    print(error, flush=True)
os._exit(0)  # as a worker of `multiprocessing` does
""")
