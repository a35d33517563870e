"""Runs a graph from Python, one task at a time, for tools that look at each task."""

from collections.abc import Callable, Sequence

import numpy as np

from tinyiree.runtime.buffers import allocate, require_memory_for
from tinyiree.runtime.graph import Case, Graph, Place, Run, Step, Task, While

POISON = 0xFF  # memory that nothing has written reads as NaN, or as -1

RunTask = Callable[[Task, list[np.ndarray]], None]  # gets the task's buffers as bytes


def step_through(
    graph: Graph, arguments: Sequence[np.ndarray], run_task: RunTask
) -> list[np.ndarray]:
    require_memory_for(graph)
    results = [np.empty(type.shape, type.dtype) for type in graph.results]
    arena = allocate(graph.arena_bytes)
    arrays = {"argument": arguments, "result": results, "constant": graph.constants}

    def memory(place: Place) -> np.ndarray:
        if place.kind == "arena":
            return arena[place.number : place.number + place.nbytes]
        return arrays[place.kind][place.number].reshape(-1).view(np.uint8)

    def run(steps: Sequence[Step]) -> None:
        for step in steps:
            match step:
                case Run(tasks):
                    for task in tasks:
                        run_task(task, [memory(place) for place in task.places])
                case While(condition, flag, body):
                    run(condition)
                    while memory(flag)[0]:
                        run(body)
                        run(condition)
                case Case(index, branches):
                    run(branches[min(int(memory(index).view(np.uint32)[0]), len(branches) - 1)])

    for fresh in (arena, *results):
        fresh.reshape(-1).view(np.uint8).fill(POISON)
    run(graph.steps)
    return results
