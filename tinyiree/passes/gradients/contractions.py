"""Rules for sums of products. The gradient of one operand is such a sum of `g` and the other."""

from collections.abc import Sequence
from typing import Any

from tinyiree.ir import Operation
from tinyiree.ir.ops.convolution import LEADING
from tinyiree.ir.ops.slicing import padded_size
from tinyiree.ir.queries import subscripts
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.gradients.registry import Gradients, gradient_of

Layout = Sequence[int]  # a tensor's two dimensions in `LEADING`, and then its spatial ones


@gradient_of("dot_general einsum")
def product(op: Operation, g: Tensor, x: Tensor, y: Tensor) -> Gradients:
    """For `ik,kj->ij`, they are `ij,kj->ik` and `ik,ij->kj`: g takes an operand's place."""
    left, right, output = subscripts(op)
    return (
        g.apply("einsum", y.astype(g.dtype), einsum_config=f"{output},{right}->{left}"),
        x.astype(g.dtype).apply("einsum", g, einsum_config=f"{left},{output}->{right}"),
    )


@gradient_of("convolution")
def convolution(op: Operation, g: Tensor, x: Tensor, kernel: Tensor) -> Gradients:
    if x.value.size == 0 or kernel.value.size == 0:
        return x.like(0), kernel.like(0)
    return _of_input(op, g, kernel.astype(g.dtype)), _of_kernel(op, g, x.astype(g.dtype))


def _of_input(op: Operation, g: Tensor, kernel: Tensor) -> Tensor:
    """A transposed convolution: the kernel, reversed, slides over g and maps outputs to inputs.

    What was a stride now spreads g out, and what spread the input out is now a stride.
    """
    inputs, kernels, outputs = _layouts(op)
    groups = op["feature_group_count"] * op["batch_group_count"]
    spans = _spans(op)
    result = _convolve(
        g,
        _move_groups(kernel, groups, source=kernels[0], target=kernels[1]),
        [outputs, _swapped(kernels), inputs],
        window_strides=op["lhs_dilation"],
        padding=list(map(backward_padding, *spans, op["padding"])),
        lhs_dilation=op["window_strides"],
        rhs_dilation=op["rhs_dilation"],
        window_reversal=[not each for each in op["window_reversal"]],
        feature_group_count=groups,
    )
    return _move_groups(result, op["batch_group_count"], source=inputs[1], target=inputs[0])


def _of_kernel(op: Operation, g: Tensor, x: Tensor) -> Tensor:
    """g slides over the input, as if it were a kernel.

    A weight is used for every image, so its gradient sums over the batch, and keeps the features
    apart. A convolution does the opposite. So batch and features change roles, and groups of
    features become groups of the batch: this is what `batch_group_count` exists for.
    """
    inputs, kernels, outputs = _layouts(op)
    padding = [
        (low, output + window - 1 - size - low)  # so that g fits in one place for each weight
        for size, window, output, (low, _) in zip(*_spans(op), op["padding"])
    ]
    result = _convolve(
        x,
        g,
        [_swapped(inputs), _swapped(outputs), _swapped(kernels)],
        window_strides=op["rhs_dilation"],
        padding=padding,
        lhs_dilation=op["lhs_dilation"],
        rhs_dilation=op["window_strides"],
        batch_group_count=op["feature_group_count"],
        feature_group_count=op["batch_group_count"],
    )
    backwards = [axis for axis, flag in zip(kernels[2:], op["window_reversal"]) if flag]
    return result.apply("reverse", dimensions=backwards) if backwards else result


def span(size: int, step: int) -> int:
    """The length of `size` elements that lie `step` apart."""
    return padded_size(size, 0, 0, step - 1)


def backward_padding(size: int, window: int, output: int, edges: Sequence[int]) -> tuple[int, int]:
    """The padding of a gradient, so that a window fits once for each place in the input.

    The first three arguments are spans.
    """
    low = window - 1 - edges[0]
    return low, size + window - 1 - output - low


def _spans(op: Operation) -> list[list[int]]:
    """Of the input, the kernel and the output, along each spatial dimension."""
    steps = op["lhs_dilation"], op["rhs_dilation"], op["window_strides"]
    return [
        [span(value.shape[axis], step) for axis, step in zip(layout[2:], its_steps)]
        for value, layout, its_steps in zip((*op.operands, op.result), _layouts(op), steps)
    ]


def _layouts(op: Operation) -> list[Layout]:
    return [
        (op[first], op[second], *op[f"{tensor}_spatial_dimensions"])
        for tensor, (first, second) in LEADING.items()
    ]


def _swapped(layout: Layout) -> Layout:
    return layout[1], layout[0], *layout[2:]


def _convolve(x: Tensor, kernel: Tensor, layouts: Sequence[Layout], **attributes: Any) -> Tensor:
    for (tensor, names), layout in zip(LEADING.items(), layouts):
        attributes.update(zip(names, layout))
        attributes[f"{tensor}_spatial_dimensions"] = layout[2:]
    return x.apply("convolution", kernel, **attributes)


def _move_groups(x: Tensor, groups: int, source: int, target: int) -> Tensor:
    """Cuts x into `groups` parts along one axis, and joins them along another."""
    if groups == 1:
        return x
    shape = list(x.shape)
    shape[source] //= groups
    parts = x.reshape(*shape[:source], groups, *shape[source:])
    order = [axis for axis in range(parts.rank) if axis != source]
    order.insert(target, source)
    shape[target] *= groups
    return parts.apply("transpose", permutation=order).reshape(*shape)
