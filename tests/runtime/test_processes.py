"""Threads, forks, idling and exit."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinyiree
from tests.runtime.support import LAYER, layer, matrix, run_script
from tinyiree.backends.cpu.scheduling import execution, workers


@pytest.mark.parametrize("device", ["local-sync", "local-task"])
def test_one_program_from_several_threads(device):
    program = tinyiree.compile(LAYER, device=device, workers=3)

    def count_right(seed):
        x = matrix(seed)
        wanted = layer(x)
        return sum(np.array_equal(program(x), wanted) for _ in range(50))

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(count_right, range(4))) == [50] * 4


def test_threads_with_small_stacks():
    script = """
    import threading
    threading.stack_size(256 * 1024)
    program, x = tinyiree.compile(LAYER, workers=3), matrix()
    threading.Thread(target=lambda: print(np.array_equal(program(x), layer(x)))).start()
    """
    assert run_script(script) == "True\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_forked_child_gets_helpers_of_its_own():
    script = """
    import threading
    from tinyiree.backends.cpu.scheduling.workers import POOL
    program, x = tinyiree.compile(LAYER, workers=3), matrix()
    wanted = layer(x)
    program(x)
    with POOL.lock:  # as if another thread were in the middle of a call
        if os.fork() == 0:
            print(np.array_equal(program(x), wanted), threading.active_count(), flush=True)
            os._exit(0)
    print(os.wait()[1], np.array_equal(program(x), wanted))
    """
    assert run_script(script).splitlines() == ["True 3", "0 True"]


def test_idle_workers_sleep_wake_up_again_and_do_not_hold_up_exit():
    script = """
    import threading
    from tinyiree.backends.cpu.scheduling import workers
    program, x = tinyiree.compile(LAYER, workers=4), matrix()
    program(x)

    def is_idle():
        before = time.process_time()
        time.sleep(0.2)
        return time.process_time() - before < 0.02

    print(threading.active_count(), any(is_idle() for _ in range(50)))
    assist, awake = workers.scheduler_function("assist"), threading.Semaphore(0)
    native = assist.call
    assist.call = lambda *words: awake.release() or native(*words)
    program(x)
    print([awake.acquire(timeout=60) for _ in range(3)])
    program(x)  # they are still spinning when the process ends
    """
    assert run_script(script).splitlines() == ["4 True", "[True, True, True]"]


def test_a_call_needs_no_helper(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    program, x = tinyiree.compile(LAYER, workers=3), matrix()
    monkeypatch.setattr(execution, "POOL", workers.Pool())
    monkeypatch.setattr(threading.Thread, "start", refuse)
    np.testing.assert_array_equal(program(x), layer(x))


def test_an_interrupted_start_gives_no_two_helpers_one_number(monkeypatch):
    numbers = []

    class Thread:
        def __init__(self, args, **options):
            numbers.append(args[2])

        def start(self):
            if len(numbers) == 1:
                raise KeyboardInterrupt  # while waiting to hear that the thread runs

    pool = workers.Pool()
    monkeypatch.setattr(threading, "Thread", Thread)
    with pytest.raises(KeyboardInterrupt):
        pool.wake(2)
    pool.wake(2)
    assert numbers == [1, 2]
