"""undilate-convolutions: spare a transposed convolution from multiplying the zeros that it adds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from tinyiree.ir import Builder, Module, Operation, TensorType, Value, remark, rewrite
from tinyiree.ir.remarks import counted
from tinyiree.ir.types import I32, kind
from tinyiree.passes.decompose.notation import Tensor, concatenate, total, where
from tinyiree.passes.layout import source
from tinyiree.passes.transpose_convolutions import transpose_convolution

# A few phases get a convolution each. More become the features of one, unless it has groups.
FEW_PHASES, MOST_PHASES = 4, 16


def undilate_convolutions(module: Module) -> Module:
    """Needs nothing. Leaves no input dilation on convolutions that step one pixel at a time.

    With a zero between any two pixels, the even outputs meet only the even taps of the kernel, and
    the odd outputs only the odd ones. Each such phase is a plain convolution with fewer taps.

    Before:  %y = convolution(%x, %k) {lhs_dilate = [2]}
    After:   %0 = convolution(%x, %k[0::2])
             %1 = convolution(%x, %k[1::2])
             %y = %0 and %1, interleaved
    """

    def rule(op: Operation, builder: Builder) -> Value | None:
        if op.name != "stablehlo.convolution" or not has_phases(op):
            return None
        return transpose_convolution(op, builder) or split_into_phases(op, builder)

    return rewrite(module, rule, repeat=True)


def has_phases(op: Operation) -> bool:
    steps = zip(op["lhs_dilation"], op["window_strides"], op["rhs_dilation"])
    return (
        1 < math.prod(op["lhs_dilation"]) <= (MOST_PHASES if is_grouped(op) else math.inf)
        and all(dilation == 1 or stride == gap == 1 for dilation, stride, gap in steps)
        and not any(op["window_reversal"])
        and all(value.size for value in (*op.operands, op.result))
        and op.result.dtype.itemsize >= 4
        and op.result.rank <= 6
    )


def is_grouped(op: Operation) -> bool:
    return op["feature_group_count"] * op["batch_group_count"] > 1


@dataclass(frozen=True)
class Phases:
    """Neighbouring phases along one axis that read the same pixels, and so share a convolution."""

    count: int
    first_tap: int  # of the last of them; that of each one before it is 1 higher
    taps: int
    corner: int  # the first pixel that they read


def phases_along(op: Operation, s: int, share: bool) -> list[Phases]:
    dilation, low, width = op["lhs_dilation"][s], op["padding"][s][0], op.operands[1].shape[s]
    found: list[Phases] = []
    for phase in range(dilation):
        first = (low - phase) % dilation
        new = Phases(
            1, first, len(range(first, width, dilation)), (phase + first - low) // dilation
        )
        if share and found and (found[-1].taps, found[-1].corner) == (new.taps, new.corner):
            new = replace(new, count=found.pop().count + 1)
        found.append(new)
    return found


def split_into_phases(op: Operation, builder: Builder) -> Value:
    """Works on NHWC and HWIO. Output `d * m + p` is output `m` of phase `p`, for a dilation `d`."""
    image, kernel = (Tensor(builder, value) for value in op.operands)
    dilations, (batch, *sizes, features) = op["lhs_dilation"], op.result.shape
    lengths = [-(-size // dilation) for size, dilation in zip(sizes, dilations)]

    # All phases read one padded copy of the input, each from a corner of its own.
    lows, highs = [], []
    for s, dilation in enumerate(dilations):
        low, high = op["padding"][s]
        if dilation > 1:
            last = (lengths[s] * dilation + kernel.shape[s] - 2 - low) // dilation
            low, high = low // dilation, last + 1 - image.shape[s + 1]
        lows.append(low)
        highs.append(high)
    padded = image.wrap(builder.pad(image.value, [0, *lows, 0], [0, *highs, 0]))
    plain = {**op.attributes, "lhs_dilation": [1] * len(sizes), "padding": [(0, 0)] * len(sizes)}

    def convolve(choice: Sequence[Phases]) -> Tensor:
        """Gives [N, H, W, phase of H, phase of W, C]."""
        counts, pixels = [phases.count for phases in choice], padded
        type = TensorType((batch, *lengths, math.prod(counts) * features), op.result.dtype)
        if not all(phases.taps for phases in choice):
            return image.wrap(builder.full([batch, *lengths, *counts, features], 0, type.dtype))
        for s, phases in enumerate(choice):
            if dilations[s] > 1:
                corner = phases.corner + lows[s]
                pixels = pixels.slice(s + 1, corner, corner + lengths[s] + phases.taps - 1)
        result = pixels.apply(op.name, taps_of(kernel, choice, dilations), type=type, **plain)
        return result.reshape(batch, *lengths, *counts, features)

    share = math.prod(dilations) > FEW_PHASES and not is_grouped(op)
    axes = [phases_along(op, s, share) for s in range(len(sizes))]
    pieces = [convolve(choice) for choice in product(*axes)]
    remark(
        op, f"{op.result} is now {counted(len(pieces), 'convolution')}, none of which meets a zero"
    )
    if share:
        for s, count in reversed(list(enumerate(map(len, axes)))):
            rows = (pieces[n : n + count] for n in range(0, len(pieces), count))
            pieces = [concatenate(row, 1 + len(sizes) + s) for row in rows]
    # Single phases are in order as they are, and are joined in one step.
    stacked = concatenate(pieces, len(sizes) + 1).reshape(batch, *lengths, *dilations, features)
    if may_hold_infinity(kernel.value):
        is_nan = meets_infinity(op, kernel).broadcast(stacked.shape)
        stacked = where(is_nan, math.nan, stacked)
    return builder.slice(interleave(stacked, dilations), [0] * image.rank, op.result.shape)


def taps_of(kernel: Tensor, choice: Sequence[Phases], dilations: Sequence[int]) -> Tensor:
    """The kernel for some phases: [H, W, I, O] becomes [taps, taps, I, phases * O]."""
    builder, count = kernel.builder, len(choice)
    for s, (phases, dilation) in reversed(list(enumerate(zip(choice, dilations)))):
        before, width, after = kernel.shape[:s], kernel.shape[s], kernel.shape[s + 1 :]
        if phases.count == 1:
            kernel = kernel.slice(s, phases.first_tap, width, dilation)
            kernel = kernel.reshape(*before, phases.taps, 1, *after)
            continue
        low, high = [0] * kernel.rank, [0] * kernel.rank
        low[s], high[s] = -phases.first_tap, phases.first_tap + phases.taps * dilation - width
        table = kernel.wrap(builder.pad(kernel.value, low, high))
        table = table.reshape(*before, phases.taps, dilation, *after)
        kernel = table.slice(s + 1, 0, phases.count).apply("reverse", dimensions=[s + 1])
    order = [*range(0, 2 * count, 2), 2 * count, *range(1, 2 * count, 2), 2 * count + 1]
    moved = kernel.wrap(builder.transpose(kernel.value, order))
    return moved.reshape(*moved.shape[: count + 1], math.prod(moved.shape[count + 1 :]))


def may_hold_infinity(kernel: Value) -> bool:
    weights = source(kernel).constant
    return kind(kernel.dtype) == "f" and (weights is None or not np.isfinite(weights).all())


def meets_infinity(op: Operation, kernel: Tensor) -> Tensor:
    """For each phase and feature, whether a zero would have met a tap that is not finite."""
    builder, dilations, features = kernel.builder, op["lhs_dilation"], kernel.shape[-1]
    count = len(dilations)
    by_tap = total((kernel * 0 != 0).astype(I32), [count])
    # Pad the taps so that they make a table, with a column for each phase, the last phase first.
    lows = [(-low - 1) % d for (low, _), d in zip(op["padding"], dilations)]
    rows = [-(-(low + width) // d) for low, width, d in zip(lows, kernel.shape, dilations)]
    highs = [n * d - low - width for n, d, low, width in zip(rows, dilations, lows, kernel.shape)]
    table = by_tap.wrap(builder.pad(by_tap.value, [*lows, 0], [*highs, 0]))
    table = table.reshape(*(size for pair in zip(rows, dilations) for size in pair), features)
    own = total(table, range(0, 2 * count, 2)).apply("reverse", dimensions=range(count))
    return total(by_tap, range(count)) > own


def interleave(stacked: Tensor, dilations: tuple[int, ...]) -> Value:
    """From [N, H, W, phase of H, phase of W, C] to [N, H * dilation, W * dilation, C]."""
    builder, count = stacked.builder, len(dilations)
    order = [0, *(d for s in range(count) for d in (s + 1, s + 1 + count)), 2 * count + 1]
    sizes = [length * dilation for length, dilation in zip(stacked.shape[1:], dilations)]
    shape = [stacked.shape[0], *sizes, stacked.shape[-1]]
    return builder.reshape(builder.transpose(stacked.value, order), shape)
