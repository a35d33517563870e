"""Assignment 12: a back end. It prints loop nests as NumPy, and runs task graphs."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from tinyiree.codegen.generating import generate
from tinyiree.codegen.loops import Kernel
from tinyiree.codegen.python_source import print_kernel
from tinyiree.course.assignments.backend import programs
from tinyiree.course.assignments.backend.support import TARGET, NumPyBackend, NumPyDevice, pipeline
from tinyiree.course.grading import Assignment, Check, Example, Outcome, Random, Work, judge_cases
from tinyiree.course.grading.failures import describe, is_unwritten
from tinyiree.errors import Error
from tinyiree.interpreter import interpret
from tinyiree.runtime.graph import Graph, Task
from tinyiree.runtime.stepping import step_through

MOST_LINES_SHOWN = 40


@dataclass(frozen=True)
class Trial:
    example: Example

    def __str__(self) -> str:
        pairs = zip(self.example.module["main"].body.arguments, self.example.arguments)
        lines = [f"{name} = {_shown(array)}" for name, array in pairs]
        return "\n".join(["", str(self.example.module).rstrip(), *lines])


def _shown(array: np.ndarray) -> str:
    return str(np.round(np.asarray(array, float), 3).tolist())


def _print_tiles(kernel: Kernel) -> str:
    """Stands in for the student's printer, while only the runner is judged."""
    return f"""
from tinyiree.tiles.loading import load_function, run_workgroups
def kernel(workgroup, *buffers):
    def one(_, *memory):
        function(workgroup, *memory)
    function = load_function({print_kernel(kernel)!r}, "<tiles>")
    one.__annotations__ = function.__annotations__
    run_workgroups(one, 1, buffers)
"""


def _step(graph: Graph, arguments: Sequence[np.ndarray], kernels: Sequence[Callable]) -> list:
    """Stands in for the student's runner."""

    def run_task(task: Task, buffers: list[np.ndarray]) -> None:
        for workgroup in reversed(range(task.workgroups)):  # any order must do
            kernels[task.kernel](workgroup, *buffers)

    return step_through(graph, arguments, run_task)


def _fault(trial: Trial, backend: NumPyBackend) -> str | None:
    module, arguments = trial.example.module, [x.copy() for x in trial.example.arguments]
    printed: list[str] = []

    def print_and_keep(kernel: Kernel) -> str:
        text = backend.print_kernel(kernel)
        if backend.printer is not _print_tiles:
            printed.extend(text.splitlines())
            if re.search(r"(import|from)\s+tinyiree", text):
                raise Error("a printed kernel may use NumPy, and nothing of tinyiree")
        return text

    right = interpret(module, *arguments)
    try:
        executable = generate(pipeline().run(module), TARGET, print_and_keep)
        results = NumPyDevice(executable, backend.runner).call("main", arguments)
        complaint = _difference(results, right if isinstance(right, tuple) else (right,))
    except Exception as error:  # in the student's code, or in the code that it printed
        if is_unwritten(error):
            raise
        complaint = describe(error)
    rest = len(printed) - MOST_LINES_SHOWN
    listing = [
        "You printed:",
        *printed[:MOST_LINES_SHOWN],
        *[f"... and {rest} more lines"] * (rest > 0),
    ]
    return complaint and "\n".join([complaint, *listing * bool(printed)])


def _difference(results: object, expected: Sequence[np.ndarray]) -> str | None:
    if not isinstance(results, list | tuple) or len(results) != len(expected):
        return f"run_graph must return a list of {len(expected)} arrays, one for each result."
    for number, (got, right) in enumerate(zip(map(np.asarray, results), expected)):
        if (got.shape, got.dtype) != (right.shape, right.dtype):
            return f"Result {number} is {got.dtype} {got.shape}, not {right.dtype} {right.shape}."
        if not np.allclose(got, right, 1e-4, 1e-4):
            return f"Result {number} is wrong.\nyours = {_shown(got)}\nright = {_shown(right)}"
    return None


def _check(*draws: Callable[[Random], Iterator[Example]], prints: bool, runs: bool) -> Callable:
    def run(work: Work, random: Random) -> Outcome:
        printer = work.guarded("print_numpy") if prints else _print_tiles
        backend = NumPyBackend(printer, work.guarded("run_graph") if runs else _step)
        trials = map(Trial, chain.from_iterable(draw(random) for draw in draws))
        return judge_cases(trials, partial(_fault, backend=backend))

    return run


_printer = partial(_check, prints=True, runs=False)
_runner = partial(_check, prints=False, runs=True)

ASSIGNMENT = Assignment(
    name="backend",
    number=12,
    title="A small back end",
    slots=(),
    other_functions=("print_numpy", "run_graph"),
    banned=(print_kernel, step_through),
    checks=(
        Check("Maps", 20, _printer(programs.maps)),
        Check("Views", 10, _printer(programs.views)),
        Check("Sums", 20, _printer(programs.sums)),
        Check("Masks", 15, _printer(programs.masks)),
        Check("Tasks and memory", 15, _runner(programs.chains)),
        Check("Loops and branches", 10, _runner(programs.control_flow)),
        Check(
            "Together", 10, _check(programs.chains, programs.control_flow, prints=True, runs=True)
        ),
    ),
)
