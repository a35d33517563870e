"""Rules for sums of products: einsum, dot_general and convolution.

Nothing here mentions register tiles. Asked for a 6x16 tile of a matmul, the left operand comes back
as 6x1 and the right as 1x16, and their `fma` broadcasts to the outer product.
"""

from collections.abc import Callable, Sequence

from tinyiree.codegen import arithmetic
from tinyiree.codegen.elements import Elements, Position, rule
from tinyiree.codegen.indices import Index, Within, as_index
from tinyiree.codegen.loops import Element, constant
from tinyiree.codegen.nest import Nest
from tinyiree.codegen.prefetching import prefetch_panels
from tinyiree.codegen.reductions import combine_all
from tinyiree.codegen.small_integers import (
    add_single_products,
    repeat_lanes,
    sum_in_words,
    terms_in_a_word,
)
from tinyiree.codegen.views import unpad
from tinyiree.ir.core import Operation
from tinyiree.ir.queries import multiplies_small_integers, subscripts, summed_extents
from tinyiree.ir.types import BOOL
from tinyiree.target import current


def sum_of_products(
    elements: Elements,
    op: Operation,
    index: Position,
    extents: Sequence[int],
    factors: Callable[[Position], Sequence[Element]],
) -> Element:
    nest, dtype = elements.nest, op.result.dtype

    def step(total: Element, position: Position) -> Element:
        pairs = zip(factors(position), op.operands)
        left, right = (arithmetic.convert(nest, x, operand.dtype, dtype) for x, operand in pairs)
        if is_small and total.shape[1] >= 4 and current().has("sse2"):
            return add_single_products(nest, left, right, total)
        return multiply_add(nest, left, right, total)

    is_small = multiplies_small_integers(op)
    zero = constant(0, arithmetic.in_registers(dtype))
    total = combine_all(nest, extents, index, "|" if dtype == BOOL else "+", zero, step)
    return arithmetic.rounded(nest, total, dtype)


def multiply_add(nest: Nest, left: Element, right: Element, total: Element) -> Element:
    if total.dtype == BOOL:
        return nest.compute("|", total, nest.compute("&", left, right))
    return nest.compute("fma", left, right, total)


def factor(
    elements: Elements, op: Operation, side: int, index: Position, position: Position
) -> Element:
    """What one operand of an einsum gives to the term at `position` of the result at `index`."""
    *inputs, output = subscripts(op)
    summed = [letter for letter in inputs[1] if letter not in output]
    at = dict(zip(output, index)) | dict(zip(summed, position))
    return elements.at(op.operands[side], [at[letter] for letter in inputs[side]])


def widened_factor(
    elements: Elements, op: Operation, side: int, index: Position, position: Position
) -> Element:
    x = factor(elements, op, side, index, position)
    return arithmetic.convert(elements.nest, x, op.operands[side].dtype, op.result.dtype)


@rule("stablehlo.einsum", "stablehlo.dot_general")
def einsum(elements: Elements, op: Operation, index: Position) -> Element:
    def factors(position: Position) -> Sequence[Element]:
        prefetch_panels(elements, op, index, position, extents)
        return [factor(elements, op, side, index, position) for side in (0, 1)]

    extents, count = summed_extents(op), terms_in_a_word(op)
    if count > 1 and (wide := repeat_lanes(elements, index, count)):
        return sum_in_words(elements, op, index, wide, extents)
    return sum_of_products(elements, op, index, extents, factors)


@rule("stablehlo.convolution")
def convolution(elements: Elements, op: Operation, index: Position) -> Element:
    """The general lowering, which honours every attribute. The preprocessing passes avoid it."""
    nest, (image, kernel) = elements.nest, op.operands
    window = [kernel.shape[d] for d in op["kernel_spatial_dimensions"]]
    channels = kernel.shape[op["kernel_input_feature_dimension"]]
    batch, feature = index[op["output_batch_dimension"]], index[op["output_feature_dimension"]]
    batches = op.result.shape[op["output_batch_dimension"]]
    features = op.result.shape[op["output_feature_dimension"]]

    def factors(position: Position) -> Sequence[Element]:
        *taps, channel = position
        # An output feature's group picks a share of the input's features, or of its batch.
        feature_group = feature // (features // op["feature_group_count"])
        batch_group = feature // (features // op["batch_group_count"])
        in_image: dict[int, Index] = {
            op["input_batch_dimension"]: batch_group * batches + batch,
            op["input_feature_dimension"]: feature_group * channels + channel,
        }
        conditions: list[Within | bool] = []
        for s, d in enumerate(op["input_spatial_dimensions"]):
            tap = as_index(window[s] - 1) - taps[s] if op["window_reversal"][s] else taps[s]
            corner = index[op["output_spatial_dimensions"][s]] * op["window_strides"][s]
            padded = corner + tap * op["rhs_dilation"][s]
            low, step = op["padding"][s][0], op["lhs_dilation"][s]
            in_image[d], needed = unpad(padded, image.shape[d], low, step)
            conditions += needed
        in_kernel = dict(zip(op["kernel_spatial_dimensions"], taps))
        in_kernel[op["kernel_input_feature_dimension"]] = channel
        in_kernel[op["kernel_output_feature_dimension"]] = feature

        pixel = elements.at(image, [in_image[d] for d in range(image.rank)])
        weight = elements.at(kernel, [in_kernel[d] for d in range(kernel.rank)])
        return nest.select(nest.holds(*conditions), pixel, constant(0, pixel.dtype)), weight

    return sum_of_products(elements, op, index, [*window, channels], factors)
