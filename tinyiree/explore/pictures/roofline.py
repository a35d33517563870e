"""The roofline: how fast each dispatch runs, against how fast it could."""

import math
from collections import defaultdict

from tinyiree.explore.pictures import stages
from tinyiree.explore.pictures.axes import CHART_WIDTH, LEFT, TOP, Scale, draw_axes, draw_legend
from tinyiree.explore.pictures.canvas import GREY, Canvas, Link, Picture
from tinyiree.explore.quantities import byte_size, duration
from tinyiree.explore.steps import Steps
from tinyiree.ir.remarks import counted
from tinyiree.roofline import DispatchProfile, peak_bandwidth, peak_flops

HEIGHT, MOST_NAMED, MOST_ZOOM = 320, 6, 64
ROOM_ACROSS, ROOM_DOWN = 24, 20  # for a number, even when the chart is squeezed onto a phone
IN_CACHE, IN_MEMORY = 2**18, 2**27  # the sizes of the copies that give the two slopes


def roofline(trace: Steps) -> Picture:
    """Compiles and profiles the program, and measures what one core can do."""
    module, function = stages.scheduled(trace)
    ops = list(stages.dispatches(function.body))
    profile = trace.program[trace.function].profile(*stages.arguments(trace)).dispatches
    points = [each for each in profile if each.operations and each.bytes_moved]
    points.sort(key=lambda each: each.seconds)  # the costliest is drawn last, on top
    peak, busy = peak_flops() / 1e9, sum(each.seconds for each in profile)
    slopes = {"cache": peak_bandwidth(IN_CACHE) / 1e9, "memory": peak_bandwidth(IN_MEMORY) / 1e9}

    intensities = [0.1, 2 * peak / min(slopes.values()), *map(_intensity, points)]
    x = _scale_over(
        intensities, LEFT, LEFT + CHART_WIDTH, "operations for each byte read or written"
    )
    speeds = [x.low * min(slopes.values()), peak, *(each.gflops for each in points)]
    y = _scale_over(speeds, TOP + HEIGHT, TOP, "GFLOP/s on one core")
    canvas = Canvas()
    x_labels, y_labels = ({at: f"{at:g}" for at in scale.ticks(0)} for scale in (x, y))
    draw_axes(canvas, (x, y), x_labels, y_labels)
    _draw_roof(canvas, x, y, peak, slopes)

    shares = defaultdict[str, float](float)  # of the time, for each kernel
    for each in points:
        shares[ops[each.task]["callee"]] += each.seconds / busy
    named = sorted(shares, key=lambda name: -shares[name])[:MOST_NAMED]
    colours, marks = stages.key_colours(module, named), {}
    for each in points:
        name, share = ops[each.task]["callee"], each.seconds / busy
        tooltip = f"@{name}\ntask {each.task}: {duration(each.seconds * 1e9)}, "
        tooltip += f"{share:.1%} of the time\n"
        tooltip += f"{each.gflops:.3g} GFLOP/s, {byte_size(each.bytes_moved)} moved"
        link, centre = Link(tooltip, name, each.location), (x(_intensity(each)), y(each.gflops))
        colour, opacity = (colours[name], 0.5) if name in colours else (GREY, 0.2)
        style: dict = {"fill": colour, "stroke": colour, "fill_opacity": opacity}
        group = canvas.linked(link).pinned(*centre)
        group.add("circle", cx=centre[0], cy=centre[1], r=4 + 12 * math.sqrt(share), **style)
        marks[name] = centre
    _draw_numbers(canvas, {name: marks[name] for name in named})

    legend: list[tuple[str, str | None, Link]] = [
        (f"{rank}: @{name}, {shares[name]:.1%} of the time", colours[name], Link(dispatch=name))
        for rank, name in enumerate(named, start=1)
    ]
    limits = (
        f"flat roof: arithmetic, {peak:.0f} GFLOP/s",
        f"dashed slope: data in cache, {slopes['cache']:.0f} GB/s",
        f"solid slope: data in memory, {slopes['memory']:.0f} GB/s",
    )
    legend += [(text, None, Link()) for text in limits]

    caption = (
        "Each circle is a task, measured on this machine; a larger one takes more of the time. "
        "The lines are a core's limits. Under a slope, a kernel waits for its data, and only "
        "moving fewer bytes lifts that limit. Under the flat roof, arithmetic on f32 is the limit."
    )
    if missing := len(profile) - len(points):
        caption += f" Not shown: {counted(missing, 'task')} without arithmetic."
    return Picture(
        canvas.svg(x.end + 20, draw_legend(canvas, y.start + 52, legend), "roofline"), caption
    )


def _intensity(dispatch: DispatchProfile) -> float:
    return dispatch.operations / dispatch.bytes_moved


def _scale_over(quantities: list[float], start: float, end: float, title: str) -> Scale:
    low, high = min(quantities) / 2, max(quantities) * 3
    return Scale(low, high, start, end, title, most_zoom=MOST_ZOOM, is_logarithmic=True)


def _draw_roof(canvas: Canvas, x: Scale, y: Scale, peak: float, slopes: dict[str, float]) -> None:
    canvas.lines([(x(peak / max(slopes.values())), y(peak), x.end, y(peak))], stroke_width=2)
    for name, rate in slopes.items():
        low = max(x.low, y.low / rate)
        slope = x(low), y(low * rate), x(peak / rate), y(peak)
        canvas.lines([slope], stroke_width=2, stroke_dasharray="6 4" if name == "cache" else None)


def _draw_numbers(canvas: Canvas, centres: dict[str, tuple[float, float]]) -> None:
    """Each number leads to its own kernel, whichever circles it lies on. One that would cover
    another moves down, on a leash."""
    taken: list[tuple[float, float]] = []
    for number, (name, (x, top)) in enumerate(centres.items(), start=1):
        y = top
        while any(abs(x - left) < ROOM_ACROSS and abs(y - at) < ROOM_DOWN for left, at in taken):
            y += ROOM_DOWN
        taken.append((x, y))
        group = canvas.linked(Link(dispatch=name)).pinned(x, top)
        if y > top:
            group.lines([(x, top, x, y - 7)], opacity=0.5)
        group.text(x, y, f"{number}", font_weight="bold")
