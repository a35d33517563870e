"""Loops that cover a box of indices with tiles."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from tinyiree.codegen.indices import Index
from tinyiree.codegen.nest import Nest
from tinyiree.target import current

# A workgroup's share. For each dimension that is cut: the size of a chunk, and which one it is.
Box = dict[int, tuple[int, Index]]


@dataclass(frozen=True)
class Axis:
    extent: int
    tile: int = 1
    along_lanes: bool = False  # otherwise a tile of more than one element runs down the rows
    chunk: int | None = None  # how many elements go to one workgroup; by default all
    part: Index = field(default_factory=Index)  # which chunk is this workgroup's


def positions(nest: Nest, axis: Axis) -> Iterator[Index]:
    """Yields inside the loop over the whole tiles, and again for a smaller last one."""

    def numbering(size: int) -> Index:
        return nest.numbering(lanes=size) if axis.along_lanes else nest.numbering(rows=size)

    whole, rest = divmod(axis.extent, axis.tile)
    step = -(-(axis.chunk or axis.extent) // axis.tile)
    if whole:
        stem = "j" if axis.along_lanes else "i"
        with nest.loop(stem, axis.part * step, axis.part * step + step, whole) as counter:
            yield counter * axis.tile + numbering(axis.tile)
    if rest:
        with nest.when(axis.part, whole // step):
            yield numbering(rest) + whole * axis.tile


def tiles(nest: Nest, axes: Sequence[Axis]) -> Iterator[tuple[Index, ...]]:
    """Nests the axes, the first outermost. Yields the index of a tile for each shape of tile."""
    if not axes:
        yield ()
        return
    for position in positions(nest, axes[0]):
        for others in tiles(nest, axes[1:]):
            yield (position, *others)


def plain_axes(shape: Sequence[int], vectorize: bool = True, box: Box | None = None) -> list[Axis]:
    """Row-major order, a few vectors at a time along the last dimension that is not 1."""
    last = max((d for d, size in enumerate(shape) if size > 1 and vectorize), default=None)
    lanes = current().vector_bytes // 2
    axes = [Axis(size, lanes, True) if d == last else Axis(size) for d, size in enumerate(shape)]
    for d, (chunk, part) in (box or {}).items():
        axes[d] = replace(axes[d], tile=math.gcd(axes[d].tile, chunk), chunk=chunk, part=part)
    return axes
