"""Matrix products, convolutions with their two gradients, and attention.

A kernel is laid out as (output feature, input feature of its group, *window). Products of 16-bit
floats come back in f32, so that the caller can add a bias and then round once.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tinyiree.frontends.arrays.arithmetic import product_type, widened_type
from tinyiree.frontends.arrays.reductions import reduce
from tinyiree.frontends.arrays.shapes import flip, split_axis
from tinyiree.frontends.arrays.windows import Window
from tinyiree.ir import TensorType
from tinyiree.passes.decompose.notation import Tensor, exp, log, where


def matmul(x: Tensor, y: Tensor, dtype: np.dtype | None = None) -> Tensor:
    """Multiplies the matrices in the last two axes. The other axes broadcast."""
    batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    x = x.broadcast(batch + x.shape[-2:])
    y = y if y.rank == 2 else y.broadcast(batch + y.shape[-2:])
    return x.apply(
        "dot_general",
        y,
        type=TensorType((*x.shape[:-1], y.shape[-1]), dtype or widened_type(x.dtype)),
        lhs_batching_dimensions=range(y.rank - 2),
        rhs_batching_dimensions=range(y.rank - 2),
        lhs_contracting_dimensions=[x.rank - 1],
        rhs_contracting_dimensions=[y.rank - 2],
    )


def _convolution(
    x: Tensor,
    kernel: Tensor,
    shape: Sequence[int],
    swapped: bool = False,
    dtype: np.dtype | None = None,
    **rest: Any,
) -> Tensor:
    """With `swapped`, the first two axes of all three tensors trade their roles."""
    first, second = (1, 0) if swapped else (0, 1)
    space = range(2, x.rank)
    return x.apply(
        "convolution",
        kernel,
        type=TensorType(tuple(shape), dtype or widened_type(x.dtype)),
        input_batch_dimension=first,
        input_feature_dimension=second,
        input_spatial_dimensions=space,
        kernel_output_feature_dimension=first,
        kernel_input_feature_dimension=second,
        kernel_spatial_dimensions=space,
        output_batch_dimension=first,
        output_feature_dimension=second,
        output_spatial_dimensions=space,
        **rest,
    )


def convolve(
    x: Tensor, kernel: Tensor, window: Window, groups: int, dtype: np.dtype | None = None
) -> Tensor:
    return _convolution(
        x,
        kernel,
        [x.shape[0], kernel.shape[0], *window.places(x.shape)],
        dtype=dtype,
        window_strides=window.strides,
        padding=window.padding,
        rhs_dilation=window.dilations,
        feature_group_count=groups,
    )


def convolve_features_last(
    x: Tensor,
    kernel: Tensor,
    window: Window,
    groups: int = 1,
    outputs: int = 0,
    spread: Sequence[int] = (),
) -> Tensor:
    """For images that are (batch, *space, feature). Narrow integers are summed in i32.

    The kernel has its output features on its first axis or, if `outputs` says so, on its last.
    `spread` sets the image's elements that far apart.
    """
    space, last, spread = range(1, x.rank - 1), x.rank - 1, spread or [1] * window.rank
    sizes = [(size - 1) * step + 1 for size, step in zip(x.shape[1:], spread)]
    places = window.places(sizes)
    return x.apply(
        "convolution",
        kernel,
        type=TensorType((x.shape[0], *places, kernel.shape[outputs]), product_type(x.dtype)),
        input_batch_dimension=0,
        input_feature_dimension=last,
        input_spatial_dimensions=space,
        kernel_output_feature_dimension=outputs,
        kernel_input_feature_dimension=last - outputs,
        kernel_spatial_dimensions=space,
        output_batch_dimension=0,
        output_feature_dimension=last,
        output_spatial_dimensions=space,
        window_strides=window.strides,
        padding=window.padding,
        lhs_dilation=spread,
        rhs_dilation=window.dilations,
        feature_group_count=groups,
    )


def convolve_transposed(
    y: Tensor, kernel: Tensor, window: Window, groups: int, shape: Sequence[int]
) -> Tensor:
    """The gradient of `convolve` for an input of this shape, given the gradient y of its result."""
    outputs, inputs = kernel.shape[:2]
    by_group = split_axis(kernel, 0, [groups, outputs // groups]).swap_axes(1, 2)
    swapped = split_axis(by_group, 0, [groups * inputs], replaced=2)
    return _convolution(
        y,
        flip(swapped, range(2, kernel.rank)),
        shape,
        padding=window.fitted(shape, y.shape).backward_padding,
        lhs_dilation=window.strides,
        rhs_dilation=window.dilations,
        feature_group_count=groups,
    )


def kernel_gradient(x: Tensor, y: Tensor, window: Window, groups: int) -> Tensor:
    """The gradient of `convolve` for its kernel: y slides over x, and the batch is summed over."""
    sliding = replace(window, sizes=y.shape[2:], strides=window.dilations, dilations=window.strides)
    return _convolution(
        x,
        y,
        [y.shape[1], x.shape[1] // groups, *window.sizes],
        swapped=True,
        window_strides=sliding.strides,
        padding=sliding.fitted(x.shape, window.sizes).padding,
        rhs_dilation=sliding.dilations,
        batch_group_count=groups,
    )


def attention_weights(scores: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    """The softmax of `scores + mask`, and the logarithm of its divisor.

    A row that is masked out altogether gets zeros, where a plain softmax would give NaN.
    """
    scores = scores if mask is None else scores + mask
    top = reduce("max", scores, [-1], keep=True)
    top = top if mask is None else where(top == -math.inf, 0, top)
    powers = exp(scores - top)
    total = reduce("sum", powers, [-1], keep=True)
    total = total if mask is None else where(total == 0, 1, total)
    return powers / total, top + log(total)
