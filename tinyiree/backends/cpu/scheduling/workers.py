"""The helper threads, which all programs of a process share, and the loop that they run."""

import ctypes
import os
import sys
import threading
from contextlib import suppress
from functools import cache as once

import numpy as np

from tinyiree.backends.cpu import objects
from tinyiree.backends.cpu.scheduling.tables import DOOR_WORDS
from tinyiree.runtime.buffers import address, allocate
from tinyiree.storage import cache
from tinyiree.target import host


@once
def scheduler_function(name: str) -> objects.NativeFunction:
    entry = f"runtime/{name}_{objects.key(name, host())}.o"
    if not (code := cache.get(entry)):
        from tinyiree.backends.cpu import frontend  # these import Numba
        from tinyiree.backends.cpu.scheduling import atomics, scheduler

        code = objects.assemble(frontend.lower(getattr(scheduler, name), [atomics.Int] * 3), host())
        cache.put(entry, code)
    return objects.NativeFunction(code)


@once
def yield_address() -> int:
    """The operating system's function for letting another thread have this core."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Pool:
    """One call at a time has the helpers. Another, from a second thread, runs without them."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.door = allocate(8 * DOOR_WORDS).view(np.int64)
        self.door[:] = 0
        self.door_address = address(self.door)
        self._alarms: list[threading.Lock] = []

    def wake(self, helpers: int) -> None:
        while len(self._alarms) < helpers:
            alarm = threading.Lock()
            arguments = scheduler_function("assist"), self.door, len(self._alarms) + 1, alarm
            # First, so that a Ctrl-C cannot leave two helpers with one number and one scratch.
            self._alarms.append(alarm)
            with suppress(RuntimeError):  # no more threads to be had: the others do its share
                threading.Thread(target=_help, args=arguments, name="tinyiree", daemon=True).start()
        for alarm in self._alarms[:helpers]:
            if alarm.locked():
                alarm.release()


def _help(
    assist: objects.NativeFunction, door: np.ndarray, worker: int, alarm: threading.Lock
) -> None:
    while alarm.acquire():  # asleep until the next `wake`
        assist.call(address(door), worker, yield_address())


POOL = Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.reset)  # threads do not survive a fork
