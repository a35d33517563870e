"""The timeline: which worker ran which workgroup, and when."""

import json
import time
from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from tinyiree.explore.pictures import stages
from tinyiree.explore.pictures.axes import CHART_WIDTH, LEFT, TOP, Scale, draw_axes, draw_legend
from tinyiree.explore.pictures.canvas import GREY, PALETTE, Canvas, Link, Picture
from tinyiree.explore.quantities import duration
from tinyiree.explore.steps import Steps
from tinyiree.ir import Module, Operation
from tinyiree.ir.memory import task_ops
from tinyiree.ir.remarks import counted
from tinyiree.runtime.recording import Recording
from tinyiree.storage.files import write_file

MOST_CALLS, MOST_SECONDS = 30, 0.3
MOST_BARS, MOST_ZOOM = 1500, 1024
LANE = 30


@dataclass(frozen=True)
class Bar:
    """Workgroups of one task that one worker ran in a row. Times are in nanoseconds."""

    task: int
    workgroups: tuple[int, ...]
    worker: int
    start: int
    end: int


@dataclass(frozen=True, repr=False)
class Timeline(Picture):
    _bars: list[Bar]  # one for each workgroup
    _names: list[str]  # of each task's dispatch

    def save_chrome_trace(self, path: str | Path) -> None:
        """Writes each recorded workgroup in the JSON that Perfetto and chrome://tracing open."""
        events: list[dict] = [
            {"ph": "M", "name": "thread_name", "pid": 0, "tid": n, "args": {"name": f"worker {n}"}}
            for n in sorted({bar.worker for bar in self._bars})
        ]
        for bar in self._bars:
            where = {"ph": "X", "name": self._names[bar.task], "pid": 0, "tid": bar.worker}
            microseconds = {"ts": bar.start / 1000, "dur": (bar.end - bar.start) / 1000}
            details = {"task": bar.task, "workgroup": bar.workgroups[0]}
            events.append({**where, **microseconds, "args": details})
        write_file(path, json.dumps({"traceEvents": events, "displayTimeUnit": "ns"}))


def timeline(trace: Steps) -> Timeline:
    """Compiles the program, calls it a few times, and shows the fastest call."""
    module, function = stages.scheduled(trace)
    ops, recording = list(task_ops(function.body)), _record(trace)
    events = sorted(recording.events.tolist(), key=lambda event: event[3])
    everything = [Bar(task, (workgroup,), *rest) for task, workgroup, *rest in events]
    bars = everything if len(everything) <= MOST_BARS // 2 else _joined(everything)[:MOST_BARS]
    shown, total = sum(len(bar.workgroups) for bar in bars), int(recording.workgroups.sum())
    span = max((bar.end for bar in bars), default=0)
    busy = sum(bar.end - bar.start for bar in bars)

    share = busy / max(span, 1) / recording.workers
    caption = (
        f"One call of @{function.name}, measured on this machine. A worker is a thread, and each "
        "bar is a workgroup: one piece of a task. In a gap, the worker waits, looks for work or "
        f"is being timed. {counted(shown, 'workgroup')} took {duration(span)}, and kept "
        f"{counted(recording.workers, 'worker')} {share:.0%} busy."
    )
    if bars:
        caption += " The key names the dispatches that took longest, and any others are grey."
    if len(bars) < shown:
        caption += " Workgroups of one task that follow each other share a bar."
    if shown < total:
        caption += f" That is only the start: the whole call ran {total:,}."
    if recording.workers > 1 and len({bar.worker for bar in bars}) == 1:
        caption += " One worker did it all: the others were not needed, or woke too late."
    svg = _draw(bars, ops, module, recording.workers, max(span, 1))
    return Timeline(svg, caption, everything, list(map(_name, ops)))


def _record(trace: Steps) -> Recording:
    function = trace._compiled
    recorder, arguments = (
        function._device.recorder(trace.function),
        function._prepare(stages.arguments(trace)),
    )
    recorder(arguments)  # the first call finds the caches cold and the workers asleep
    deadline, recordings = time.perf_counter() + MOST_SECONDS, [recorder(arguments)]
    while len(recordings) < MOST_CALLS and time.perf_counter() < deadline:
        recordings.append(recorder(arguments))
    return min(recordings, key=lambda each: each.events[:, 4].max(initial=0))


def _joined(bars: list[Bar]) -> list[Bar]:
    joined = []
    by_worker = sorted(bars, key=lambda bar: bar.worker)
    for _, group in groupby(by_worker, key=lambda bar: (bar.worker, bar.task)):
        run = list(group)
        workgroups = tuple(bar.workgroups[0] for bar in run)
        joined.append(replace(run[0], workgroups=workgroups, end=run[-1].end))
    return sorted(joined, key=lambda bar: bar.start)


def _draw(bars: list[Bar], ops: list[Operation], module: Module, workers: int, span: int) -> str:
    canvas, tasks = Canvas(), len({bar.task for bar in bars})
    width = max(CHART_WIDTH, 16 * tasks, 6 * len(bars) // workers)
    right = LEFT + min(width, 6 * CHART_WIDTH)
    x = Scale(0, span, LEFT, right, "time since the first workgroup began", "ns", MOST_ZOOM)
    y = Scale(0, workers, TOP / 3, TOP / 3 + workers * LANE, unit="worker")
    times = {at: duration(at) for at in x.ticks(80)}
    lanes = {worker + 0.5: f"worker {worker}" for worker in range(workers)}
    draw_axes(canvas, (x, y), times, lanes)
    busy = Counter[str]()
    for bar in bars:
        busy[_name(ops[bar.task])] += bar.end - bar.start
    colours = stages.key_colours(module, [name for name, _ in busy.most_common(len(PALETTE))])
    for bar in bars:
        name, length = _name(ops[bar.task]), bar.end - bar.start
        first, count = bar.workgroups[0], len(bar.workgroups)
        what = f"workgroup {first}" if count == 1 else f"{count} workgroups"
        tooltip = f"@{name}\ntask {bar.task}, {what}: {duration(length)}"
        group = canvas.linked(Link(tooltip, name, ops[bar.task].location))
        shape = x(bar.start), y(bar.worker) + 3, x(bar.end) - x(bar.start), LANE - 6
        labels = f"@{name}", f"task {bar.task}, {what}", f"task {bar.task}"
        colour, opacity = (colours[name], 0.5) if name in colours else (GREY, 0.2)
        group.labelled_box(shape, colour, *labels, fill_opacity=opacity, stroke_width=0.5)
    legend = [
        (f"@{name}: {duration(busy[name])}", colour, Link(dispatch=name))
        for name, colour in colours.items()
    ]
    return canvas.svg(x.end + 36, draw_legend(canvas, y.end + 52, legend), "timeline")


def _name(task: Operation) -> str:
    return task.attributes.get("callee", "loop")  # a fused loop is no one dispatch
