"""Pooling, and how TFLite places a window on an image."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tinyiree.errors import Error
from tinyiree.frontends.arrays.arithmetic import clip
from tinyiree.frontends.arrays.checks import require
from tinyiree.frontends.arrays.known import positions
from tinyiree.frontends.arrays.pooling import pool
from tinyiree.frontends.arrays.windows import Window
from tinyiree.frontends.tflite.ops.table import FLOAT, QUANTIZED, QUANTIZED_16, Call, Operand, rule
from tinyiree.frontends.tflite.quantization import activate, bounds, limits_of
from tinyiree.ir.types import I32
from tinyiree.passes.decompose.notation import Tensor, sqrt, where
from tinyiree.passes.quantized.arithmetic import numbers

SAME, VALID = range(2)


def window_of(
    options: Mapping[str, Any],
    image: Sequence[int],
    sizes: Sequence[int],
    dilations: Sequence[int] = (1, 1),
) -> Window:
    """SAME pads so that a stride of 1 keeps the image's size, with any odd element at the end."""
    strides = options["stride_h"], options["stride_w"]
    message = f"the window {sizes}, the strides {strides} and the dilations {dilations}"
    require(min(*sizes, *strides, *dilations) > 0, f"{message} must be positive")
    require(options["padding"] in (SAME, VALID), f"there is no padding number {options['padding']}")
    spans = Window(sizes, strides, [], dilations).spans
    lacking = [
        max(0, span - 1 - (size - 1) % stride) for size, span, stride in zip(image, spans, strides)
    ]
    padding = [(x // 2, x - x // 2) if options["padding"] == SAME else (0, 0) for x in lacking]
    if options["padding"] == VALID and any(size < span - 1 for size, span in zip(image, spans)):
        raise Error(f"its window spans {spans}, but its image is only {list(image)}")
    return Window(sizes, strides, padding, dilations)


def over_features(window: Window) -> Window:
    """The same window, on an image whose last axis holds features."""
    sizes, strides, dilations = ([*x, 1] for x in (window.sizes, window.strides, window.dilations))
    return Window(sizes, strides, [*window.padding, (0, 0)], dilations)


def _window(call: Call, x: Tensor) -> Window:
    require(x.rank == 4, "its input must have rank 4")
    options = call.options("Pool2D")
    sizes = options["filter_height"], options["filter_width"]
    return over_features(window_of(options, x.shape[1:3], sizes))


def _sum_and_count(call: Call, x: Tensor) -> tuple[Tensor, Tensor]:
    """Padding does not count."""
    window = _window(call, x)
    total, counts = pool("sum", x, window), []
    for axis in range(2):
        starts = positions(total.shape[axis + 1]) * window.strides[axis] - window.padding[axis][0]
        counts.append(np.minimum(starts + window.sizes[axis], x.shape[axis + 1]) - starts.clip(0))
    return total, numbers(total, counts[0][:, None, None]) * numbers(total, counts[1][:, None])


def _activate(call: Call, x: Tensor) -> Tensor:
    """A quantized result is on the scale of the input."""
    activation = call.options("Pool2D")["fused_activation_function"]
    if call.result.quantization and activation:
        return clip(x, *bounds(call.result, limits_of(activation)))
    return activate(x, activation)


@rule("MAX_POOL_2D", FLOAT, QUANTIZED, QUANTIZED_16)
def max_pool(call: Call, x: Operand) -> Tensor:
    return _activate(call, pool("max", x, _window(call, x)))


@rule("AVERAGE_POOL_2D", FLOAT)
def average_pool(call: Call, x: Operand) -> Tensor:
    total, count = _sum_and_count(call, x)
    return _activate(call, total / count)


@rule("AVERAGE_POOL_2D", QUANTIZED, QUANTIZED_16)
def quantized_average_pool(call: Call, x: Operand) -> Tensor:
    total, count = _sum_and_count(call, x.astype(I32))
    nearest = where(total > 0, total + count / 2, total - count / 2) / count
    return _activate(call, nearest.astype(x.dtype))


@rule("L2_POOL_2D", FLOAT)
def l2_pool(call: Call, x: Operand) -> Tensor:
    total, count = _sum_and_count(call, x * x)
    return _activate(call, sqrt(total / count))
