"""fit-integers: give a quantized layer the form for which the CPU has instructions."""

import math
from collections.abc import Callable

import numpy as np

from tinyiree.ir import Builder, Module, Operation, Value, remark, rewrite
from tinyiree.ir.constants import stored
from tinyiree.ir.queries import can_sum_in_words, subscripts, summed_extents
from tinyiree.ir.types import I32, I64
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.identities import splat_element
from tinyiree.passes.layout import source
from tinyiree.passes.moving_views import before_widening, beneath_views, folded
from tinyiree.passes.narrow_weights import is_known
from tinyiree.passes.quantized.arithmetic import sums
from tinyiree.target import current

I8, U8, I16 = map(np.dtype, (np.int8, np.uint8, np.int16))
# With fewer, an input is not worth storing in another form, nor the other operand worth packing.
FEWEST_COLUMNS, FEWEST_ROWS = 8, 48
LARGEST_SOURCE = 4  # times the size of a slice, for all of it to be stored anew


def fit_integers(module: Module) -> Module:
    """Works on einsums of bytes, and on the fixed-point products that rescale their results.

    x86 multiplies four bytes at once if one operand is signed and the other is not, and Arm if both
    are alike. Flipping the top bit moves an input into the other type, by 128, and the sum of the
    weights makes up for that.

    Before:  %y = einsum "ik,kj->ij" %x, %w : (i8, i8) -> i32
    After:   %0 = einsum "ik,kj->ij" (xor %x, 128 : ui8), %w : (ui8, i8) -> i32
             %y = add %0, (-128 * sum of %w)
    """
    if current().is_gpu:
        return module
    for rule in pad_terms, match_types, read_bytes, multiply_high:
        module = rewrite(module, rule)
    return module


def input_side(op: Operation) -> int | None:
    """Of a product of bytes that is large enough, the operand that all columns share."""
    if op.name != "stablehlo.einsum" or not can_sum_in_words(op, 1):
        return None
    if any(value.dtype.itemsize > 1 or not value.size for value in op.operands):
        return None
    (left, _, output), columns = subscripts(op), op.result.shape[-1]
    side, rows = int(output[-1] in left), op.result.size // columns
    can_pack = is_known(op.operands[1 - side]) or rows >= FEWEST_ROWS
    return side if can_pack and columns >= FEWEST_COLUMNS else None


def multiplies_quads() -> bool:
    return current().multiplies_quads(U8, I8) or current().multiplies_quads(I8, I8)


def pad_terms(op: Operation, builder: Builder) -> Value | None:
    """The nine bytes of three pixels become twelve, so that they fill whole words."""
    count = 4 if multiplies_quads() else 2
    if input_side(op) is None or not (extra := -summed_extents(op)[-1] % count):
        return None
    *inputs, output = subscripts(op)
    last = [letter for letter in inputs[1] if letter not in output][-1]
    remark(op, f"{op.result} gets {extra} more terms in a row, which are zero")
    padded = []
    for operand, letters in zip(op.operands, inputs):
        more = [extra * (letter == last) for letter in letters]
        padded.append(folded(builder, builder.pad(operand, [0] * operand.rank, more)))
    return builder.op(op.name, *padded, type=op.result.type, **op.attributes)


def match_types(op: Operation, builder: Builder) -> Value | None:
    if (side := input_side(op)) is None:
        return None
    x, weights = Tensor(builder, op.operands[side]), Tensor(builder, op.operands[1 - side])

    def times_weights(change: Callable[[Tensor], Tensor]) -> Tensor:
        is_small_part = source(x.value).size > LARGEST_SOURCE * x.value.size
        changed = change(x) if is_small_part else beneath_views(x, change)
        left, right = (weights, changed) if side else (changed, weights)
        return left.apply(op.name, right, type=op.result.type, **op.attributes)

    if not multiplies_quads():
        remark(op, f"{x.value} is stored as i16, since this CPU multiplies pairs of those")
        return times_weights(lambda x: x.astype(I16)).value
    if current().multiplies_quads(x.dtype, weights.dtype):
        return None
    if not is_known(weights.value) and math.prod(summed_extents(op)) <= 4:
        return None  # the correction would take a kernel, and cost the one step that it saves
    other = U8 if x.dtype == I8 else I8
    remark(op, f"{x.value} is stored as {other}, which this CPU multiplies by {weights.dtype}")
    total = times_weights(lambda x: (x.bitcast(U8) ^ 128).bitcast(other))

    *inputs, output = subscripts(op)
    letters = inputs[1 - side]
    known = weights.wrap(folded(builder, weights.value))
    summed = sums(known, [d for d, letter in enumerate(letters) if letter not in output])
    places = [output.index(letter) for letter in letters if letter in output]
    return (total + (summed * (-128 if other == U8 else 128)).broadcast(total.shape, places)).value


def read_bytes(op: Operation, builder: Builder) -> Value | None:
    """A depthwise convolution widens each lane as it loads it, so no wider copy need be stored."""
    if op.name != "stablehlo.einsum" or op.result.dtype != I32:
        return None
    left, right, output = subscripts(op)
    widening = source(op.operands[0]).made_by("stablehlo.convert")
    if not (widening and output and output[-1] in left and output[-1] in right):
        return None
    if widening.operands[0].dtype not in (I8, U8) or widening.result.dtype != I16:
        return None
    remark(op, f"{op.result} reads the bytes of {widening.operands[0]} as they are")
    narrow = before_widening(Tensor(builder, op.operands[0]), widening)
    return builder.op(op.name, narrow.value, op.operands[1], type=op.result.type, **op.attributes)


def multiply_high(op: Operation, builder: Builder) -> Value | None:
    """i32((i64(x) * y + 2 ** 30) >> 31) is one instruction on Arm, and half the work on x86."""
    is_narrowing = op.name == "stablehlo.convert" and op.result.dtype == I32
    shift = op.operands[0].made_by("stablehlo.shift_right_arithmetic") if is_narrowing else None
    if not shift or shift.result.dtype != I64 or splat_element(shift.operands[1]) != 31:
        return None
    add = shift.operands[0].made_by("stablehlo.add")
    if not add or splat_element(add.operands[1]) != 2**30:
        return None
    product = add.operands[0].made_by("stablehlo.multiply")
    widening = product.operands[0].made_by("stablehlo.convert") if product else None
    if not product or not widening or widening.operands[0].dtype != I32:
        return None
    fraction = Tensor(builder, product.operands[1])
    if (known := source(fraction.value).constant) is None or not known.size:
        return None
    if stored(known).min() < 0 or stored(known).max() >= 2**31:
        return None
    remark(op, f"{op.result} is the upper half of a product, which needs no lanes of 64 bits")
    narrow = beneath_views(fraction, lambda x: x.astype(I32))
    return builder.op("tinyiree.multiply_high", widening.operands[0], narrow.value)
