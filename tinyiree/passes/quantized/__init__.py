"""lower-quantized: write quantized types, and integers of four bits, as plain integer arithmetic.

Read `products.py` first, with `accumulate` in `arithmetic.py`. Importers use the latter file too.
"""

import numpy as np

from tinyiree.ir import Builder, Function, Module, Operation, Region, remark
from tinyiree.ir.builder import Results
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.ops.quantization import integer_product
from tinyiree.ir.ops.quantized_constraints import (
    CONVERSIONS,
    computes,
    expressed,
    has_quantized_types,
    stored,
)
from tinyiree.ir.rewriting import map_bodies
from tinyiree.passes.decompose.notation import Tensor
from tinyiree.passes.quantized.conversions import dequantize, quantize
from tinyiree.passes.quantized.four_bits import widen_four_bits
from tinyiree.passes.quantized.products import multiply_integers
from tinyiree.passes.quantized.retyping import retype
from tinyiree.passes.quantized.shortcuts import keeps_order, on_integers, through_table


def lower_quantized(module: Module) -> Module:
    """Needs nothing. Leaves no quantized type: each such value is now its stored integers.

    Results are the oracle's to the bit, except where floats are summed or a function of them is
    computed at run time. `i4` and `ui4` remain only as arguments and results.

    Before:  %y = dot %x, %w : (!quant.uniform<i8:f32, 0.5:3>, !quant.uniform<i8:f32, 0.25>)
                               -> !quant.uniform<i8:f32, 2.0:-1>
    After:   %0 = dot %x, %w : (i8, i8) -> i32
             %1 = add %0, %bias                      -3 times the sums of %w, a constant
             %2 = multiply (convert %1), 0.125       the float that the sum stands for
             %y = convert (round (clamp -128, %2 / 2.0 - 1, 127))
    """

    def lower(function: Function) -> Region:
        return retype(function.body, stored, lower_op)

    with np.errstate(over="ignore"):  # the bounds of an i32 are infinite in f16
        return widen_four_bits(map_bodies(module, lower))


def lower_op(op: Operation, plain: Operation, builder: Builder) -> Results | None:
    """`plain` is the same op on the stored integers, which is right if it only moves them."""
    if not has_quantized_types(op) or not (computes(op) or op.name in CONVERSIONS):
        return None
    inputs = [Tensor(builder, value) for value in plain.operands]
    if product := integer_product(op):
        return quantize(multiply_integers(op, product, *inputs), op.result.tensor).value
    if keeps_order(op):
        return on_integers(op, *inputs).value
    if is_elementwise(op) and (found := through_table(op, *inputs)) is not None:
        return found.value

    floats = [dequantize(x, value.tensor).value for x, value in zip(inputs, op.operands)]
    if op.name not in CONVERSIONS:
        remark(op, f"{op.result} is computed on dequantized floats")
        types = [expressed(result.type) for result in op.results]
        floats = list(builder.ops(op.name, *floats, types=types, **op.attributes))
    return [quantize(Tensor(builder, x), y.tensor).value for x, y in zip(floats, op.results)]
