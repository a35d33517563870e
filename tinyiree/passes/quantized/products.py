"""A quantized convolution or product of matrices, as a product of the stored integers."""

import numpy as np

from tinyiree.ir import Operation, TensorType, remark
from tinyiree.ir.ops.numerics import bit_width
from tinyiree.ir.ops.quantization import IntegerProduct, parameters
from tinyiree.ir.queries import subscripts
from tinyiree.ir.types import I32, I64
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.quantized.arithmetic import accumulate, centred, numbers, sums


def multiply_integers(op: Operation, product: IntegerProduct, x: Tensor, weights: Tensor) -> Tensor:
    """The floats that the result stands for. Scaling is elementwise, so it joins the kernel."""
    (input_scale, input_zero), (_, weight_zeros) = (parameters(v.tensor) for v in op.operands)
    fits = product.terms * 4 ** bit_width(x.dtype) <= 2**31
    if fits and 0 not in (*x.shape, *weights.shape, *op.result.shape):
        remark(op, f"{op.result} multiplies stored integers into i32; zero points join the bias")
        multiply = _convolve if op.name == "stablehlo.convolution" else _multiply_matrices
        total = multiply(op, product, x, weights, int(input_zero))
    else:
        remark(op, f"{op.result} subtracts the zero points first, and sums in i64")
        factors = centred(x, input_zero), centred(weights, weight_zeros)
        type = TensorType(op.result.shape, I64)
        total = factors[0].apply(op.name, factors[1], type=type, **op.attributes)
    total = total.astype(product.scales.dtype)
    return (total * numbers(total, product.scales)).astype(input_scale.dtype)


def _multiply_matrices(
    op: Operation, product: IntegerProduct, x: Tensor, weights: Tensor, zero: int
) -> Tensor:
    left, right, output = subscripts(op)

    def summed(factor: Tensor, letters: str) -> Tensor:
        """Σ of one factor alone, which broadcasts against the result."""
        axes = [d for d, letter in enumerate(letters) if letter not in output]
        places = [output.index(letter) for letter in letters if letter in output]
        shape = [size if d in places else 1 for d, size in enumerate(op.result.shape)]
        return sums(factor, axes).broadcast(shape, places)

    return accumulate(
        x.apply(op.name, weights, type=TensorType(op.result.shape, I32), **op.attributes),
        product.terms,
        zero,
        product.weight_zeros,
        input_sums=lambda: summed(x, left),
        weight_sums=lambda: summed(weights, right),
    )


def _convolve(
    op: Operation, product: IntegerProduct, x: Tensor, kernel: Tensor, zero: int
) -> Tensor:
    shape, attributes = op.result.shape, dict(op.attributes)
    outputs, feature = op["kernel_output_feature_dimension"], op["output_feature_dimension"]
    if zero:  # the convolution itself would pad with the integer 0, which is not the float 0
        x = _padded(op, x, zero)
        del attributes["padding"], attributes["lhs_dilation"]

    def convolved(kernel: Tensor) -> Tensor:
        type = TensorType(_resized(shape, feature, kernel.shape[outputs]), I32)
        return x.apply(op.name, kernel, type=type, **attributes)

    def input_sums() -> Tensor:
        """A kernel of ones sums each window. All features of a group share that sum."""
        groups = op["feature_group_count"] * op["batch_group_count"]
        ones = x.builder.full(_resized(kernel.shape, outputs, groups), 1, kernel.dtype)
        by_group = (*shape[:feature], groups, shape[feature] // groups, *shape[feature + 1 :])
        places = [d for d in range(len(by_group)) if d != feature + 1]
        return convolved(x.wrap(ones)).broadcast(by_group, places).reshape(*shape)

    def weight_sums() -> Tensor:
        axes = [d for d in range(kernel.rank) if d != outputs]
        return sums(kernel, axes).reshape(shape[feature], *[1] * (len(shape) - feature - 1))

    return accumulate(
        convolved(kernel), product.terms, zero, product.weight_zeros, input_sums, weight_sums
    )


def _padded(op: Operation, x: Tensor, zero: int) -> Tensor:
    low, high, interior = ([0] * x.rank for _ in range(3))
    for s, d in enumerate(op["input_spatial_dimensions"]):
        (low[d], high[d]), interior[d] = op["padding"][s], op["lhs_dilation"][s] - 1
    filler = x.builder.constant(np.array(zero, x.dtype))
    return x.wrap(x.builder.pad(x.value, low, high, interior, filler))


def _resized(shape: tuple[int, ...], axis: int, size: int) -> tuple[int, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])
