"""winograd: compute 2x2 results of a 3x3 convolution with 16 multiplications in place of 36.

In one dimension, four pixels d and three weights g give two results from four products:

    m0 = (d0 - d2) g0                       y0 = m0 + m1 + m2
    m1 = (d1 + d2) (g0 + g1 + g2) / 2       y1 = m1 - m2 - m3
    m2 = (d1 - d2) (g1 - g0 - g2) / 2
    m3 = (d1 - d3) g2

In two, each step is made along both. The products are summed over the channels, so they are 16
matmuls, beside which the additions are cheap. Larger blocks save more, but their results depend on
pixels outside their windows, and lose digits.
"""

import numpy as np

from tinyiree.ir import Builder, Module, Operation, TensorType, Value, remark, rewrite
from tinyiree.ir.queries import only_adds_border
from tinyiree.ir.types import F32, I32
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.moving_views import computed, is_rearranged_constant
from tinyiree.passes.narrow_weights import is_widened
from tinyiree.passes.pad_convolutions import is_unpadded
from tinyiree.passes.transpose_convolutions import layouts
from tinyiree.target import current

FIRST, SIGNS, SECOND = (0, 1, 1, 1), (-1, 1, -1, -1), (2, 2, 2, 3)  # d[FIRST] + SIGNS * d[SECOND]
WEIGHTS = np.array([[2, 0, 0], [1, 1, 1], [-1, 1, -1], [0, 0, 2]], F32) / 2

FEWEST_BLOCKS = 32  # the weights grow by 16/9, and fewer could not keep up with fetching them
# The pixels and the products take four times the memory. Each must be used in so many products.
FEWEST_CHANNELS, CACHED_BYTES = 64, 8 * 2**20  # past the caches, it takes twice the channels


def winograd(module: Module) -> Module:
    """Works on plain 3x3 convolutions of f32 that are unpadded and NHWC, and have many channels.

    Before:  %y = convolution(%x, %k) : (1x58x58x64, 3x3x64x64) -> 1x56x56x64
    After:   %0 = sums of pixels of %x : 16x784x64
             %1 = sums of weights of %k : 16x64x64
             %2 = einsum "mbc,mco->mbo" %0, %1
             %y = sums of %2
    """
    return module if current().is_gpu else rewrite(module, transform_convolution)


def transform_convolution(op: Operation, builder: Builder) -> Value | None:
    if op.name != "stablehlo.convolution" or not is_plain(op):
        return None
    if reason := reason_not_to(op):
        remark(op, f"{op.result} stays a direct convolution: {reason}")
        return None
    remark(op, f"{op.result} is now 16 matmuls, with 4/9 of the multiplications")
    (image, kernel), (batch, height, width, features) = op.operands, op.result.shape
    blocks = batch, -(-height // 2), -(-width // 2)
    pixels = sums_of_pixels(Tensor(builder, made_even(builder, image)), blocks)
    products = pixels.reshape(16, int(np.prod(blocks)), image.shape[3]).apply(
        "einsum", sums_of_weights(Tensor(builder, kernel)), einsum_config="mbc,mco->mbo"
    )
    results = sums_of_products(products.reshape(4, 4, *blocks, features))
    return builder.slice(results.value, [0] * 4, op.result.shape)


def is_plain(op: Operation) -> bool:
    steps = *op["window_strides"], *op["rhs_dilation"]
    return (
        op.operands[1].shape[:-2] == (3, 3)
        and {value.dtype for value in (*op.operands, op.result)} == {F32}
        and {*steps, op["feature_group_count"], op["batch_group_count"]} == {1}
        and is_unpadded(op)
        and all(order == sorted(order) for order in layouts(op))
    )


def reason_not_to(op: Operation) -> str | None:
    (batch, height, width, features), channels = op.result.shape, op.operands[0].shape[3]
    blocks = batch * -(-height // 2) * -(-width // 2)
    if blocks < FEWEST_BLOCKS or min(height, width) < 4:
        return "its image is too small"
    is_cached = 16 * blocks * (channels + features) * F32.itemsize <= CACHED_BYTES
    if min(channels, features) < FEWEST_CHANNELS * (1 if is_cached else 2):
        return "it has too few channels to pay for the sums"
    return "its weights are narrow" if is_widened(op.operands[1]) else None


def made_even(builder: Builder, image: Value) -> Value:
    """A last row or column, if one is missing. It joins any padding that is there."""
    extra = [0, image.shape[1] % 2, image.shape[2] % 2, 0]
    if any(extra) and (pad := image.producer) and only_adds_border(pad):
        high = np.add(pad["edge_padding_high"], extra).tolist()
        return builder.pad(pad.operands[0], pad["edge_padding_low"], high, filler=pad.operands[1])
    return builder.pad(image, [0] * 4, extra)


def sums_of_pixels(image: Tensor, blocks: tuple[int, int, int]) -> Tensor:
    """Of shape (4, 4, *blocks, channels)."""
    builder, shape = image.builder, (*blocks, image.shape[3])
    windows = image.apply(
        "tinyiree.windows", window_dimensions=[1, 4, 4, 1], window_strides=[1, 2, 2, 1]
    ).reshape(*shape, 4, 4)

    def pixels(rows: tuple[int, ...], columns: tuple[int, ...]) -> Tensor:
        places = np.array([[(row, column) for column in columns] for row in rows], I32)
        return windows.apply(
            "gather",
            image.wrap(builder.constant(places)),
            offset_dims=[2, 3, 4, 5],
            collapsed_slice_dims=[4, 5],
            start_index_map=[4, 5],
            index_vector_dim=2,
            slice_sizes=[*shape, 1, 1],
        )

    signs = image.wrap(builder.constant(np.array(SIGNS, F32)))
    down, across = (signs.broadcast((4, 4, *shape), [axis]) for axis in (0, 1))
    upper, lower = (pixels(rows, FIRST) + across * pixels(rows, SECOND) for rows in (FIRST, SECOND))
    return upper + down * lower


def sums_of_weights(kernel: Tensor) -> Tensor:
    """Of shape (16, channels, features)."""
    taps, both = kernel.reshape(9, *kernel.shape[2:]), np.kron(WEIGHTS, WEIGHTS)
    if is_rearranged_constant(kernel.value):
        return kernel.wrap(kernel.builder.constant(np.tensordot(both, computed(taps.value), 1)))
    type = TensorType((16, *kernel.shape[2:]), F32)
    matrix = kernel.wrap(kernel.builder.constant(both))
    return matrix.apply("einsum", taps, type=type, einsum_config="mt,tco->mco")


def sums_of_products(products: Tensor) -> Tensor:
    """Result i of a block is m[i] + sign[i] * (m[i + 1] + m[i + 2]), down and across."""
    builder, (_, _, batch, rows, columns, features) = products.builder, products.shape
    signs = products.wrap(builder.constant(np.array([1, -1], F32)))
    down, across = (signs.broadcast((batch, rows, 2, columns, 2, features), [d]) for d in (2, 4))

    def terms(i: int, j: int) -> Tensor:
        corner = products.slice(0, i, i + 2).slice(1, j, j + 2)
        return corner.apply("transpose", permutation=[2, 3, 0, 4, 1, 5])

    first, second, third = (terms(i, 0) + across * (terms(i, 1) + terms(i, 2)) for i in range(3))
    return (first + down * (second + third)).reshape(batch, 2 * rows, 2 * columns, features)
