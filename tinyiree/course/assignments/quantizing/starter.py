"""Assignment 10: a quantized convolution. The task is in handout.md."""

from tinyiree.ir import Builder, Module, Operation, TensorType, Value, rewrite


def lower_convolutions(module: Module) -> Module:
    """Leaves no convolution on quantized types."""
    return rewrite(module, lower_convolution)


def lower_convolution(op: Operation, builder: Builder) -> Value | None:
    """Returns the value that replaces the result of `op`, or None to keep `op` as it is."""
    if op.name != "stablehlo.convolution":
        return None
    if not all(value.tensor.quantization for value in (*op.operands, op.result)):
        return None
    raise NotImplementedError("convolve the stored integers, and scale the sums")


def stored(builder: Builder, x: Value) -> Value:
    """The integers that a quantized tensor holds. It costs nothing."""
    return builder.op("bitcast_convert", x, type=TensorType(x.shape, x.dtype))


def as_result(builder: Builder, integers: Value, op: Operation) -> Value:
    """The other way: bytes as the quantized result of `op`."""
    return builder.op("bitcast_convert", integers, type=op.result.type)
