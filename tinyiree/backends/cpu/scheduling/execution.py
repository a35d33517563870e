"""One function, loaded: its memory, and the call that runs it on the native scheduler."""

from collections.abc import Sequence

import numpy as np

from tinyiree.backends.cpu.objects import NativeFunction
from tinyiree.backends.cpu.scheduling import tables as t
from tinyiree.backends.cpu.scheduling.workers import POOL, scheduler_function, yield_address
from tinyiree.runtime.buffers import ResultPool, address, allocate, require_memory_for
from tinyiree.runtime.graph import Graph, Place

MOST_PARTS = 16  # a worker that runs out of work looks at every part


class Execution:
    """All that one call needs. Calls that overlap in time each have their own."""

    def __init__(self, graph: Graph, kernels: Sequence[NativeFunction], workers: int) -> None:
        require_memory_for(graph)
        tables = t.Tables([kernel.address for kernel in kernels])
        tables.add(graph.steps)
        tables.emit(t.STOP)
        is_shared = any(instruction[t.IS_SHARED] for instruction in tables.instructions)
        self._workers = workers if is_shared else 1
        self._results = [ResultPool(type) for type in graph.results]
        self._lead = scheduler_function("lead").call

        # Arguments and results move from call to call. All other addresses are settled here.
        arena = allocate(graph.arena_bytes)
        self.addresses = np.zeros(len(tables.places), np.int64)
        moving = []
        for slot, place in enumerate(tables.places):
            if place.kind == "arena":
                self.addresses[slot] = address(arena) + place.number
            elif place.kind == "constant":
                self.addresses[slot] = address(graph.constants[place.number])
            else:
                moving.append((slot, _position(graph, place)))
        self._slots, self._sources = np.array(moving, np.intp).reshape(-1, 2).T.copy()

        parts = min(self._workers, MOST_PARTS)
        self.tasks = np.array(tables.tasks, np.int64)
        scratch_bytes = max(graph.scratch_bytes, t.LINE)
        self.scratch = allocate(scratch_bytes * self._workers).reshape(-1, scratch_bytes)
        arrays = {
            t.INSTRUCTIONS: np.array(tables.instructions, np.int64),
            t.TASKS: self.tasks,
            t.EDGES: np.array(tables.edges, np.int64),
            t.ADDRESSES: self.addresses,
            t.COUNTERS: allocate(len(tables.tasks) * (parts + 1) * t.LINE),
            t.SCRATCH: self.scratch,
        }
        job = allocate(8 * t.JOB_WORDS).view(np.int64)
        for word, array in arrays.items():
            job[word] = address(array)
        job[t.SCRATCH_BYTES], job[t.PARTS] = scratch_bytes, parts
        job[t.WORK], job[t.YIELD] = scheduler_function("work").address, yield_address()
        self._job, self._job_address = job.data, address(job)
        self._kept_alive = arena, arrays, graph, kernels

    def __call__(self, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The arguments must be contiguous, and of the graph's types."""
        results, addresses = [], [address(argument) for argument in arguments]
        for pool in self._results:
            result, where = pool.take()
            results.append(result)
            addresses.append(where)
        self.addresses[self._slots] = np.array(addresses, np.int64)[self._sources]
        job = self._job
        job[t.POSITION] = job[t.IS_RESUMING] = 0
        job[t.WORKERS], job[t.DOOR] = 1, POOL.door_address
        if self._workers == 1 or POOL.lock.locked():
            self._run()
            return results
        with POOL.lock:
            try:
                job[t.WORKERS], POOL.door[t.IS_BUSY] = self._workers, 1
                POOL.wake(self._workers - 1)
                self._run()
            finally:
                POOL.door[t.IS_BUSY] = 0
        return results

    def _run(self) -> None:
        while not self._lead(self._job_address, 0, 0):
            pass  # between two slices, Python raises any KeyboardInterrupt


def _position(graph: Graph, place: Place) -> int:
    return place.number + (len(graph.arguments) if place.kind == "result" else 0)
