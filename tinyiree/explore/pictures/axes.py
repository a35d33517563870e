"""The scales, axes and legends of the pictures that are charts."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass

from tinyiree.explore.pictures.canvas import LETTER, Canvas, Link
from tinyiree.explore.quantities import shortened

LEFT, TOP, CHART_WIDTH = 84, 30, 640


@dataclass(frozen=True)
class Scale:
    """Turns the quantities from `low` to `high` into the pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    title: str = ""
    unit: str = ""  # "bytes", "ns", "task" or "worker", for the explorer, which draws its own axes
    most_zoom: float = 1
    is_logarithmic: bool = False

    def __call__(self, quantity: float) -> float:
        warp: Callable[[float], float] = math.log if self.is_logarithmic else float
        share = (warp(quantity) - warp(self.low)) / (warp(self.high) - warp(self.low))
        return self.start + share * (self.end - self.start)

    def ticks(self, pixels_apart: float, is_binary: bool = False) -> list[float]:
        """Round quantities, at least that far apart."""
        if self.is_logarithmic:
            powers = range(math.ceil(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
            return [10.0**power for power in powers]
        least = max(1, (self.high - self.low) * pixels_apart / abs(self.end - self.start))
        decade = 10 ** math.floor(math.log10(least))
        step = min(decade * n for n in (1, 2, 5, 10) if decade * n >= least)
        step = 2 ** math.ceil(math.log2(least)) if is_binary else step
        return list(range(int(self.low), int(self.high) + 1, step))


def draw_axes(
    canvas: Canvas,
    scales: tuple[Scale, Scale],
    x_labels: Mapping[float, str],
    y_labels: Mapping[float, str],
) -> None:
    canvas = canvas.add("g", data_axes=json.dumps(list(map(asdict, scales))))
    (x, y), faint = scales, canvas.add("g", opacity=0.75)
    bottom, top = max(y.start, y.end), min(y.start, y.end)
    canvas.lines([(x.start, y(at), x.end, y(at)) for at in y_labels], opacity=0.12)
    marks = [(x(at), bottom, x(at), bottom + 4) for at in x_labels]
    faint.lines([(x.start, top, x.start, bottom), (x.start, bottom, x.end, bottom), *marks])
    for at, label in x_labels.items():
        faint.text(x(at), bottom + 14, label)
    for at, label in y_labels.items():
        faint.text(x.start - 6, y(at), label, "end")
    canvas.text(x.start + CHART_WIDTH / 2, bottom + 34, x.title)
    canvas.text(4, 10, y.title, "start")


def draw_legend(
    canvas: Canvas, top: float, entries: Iterable[tuple[str, str | None, Link]]
) -> float:
    """Takes a text, a colour and a link for each line, and returns where the last one ends."""
    canvas = canvas.add("g", data_legend="")
    for text, colour, link in entries:
        group = canvas.linked(link)
        if colour:
            group.box(LEFT, top, 12, 12, colour, fill_opacity=0.6)
        group.text(LEFT + 20, top + 6, shortened(text, int(CHART_WIDTH / LETTER)), "start")
        top += 18
    return top
