"""`interpolate` and `nn.Upsample`. PyTorch places the new elements in f32, and so must we."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tinyiree.errors import UnsupportedError
from tinyiree.frontends.arrays import resizing
from tinyiree.frontends.arrays.arithmetic import is_float
from tinyiree.frontends.arrays.resizing import Taps
from tinyiree.frontends.torch.ops.table import Call, rule
from tinyiree.ir.types import F32, F64, I64
from tinyiree.passes.decompose.notation import Tensor

Factors = Sequence[float] | None
FILTERS = {"linear": (resizing.triangle, 1), "cubic": (resizing.cubic(-0.75), 2)}
SMOOTH_FILTERS = {"linear": (resizing.triangle, 1), "cubic": (resizing.cubic(-0.5), 2)}


def _spacing(x: Tensor, old: int, new: int, factor: float | None) -> np.floating:
    """From one new element to the next, in old elements."""
    real = (F64 if x.dtype == F64 else F32).type
    return real(1 / factor) if factor else real(old) / real(new)


def nearest(
    call: Call, x: Tensor, sizes: Sequence[int], factors: Factors, *, exact: bool
) -> Tensor:
    for axis, factor in enumerate(factors or [None] * (x.rank - 2), 2):
        old, new = x.shape[axis], call.shape[axis]
        spacing = np.float32(_spacing(x, old, new, factor))
        places = (np.arange(new) + 0.5 * exact) * float(spacing)
        positions = np.minimum(places.astype(F32).astype(I64), old - 1)
        if new in (old, 2 * old) and not exact and (positions != np.arange(new) * old // new).any():
            message = f"PyTorch's own kernels disagree on a factor of {factor} for a size of {old}"
            raise UnsupportedError(f"{message}. Give `size`, or recompute_scale_factor=True")
        x = resizing.resize(x, resizing.nearest(positions), axis)
    return x


def _taps(
    spacing: np.floating, old: int, new: int, corners: bool, filter: str, smooth: bool
) -> Taps:
    steps = np.arange(new, dtype=spacing.dtype)
    if corners:
        spacing = spacing.dtype.type((old - 1) / max(new - 1, 1) if new > 1 else 0)
    centres = steps * spacing if corners and not smooth else (steps + 0.5) * spacing - 0.5
    if smooth:
        return resizing.smoothing(centres, old, *SMOOTH_FILTERS[filter], max(float(spacing), 1))
    return resizing.interpolating(centres, old, *FILTERS[filter])


def interpolate(
    call: Call,
    x: Tensor,
    sizes: Sequence[int],
    corners: bool,
    factors: Factors,
    *,
    filter: str,
    smooth: bool,
) -> Tensor:
    if not is_float(x):
        raise UnsupportedError("PyTorch interpolates integers in fixed point. Convert to floats")
    for axis, factor in enumerate(factors or [None] * (x.rank - 2), 2):
        old, new = x.shape[axis], call.shape[axis]
        if old != new or (filter == "cubic" and factor and not smooth):
            taps = _taps(_spacing(x, old, new, factor), old, new, corners, filter, smooth)
            x = resizing.resize(x, taps, axis)
    return x


def smooth_image(
    call: Call,
    x: Tensor,
    sizes: Sequence[int],
    corners: bool,
    down: Any,
    across: Any,
    *,
    filter: str,
) -> Tensor:
    """`torch.compile` sees this form, with a factor for each axis."""
    return interpolate(call, x, sizes, corners, [down, across], filter=filter, smooth=True)


rule("_upsample_bilinear2d_aa", widens=True)(partial(smooth_image, filter="linear"))
rule("_upsample_bicubic2d_aa", widens=True)(partial(smooth_image, filter="cubic"))
for rank in 1, 2, 3:
    rule(f"upsample_nearest{rank}d.vec")(partial(nearest, exact=False))
    rule(f"_upsample_nearest_exact{rank}d.vec")(partial(nearest, exact=True))
for name, filter, smooth in [
    ("upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec", "linear", False),
    ("upsample_bicubic2d.vec", "cubic", False),
    ("_upsample_bilinear2d_aa.vec", "linear", True),
    ("_upsample_bicubic2d_aa.vec", "cubic", True),
]:
    rule(name, widens=True)(partial(interpolate, filter=filter, smooth=smooth))
