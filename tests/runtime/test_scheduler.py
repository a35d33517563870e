"""The native loop on graphs made by hand, with Python functions as the kernels."""

import ctypes
import random
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from tinyiree.backends.cpu.objects import EntryType
from tinyiree.backends.cpu.scheduling.execution import Execution
from tinyiree.backends.cpu.scheduling.scheduler import TIME_SLICE
from tinyiree.backends.cpu.scheduling.tables import COST, FIRST, JUMP, KIND, Tables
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
    tables = Tables([0])
    tables.add([While((), Place("arena", 0, 1), (Run((Task(0, (), 1, 10**6, ()),)),))])
    back = tables.instructions[-1]
    assert back[KIND] == JUMP and back[FIRST] >= tables.tasks[0][COST] >= 10**6
