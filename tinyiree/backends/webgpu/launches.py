"""A task graph as WebGPU sees it: buffers, and dispatches on them. It is all plain data.

`device.py` and the JavaScript of an exported page only carry it out. Every kernel has the same
bindings, which stay within the 8 storage buffers that any WebGPU device allows:

    0        a uniform, which says at which word of the arena each parameter starts
    1        the arena, whole. It also holds the results, so it is all that kernels write
    2 to 8   for reading only: the first 7 parameters, where they have buffers of their own
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from tinyiree.runtime import graph
from tinyiree.runtime.graph import Graph, Place, Task, all_tasks

INPUT_BINDINGS = 7
ARENA, UNUSED = 0, 1  # the first two buffers. The second fills the bindings that a task leaves free
WORD = 4  # bytes
UNIFORM_ALIGNMENT = 256
LONGEST_GRID = 65_535  # workgroups along one dimension


@dataclass(frozen=True)
class Span:
    buffer: int
    offset: int
    nbytes: int  # the rest of its last word is free


@dataclass(frozen=True)
class Dispatch:
    kernel: int
    own_buffers: int  # a constant of the kernel. Bit n says that parameter n is not in the arena
    uniform: tuple[int, int]  # the offset and size of binding 0, in bytes
    inputs: tuple[int, ...]  # the buffers of bindings 2 to 8
    grid: tuple[int, int]


@dataclass(frozen=True)
class Loop:
    condition: tuple["Step", ...]
    flag: Span  # one byte
    body: tuple["Step", ...]


@dataclass(frozen=True)
class Branch:
    index: Span  # as a u32; out of range, it picks the last branch
    branches: tuple[tuple["Step", ...], ...]


Step = Dispatch | Loop | Branch


@dataclass(frozen=True)
class Launches:
    buffers: tuple[int, ...]  # their sizes
    constants: tuple[Span, ...]
    arguments: tuple[Span, ...]
    results: tuple[Span, ...]
    uniforms: tuple[int, ...]  # the words of one buffer, of which each dispatch binds a piece
    steps: tuple[Step, ...]


def whole_words(nbytes: int) -> int:
    """The size of a buffer for so many bytes. WebGPU copies only words, and binds nothing empty."""
    return _round_up(max(nbytes, 1), WORD)


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def plan_launches(function: Graph) -> Launches:
    planner = _Planner([whole_words(function.arena_bytes), WORD])
    unbound = {
        place for task in all_tasks(function.steps) for place in task.places[INPUT_BINDINGS:]
    }

    def allocate(kind: Any, arrays: Sequence[Any], is_written: bool) -> tuple[Span, ...]:
        places = [Place(kind, number, array.nbytes) for number, array in enumerate(arrays)]
        return tuple(planner.allocate(place, is_written or place in unbound) for place in places)

    constants = allocate("constant", function.constants, is_written=False)
    arguments = allocate("argument", function.arguments, is_written=function.writes_arguments)
    results = allocate("result", function.results, is_written=True)
    steps = tuple(planner.steps(function.steps))
    uniforms = tuple(planner.uniforms or [0])
    return Launches(tuple(planner.buffers), constants, arguments, results, uniforms, steps)


@dataclass
class _Planner:
    buffers: list[int]
    spans: dict[Place, Span] = field(default_factory=dict)
    uniforms: list[int] = field(default_factory=list)

    def allocate(self, place: Place, in_arena: bool) -> Span:
        if in_arena:
            self.spans[place] = Span(ARENA, self.buffers[ARENA], place.nbytes)
            self.buffers[ARENA] += whole_words(place.nbytes)
        else:
            self.spans[place] = Span(len(self.buffers), 0, place.nbytes)
            self.buffers.append(whole_words(place.nbytes))
        return self.spans[place]

    def span(self, place: Place) -> Span:
        if place.kind == "arena":
            return Span(ARENA, place.number, place.nbytes)
        return self.spans[place]

    def steps(self, steps: Sequence[graph.Step]) -> Iterator[Step]:
        for step in steps:
            match step:
                case graph.Run(tasks):  # WebGPU keeps their order, so `after` is not needed
                    yield from map(self.dispatch, tasks)
                case graph.While(condition, flag, body):
                    yield Loop(tuple(self.steps(condition)), self.span(flag), (*self.steps(body),))
                case graph.Case(index, branches):
                    yield Branch(self.span(index), tuple((*self.steps(b),) for b in branches))

    def dispatch(self, task: Task) -> Dispatch:
        spans = [self.span(place) for place in task.places]
        own = {n: span.buffer for n, span in enumerate(spans) if span.buffer != ARENA}
        inputs = tuple(own.get(n, UNUSED) for n in range(INPUT_BINDINGS))

        words = [0, *(span.offset // WORD for span in spans)]  # `Offsets`, in bindings.py
        start, size = WORD * len(self.uniforms), _round_up(WORD * len(words), UNIFORM_ALIGNMENT)
        self.uniforms += words + [0] * (size // WORD - len(words))

        rows = -(-task.workgroups // LONGEST_GRID)
        grid = -(-task.workgroups // rows), rows  # the kernel skips the few that are too many
        return Dispatch(task.kernel, sum(1 << n for n in own), (start, size), inputs, grid)
