"""The helper threads, which all programs of a process share, and the loop that they run."""

import ctypes
import sys
import threading
from contextlib import suppress

from tinyiree.backends.cpu import objects
from tinyiree.backends.cpu.scheduling.records import Counter
from tinyiree.backends.cpu.scheduling.tables import Door
from tinyiree.storage import cache
from tinyiree.system.forks import after_fork
from tinyiree.target import host

PATIENCE = 256  # spins, which is a few microseconds

_loaded: dict[str, objects.NativeFunction] = {}


def scheduler_function(name: str) -> objects.NativeFunction:
    """A function of `scheduler.py`. It is loaded once, however many threads ask at a time."""
    if name not in _loaded:
        with objects.exclusively():
            if name not in _loaded:
                _loaded[name] = objects.NativeFunction(object_code(name), _system_functions())
    return _loaded[name]


def object_code(name: str) -> bytes:
    entry = f"runtime/{name}_{objects.key(name, host())}.o"
    if not (code := cache.get(entry)):
        from tinyiree.backends.cpu.scheduling import compiling, scheduler  # these import Numba

        code = objects.assemble(compiling.to_llvm(getattr(scheduler, name)), host())
        objects.keep(entry, code)
    return code


def _system_functions() -> dict[str, object]:
    """The C function behind `time.perf_counter_ns`, and the one that gives up the core."""
    clock = "PyTime_PerfCounterRaw" if sys.version_info >= (3, 13) else "_PyTime_GetPerfCounter"
    if sys.platform == "win32":
        give_way = ctypes.windll.kernel32.SwitchToThread
    else:
        give_way = ctypes.CDLL(None).sched_yield
    return {"tinyiree_clock": getattr(ctypes.pythonapi, clock), "tinyiree_yield": give_way}


def closed_door() -> Door:
    return Door(ticket=Counter(), inside=Counter(), is_busy=Counter(), patience=PATIENCE)


class Pool:
    """One call at a time has the helpers. Another, from a second thread, runs without them."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock, self.door = threading.Lock(), closed_door()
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


def _help(assist: objects.NativeFunction, door: Door, worker: int, alarm: threading.Lock) -> None:
    while alarm.acquire():  # asleep until the next `wake`
        assist.call(door.address, worker, 0)


POOL = Pool()
after_fork(POOL.reset)
