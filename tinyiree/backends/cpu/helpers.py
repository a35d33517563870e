"""Other processes that compile kernels into the cache, on the cores that this one leaves idle.

Threads cannot help, since Numba holds the GIL. `multiprocessing` would run the user's script again.
Nothing waits for a helper, so it does no harm if one fails, or if the cache is read-only.
"""

import atexit
import json
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache as once
from pathlib import Path

from tinyiree.codegen.executable import PrintedKernel
from tinyiree.ir.garbage import collector_paused
from tinyiree.storage import cache
from tinyiree.system.forks import Guard
from tinyiree.target import Target

IDLE_SECONDS = 60  # after which a helper that has stayed ends by itself

Helper = subprocess.Popen[bytes]

_staying: list[Helper] = []  # at most one
_early: list[Helper] = []  # likewise
_guard = Guard()


@contextmanager
def helping(
    kernels: Sequence[PrintedKernel], target: Target, count: int, one_stays: bool
) -> Iterator[None]:
    """Within the block, `count` helpers work through the kernels from the end of the list.

    Starting one takes about as long as compiling a small model. So where more signatures will
    follow, one stays for those.
    """
    with ExitStack() as stack:
        if not one_stays:
            stack.callback(_stop_unused)
        for number in range(count):
            with suppress(OSError):
                # A long order in the pipe would hold up this process until the helper had started.
                order = Path(stack.enter_context(tempfile.TemporaryDirectory()), "order")
                share = kernels[::-1][number::count]
                order.write_bytes(pickle.dumps((cache.folder(), share, target)))
                stays = one_stays and number == 0
                helper = _the_one_that_stays() if stays else _take_idle() or _start()
                assert helper.stdin
                if not stays:
                    stack.callback(_stop, helper)
                helper.stdin.write(f"{json.dumps(str(order))}\n".encode())
                if not stays:
                    helper.stdin.close()
        yield


@once
def start_early() -> None:
    """While a process's first passes run, a helper can already import Numba."""
    with suppress(OSError), _guard.lock:
        _early.append(_start())


def is_ready() -> bool:
    return bool(_early)


def _take_idle() -> Helper | None:
    with _guard.lock:
        # To a forked child, its parent's helper seems to have ended too.
        return _early.pop() if _early and _early[0].poll() is None else None


def _stop_unused() -> None:
    if helper := _take_idle():
        _stop(helper)


def _start() -> Helper:
    # -P: no imports from the user's folder
    command = [sys.executable, "-P", "-m", "tinyiree.backends.cpu.building"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    nowhere = subprocess.DEVNULL
    return subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, env=environment
    )


def _stop(helper: Helper) -> None:
    with helper:  # which closes its pipe, and waits for it
        helper.kill()


def _the_one_that_stays() -> Helper:
    with _guard.lock:
        if _staying and _staying[0].poll() is not None:
            _stop(_staying.pop())
        if not _staying:
            _staying.append(_take_idle() or _start())
        return _staying[0]


@atexit.register
def _stop_all() -> None:
    _stop_unused()
    if _staying:
        _stop(_staying.pop())


def serve(compile_kernel: Callable[[PrintedKernel, Target], object]) -> None:
    """A helper's life. Each line of its input names an order, which holds while its file exists."""
    while line := _next_line():
        order = Path(json.loads(line))
        with suppress(FileNotFoundError):
            folder, kernels, target = pickle.loads(order.read_bytes())
            os.environ["TINYIREE_CACHE_DIR"] = str(folder)
            with collector_paused():
                for kernel in kernels:
                    if order.exists():
                        compile_kernel(kernel, target)


def _next_line() -> str:
    timer = threading.Timer(IDLE_SECONDS, os._exit, [0])
    timer.start()
    try:
        return sys.stdin.readline()
    finally:
        timer.cancel()
