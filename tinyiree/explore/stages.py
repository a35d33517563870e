"""Runs the program as it is before and after a pass, and finds where the two part."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from tinyiree.errors import Error, Location
from tinyiree.explore.rounding import Difference, Noise, distance, unexplained
from tinyiree.explore.watching import LOOPS, EndlessLoop, Seen, Watch
from tinyiree.ir import Module, Operation, Region, TensorType
from tinyiree.ir.memory import task_ops
from tinyiree.ir.types import TupleType, Type
from tinyiree.runtime.graph import Graph, Task, all_tasks

SPARE_TRIPS = 1000


@dataclass(frozen=True)
class Stage:
    """One call of one module, and what came of it."""

    module: Module
    function: str
    arguments: Sequence[Any]
    results: list[np.ndarray]
    longest_loop: int

    @staticmethod
    def run(
        module: Module,
        function: str,
        arguments: Sequence[Any],
        most_trips: Callable[[Operation], float] = lambda loop: math.inf,
    ) -> "Stage":
        watch = Watch(most_trips)
        results = watch.run(module, function, arguments)
        return Stage(module, function, arguments, results, watch.longest_loop)

    @property
    def most_trips(self) -> int:
        """A loop of this program that makes more trips than these is taken to be endless."""
        return 4 * self.longest_loop + SPARE_TRIPS

    def after(self, module: Module) -> "Stage":
        """The same call, of what a pass made of this module."""
        if not module[self.function].public:
            raise Error(f"@{self.function} is no longer public", module[self.function].location)
        if _signature(module, self.function) != _signature(self.module, self.function):
            message = f"@{self.function} no longer has the types of its arguments and results"
            raise Error(message, module[self.function].location)
        # A pass may turn an op into a new loop, with a trip for each element.
        operations = list(self.module.walk())
        known = {op.location for op in operations if op.name in LOOPS}
        types = _tensors([value.type for op in operations for value in op.operands + op.results])
        extra = max((type.size for type in types), default=0)

        def most_trips(loop: Operation) -> int:
            return self.most_trips + (0 if loop.location in known else extra)

        return Stage.run(module, self.function, self.arguments, most_trips)

    def observe(
        self, keeps: Callable[[str], bool] | None, noise: Noise | None = None
    ) -> dict[str, Seen]:
        """Runs again, for the values with the chosen names, and then the results."""
        watch = Watch(lambda loop: self.most_trips, keeps, noise)
        results = watch.run(self.module, self.function, self.arguments)
        return {**watch.values, **self.labelled(results)}

    def labelled(self, results: Sequence[np.ndarray]) -> dict[str, Seen]:
        places = [
            value.producer.location if value.producer else None
            for value in self.module[self.function].body.results
            for _ in _tensors([value.type])
        ]
        return {f"result {n}": Seen(*pair) for n, pair in enumerate(zip(results, places))}

    def noise_effects(
        self, clean: dict[str, Seen], names: set[str]
    ) -> Iterator[dict[str, np.ndarray]]:
        """For one noisy run after another, how far the named values moved from `clean`."""
        for number in count():
            try:
                noisy = self.observe(names.__contains__, Noise(number))
            except EndlessLoop:  # it waits for more accuracy than the noise leaves
                noisy = {}
            yield {n: distance(noisy[n].array, clean[n].array) for n in names if n in noisy}


def first_wrong_value(
    before: Stage, after: Stage, tolerance: float = 0.0
) -> tuple[str, Location | None, Difference] | None:
    """The name and place of the first value that the pass changed, if it changed any result."""
    old, new = before.labelled(before.results), after.labelled(after.results)
    if not (wrong := _compare(before, old, after, new, tolerance)):
        return None
    # Values keep their names across a pass, so those with one name should hold the same numbers.
    old = before.observe(lambda name: True)
    new = after.observe(old.__contains__)
    name, difference = next(iter((_compare(before, old, after, new, tolerance) or wrong).items()))
    if not name.startswith("result "):
        return f"%{name}", new[name].location, difference
    # No name holds wrong numbers, so the op that used to compute this result is the one to see.
    location = old[name].location or new[name].location or after.module[after.function].location
    return name, location, difference


def _compare(
    before: Stage, old: dict[str, Seen], after: Stage, new: dict[str, Seen], tolerance: float
) -> dict[str, Difference]:
    def noise_effects(names: set[str]) -> Iterator[dict[str, np.ndarray]]:
        # Either side may be the one that rounds more, so they take turns.
        for pair in zip(before.noise_effects(old, names), after.noise_effects(new, names)):
            yield from pair

    got = {name: seen.array for name, seen in new.items() if _alike(seen.array, old[name].array)}
    return unexplained(got, {name: old[name].array for name in got}, noise_effects, tolerance)


def _alike(x: Any, y: Any) -> bool:
    are_arrays = isinstance(x, np.ndarray) and isinstance(y, np.ndarray)
    return are_arrays and (x.shape, x.dtype) == (y.shape, y.dtype)


def _signature(module: Module, function: str) -> list[list[tuple[Any, ...]]]:
    """What a caller sees, to whom a quantized tensor is its stored integers."""
    body = module[function].body
    sides = ([value.type for value in side] for side in (body.arguments, body.results))
    return [[(type.shape, type.dtype) for type in _tensors(side)] for side in sides]


def _tensors(types: Sequence[Type]) -> Iterator[TensorType]:
    for type in types:
        yield from _tensors(type.elements) if isinstance(type, TupleType) else [type]


def with_tasks(body: Region, graph: Graph) -> Iterator[tuple[Operation, Task]]:
    """Each `stream.dispatch`, and the task that does its work. Those of a fused loop share one."""
    for op, task in zip(task_ops(body), all_tasks(graph.steps)):
        inner = Region((), (op,), ()).walk()
        yield from ((each, task) for each in inner if each.name == "stream.dispatch")
