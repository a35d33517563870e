"""Times every workgroup of a call, on whichever worker runs it.

The scheduler knows nothing of this. Each task's kernel is swapped for `scheduler.timed`, which
reads the clock before and after it calls the real one.
"""

from collections.abc import Sequence

import numpy as np

from tinyiree.backends.cpu.scheduling.execution import Execution
from tinyiree.backends.cpu.scheduling.records import Counter
from tinyiree.backends.cpu.scheduling.tables import Log, Probe
from tinyiree.backends.cpu.scheduling.workers import scheduler_function
from tinyiree.runtime.buffers import address
from tinyiree.runtime.recording import Recording

MOST_EVENTS = 100_000  # later ones count only in the totals
COLUMNS = "tasks", "workgroups", "scratches", "starts", "ends"


class Recorder:
    """Takes over an execution, which must not be called directly afterwards."""

    def __init__(self, execution: Execution) -> None:
        self._execution, self._probes = execution, []
        self._columns = np.zeros((len(COLUMNS), MOST_EVENTS), np.int64)
        self._log = Log(count=Counter(), room=MOST_EVENTS, **dict(zip(COLUMNS, self._columns)))
        for number, task in enumerate(execution.tasks):
            probe = Probe(kernel=task.kernel, bindings=task.bindings, task=number, log=self._log)
            probe.busy, probe.runs = Counter(), Counter()
            task.kernel = scheduler_function("timed")
            task.bindings = probe  # type: ignore[assignment]
            self._probes.append(probe)

    def __call__(self, arguments: Sequence[np.ndarray]) -> Recording:
        self._log.count.value = 0
        for probe in self._probes:
            probe.busy.value = probe.runs.value = 0
        self._execution(arguments)
        events = self._columns[:, : self._log.count.value].T.copy()
        # A kernel is not told its worker, but each worker has scratch memory of its own.
        scratch = self._execution.scratch
        events[:, 2] = (events[:, 2] - address(scratch)) // scratch.shape[1]
        events[:, 3:] -= events[:, 3].min(initial=np.iinfo(np.int64).max)
        busy = np.array([probe.busy.value for probe in self._probes], np.int64)
        workgroups = np.array([probe.runs.value for probe in self._probes], np.int64)
        return Recording(busy, workgroups, events, len(scratch))
