"""One function, loaded: its memory, and the call that runs it on the native scheduler."""

from collections.abc import Sequence

import numpy as np

from tinyiree.backends.cpu.objects import NativeFunction
from tinyiree.backends.cpu.scheduling.records import LINE
from tinyiree.backends.cpu.scheduling.tables import Door, Job, Tables
from tinyiree.backends.cpu.scheduling.workers import PATIENCE, POOL, closed_door, scheduler_function
from tinyiree.runtime.buffers import ResultPool, address, allocate, require_memory_for
from tinyiree.runtime.graph import Graph, all_tasks
from tinyiree.system.limits import cores


class Execution:
    """All that one call needs. Calls that overlap in time each have their own."""

    def __init__(self, graph: Graph, kernels: Sequence[NativeFunction], workers: int) -> None:
        require_memory_for(graph)
        tables = Tables(kernels, workers)
        entry = tables.entry(graph.steps)
        self.tasks = [tables.tasks[task] for task in all_tasks(graph.steps)]
        self._graph, self._arena = graph, allocate(graph.arena_bytes)
        self._results = [ResultPool(type) for type in graph.results]
        self._bind(tables)

        self._workers = 1 if all(task.is_small for task in self.tasks) else workers
        # With more workers than cores, the one that is waited for may need the waiter's core.
        self._patience = PATIENCE if self._workers <= cores() else 1
        scratch_bytes = max(graph.scratch_bytes, LINE)
        self.scratch = allocate(scratch_bytes * self._workers).reshape(-1, scratch_bytes)
        self._job = Job(
            entry=entry,
            workers=self._workers,
            scratch=address(self.scratch),
            scratch_bytes=scratch_bytes,
            work=scheduler_function("work"),
        )
        self._lead = scheduler_function("lead")
        self._own_door = closed_door()  # at which no helper waits

    def _bind(self, tables: Tables) -> None:
        """Gives each record its stretch of one array of addresses, and fills in the fixed ones."""
        self._addresses = np.zeros(sum(map(len, tables.places.values())), np.int64)
        slot, moving = 0, []
        for record, places in tables.places.items():
            record.bindings = self._addresses[slot:]
            for place in places:
                if place.kind == "arena":
                    self._addresses[slot] = address(self._arena) + place.number
                elif place.kind == "constant":
                    self._addresses[slot] = address(self._graph.constants[place.number])
                else:  # arguments and results move from call to call
                    first = len(self._graph.arguments) if place.kind == "result" else 0
                    moving.append((slot, first + place.number))
                slot += 1
        self._slots, self._sources = np.array(moving, np.intp).reshape(-1, 2).T.copy()

    def __call__(self, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The arguments must be contiguous, and of the graph's types."""
        results, addresses = [], [address(argument) for argument in arguments]
        for pool in self._results:
            result, where = pool.take()
            results.append(result)
            addresses.append(where)
        self._addresses[self._slots] = np.array(addresses, np.int64)[self._sources]
        if self._workers == 1 or POOL.lock.locked():
            self._run(self._own_door)
            return results
        with POOL.lock:
            door = POOL.door
            is_busy = door.is_busy.words  # the short way, since a call may last only microseconds
            try:
                is_busy[0], door.patience = 1, self._patience
                POOL.wake(self._workers - 1)
                self._run(door)
            finally:
                is_busy[0] = 0
        return results

    def _run(self, door: Door) -> None:
        is_first_slice = True
        while not self._lead.call(self._job.address, door.address, is_first_slice):
            is_first_slice = False  # between two slices, Python raises any KeyboardInterrupt
