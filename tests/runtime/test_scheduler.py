"""The native loop on graphs made by hand, with Python functions as the kernels."""

import ctypes
import random
import threading
import weakref
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from tinyiree.backends.cpu.objects import EntryType
from tinyiree.backends.cpu.scheduling import records, tables
from tinyiree.backends.cpu.scheduling.execution import Execution
from tinyiree.backends.cpu.scheduling.scheduler import TIME_SLICE
from tinyiree.runtime.graph import Array, Case, Graph, Place, Run, Task, While
from tinyiree.runtime.stepping import step_through


def kernel(function):
    entry = EntryType(lambda *words: function(*words) or 0)
    return SimpleNamespace(address=ctypes.cast(entry, ctypes.c_void_p).value, entry=entry)


@pytest.mark.parametrize("workers", [1, 2, 3, 20])
@pytest.mark.parametrize("seed", range(4))
def test_each_workgroup_runs_once_and_after_its_dependencies(seed, workers):
    generator, log, tasks = random.Random(seed), [], []
    for number in range(25):
        after = generator.sample(range(number), min(number, generator.randrange(3)))
        # The largest cost ends a time slice in the middle of the task.
        cost = generator.choice([10, 100_000, 3 * TIME_SLICE])
        tasks.append(Task(number, (), generator.choice([1, 2, 7, 33]), cost, tuple(after)))
    kernels = [kernel(lambda group, *_, n=n: log.append((n, group))) for n in range(len(tasks))]
    execution = Execution(Graph((Run(tuple(tasks)),), (), (), (), 0, 0), kernels, workers)
    for _ in range(3):
        log.clear()
        execution([])
        assert sorted(log) == [(t.kernel, group) for t in tasks for group in range(t.workgroups)]
        done = Counter()
        for number, _ in log:
            assert all(done[other] == tasks[other].workgroups for other in tasks[number].after)
            done[number] += 1


@pytest.mark.parametrize(("index", "branch"), [(0, 0), (1, 1), (2, 2), (3, 2), (-1, 2), (256, 2)])
def test_a_case_out_of_range_takes_the_last_branch(index, branch):
    log, arguments = [], [np.array(index, np.int32)]
    branches = tuple((Run((Task(n, (), 1, 0, ()),)),) for n in range(3))
    step = Case(Place("argument", 0, 4), branches)
    graph = Graph((step,), (Array((), arguments[0].dtype),), (), (), 0, 0)
    Execution(graph, [kernel(lambda *_, n=n: log.append(n)) for n in range(3)], 1)(arguments)
    step_through(graph, arguments, lambda task, buffers: log.append(task.kernel))
    assert log == [branch, branch]


def test_a_trip_uses_up_the_time_slice_even_if_helpers_do_all_the_work():
    """The leader spends nothing on a task of no workgroups, as on one that a helper took."""
    flag, trips = np.ones((), np.uint8), []

    def count_trip(*_):
        trips.append(1)
        flag[...] = len(trips) < 100

    body = Run((Task(0, (), 0, TIME_SLICE // 4, ()), Task(0, (), 1, 0, ())))
    loop = While((), Place("argument", 0, 1), (body,))
    graph = Graph((loop,), (Array((), flag.dtype),), (), (), 0, 0)
    execution, visits = Execution(graph, [kernel(count_trip)], 1), []
    lead = execution._lead
    execution._lead = SimpleNamespace(
        call=lambda *words: visits.append(len(trips)) or lead.call(*words)
    )
    execution([flag])
    assert len(trips) == 100 and max(np.diff([*visits, 100])) <= 4


def test_helpers_take_part():
    """Each workgroup waits for the other, so one thread alone would never finish."""
    barrier, met = threading.Barrier(2, timeout=60), []
    graph = Graph((Run((Task(0, (), 2, 10**6, ()),)),), (), (), (), 0, 0)
    Execution(graph, [kernel(lambda *_: met.append(barrier.wait()))], 2)([])
    assert sorted(met) == [0, 1]


def test_a_record_keeps_alive_what_it_has_the_address_of():
    counter = records.Counter(value=7)
    part, watcher = tables.Part(claimed=counter), weakref.ref(counter)
    del counter
    assert ctypes.c_int64.from_address(watcher().address).value == 7
    del part
    assert watcher() is None
