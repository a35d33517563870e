"""Ops that slide a window over an image, and the attributes that convolutions share with them."""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tinyiree.frontends.arrays.checks import refuse_if, require
from tinyiree.frontends.arrays.indexing import write
from tinyiree.frontends.arrays.pooling import divisors, max_positions, pool
from tinyiree.frontends.arrays.reductions import mean, norm, reduce
from tinyiree.frontends.arrays.shapes import flatten, full, pad
from tinyiree.frontends.arrays.windows import Window
from tinyiree.frontends.onnx.ops.table import Call, choose, integers_of, rule
from tinyiree.ir.types import I64
from tinyiree.passes.decompose.notation import Tensor, iota

Sizes = Sequence[int]
MOST_DIVISORS = 2**26  # the import works them out, so a bad file could fill the memory
AUTO_PADS = {"NOTSET": False, "": False, "VALID": False, "SAME_UPPER": True, "SAME_LOWER": True}


def window_of(
    space: Sizes,
    kernel_shape: Sizes,
    strides: Sizes = (),
    dilations: Sizes = (),
    pads: Sizes = (),
    auto_pad: str = "NOTSET",
) -> Window:
    rank = len(space)
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    pads = pads or [0] * 2 * rank
    lengths = {len(kernel_shape), len(strides), len(dilations), len(pads) / 2}
    require(lengths == {rank}, f"the window does not fit an image of rank {rank}")
    require(min(*kernel_shape, *strides, *dilations) > 0, "a window's sizes must be positive")
    window = Window(kernel_shape, strides, list(zip(pads, pads[rank:])), dilations)
    if not choose(AUTO_PADS, auto_pad, "auto_pad"):
        return replace(window, padding=[(0, 0)] * rank) if auto_pad == "VALID" else window
    places = [-(-size // stride) for size, stride in zip(space, strides)]
    totals = [max(sum(edges), 0) for edges in window.fitted(space, places).padding]
    return replace(window, padding=[halves(total, auto_pad) for total in totals])


def halves(total: int, auto_pad: str) -> tuple[int, int]:
    """The padding before and after. SAME_UPPER puts an odd one at the end."""
    less, more = total // 2, total - total // 2
    return (less, more) if auto_pad == "SAME_UPPER" else (more, less)


def covered(x: Tensor, window: Window, counts: Sizes) -> list[Tensor]:
    """For each axis of a padded image, the place of each (element of the window, window)."""
    shape = [*window.sizes, *counts]
    return [
        iota(x.builder, shape, axis) * dilation
        + iota(x.builder, shape, window.rank + axis) * stride
        for axis, (dilation, stride) in enumerate(zip(window.dilations, window.strides))
    ]


def _windows(x: Tensor, ceil_mode: int = 0, **layout: Any) -> tuple[Window, Window]:
    """The window as the file gives it, and with the padding that a count rounded up needs."""
    window, places = window_of(x.shape[2:], **layout), []
    axes = zip(x.shape[2:], window.padding, window.spans, window.strides)
    for size, (low, high), span, stride in axes:
        last = -((span - size - low - high) // stride)
        places.append(last + (last * stride < size + low))  # no window starts in the padding
    return window, window.fitted(x.shape, places) if ceil_mode else window


@rule("MaxPool")
def max_pool(call: Call, x: Tensor, storage_order: int = 0, **layout: Any) -> list[Tensor]:
    """The second result counts through all of x, with `storage_order` column by column."""
    _, window = _windows(x, **layout)
    y = pool("max", x, window)
    if not any(call.node.outputs[1:]):
        return [y]
    place, space = max_positions(x, window), x.shape[2:]
    if storage_order:
        rest, place = place, place.like(0)
        for size in reversed(space):
            rest, place = rest // size, place * size + rest % size
    image = iota(call.builder, [math.prod(x.shape[:2])], 0, I64).reshape(*x.shape[:2])
    return [y, place + (image * math.prod(space)).broadcast(y.shape, [0, 1])]


@rule("AveragePool", widens=True)
def average_pool(call: Call, x: Tensor, count_include_pad: int = 0, **layout: Any) -> Tensor:
    """What a count rounded up adds past the padding is left out, as in PyTorch and ONNX Runtime.

    The standard's reference counts it. With dilations, which PyTorch lacks, neither is sure.
    """
    given, window = _windows(x, **layout)
    overhangs = any(new > old for new, old in zip(window.padding, given.padding))
    refuse_if(
        count_include_pad and overhangs and max(window.dilations) > 1,
        "counting the padding of a dilated window that ends past it",
    )
    sums = pool("sum", x, window)
    largest = max(math.prod(sums.shape[2:]), *map(operator.mul, sums.shape[2:], window.sizes))
    refuse_if(largest > MOST_DIVISORS, "counting the elements of so many windows")
    return sums / divisors(sums, given, x.shape, bool(count_include_pad))


@rule("LpPool", widens=True)
def norm_pool(call: Call, x: Tensor, p: int, **layout: Any) -> Tensor:
    return pool("sum", abs(x) ** p, _windows(x, **layout)[1]) ** (1 / p)


@rule("GlobalAveragePool", widens=True)
def global_average(call: Call, x: Tensor) -> Tensor:
    return mean(x, range(2, x.rank), keep=True)


@rule("GlobalMaxPool")
def global_max(call: Call, x: Tensor) -> Tensor:
    return reduce("max", x, range(2, x.rank), keep=True)


@rule("GlobalLpPool", widens=True)
def global_norm(call: Call, x: Tensor, p: int) -> Tensor:
    return norm(x, p, range(2, x.rank)).reshape(*x.shape[:2], *[1] * (x.rank - 2))


@rule("MaxUnpool")
def max_unpool(
    call: Call, x: Tensor, places: Tensor, shape: Tensor | None = None, **layout: Any
) -> Tensor:
    if shape is None:
        sizes = [*x.shape[:2], *window_of(x.shape[2:], **layout).reached(x.shape)]
    else:
        sizes = integers_of(shape, "the shape")
    zeros = full(call.builder, [math.prod(sizes)], 0, x.dtype)
    return write(zeros, {0: flatten(places)}, flatten(x)).reshape(*sizes)


@rule("Col2Im", widens=True)
def add_up_windows(call: Call, x: Tensor, image: Tensor, block: Tensor, **layout: Any) -> Tensor:
    """x holds (batch, feature and place in the window, window). Where windows overlap, they add."""
    space = integers_of(image, "the image's shape")
    window = window_of(space, integers_of(block, "the block's shape"), **layout)
    padded = [size + sum(edges) for size, edges in zip(space, window.padding)]
    counts = window.places(space)
    x = x.reshape(x.shape[0], x.shape[1] // math.prod(window.sizes), *window.sizes, *counts)
    zeros = full(call.builder, [*x.shape[:2], *padded], 0, x.dtype)
    places = dict(enumerate(covered(x, window, counts), 2))
    sums = write(zeros, places, x, Tensor.__add__)
    return pad(sums, [(-low, -high) for low, high in window.padding])
