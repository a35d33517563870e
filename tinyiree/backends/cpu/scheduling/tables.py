"""A graph as tables of 64-bit words, which is how the native loop reads it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tinyiree.runtime.graph import Case, Place, Run, Step, While

# The words of an instruction, and its kinds.
KIND, TARGET, FIRST, LAST, IS_SHARED = range(5)
INSTRUCTION_BYTES = 5 * 8
STOP, JUMP, RUN, TEST_BYTE, TEST_INT32 = range(5)

# The words of a task.
KERNEL, BINDINGS, WORKGROUPS, COST, AFTER, AFTER_END, IS_SMALL = range(7)
TASK_BYTES = 7 * 8

# The words of a probe, which times a task. It starts with the task's own KERNEL and BINDINGS.
NUMBER, CLOCK, LOG, ROOM, BUSY, RUNS = range(2, 8)
PROBE_WORDS, EVENT_WORDS = 8, 5

# The words of a job, which is one call in progress. Most are addresses.
POSITION, IS_RESUMING, BUDGET, INSTRUCTIONS, TASKS, EDGES, ADDRESSES, COUNTERS = range(8)
SCRATCH, SCRATCH_BYTES, WORKERS, PARTS, WORK, YIELD, DOOR = range(8, 15)
JOB_WORDS = 15

# The words of the door, through which helpers enter a job. Each has a cache line to itself.
TICKET, JOB, TICKETS_ISSUED, IS_BUSY, INSIDE = 0, 1, 8, 16, 24
DOOR_WORDS = 32

LINE = 64  # bytes between counters, so that two cores never fight over a cache line by accident
SMALL_TASK = 3_000  # nanoseconds; moving less work to another core costs more than it saves


@dataclass
class Tables:
    kernels: Sequence[int]  # their addresses
    instructions: list[list[int]] = field(default_factory=list)
    tasks: list[list[int]] = field(default_factory=list)
    edges: list[int] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)  # each call turns these into addresses

    def add(self, steps: Sequence[Step]) -> None:
        """A test is followed by one jump for each outcome, and skips as many as the number read."""
        for step in steps:
            match step:
                case Run():
                    self._add_run(step)
                case While(condition, flag, body):
                    top, first_task = len(self.instructions), len(self.tasks)
                    self.add(condition)
                    self.emit(TEST_BYTE, first=self._bind([flag]), last=1)
                    leave = self.emit(JUMP)
                    self.add(body)
                    # The leader's time also passes while it waits for a helper's workgroup.
                    waiting = sum(task[COST] for task in self.tasks[first_task:])
                    self.emit(JUMP, first=waiting)[TARGET] = top
                    leave[TARGET] = len(self.instructions)
                case Case(index, branches):
                    self.emit(TEST_INT32, first=self._bind([index]), last=len(branches) - 1)
                    entries, exits = [self.emit(JUMP) for _ in branches], []
                    for entry, branch in zip(entries, branches):
                        entry[TARGET] = len(self.instructions)
                        self.add(branch)
                        exits.append(self.emit(JUMP))
                    for leave in exits:
                        leave[TARGET] = len(self.instructions)

    def emit(self, kind: int, first: int = 0, last: int = 0, is_shared: bool = False) -> list[int]:
        self.instructions.append([kind, 0, first, last, is_shared])
        return self.instructions[-1]

    def _bind(self, places: Sequence[Place]) -> int:
        self.places += places
        return len(self.places) - len(places)

    def _add_run(self, run: Run) -> None:
        first = len(self.tasks)
        for task in run.tasks:
            kernel, bindings = self.kernels[task.kernel], self._bind(task.places)
            cost = 20 + task.cost // max(task.workgroups, 1)
            edges = len(self.edges), len(self.edges) + len(task.after)
            self.edges += [first + position for position in task.after]
            self.tasks.append(
                [kernel, bindings, task.workgroups, cost, *edges, task.cost < SMALL_TASK]
            )
        is_shared = not all(row[IS_SMALL] for row in self.tasks[first:])
        self.emit(RUN, first, len(self.tasks), is_shared)
