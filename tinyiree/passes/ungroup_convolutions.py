"""ungroup-convolutions: make a convolution's groups an ordinary dimension of an einsum."""

from string import ascii_uppercase

from tinyiree.ir import Builder, Module, Operation, TensorType, Value, remark, rewrite
from tinyiree.ir.remarks import counted
from tinyiree.passes.pad_convolutions import is_unpadded
from tinyiree.passes.transpose_convolutions import layouts

MOST_SPATIAL_DIMENSIONS = 4


def ungroup_convolutions(module: Module) -> Module:
    """Works on convolutions that are unpadded and NHWC, and leaves none of those.

    Groups are independent, like the batch of a batched matmul. Feature groups share out the input's
    features, and batch groups its batch. An ordinary convolution is the case of a single group.

    Before:  %y = convolution(%x, %k) {feature_group_count = 4} : (1x6x6x8, 3x3x2x12) -> 1x4x4x12
    After:   %0 = windows %x : 1x4x4x4x2x3x3            (n, A, B, g, c, C, D; a view, not a copy)
             %1 = reshape %k : 3x3x2x4x3
             %2 = einsum "nABgcCD,CDcgo->nABgo" %0, %1
             %y = reshape %2 : 1x4x4x12
    """
    return rewrite(module, ungroup_convolution)


def ungroup_convolution(op: Operation, builder: Builder) -> Value | None:
    if op.name != "stablehlo.convolution":
        return None
    (image, kernel), spatial = op.operands, op.result.rank - 2
    if not is_unpadded(op) or any(order != sorted(order) for order in layouts(op)):
        remark(op, f"{op.result} is left to the general lowering: it is padded, or is not NHWC")
        return None
    if 0 in (image.size, kernel.size, op.result.size) or spatial > MOST_SPATIAL_DIMENSIONS:
        return None

    groups = op["feature_group_count"] * op["batch_group_count"]  # one of the two is 1
    batch, *positions, features = op.result.shape
    *window, channels, _ = kernel.shape
    at, tap = ascii_uppercase[:spatial], ascii_uppercase[spatial : 2 * spatial]

    patches = builder.op(
        "tinyiree.windows",
        image,
        window_dimensions=[1, *window, 1],
        window_strides=[1, *op["window_strides"], 1],
        window_dilations=[1, *op["rhs_dilation"], 1],
    )
    if op["batch_group_count"] > 1:
        left, shape = f"gn{at}c{tap}", [groups, batch, *positions, channels, *window]
    else:
        left, shape = f"n{at}gc{tap}", [batch, *positions, groups, channels, *window]
    product = builder.op(
        "einsum",
        builder.reshape(patches, shape),
        builder.reshape(kernel, [*window, channels, groups, features // groups]),
        type=TensorType((batch, *positions, groups, features // groups), op.result.dtype),
        einsum_config=f"{left},{tap}cgo->n{at}go",
    )
    sizes = f"{counted(groups, 'group')} of {counted(channels, 'channel')}"
    remark(op, f"{op.result} is now an einsum over {sizes}")
    return builder.reshape(product, op.result.shape)
