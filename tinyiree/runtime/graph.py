"""A compiled function, as plain data."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Array:
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class Place:
    """Where a buffer is: which argument, result or constant, or how far into the arena."""

    kind: Literal["argument", "result", "constant", "arena"]
    number: int
    nbytes: int


@dataclass(frozen=True, eq=False)
class Task:
    kernel: int
    places: tuple[Place, ...]  # the kernel's parameters: inputs first, then outputs
    workgroups: int
    cost: int  # roughly, in nanoseconds on one core
    after: tuple[int, ...]  # positions in the same run
    origin: object = None  # the compiler's own note, for reports


@dataclass(frozen=True)
class Run:
    """Tasks that may overlap as far as their dependencies allow. All end before the next step."""

    tasks: tuple[Task, ...]


@dataclass(frozen=True)
class While:
    condition: tuple["Step", ...]
    flag: Place  # one byte
    body: tuple["Step", ...]


@dataclass(frozen=True)
class Case:
    index: Place  # an int32; out of range, it picks the last branch
    branches: tuple[tuple["Step", ...], ...]


Step = Run | While | Case


@dataclass(frozen=True)
class Graph:
    steps: tuple[Step, ...]
    arguments: tuple[Array, ...]
    results: tuple[Array, ...]
    constants: tuple[np.ndarray, ...]
    arena_bytes: int
    scratch_bytes: int  # for each worker
    writes_arguments: bool = False  # `blame` runs single kernels that way
    # Results that are an argument's memory, and so not among `results`: position, and argument.
    in_place: tuple[tuple[int, int], ...] = ()
    # The last arguments are pairs of old elements and offsets. Each is for the argument named here.
    journals: tuple[int, ...] = ()


def all_tasks(steps: Sequence[Step]) -> Iterator[Task]:
    for step in steps:
        match step:
            case Run(tasks):
                yield from tasks
            case While(condition, _, body):
                yield from all_tasks(condition + body)
            case Case(_, branches):
                yield from (task for branch in branches for task in all_tasks(branch))
