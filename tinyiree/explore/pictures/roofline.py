"""The roofline: how fast each dispatch runs, against how fast it could."""

import math

from tinyiree.explore.pictures import stages
from tinyiree.explore.pictures.axes import CHART_WIDTH, LEFT, TOP, Scale, draw_axes, draw_legend
from tinyiree.explore.pictures.canvas import Canvas, Link, Picture
from tinyiree.explore.quantities import byte_size, counted, duration
from tinyiree.explore.tracing import Trace
from tinyiree.roofline import DispatchProfile, peak_bandwidth, peak_flops

HEIGHT, MOST_NAMED = 320, 6
IN_CACHE, IN_MEMORY = 2**18, 2**27  # the sizes of the copies that give the two slopes


def roofline(trace: Trace) -> Picture:
    """Compiles and profiles the program, and measures what one core can do."""
    module, function = stages.scheduled(trace)
    ops, colours = list(stages.dispatches(function.body)), stages.colours(module)
    profile = trace.program[trace.function].profile(*stages.arguments(trace)).dispatches
    points = [each for each in profile if each.operations and each.bytes_moved]
    points.sort(key=lambda each: -each.seconds)
    peak, busy = peak_flops() / 1e9, sum(each.seconds for each in profile)
    slopes = {"cache": peak_bandwidth(IN_CACHE) / 1e9, "memory": peak_bandwidth(IN_MEMORY) / 1e9}

    intensities = [0.1, 2 * peak / min(slopes.values()), *map(_intensity, points)]
    x = _scale_over(intensities, LEFT, LEFT + CHART_WIDTH)
    speeds = [x.low * min(slopes.values()), peak, *(each.gflops for each in points)]
    y = _scale_over(speeds, TOP + HEIGHT, TOP)
    canvas = Canvas()
    titles = "operations for each byte read or written", "GFLOP/s on one core"
    x_labels, y_labels = ({at: f"{at:g}" for at in scale.ticks(0)} for scale in (x, y))
    draw_axes(canvas, (x, y), titles, x_labels, y_labels)
    _draw_roof(canvas, x, y, peak, slopes)

    legend, marks = [], []
    for rank, each in enumerate(points, start=1):
        name, share = ops[each.task]["callee"], each.seconds / busy
        tooltip = f"@{name}\n{duration(each.seconds * 1e9)}, {share:.1%} of the time\n"
        tooltip += f"{each.gflops:.3g} GFLOP/s, {byte_size(each.bytes_moved)} moved"
        link, centre = Link(tooltip, name, each.location), (x(_intensity(each)), y(each.gflops))
        radius, colour = 4 + 12 * math.sqrt(share), colours[name]
        style: dict = {"fill": colour, "stroke": colour, "fill_opacity": 0.45}
        canvas.linked(link).add("circle", cx=centre[0], cy=centre[1], r=radius, **style)
        if rank <= MOST_NAMED:
            marks.append(centre)
            legend.append((f"{rank}: @{name}, {share:.1%} of the time", colour, link))
    _draw_numbers(canvas, marks)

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


def _scale_over(quantities: list[float], start: float, end: float) -> Scale:
    return Scale(min(quantities) / 2, max(quantities) * 3, start, end, is_logarithmic=True)


def _draw_roof(canvas: Canvas, x: Scale, y: Scale, peak: float, slopes: dict[str, float]) -> None:
    canvas.lines([(x(peak / max(slopes.values())), y(peak), x.end, y(peak))], stroke_width=2)
    canvas.text(x.end, y(peak) - 24, f"arithmetic: {peak:.0f} GFLOP/s", "end")
    for row, (name, rate) in enumerate(slopes.items()):
        low, key = max(x.low, y.low / rate), y.end + 14 + 18 * row
        slope = x(low), y(low * rate), x(peak / rate), y(peak)
        sample = x.start + 10, key, x.start + 36, key  # no task can lie in that corner
        dashes = "6 4" if name == "cache" else None
        canvas.lines([slope, sample], stroke_width=2, stroke_dasharray=dashes)
        canvas.text(x.start + 42, key, f"data in {name}: {rate:.0f} GB/s", "start")


def _draw_numbers(canvas: Canvas, centres: list[tuple[float, float]]) -> None:
    """A number that would cover another moves down, on a leash."""
    taken: list[tuple[float, float]] = []
    for number, (x, top) in enumerate(centres, start=1):
        y = top
        while any(math.dist((x, y), other) < 14 for other in taken):
            y += 24 if y == top else 14
        taken.append((x, y))
        if y > top:
            canvas.lines([(x, top, x, y - 7)], opacity=0.5)
        canvas.text(x, y, f"{number}", font_weight="bold", pointer_events="none")
