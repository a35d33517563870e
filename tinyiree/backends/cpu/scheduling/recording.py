"""Times every workgroup of a call, on whichever worker runs it.

The scheduler knows nothing of this. Each task's kernel is swapped for `scheduler.timed`, which
reads the clock before and after it calls the real one.
"""

import ctypes
import sys
from collections.abc import Sequence

import numpy as np

from tinyiree.backends.cpu.scheduling import tables as t
from tinyiree.backends.cpu.scheduling.execution import Execution
from tinyiree.backends.cpu.scheduling.workers import scheduler_function
from tinyiree.runtime.buffers import address
from tinyiree.runtime.recording import Recording

MOST_EVENTS = 100_000  # later ones count only in the totals


class Recorder:
    """Takes over an execution, which must not be called directly afterwards."""

    def __init__(self, execution: Execution) -> None:
        self._execution, tasks = execution, execution.tasks
        self._log = np.zeros(1 + MOST_EVENTS * t.EVENT_WORDS, np.int64)  # a count, then the events
        self._probes = probes = np.zeros((len(tasks), t.PROBE_WORDS), np.int64)
        table = address(execution.addresses)
        for number, (task, probe) in enumerate(zip(tasks, probes)):
            probe[[t.KERNEL, t.BINDINGS]] = task[t.KERNEL], table + 8 * task[t.BINDINGS]
            probe[[t.NUMBER, t.CLOCK]] = number, _clock_address()
            probe[[t.LOG, t.ROOM]] = address(self._log), MOST_EVENTS
            task[t.KERNEL] = scheduler_function("timed").address
            task[t.BINDINGS] = (address(probe) - table) // 8

    def __call__(self, arguments: Sequence[np.ndarray]) -> Recording:
        self._log[0] = self._probes[:, [t.BUSY, t.RUNS]] = 0
        self._execution(arguments)
        events = self._log[1:].reshape(-1, t.EVENT_WORDS)[: self._log[0]].copy()
        # A kernel is not told its worker, but each worker has scratch memory of its own.
        scratch = self._execution.scratch
        events[:, 2] = (events[:, 2] - address(scratch)) // scratch.shape[1]
        events[:, 3:] -= events[:, 3].min(initial=np.iinfo(np.int64).max)
        busy, workgroups = self._probes[:, [t.BUSY, t.RUNS]].T
        return Recording(busy, workgroups, events, len(scratch))


def _clock_address() -> int:
    """The C function behind `time.perf_counter_ns`, which needs no GIL."""
    name = "PyTime_PerfCounterRaw" if sys.version_info >= (3, 13) else "_PyTime_GetPerfCounter"
    return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0
