"""Lab 5: a faulty folder for slices, and the check of a fix."""

import numpy as np

from tinyiree.course.bugs.lab import Lab, read
from tinyiree.ir import Builder, Module, Operation, Value, rewrite
from tinyiree.ir.constants import is_splat


def fold_slice(op: Operation, builder: Builder) -> Value | None:
    """Replaces a slice of a constant by a smaller constant."""
    if op.name != "stablehlo.slice" or (whole := op.operands[0].constant) is None:
        return None
    elements = np.frombuffer(whole.data, whole.dtype).reshape(whole.shape)
    cuts = map(slice, op["start_indices"], op["limit_indices"], op["strides"])
    return builder.constant(elements[tuple(cuts)])


def badly_folded(module: Module) -> str | None:
    for op in module.walk():
        if op.name == "stablehlo.slice" and op.operands[0].constant is not None:
            return f"the results are right, but {op.result} is a slice of a constant: fold it"
        array = op.result.constant
        if array is not None and not is_splat(array) and np.all(array == array.flat[0]):
            return (
                f"the results are right, but {op.result} now stores {array.size} copies of one "
                "number, where one copy was enough before"
            )
    return None


TWICE = """
func.func @main(%x: tensor<2x1xi32>) -> tensor<2x1xi32> {
  %all = stablehlo.constant dense<[[1, 2, 3, 4], [5, 6, 7, 8]]> : tensor<2x4xi32>
  %odd = stablehlo.slice %all [0:2, 0:4:2] : (tensor<2x4xi32>) -> tensor<2x2xi32>
  %last = stablehlo.slice %odd [0:2, 1:2] : (tensor<2x2xi32>) -> tensor<2x1xi32>
  %y = stablehlo.add %x, %last : tensor<2x1xi32>
  return %y : tensor<2x1xi32>
}
"""

STRIDED_SPLAT = """
func.func @main(%x: tensor<3xi32>) -> (tensor<3xi32>, tensor<2xi32>) {
  %all = stablehlo.constant dense<7> : tensor<8xi32>
  %some = stablehlo.slice %all [1:8:3] : (tensor<8xi32>) -> tensor<3xi32>
  %y = stablehlo.add %x, %some : tensor<3xi32>
  %end = stablehlo.slice %y [1:3] : (tensor<3xi32>) -> tensor<2xi32>
  return %y, %end : tensor<3xi32>, tensor<2xi32>
}
"""

lab5 = Lab(
    read("embedding"),
    "simplify",
    fold_slice,
    lambda rule, module: rewrite(module, rule),
    badly_folded,
    {
        "a slice with a stride, which is sliced again": TWICE,
        "a splat of integers with a stride, and a slice of no constant": STRIDED_SPLAT,
    },
)
