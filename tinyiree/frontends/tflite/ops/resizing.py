"""Resizing images. Positions are worked out here, in f32 or in fixed point as LiteRT has them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tinyiree.frontends.arrays.checks import require
from tinyiree.frontends.arrays.indexing import take
from tinyiree.frontends.arrays.known import integers, positions
from tinyiree.frontends.arrays.resizing import Taps, interpolating, nearest, resize, triangle
from tinyiree.frontends.arrays.shapes import constant
from tinyiree.frontends.tflite.ops.table import FLOAT, QUANTIZED, QUANTIZED_16, Call, Operand, rule
from tinyiree.frontends.tflite.quantization import round_away
from tinyiree.ir.types import F32, I32, I64
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.quantized.arithmetic import rounding_shift

Options = Mapping[str, Any]
ONE = 2**10  # a pixel, in the fixed point of signed images


def _axes(x: Operand, size: Operand) -> list[tuple[int, int, int]]:
    """For height and width: the axis, its old size and its new one."""
    sizes = integers(size, "the new size")
    require(x.rank == 4 and x.value.size, "its input must be an image of rank 4")
    require(len(sizes) == 2 and min(sizes) > 0, f"it cannot make an image of the size {sizes}")
    return list(zip((1, 2), x.shape[1:3], sizes))


def _ratio(options: Options, old: int, new: int) -> tuple[int, int]:
    return (old - 1, new - 1) if options["align_corners"] and new > 1 else (old, new)


def _places(options: Options, old: int, new: int) -> np.ndarray:
    step = np.divide(*_ratio(options, old, new), dtype=F32)
    return (positions(new).astype(F32) + 0.5 * options["half_pixel_centers"]) * step


def _centres(options: Options, old: int, new: int) -> np.ndarray:
    return _places(options, old, new) - 0.5 * options["half_pixel_centers"]


@rule("RESIZE_NEAREST_NEIGHBOR")
def resize_nearest(call: Call, x: Operand, size: Operand) -> Tensor:
    options, image = call.options("ResizeNearestNeighbor"), x.wrap(x.value)
    for axis, old, new in _axes(x, size):
        places = (round_away if options["align_corners"] else np.floor)(_places(options, old, new))
        image = resize(image, nearest(places.astype(I64).clip(0, old - 1)), axis)
    return image


@rule("RESIZE_BILINEAR", FLOAT)
def resize_bilinear(call: Call, x: Operand, size: Operand) -> Tensor:
    options, image = call.options("ResizeBilinear"), x.wrap(x.value)
    for axis, old, new in _axes(x, size):
        image = resize(image, interpolating(_centres(options, old, new), old, triangle, 1), axis)
    return image


@rule("RESIZE_BILINEAR", QUANTIZED, QUANTIZED_16)
def quantized_resize_bilinear(call: Call, x: Operand, size: Operand) -> Tensor:
    options = call.options("ResizeBilinear")
    if x.dtype == np.uint8:
        return _bilinear_in_floats(options, x, size)
    image = x.astype(I32 if x.kind == QUANTIZED else I64)
    for axis, old, new in _axes(x, size):
        above, below = _ratio(options, old, new)
        step = (ONE * above + below // 2) // below
        centres = positions(new) * step + (step // 2 - ONE // 2) * options["half_pixel_centers"]
        taps = interpolating(centres / ONE, old, triangle, 1)
        image = resize(image, Taps(taps.positions, taps.weights * ONE), axis)
    return rounding_shift(image, 20).astype(x.dtype)


def _bilinear_in_floats(options: Options, x: Operand, size: Operand) -> Tensor:
    """The four terms, in LiteRT's order, since each rounding of an f32 can decide a result."""
    sides = []
    for axis, old, new in _axes(x, size):
        centres = _centres(options, old, new)
        low, high = np.floor(centres).clip(0, old - 1), np.ceil(centres).clip(0, old - 1)
        share = (centres - low).reshape(new, *[1] * (3 - axis))
        sides.append([(low.astype(I64), 1 - share), (high.astype(I64), share)])
    first, *others = (
        take(take(x, rows, 1), columns, 2).astype(F32)
        * constant(x.builder, up)
        * constant(x.builder, across)
        for columns, across in sides[1]
        for rows, up in sides[0]
    )
    return (sum(others, first) + 0.5).astype(x.dtype)
