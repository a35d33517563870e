"""Ops that read an image between its elements, at places that are data."""

import itertools
import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

from tinyiree.frontends.arrays import reductions
from tinyiree.frontends.arrays.arithmetic import clip, is_float
from tinyiree.frontends.arrays.checks import refuse_if, require
from tinyiree.frontends.arrays.indexing import read
from tinyiree.frontends.arrays.normalization import affine_by_feature
from tinyiree.frontends.arrays.products import matmul
from tinyiree.frontends.arrays.shapes import expand_dims, moveaxis
from tinyiree.frontends.onnx.ops.pooling import covered
from tinyiree.frontends.onnx.ops.products import window_for
from tinyiree.frontends.onnx.ops.table import Call, choose, rule
from tinyiree.ir.types import I32
from tinyiree.passes.decompose.notation import Tensor, floor, iota, maximum, where

Taps = list[tuple[Tensor, Tensor]]  # along one axis, the places to read and their weights


def _nearest(place: Tensor) -> Taps:
    return [(place.apply("round_nearest_even"), place.like(1))]


def _linear(place: Tensor) -> Taps:
    before = floor(place)
    return [(before, 1 - (place - before)), (before + 1, place - before)]


def _cubic(place: Tensor, a: float = -0.75) -> Taps:
    """Keys' filter, as in `arrays/resizing.py`."""
    before, taps = floor(place), []
    for step in (-1, 0, 1, 2):
        d = abs(place - before - step)
        near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4)
        taps.append((before + step, near if step in (0, 1) else far))
    return taps


MODES = {"nearest": _nearest, "linear": _linear, "cubic": _cubic}
MODES |= {"bilinear": _linear, "bicubic": _cubic}  # as they were called before opset 20


def _corners(x: Tensor, image: Tensor, taps: Sequence[Taps]) -> list[Tensor]:
    """The terms of the weighted sum, with the features last. Outside, the image is 0."""
    terms = []
    for corner in itertools.product(*taps):
        places, weights = zip(*corner)
        inside = [(place >= 0) & (place < size) for place, size in zip(places, x.shape[2:])]
        elements = read(x, {0: image} | {n: place.astype(I32) for n, place in enumerate(places, 2)})
        term = elements * expand_dims(reduce(operator.mul, weights), -1)
        terms.append(where(expand_dims(reduce(operator.and_, inside), -1), term, 0))
    return terms


def _reflected(place: Tensor, low: float, high: float) -> Tensor:
    """Folds a line back and forth between two mirrors."""
    span = high - low
    return high - abs(abs(place - low) % (2 * span) - span) if span else place.like(low)


@rule("GridSample", widens=True)
def grid_sample(
    call: Call, x: Tensor, grid: Tensor, align_corners: int, mode: str, padding_mode: str
) -> Tensor:
    """The grid holds a place from -1 to 1 for each axis of the image, the last first."""
    refuse_if(not is_float(x), "sampling integers")
    require(grid.shape[-1] == x.rank - 2, "the grid needs a place for each axis of the image")
    margin, shape, taps = 0 if align_corners else 0.5, grid.shape[:-1], list[Taps]()
    for number, size in enumerate(reversed(x.shape[2:])):
        low, high = -margin, size - 1 + margin
        place = grid.take(-1, number).reshape(*shape).astype(x.dtype)
        along = choose(MODES, mode, "mode")((place + 1) * ((high - low) / 2) + low)
        if padding_mode == "reflection":
            along = [(_reflected(each, low, high), weight) for each, weight in along]
        if choose({"zeros": False, "border": True, "reflection": True}, padding_mode, "padding"):
            along = [(clip(each, 0, size - 1), weight) for each, weight in along]
        taps.insert(0, along)
    terms = _corners(x, iota(call.builder, shape, 0), taps)
    return moveaxis(reduce(operator.add, terms), [-1], 1)


@rule("RoiAlign", widens=True)
def align_regions(
    call: Call,
    x: Tensor,
    regions: Tensor,
    images: Tensor,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Tensor:
    """Samples lie on the axes (region, row, sample in the row, column, sample in the column)."""
    refuse_if(sampling_ratio <= 0, "a number of samples that depends on the region")
    shifts = {"half_pixel": 0.5, "output_half_pixel": 0}
    shift = choose(shifts, coordinate_transformation_mode, "coordinate_transformation_mode")
    shape, taps = (
        [regions.shape[0], output_height, sampling_ratio, output_width, sampling_ratio],
        [],
    )
    for axis, column, size in (1, 1, x.shape[2]), (3, 0, x.shape[3]):
        ends = (regions.take(1, n).reshape(shape[0], 1, 1, 1, 1) for n in (column, column + 2))
        start, end = (each * spatial_scale - shift for each in ends)
        length = end - start if shift else maximum(end - start, 1)
        cell, sample = (iota(call.builder, shape, n, x.dtype) for n in (axis, axis + 1))
        place = start + (cell + (sample + 0.5) / sampling_ratio) * (length / shape[axis])
        is_near = (place >= -1) & (place <= size)
        taps.append(_linear(where(is_near, clip(place, 0, size - 1), -2)))
    terms = _corners(x, images.broadcast(shape, [0]), taps)
    if choose({"avg": True, "max": False}, mode, "mode"):
        return moveaxis(reductions.mean(reduce(operator.add, terms), [2, 4]), [-1], 1)
    return moveaxis(reductions.reduce("max", reduce(maximum, terms), [2, 4]), [-1], 1)


@rule("DeformConv", widens=True)
def deformable_convolution(
    call: Call,
    x: Tensor,
    kernel: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    group: int,
    offset_group: int,
    **layout: Any,
) -> Tensor:
    """Each element of each window is read at an offset of its own, and the rest is a product.

    Each group of features that shares its offsets counts as an image.
    """
    window, (batch, features, *space) = window_for(x, kernel, **layout), x.shape
    counts, images, taps = window.places(space), batch * offset_group, []
    shape = [images, *window.sizes, *counts]
    offsets = offsets.reshape(images, math.prod(window.sizes), window.rank, *counts)
    for axis, place in enumerate(covered(x, window, counts)):
        regular = (place - window.padding[axis][0]).astype(x.dtype)
        taps.append(_linear(offsets.take(2, axis).reshape(*shape) + regular))
    by_group = x.reshape(images, features // offset_group, *space)
    samples = reduce(operator.add, _corners(by_group, iota(call.builder, shape, 0), taps))
    samples = samples if mask is None else samples * mask.reshape(*shape, 1)
    weights = kernel.reshape(group, kernel.shape[0] // group, math.prod(kernel.shape[1:]))
    columns = moveaxis(samples, [-1], 1).reshape(batch, group, weights.shape[2], math.prod(counts))
    y = matmul(weights, columns).reshape(batch, kernel.shape[0], *counts)
    return affine_by_feature(y, None, bias)
