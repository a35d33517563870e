"""Resize. Places are worked out in f32, as in ONNX Runtime, since a tie picks an element."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinyiree.frontends.arrays import resizing
from tinyiree.frontends.arrays.arithmetic import is_float
from tinyiree.frontends.arrays.checks import require
from tinyiree.frontends.arrays.known import positions
from tinyiree.frontends.arrays.resizing import Taps
from tinyiree.frontends.arrays.shapes import constant, full
from tinyiree.frontends.onnx.ops.integers import rounded
from tinyiree.frontends.onnx.ops.table import (
    Call,
    Numbers,
    array_of,
    axes_of,
    choose,
    integers_of,
    rule,
)
from tinyiree.ir.types import F32, I64
from tinyiree.passes.decompose.notation import Tensor, where

CROP = "tf_crop_and_resize"
ROUNDINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _centres(mode: str, size: int, count: int, scale: Any, start: Any, end: Any) -> np.ndarray:
    """Where each of `count` new elements lies among the `size` old ones."""
    new, last = positions(count).astype(F32), size - 1
    halves = (new + 0.5) / scale - 0.5
    cropped = start * last + new * (end - start) * last / (count - 1)
    centres = {
        "half_pixel": halves,
        "half_pixel_symmetric": halves + size / 2 * (1 - count / (scale * size)),
        "pytorch_half_pixel": halves if count > 1 else new,
        "align_corners": new * last / max(count - 1, 1),
        "asymmetric": new / scale,
        "tf_half_pixel_for_nn": (new + 0.5) / scale,
        CROP: cropped if count > 1 else new + (start + end) * last / 2,
    }
    return choose(centres, mode, "coordinate_transformation_mode")


def _extents(
    call: Call, old: list[int], scales: Numbers | None, sizes: Tensor | None, policy: str
) -> tuple[list[int], np.ndarray]:
    """The new sizes and the scales. The file gives one, and may leave the other empty."""
    if sizes is None or not sizes.value.size:
        require(scales is not None, "it needs scales or sizes")
        factors = array_of([] if scales is None else scales, "the scales").astype(F32)
        return [int(size * factor) for size, factor in zip(old, factors, strict=True)], factors
    new = integers_of(sizes, "the sizes")
    factors = np.array(new, F32) / np.array(old, F32)
    policies = {"stretch": None, "not_larger": factors.min(), "not_smaller": factors.max()}
    if (factor := choose(policies, policy, "keep_aspect_ratio_policy")) is None:
        return new, factors
    return [int(size * factor + 0.5) for size in old], np.full(len(old), factor)


@rule("Resize")
def resize(
    call: Call,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Numbers | None = None,
    sizes: Tensor | None = None,
    *,
    mode: str,
    axes: list[int] | None = None,
    antialias: int = 0,
    coordinate_transformation_mode: str = "asymmetric",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    keep_aspect_ratio_policy: str = "stretch",
    nearest_mode: str | None = None,
) -> Tensor:
    if call.node.version == 10 and scales is None:  # then it had no region of interest
        roi, scales = None, roi
    filters = {"linear": (resizing.triangle, 1), "cubic": (resizing.cubic(cubic_coeff_a), 2)}

    def taps(centres: np.ndarray, size: int, scale: float) -> Taps:
        if mode == "nearest":
            rounding = nearest_mode or ("ceil" if scale < 1 else "floor")  # as in opset 10
            places = choose(ROUNDINGS, rounding, "nearest_mode")(centres)
            return resizing.nearest(places.clip(0, size - 1).astype(I64))
        stretch = max(1 / scale, 1) if antialias else 1
        filter, reach = choose(filters, mode, "a mode other than nearest")
        return resizing.smoothing(centres, size, filter, reach, stretch, not exclude_outside)

    axes, crops = axes_of(axes, x.rank), coordinate_transformation_mode == CROP
    old = [x.shape[axis] for axis in axes]
    new, factors = _extents(call, old, scales, sizes, keep_aspect_ratio_policy)
    require(min(factors) > 0, "the scales must be positive")
    regions = np.array([[0, 1]] * len(axes), F32)
    if crops and roi is not None and roi.value.size:
        regions = array_of(roi, "the region").astype(F32).reshape(2, -1).T

    y = x if mode == "nearest" else x.widened() if is_float(x) else x.astype(F32)
    outside = []
    for axis, size, count, scale, region in zip(axes, old, new, factors, regions, strict=True):
        if (count, scale, *region) != (size, 1, 0, 1):
            centres = _centres(coordinate_transformation_mode, size, count, scale, *region)
            y = resizing.resize(y, taps(centres.clip(-size - 2, 2 * size + 2), size, scale), axis)
            outside.append((axis, (centres < 0) | (centres > size - 1)))
    for axis, mask in outside if crops else ():
        y = where(constant(call.builder, mask).broadcast(y.shape, [axis]), extrapolation_value, y)
    if is_float(y) and not is_float(x):
        return rounded(y, full(call.builder, (), 0, x.dtype))
    return y.astype(x.dtype)


@rule("Upsample")
def upsample(call: Call, x: Tensor, scales: Numbers, mode: str) -> Tensor:
    return resize(call, x, scales=scales, mode=mode)
