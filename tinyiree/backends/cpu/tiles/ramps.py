"""Offsets that step evenly along the rows and lanes of a tile, such as `64 * rows(6) + lanes(16)`.

Knowing the strides at compile time is what turns `x[...]` into loads of whole vectors. So a ramp
stays a ramp for as long as the arithmetic on it is linear, and only its base is computed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tinyiree.backends.cpu.tiles.instructions import I64
from tinyiree.backends.cpu.tiles.vectors import (
    INDEX,
    Operators,
    Vectors,
    constant,
    vector_type,
    vector_width,
    vectors_in_row,
)


@dataclass(frozen=True, eq=False)
class Ramp(Operators):
    """The offsets `base + row_stride * row + lane_stride * lane`."""

    base: Vectors  # i64, with one lane
    rows: int
    lanes: int
    row_stride: int
    lane_stride: int

    dtype = INDEX


def as_ramp(x: Any) -> Ramp | None:
    """A tile of one lane is a ramp that does not rise."""
    if isinstance(x, Ramp):
        return x
    tile = x if isinstance(x, Vectors) else constant(x, INDEX)
    return Ramp(tile, tile.rows, 1, 0, 0) if tile.lanes == 1 else None


def linear(symbol: str, x: Any, y: Any) -> Ramp | None:
    """`x symbol y` as a ramp, if it is one. One of the two must be a ramp."""
    if symbol == "*" and isinstance(x, int):
        return Ramp(y.base * x, y.rows, y.lanes, y.row_stride * x, y.lane_stride * x)
    if symbol == "-":
        return linear("+", x, -y)
    if symbol == "+" and (a := as_ramp(x)) and (b := as_ramp(y)):
        strides = a.row_stride + b.row_stride, a.lane_stride + b.lane_stride
        return Ramp(a.base + b.base, max(a.rows, b.rows), max(a.lanes, b.lanes), *strides)
    return None


def written_out(ramp: Ramp) -> Vectors:
    """The same offsets, each in a lane of its own."""
    width = vector_width(ramp.lanes)
    steps = np.add.outer(
        np.arange(ramp.rows) * ramp.row_stride,
        np.arange(vectors_in_row(ramp.lanes) * width) * ramp.lane_stride,
    )
    parts = steps.reshape(-1, width).tolist()
    values = [vector_type(I64, width)(part if width > 1 else part[0]) for part in parts]
    return ramp.base + Vectors(INDEX, ramp.rows, ramp.lanes, values)
