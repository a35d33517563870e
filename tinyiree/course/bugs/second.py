"""Lab 2: a faulty choice of a matmul's tile, and the check of a fix."""

import math

import numpy as np

from tinyiree.course.assignments.tiling.support import ask_for_block
from tinyiree.course.bugs.lab import Lab, Part, read
from tinyiree.ir import Function, Module, Operation
from tinyiree.ir.queries import CONTRACTIONS
from tinyiree.passes.pipeline import default_pipeline
from tinyiree.passes.register_tiles import tile_axes
from tinyiree.passes.tile_dispatches import tile_dispatches

FEWEST_TOTALS = 8


def choose_tile(rows: int, lanes: int, total: np.dtype, output: np.dtype) -> tuple[int, int]:
    """How many of the `rows` by `lanes` sums a kernel works on at once."""
    if total.itemsize > output.itemsize:
        # An unfinished total cannot wait in the output buffer, so the kernel holds them all.
        return rows, lanes
    return min(rows, 4), min(lanes, 16)


def contraction(kernel: Function) -> Operation | None:
    return next((op for op in kernel.body.operations if op.name in CONTRACTIONS), None)


def plan(choose: Part, kernel: Function) -> Function:
    op = contraction(kernel)
    if op is None or kernel.attributes["loops"] != op.result.shape:
        return kernel
    shape, axes = op.result.shape, tile_axes(op)
    if axes.rows is None or axes.lanes is None:
        return kernel
    output = kernel.body.results[0].dtype
    sizes = shape[axes.rows], shape[axes.lanes]
    rows, lanes = ask_for_block(choose, "choose_tile", *sizes, op.result.dtype, output)
    tile = tuple({axes.rows: rows, axes.lanes: lanes}.get(d, 1) for d in range(len(shape)))
    return kernel.with_attributes(tile=tile, lanes=axes.lanes, workgroup=shape)


def plan_kernels(choose: Part, module: Module) -> Module:
    return Module(tuple(plan(choose, kernel) for kernel in tile_dispatches(module).functions))


def too_timid(module: Module) -> str | None:
    for kernel in filter(contraction, module.functions):
        if math.prod(tile := kernel.attributes["tile"]) < FEWEST_TOTALS:
            return (
                f"the results are right, but a tile of {tile} leaves the registers almost empty: "
                f"work on at least {FEWEST_TOTALS} sums at once"
            )
    return None


WIDE = """
func.func @main(%x: tensor<4x3xf32>, %w: tensor<3x2048xf32>) -> tensor<4x2048xf16> {
  %sum = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
    : (tensor<4x3xf32>, tensor<3x2048xf32>) -> tensor<4x2048xf32>
  %y = stablehlo.convert %sum : (tensor<4x2048xf32>) -> tensor<4x2048xf16>
  return %y : tensor<4x2048xf16>
}
"""

NOT_NARROWED = """
func.func @main(%x: tensor<301x3xf32>, %w: tensor<3x37xf32>) -> tensor<301x37xf32> {
  %sum = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
    : (tensor<301x3xf32>, tensor<3x37xf32>) -> tensor<301x37xf32>
  return %sum : tensor<301x37xf32>
}
"""

lab2 = Lab(
    read("quantized_layer"),
    "tile-dispatches",
    choose_tile,
    plan_kernels,
    too_timid,
    {
        "a matmul of 4 rows by 2048 lanes, narrowed to f16": WIDE,
        "a matmul that is not narrowed": NOT_NARROWED,
        "the quantized model": read("quantized_model"),
    },
    checks_kernels=True,
    # So that the layer is a single kernel.
    base=default_pipeline().without("pack-operands").without("fit-integers"),
    model=read("quantized_model"),
)
