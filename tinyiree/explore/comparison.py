"""Two compiles of one program, side by side: what a pass or a target is worth."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import median
from timeit import repeat
from typing import Any

from tinyiree.errors import Error
from tinyiree.explore.page import framed, page_html
from tinyiree.explore.page.origins import origins
from tinyiree.explore.pictures import stages
from tinyiree.explore.quantities import byte_size, dimensions, duration, shortened
from tinyiree.explore.stages import with_tasks
from tinyiree.explore.steps import Steps
from tinyiree.passes.pipeline import Pipeline, default_pipeline
from tinyiree.runtime.graph import all_tasks
from tinyiree.storage.files import write_file

ROUNDS = 2  # the two take turns at being timed, so that a busy moment does not decide
SECONDS, MOST_CALLS = 0.2, 1000  # in a round
CONTROL_FLOW = "stream.while", "stream.case"
# Each total, and its unit.
TOTALS = {
    "kernels": "count",
    "tasks": "count",
    "operations": "count",
    "bytes moved": "bytes",
    "arena": "bytes",
    "one call": "seconds",
}
SPELLINGS = {"count": "{:,}".format, "bytes": byte_size, "seconds": lambda s: duration(s * 1e9)}


@dataclass
class ComparedTask:
    name: str  # of its kernel
    lines: list[int]  # of the source; that of its main op comes first
    tile: str
    workgroups: int
    bytes_moved: int
    seconds: float | None = None


@dataclass
class Side:
    label: str
    totals: dict[str, float] = field(default_factory=dict)  # without those that are not known
    tasks: list[ComparedTask] = field(default_factory=list)
    note: str = ""  # why some are not known


class Comparison:
    """Prints as a table. In a notebook, and once saved, it is the explorer with one more view."""

    def __init__(self, left: Steps, right: Steps) -> None:
        if left.function != right.function or not _have_one_program(left, right):
            raise Error("only two traces of the same function of one program can be compared")
        self._traces = left, right
        self.left, self.right = sides = [*map(_describe, self._traces, _labels(left, right))]
        for _ in range(ROUNDS):
            for trace, side in zip(self._traces, sides):
                _time(trace, side)

    def save(self, path: str | Path) -> None:
        """Writes the explorer of the right side, as one HTML file that opens on the comparison."""
        write_file(path, self._page)

    def _repr_html_(self) -> str:
        return framed(self._page)

    def __repr__(self) -> str:
        rows = [["", self.left.label, self.right.label, "change"]]
        for total in self._totals():
            spell: Any = SPELLINGS[total["unit"]]
            values = ("-" if value is None else spell(value) for value in total["values"])
            rows.append([total["name"], *values, total["change"]])
        first, *widths = (max(map(len, column)) for column in zip(*rows))
        lines = (
            "   ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows
        )
        return "\n".join([*map(str.rstrip, lines), *self._notes()])

    @cached_property
    def _page(self) -> str:
        rows = [
            {"line": line, "sides": [list(map(asdict, tasks)) for tasks in sides]}
            for line, sides in _paired(self.left.tasks, self.right.tasks)
        ]
        labels = self.left.label, self.right.label
        about = {"labels": labels, "totals": list(self._totals()), "notes": self._notes()}
        return page_html(self._traces[1], about | {"rows": rows})

    def _totals(self) -> Iterator[dict[str, Any]]:
        for name, unit in TOTALS.items():
            values = self.left.totals.get(name), self.right.totals.get(name)
            yield {"name": name, "unit": unit, "values": values, "change": _change(*values)}

    def _notes(self) -> list[str]:
        notes = [f"{side.label}: {side.note}" for side in (self.left, self.right) if side.note]
        if any(op.name in CONTROL_FLOW for trace in self._traces for op in trace._last.walk()):
            notes.append("Operations and bytes count each task once, however often it runs.")
        return notes


def _have_one_program(left: Steps, right: Steps) -> bool:
    if left._text is not None and right._text is not None:
        return left._text == right._text
    return left.module is right.module or str(left.module) == str(right.module)


def _labels(left: Steps, right: Steps) -> list[str]:
    """A side is named for its machine, if the two differ, and for its changes to the passes."""
    labels = []
    for own, other in (left, right), (right, left):
        machines = (
            (own.pipeline.target.name, other.pipeline.target.name),
            (own._device, other._device),
        )
        facts = [*(mine for mine, theirs in machines if mine != theirs), *_changes(own.pipeline)]
        labels.append(shortened(", ".join(facts), 60) or "default")
    return labels if labels[0] != labels[1] else ["left", "right"]


def _changes(pipeline: Pipeline) -> Iterator[str]:
    usual = {entry.name: entry.function for entry in default_pipeline()._entries}
    if missing := [name for name in usual if name not in pipeline.names]:
        yield f"without {', '.join(missing)}"
    for entry in pipeline._entries:
        if entry.name not in usual:
            yield f"with {entry.name}"
        elif entry.function is not usual[entry.name]:
            yield f"with another {entry.name}"


def _describe(trace: Steps, label: str) -> Side:
    """All that is known without running the program."""
    side = Side(label)
    try:
        module, executable = trace._last, trace._generate()
    except Error as error:
        side.note = f"no kernels, since {error.message}"
        return side
    came_from = origins([trace.module, *(step.after for step in trace)])
    graph = executable.graphs[trace.function]
    kernels = [executable.kernels[task.kernel] for task in all_tasks(graph.steps)]
    for op, task in with_tasks(module[trace.function].body, graph):
        kernel = executable.kernels[task.kernel]
        tile = dimensions(module[op["callee"]].attributes.get("tile", ()))
        figures = kernel.workgroups, kernel.bytes_moved
        side.tasks.append(ComparedTask(kernel.name, came_from[op], tile, *figures))
    side.totals = {
        "kernels": len({kernel.name for kernel in kernels}),
        "tasks": len(kernels),
        "operations": sum(kernel.operations for kernel in kernels),
        "bytes moved": sum(kernel.bytes_moved for kernel in kernels),
        "arena": graph.arena_bytes,
    }
    return side


def _time(trace: Steps, side: Side) -> None:
    """Keeps the times if they are the side's best so far. If there are none, a note says why."""
    if side.note:
        return
    try:
        stages.refuse_endless(trace)
        function, arguments = trace._compiled, stages.arguments(trace)
        profile = function.profile(*arguments)
    except Error as error:
        side.note = f"not timed, since {error.message}"
        return
    # Timing each workgroup slows a call, so plain calls are timed too. These leave the state alone.
    prepared, count = function._prepare(arguments), min(SECONDS / profile.seconds, MOST_CALLS)
    seconds = median(repeat(lambda: function._run(prepared), number=1, repeat=math.ceil(count)))
    if seconds < side.totals.get("one call", math.inf):
        side.totals["one call"] = seconds
        busy = {each.task: each.seconds for each in profile.dispatches}
        for number, task in enumerate(side.tasks):
            task.seconds = busy.get(number, 0.0)  # a branch that was not taken costs nothing


def _change(old: float | None, new: float | None) -> str:
    if old is None or new is None:
        return ""
    if old == new:
        return "same"
    if not old:
        return "more"
    return f"{new / old:.1f} times" if new >= 2 * old else f"{new / old - 1:+.1%}"


def _paired(*sides: list[ComparedTask]) -> list[tuple[int, list[list[ComparedTask]]]]:
    """A row for each main line of the side with fewer tasks. The other side's tasks join the row
    that holds their own main line, so a fused kernel stands beside those that it replaces."""
    fewer = [task for task in min(sides, key=len) if task.lines]
    row_of = {line: task.lines[0] for task in fewer for line in task.lines}
    row_of |= {task.lines[0]: task.lines[0] for task in fewer}
    rows: dict[int, list[list[ComparedTask]]] = defaultdict(lambda: [[], []])
    for number, tasks in enumerate(sides):
        for task in tasks:
            line = task.lines[0] if task.lines else 0
            rows[row_of.get(line, line)][number].append(task)
    return sorted(rows.items())
