"""Assignment 9: gradient rules. The task is in handout.md."""

from collections.abc import Sequence
from typing import Any

from tinyiree.ir import Builder, Operation, TensorType, Value


def gradients_of(op: Operation, g: Value, builder: Builder) -> Sequence[Value | None]:
    """`g` is the gradient of the op's result. Returns that of each operand, or None for none."""
    match op.name:
        case "stablehlo.add":
            return [g, g]
    raise NotImplementedError(f"write a rule for {op.name}")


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
