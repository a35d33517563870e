"""Ops that are special cases of core ops, or short recipes made of them."""

import math
from collections.abc import Sequence

from tinyiree.ir import Builder, Operation, Value
from tinyiree.ir.types import I32
from tinyiree.passes.decompose.notation import Tensor, sqrt, total
from tinyiree.passes.decompose.registry import decomposes, operands


@decomposes("if")
def if_to_case(op: Operation, builder: Builder) -> Sequence[Value]:
    if_true, if_false = op.regions
    return builder.ops("case", builder.convert(op.operands[0], I32), regions=[if_false, if_true])


@decomposes("broadcast")
def broadcast(op: Operation, builder: Builder) -> Value:
    return Tensor(builder, op.operands[0]).broadcast(op.result.shape).value


@decomposes("get_dimension_size")
def get_dimension_size(op: Operation, builder: Builder) -> Value:
    return builder.full((), op.operands[0].shape[op["dimension"]], op.result.dtype)


@decomposes("dot")
def dot(op: Operation, builder: Builder) -> Value:
    return builder.op(
        "dot_general",
        *op.operands,
        type=op.result.type,
        lhs_contracting_dimensions=[op.operands[0].rank - 1],
        rhs_contracting_dimensions=[0],
    )


class _Features:
    """Moves between a batch, and tensors that have one element for each of its features."""

    def __init__(self, op: Operation) -> None:
        self.shape, self.axis = op.operands[0].shape, op["feature_index"]
        self.others = [axis for axis in range(len(self.shape)) if axis != self.axis]
        self.count = math.prod(self.shape[axis] for axis in self.others)

    def spread(self, x: Tensor) -> Tensor:
        return x.broadcast(self.shape, [self.axis])

    def sum(self, x: Tensor) -> Tensor:
        return total(x, self.others)


@decomposes("batch_norm_inference")
def batch_norm_inference(op: Operation, builder: Builder) -> Value:
    x, scale, offset, mean, variance = (each.widened() for each in operands(op, builder))
    spread = _Features(op).spread
    normal = (x - spread(mean)) / spread(sqrt(variance + op["epsilon"]))
    return (normal * spread(scale) + spread(offset)).astype(op.result.dtype).value


@decomposes("batch_norm_training")
def batch_norm_training(op: Operation, builder: Builder) -> Sequence[Value]:
    x, scale, offset = (each.widened() for each in operands(op, builder))
    features = _Features(op)
    mean = features.sum(x) / features.count
    centred = x - features.spread(mean)
    variance = features.sum(centred * centred) / features.count
    output = x.apply("batch_norm_inference", scale, offset, mean, variance, **op.attributes)
    return [each.astype(op.result.dtype).value for each in (output, mean, variance)]


@decomposes("batch_norm_grad")
def batch_norm_grad(op: Operation, builder: Builder) -> Sequence[Value]:
    x, scale, mean, variance, gradient = (each.widened() for each in operands(op, builder))
    features = _Features(op)
    spread, deviation = features.spread, sqrt(variance + op["epsilon"])
    normal = (x - spread(mean)) / spread(deviation)
    of_offset, of_scale = features.sum(gradient), features.sum(gradient * normal)
    # Moving x also moves the mean and the variance, which takes back part of the gradient.
    taken_back = spread(of_offset / features.count) + normal * spread(of_scale / features.count)
    of_x = (gradient - taken_back) * spread(scale / deviation)
    return [each.astype(op.result.dtype).value for each in (of_x, of_scale, of_offset)]
