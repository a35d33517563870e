"""Assignment 9: gradient rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinyiree.ir import Builder, TensorType, Value


def gradients_of(op, g, builder):
    x, y = op.operands[0], op.operands[-1]
    match op.name.removeprefix("stablehlo."):
        case "add":
            return [g, g]
        case "subtract":
            return [g, builder.op("negate", g)]
        case "multiply":
            return [builder.op("multiply", g, y), builder.op("multiply", g, x)]
        case "divide":
            of_x = builder.op("divide", g, y)
            return [of_x, builder.op("negate", builder.op("multiply", of_x, op.result))]
        case "exponential":
            return [builder.op("multiply", g, op.result)]
        case "tanh":
            square = builder.op("multiply", op.result, op.result)
            return [builder.op("multiply", g, builder.op("subtract", 1, square))]
        case "maximum":
            wins, zero = builder.op("compare", x, y, comparison_direction="GE"), builder.like(g, 0)
            return [builder.op("select", wins, g, zero), builder.op("select", wins, zero, g)]
        case "reshape":
            return [builder.reshape(g, x.shape)]
        case "transpose":
            return [builder.transpose(g, np.argsort(op["permutation"]))]
        case "reduce":
            kept = [d for d in range(x.rank) if d not in op["dimensions"]]
            return [builder.broadcast(g, x.shape, kept), None]
        case "broadcast_in_dim":
            return [of_broadcast(builder, g, x, op["broadcast_dimensions"])]
        case "slice":
            low, steps = np.array(op["start_indices"]), np.array(op["strides"])
            high = np.array(x.shape) - low - ((np.array(g.shape) - 1) * steps + 1)
            return [builder.pad(g, low, high, steps - 1)]
        case "pad":
            limits = np.subtract(g.shape, op["edge_padding_high"])
            cut = {"start_indices": op["edge_padding_low"], "limit_indices": limits}
            return [builder.op("slice", g, strides=np.add(op["interior_padding"], 1), **cut), None]
        case "dot_general":
            left, right, output = letters(op)
            return [
                builder.op("einsum", g, y, einsum_config=f"{output},{right}->{left}"),
                builder.op("einsum", x, g, einsum_config=f"{left},{output}->{right}"),
            ]
        case "convolution":
            return [of_image(op, g, builder), of_kernel(op, g, builder)]
    raise NotImplementedError(op.name)


def of_broadcast(builder, g, x, places):
    kept = [place for place, size in zip(places, x.shape) if size == g.shape[place]]
    summed = total(builder, g, [d for d in range(g.rank) if d not in kept])
    ordered = builder.transpose(summed, [sorted(kept).index(place) for place in kept])
    return builder.reshape(ordered, x.shape)


def letters(op):
    x, y = op.operands
    left, right = list("abcdef"[: x.rank]), list("uvwxyz"[: y.rank])
    for role in "batching", "contracting":
        for d, e in zip(op[f"lhs_{role}_dimensions"], op[f"rhs_{role}_dimensions"]):
            right[e] = left[d]
    batch = [left[d] for d in op["lhs_batching_dimensions"]]
    free = [each for each in left + right if (each in left) != (each in right)]
    return "".join(left), "".join(right), "".join(batch + free)


def geometry(op):
    """For the height and then the width: sizes, the low padding, and the span of the gradient."""
    image, kernel = op.operands
    for s in range(2):
        span = (op.result.shape[1 + s] - 1) * op["window_strides"][s] + 1
        yield image.shape[1 + s], kernel.shape[s], op["padding"][s][0], span


def of_image(op, g, builder):
    flipped = builder.op("reverse", op.operands[1], dimensions=[0, 1])
    swapped = builder.transpose(flipped, [0, 1, 3, 2])
    padding = [(taps - 1 - low, size + low - span) for size, taps, low, span in geometry(op)]
    return convolve(builder, g, swapped, padding=padding, lhs_dilation=op["window_strides"])


def of_kernel(op, g, builder):
    image = builder.transpose(op.operands[0], [3, 1, 2, 0])
    window = builder.transpose(g, [1, 2, 0, 3])
    padding = [(low, span + taps - 1 - size - low) for size, taps, low, span in geometry(op)]
    sums = convolve(builder, image, window, padding=padding, rhs_dilation=op["window_strides"])
    return builder.transpose(sums, [1, 2, 0, 3])


def total(builder: Builder, x: Value, dimensions: Sequence[int]) -> Value:
    """The sum along some dimensions, which the result no longer has."""
    scalar = TensorType((), x.dtype)
    add = builder.region([scalar, scalar], lambda inner, a, b: inner.op("add", a, b))
    zero = builder.full((), 0, x.dtype)
    return builder.op("reduce", x, zero, regions=[add], dimensions=dimensions)


def convolve(builder: Builder, image: Value, kernel: Value, **settings: Any) -> Value:
    """An image of (batch, height, width, features) and a kernel of (height, width, in, out)."""
    layout: dict[str, Any] = {
        "input_batch_dimension": 0,
        "input_spatial_dimensions": [1, 2],
        "input_feature_dimension": 3,
        "kernel_spatial_dimensions": [0, 1],
        "kernel_input_feature_dimension": 2,
        "kernel_output_feature_dimension": 3,
        "output_batch_dimension": 0,
        "output_spatial_dimensions": [1, 2],
        "output_feature_dimension": 3,
    }
    return builder.op("convolution", image, kernel, **layout, **settings)
