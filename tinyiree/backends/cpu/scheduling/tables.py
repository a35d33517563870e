"""A graph as the records that the native loop reads.

`while` and `case` become a control-flow graph. Each block of it runs some tasks, and then goes on
to one of its successors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tinyiree.backends.cpu.objects import NativeFunction
from tinyiree.backends.cpu.scheduling.records import Counter, Record
from tinyiree.runtime import graph
from tinyiree.runtime.graph import Case, Place, Run, Step, While

SMALL_TASK = 3_000  # nanoseconds; moving less work to another core costs more than it saves
MOST_PARTS = 16  # a worker that runs out of work looks at every part


class Part(Record):
    """One worker's share of a task's workgroups."""

    start: int
    size: int
    claimed: Counter


class Task(Record):
    kernel: NativeFunction
    bindings: np.ndarray  # the addresses of its buffers
    workgroups: int
    cost: int  # of one workgroup, in rough nanoseconds
    is_small: int
    after: list["Task"]
    part_count: int
    parts: list[Part]
    finished: Counter


class Block(Record):
    tasks: list[Task]
    is_shared: int  # whether helpers are let in
    cost: int  # time that passes for the leader even if the helpers do all the work
    successor_count: int
    successors: list["Block"]
    bindings: np.ndarray  # the address of the number that picks a successor,
    choice_bytes: int  # and its size, which is 0 if there is nothing to pick


class Job(Record):
    """One call in progress."""

    entry: Block
    block: Block  # where it has got to
    budget: int  # nanoseconds that are left of this time slice
    workers: int
    scratch: int  # an address
    scratch_bytes: int  # for each worker
    work: NativeFunction  # `scheduler.work`


class Door(Record):
    """Where helpers wait, and through which they enter a job."""

    job: Job
    ticket: Counter  # 0 while it is closed, and a new number each time that it opens
    tickets_issued: int
    inside: Counter
    is_busy: Counter  # during a call, helpers do not go to sleep
    patience: int  # how often a waiting thread spins before it offers its core to another


class Log(Record):
    """A row for each workgroup of a recorded call."""

    count: Counter
    room: int
    tasks: np.ndarray
    workgroups: np.ndarray
    scratches: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


class Probe(Record):
    """What `scheduler.timed` needs to run one task's real kernel."""

    kernel: NativeFunction
    bindings: np.ndarray
    task: int
    log: Log
    busy: Counter
    runs: Counter


@dataclass
class Tables:
    kernels: Sequence[NativeFunction]
    workers: int
    tasks: dict[graph.Task, Task] = field(default_factory=dict)
    # What each record's `bindings` must hold. `Execution` turns these places into addresses.
    places: dict[Task | Block, Sequence[Place]] = field(default_factory=dict)

    def entry(self, steps: Sequence[Step]) -> Block:
        return self._block([], [self._chain(steps, self._block([], []))])

    def _chain(self, steps: Sequence[Step], following: Block) -> Block:
        """The first block of `steps`. They are made last to first, so each knows its successor."""
        for step in reversed(steps):
            match step:
                case Run(tasks):
                    following = self._block(self._tasks(tasks), [following])
                case Case(index, branches):
                    entries = [self._chain(branch, following) for branch in branches]
                    following = self._block([], entries, index)
                case While(condition, flag, body):
                    test = self._block([], [following, following], flag)
                    top = self._chain(condition, test)
                    test.successors = [following, self._chain(body, top)]
                    following = top
        return following

    def _block(
        self, tasks: list[Task], successors: list[Block], choice: Place | None = None
    ) -> Block:
        block = Block(
            tasks=tasks,
            is_shared=self.workers > 1 and not all(task.is_small for task in tasks),
            cost=10 + sum(task.cost for task in tasks),
            successor_count=len(successors),
            successors=successors,
        )
        if choice:
            self.places[block], block.choice_bytes = [choice], choice.nbytes
        return block

    def _tasks(self, run: Sequence[graph.Task]) -> list[Task]:
        for task in run:
            count = min(self.workers, MOST_PARTS, task.workgroups)
            starts = [part * task.workgroups // count for part in range(count)]
            self.tasks[task] = Task(
                kernel=self.kernels[task.kernel],
                workgroups=task.workgroups,
                cost=20 + task.cost // max(task.workgroups, 1),
                is_small=task.cost < SMALL_TASK or len(run) == task.workgroups == 1,
                after=[self.tasks[run[position]] for position in task.after],
                part_count=count,
                parts=[
                    Part(start=start, size=stop - start, claimed=Counter())
                    for start, stop in zip(starts, [*starts[1:], task.workgroups])
                ],
                finished=Counter(),
            )
            self.places[self.tasks[task]] = task.places
        return [self.tasks[task] for task in run]
