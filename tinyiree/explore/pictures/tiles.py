"""How one dispatch's output is cut up: into workgroups for the workers, and tiles for registers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from tinyiree.errors import Error
from tinyiree.explore.pictures import stages
from tinyiree.explore.pictures.canvas import Canvas, Link, Picture
from tinyiree.explore.quantities import dimensions, shortened
from tinyiree.explore.steps import Steps
from tinyiree.ir import Function
from tinyiree.ir.definitions import suggestion
from tinyiree.ir.remarks import counted

SIDE, TOP = 300, 66
MOST_WORKGROUPS, MOST_TILES = 48, 8  # drawn along each side
MOST_NUMBERED = 32

Shape = tuple[int, ...]


def tiles(trace: Steps, dispatch: str | None = None) -> Picture:
    """The plan that `tile-dispatches` made for the named dispatch, or else for the costliest."""
    function = _select(trace, dispatch)
    name, plan = function.name, function.attributes
    canvas, colour = Canvas(), stages.colours(stages.last(trace))[name]
    group = canvas.linked(Link(dispatch=name, location=function.location))
    if not plan["loops"]:
        group.box(4, 4, SIDE, 60, colour)
        group.label(4, 4, SIDE, 60, f"{shortened(f'@{name}')}\none workgroup")
        caption = f"@{name} is not cut up: a single workgroup computes all of it."
        return Picture(canvas.svg(SIDE + 8, 68, "tiles"), caption)

    loops = plan["loops"]
    workgroup, tile = (tuple(map(min, plan[key], loops)) for key in ("workgroup", "tile"))
    grid = _pieces(loops, workgroup)
    corner = tuple(min(size, MOST_TILES * each) for size, each in zip(workgroup, tile))
    whole = tuple(min(size, MOST_WORKGROUPS * each) for size, each in zip(loops, workgroup))
    left = _Panel(group, 60, whole, _plane(grid, loops))
    right = _Panel(group, 440, corner, _plane(tile, workgroup))

    left.frame(f"the output, {dimensions(loops)},", f"in workgroups of {dimensions(workgroup)}")
    for index, shape, sizes in left.cut(workgroup):
        number = _number(index, grid, plan["order"])
        piece = group.linked(Link(f"workgroup {number}: {dimensions(sizes)}"))
        piece.box(
            *shape, colour, fill_opacity=0.55 if number == 0 else (0.25, 0.08)[sum(index) % 2]
        )
        if number < MOST_NUMBERED:
            piece.label(*shape, f"workgroup {number}", f"{number}")
    left.rule(tile)

    part = "workgroup 0" if corner == workgroup else "a corner of workgroup 0"
    right.frame(f"{part},", f"in tiles of {dimensions(tile)}")
    counts = _pieces(workgroup, tile)
    for index, shape, sizes in right.cut(tile):
        number = _number(index, counts, plan["order"])
        piece = group.linked(Link(f"tile {number}: {dimensions(sizes)}"))
        piece.box(*shape, colour, fill_opacity=0.2 if number else 0.5, stroke_width=2)
        piece.label(*shape, f"tile {number}", f"{number}")
    right.rule((1,) * len(loops))

    caption = (
        f"Left: @{name} has {counted(math.prod(grid), 'workgroup')}. A workgroup is the share of "
        f"the output that a worker takes at a time. Right: the first has "
        f"{counted(math.prod(counts), 'tile')}. A tile is what the worker computes at once, in "
        "vector registers, and the numbers give the order."
    )
    if (result := function.body.results[0]).shape != loops:
        caption += f" The kernel's loops cover its {dimensions(result.shape)} result as "
        caption += dimensions(loops)
        caption += "." if result.size == math.prod(loops) else ", by whole rows or less a border."
    if sum(size > 1 for size in loops) > 2:
        caption += " Each side shows two dimensions, at index 0 of the others."
    if whole != tuple(loops):
        caption += f" Only the first {MOST_WORKGROUPS} workgroups along a side are drawn."
    height = TOP + max(left.height, right.height) + 10
    return Picture(canvas.svg(right.x + SIDE + 20, height, "tiles"), caption)


def _select(trace: Steps, name: str | None) -> Function:
    module = stages.last(trace)
    name = None if name is None else str(name).removeprefix("@")
    if name and name in module and "loops" in module[name].attributes:
        return module[name]
    ops = module[trace.function].body.walk()
    called = {op["callee"]: module[op["callee"]] for op in ops if op.name.endswith(".dispatch")}
    if not (tiled := {key: each for key, each in called.items() if "loops" in each.attributes}):
        if "tile-dispatches" in stages.modules(trace):
            raise Error(f"@{trace.function} has no dispatch, so nothing is cut into tiles")
        raise stages.stops_before(trace, "tile-dispatches")
    if name is None:
        return max(tiled.values(), key=lambda function: function.attributes.get("cost", 0))
    hint = suggestion(name, tiled) or f"; there are {shortened(', '.join(tiled), 300)}"
    raise Error(f"@{trace.function} has no dispatch named {name}{hint}")


def _pieces(whole: Sequence[int], piece: Sequence[int]) -> Shape:
    return tuple(-(-size // each) for size, each in zip(whole, piece))


def _number(index: Sequence[int], counts: Shape, order: Sequence[int]) -> int:
    return int(np.ravel_multi_index([index[d] for d in order], [counts[d] for d in order]))


def _plane(interest: Shape, sizes: Shape) -> tuple[int | None, int]:
    """The two dimensions most worth seeing: one to run down the page, and one across."""
    ranked = sorted(range(len(sizes)), key=lambda d: (interest[d], sizes[d], d))[-2:]
    return min(ranked) if len(ranked) == 2 else None, max(ranked)


@dataclass(frozen=True)
class _Panel:
    """A box of points, seen along two of its dimensions."""

    canvas: Canvas
    x: float
    extents: Shape
    plane: tuple[int | None, int]

    def flat(self, shape: Sequence[int]) -> tuple[int, int]:
        down, across = self.plane
        return 1 if down is None else shape[down], shape[across]

    @property
    def height(self) -> float:
        """Points are square, unless that would make the box too thin to read."""
        rows, columns = self.flat(self.extents)
        return min(SIDE, max(SIDE * rows / columns, min(20 * rows, SIDE / 2), 36))

    def frame(self, *title: str) -> None:
        (down, across), (rows, columns) = self.plane, self.flat(self.extents)
        self.canvas.label(self.x - 40, 0, SIDE + 80, 36, "\n".join(title))
        faint, middle = self.canvas.add("g", opacity=0.75), TOP + self.height / 2
        faint.text(self.x + SIDE / 2, TOP - 12, f"{columns:,} along dimension {across}")
        if down is not None:
            turn = f"rotate(-90 {self.x - 12} {middle:.1f})"
            text = f"{rows:,} along dimension {down}" if self.height >= SIDE / 2 else f"{rows:,}"
            faint.text(self.x - 12, middle, text, transform=turn)

    def cut(self, piece: Shape) -> Iterator[tuple[Shape, tuple[float, float, float, float], Shape]]:
        """For each piece in the plane: its index, its rectangle, and its size, less at an edge."""
        rows, columns = self.flat(self.extents)
        tall, wide, (down, across) = self.height / rows, SIDE / columns, self.flat(piece)
        for row, column in product(*map(range, self.flat(_pieces(self.extents, piece)))):
            at = dict(zip(self.plane, (row, column)))
            index = tuple(at.get(d, 0) for d in range(len(piece)))
            sizes = tuple(min(p, n - i * p) for n, p, i in zip(self.extents, piece, index))
            height, width = self.flat(sizes)
            x, y = self.x + column * across * wide, TOP + row * down * tall
            yield index, (x, y, width * wide, height * tall), sizes

    def rule(self, piece: Shape) -> None:
        """Faint lines between smaller pieces, if there is room for them."""
        (rows, columns), (down, across) = self.flat(self.extents), self.flat(piece)
        if min(self.height * down / rows, SIDE * across / columns) >= 3:
            xs = [self.x + SIDE * at / columns for at in range(across, columns, across)]
            ys = [TOP + self.height * at / rows for at in range(down, rows, down)]
            upright = [(x, TOP, x, TOP + self.height) for x in xs]
            self.canvas.lines(
                [*upright, *((self.x, y, self.x + SIDE, y) for y in ys)], opacity=0.13
            )
