"""Assignment 10: a quantized convolution."""

import math

import numpy as np

from tinyiree.ir import TensorType, rewrite

I32 = np.dtype(np.int32)


def lower_convolutions(module):
    return rewrite(module, lower_convolution)


def lower_convolution(op, builder):
    if op.name != "stablehlo.convolution":
        return None
    x, w, y = numbers = [value.type.quantization for value in (*op.operands, op.result)]
    if not all(numbers):
        return None
    image, kernel = (
        builder.op("bitcast_convert", value, type=TensorType(value.shape, value.dtype))
        for value in op.operands
    )
    image_zero, kernel_zero, shape = x.zero_points[0], w.zero_points[0], op.result.shape

    (top, bottom), (left, right) = op["padding"]
    filler = builder.full((), image_zero, image.dtype)
    image = builder.pad(image, [0, top, left, 0], [0, bottom, right, 0], filler=filler)

    def convolve(image, kernel):
        attributes = dict(op.attributes, padding=[(0, 0), (0, 0)])
        return builder.op("convolution", image, kernel, type=TensorType(shape, I32), **attributes)

    # Σ (x - zx)(w - zw) = Σ x w - zw Σ x - zx Σ w + terms zx zw
    sums = convolve(image, kernel)
    image_sums = convolve(image, builder.like(kernel, 1))
    kernel_sums = convolve(builder.like(image, 1), kernel)
    sums = builder.op("subtract", sums, builder.op("multiply", image_sums, kernel_zero))
    sums = builder.op("subtract", sums, builder.op("multiply", kernel_sums, image_zero))
    sums = builder.op("add", sums, math.prod(kernel.shape[:3]) * image_zero * kernel_zero)

    ratios = np.broadcast_to(x.scales[0] * np.array(w.scales) / y.scales[0], shape[3])
    shifts = builder.broadcast(builder.constant(-np.log2(ratios).astype(I32)), shape, [3])
    sums = builder.op("add", sums, builder.op("shift_left", y.zero_points[0], shifts))
    rounded = shift_to_even(builder, sums, shifts)
    clamped = builder.op("minimum", builder.op("maximum", rounded, y.bounds[0]), y.bounds[1])
    narrow = builder.convert(clamped, op.result.dtype)
    return builder.op("bitcast_convert", narrow, type=op.result.type)


def shift_to_even(builder, x, shifts):
    """Adds just under a half, and the rest of the half if the quotient is odd."""
    half = builder.op("shift_left", 1, builder.op("subtract", shifts, 1))
    is_odd = builder.op("and", builder.op("shift_right_arithmetic", x, shifts), 1)
    nudge = builder.op("add", builder.op("subtract", half, 1), is_odd)
    return builder.op("shift_right_arithmetic", builder.op("add", x, nudge), shifts)
