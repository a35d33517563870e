"""Threads, signals and forks in a new process, since any earlier call would hide a fault."""

import os
import pickle
from copy import copy, deepcopy

import pytest

import tinyiree
from tests.runtime.support import DOUBLE, run_script

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")

THREADS = """
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-5)
count, x = int(sys.argv[1]), matrix()
with ThreadPoolExecutor(count) as threads:
    programs = list(threads.map(tinyiree.compile, [LAYER] * 2))
    calls = [*programs * count, programs[0].profile]
    *results, profile = threads.map(lambda call: call(x), calls)
print(all(np.array_equal(result, layer(x)) for result in results), len(profile.dispatches) > 1)
"""


@pytest.mark.parametrize("count", [2, 8])
def test_the_first_calls_come_from_several_threads(count):
    assert [run_script(THREADS, count) for _ in range(2)] == ["True True\n"] * 2


# The signal comes at the nth call of a function, so that each run meets it at the same place.
INTERRUPTED = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
package, remaining = sys.argv[1], int(sys.argv[2])

def count(frame, event, argument):
    global remaining
    if frame.f_globals.get("__name__", "").startswith(package) and not (remaining := remaining - 1):
        sys.settrace(None)
        signal.raise_signal(signal.SIGINT)

x = np.ones((4, 6), np.float32)
try:
    sys.settrace(count)
    tinyiree.compile(DOUBLE)(x)
except KeyboardInterrupt:
    print(tinyiree.compile(DOUBLE)(x).sum())
"""


@pytest.mark.parametrize(
    ("package", "call"), [("llvmlite", 30), ("numba", 200), ("numba.core.typing.context", 40)]
)
def test_a_compile_works_after_ctrl_c_in_the_first_one(package, call, tmp_path):
    assert run_script(INTERRUPTED, package, call, TINYIREE_CACHE_DIR=tmp_path) == "48.0\n"


@needs_fork
def test_a_child_can_compile_though_another_thread_was_compiling(tmp_path):
    script = """
    import threading
    thread = threading.Thread(target=tinyiree.compile, args=[LAYER])
    thread.start()
    while "numba" not in sys.modules:
        time.sleep(0.001)
    if os.fork() == 0:
        print(tinyiree.compile(DOUBLE)(np.ones((4, 6), np.float32)).sum(), flush=True)
        os._exit(0)
    os.wait()
    """
    assert run_script(script, TINYIREE_CACHE_DIR=tmp_path) == "48.0\n"


@needs_fork
def test_a_child_can_use_the_state_though_another_thread_was_in_a_call():
    script = """
    import threading
    program, is_held = tinyiree.compile(DOUBLE), threading.Event()

    def hold():
        with program.state._guard.lock:
            is_held.set()
            time.sleep(1000)

    threading.Thread(target=hold, daemon=True).start()
    is_held.wait()
    if os.fork() == 0:
        program.state.update({})
        os._exit(0)
    print(os.wait()[1])
    """
    assert run_script(script) == "0\n"


@needs_fork
def test_children_save_a_large_source_at_the_same_time(tmp_path):
    script = """
    program = tinyiree.compile(DOUBLE + "//" + "-" * 5 * 2**20)
    for number in range(4):
        if os.fork() == 0:
            for _ in range(3):
                program.save(f"{number}.tiree")
            os._exit(0)
    print([os.wait()[1] for _ in range(4)], tinyiree.load("3.tiree")(np.ones((4, 6), "f4")).sum())
    """
    assert run_script(script, folder=tmp_path) == "[0, 0, 0, 0] 48.0\n"


@pytest.mark.parametrize("duplicate", [pickle.dumps, deepcopy])
def test_pickling_a_program_points_to_save(duplicate):
    program = tinyiree.compile(DOUBLE)
    for each in (program, program["main"]):
        with pytest.raises(tinyiree.Error, match=r"program\.save\(path\).*tinyiree\.load"):
            duplicate(each)
    assert copy(program)([[1] * 6] * 4).sum() == 48
