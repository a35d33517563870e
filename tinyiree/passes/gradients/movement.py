"""Rules for ops that move elements. A gradient goes back the way that its element came."""

from collections.abc import Sequence

import numpy as np

from tinyiree.ir import Builder, Operation
from tinyiree.ir.builder import Results
from tinyiree.ir.ops.slicing import padded_size
from tinyiree.ir.types import BOOL
from tinyiree.passes.decompose.notation import Tensor, total, where
from tinyiree.passes.gradients.registry import Gradients, gradient_of, recipe_for


@gradient_of("reshape")
def reshape(op: Operation, g: Tensor, x: Tensor) -> Gradients:
    return [g.reshape(*x.shape)]


@gradient_of("transpose")
def transpose(op: Operation, g: Tensor, x: Tensor) -> Gradients:
    return [g.apply("transpose", permutation=np.argsort(op["permutation"]))]


@gradient_of("reverse")
def reverse(op: Operation, g: Tensor, x: Tensor) -> Gradients:
    return [g.apply("reverse", dimensions=op["dimensions"])]


@gradient_of("broadcast_in_dim")
def broadcast(op: Operation, g: Tensor, x: Tensor) -> Gradients:
    """An element that was copied gets the sum over its copies."""
    kept = [
        axis for axis, size in zip(op["broadcast_dimensions"], x.shape) if size == g.shape[axis]
    ]
    copied = [axis for axis in range(g.rank) if axis not in kept]
    summed = total(g, copied) if copied else g
    in_order = g.builder.transpose(summed.value, [sorted(kept).index(axis) for axis in kept])
    return [g.wrap(in_order).reshape(*x.shape)]


@gradient_of("concatenate")
def concatenate(op: Operation, g: Tensor, *pieces: Tensor) -> Gradients:
    axis = op["dimension"]
    ends = np.cumsum([piece.shape[axis] for piece in pieces]).tolist()
    return [g.slice(axis, start, end) for start, end in zip([0, *ends], ends)]


@gradient_of("slice")
def slice_(op: Operation, g: Tensor, x: Tensor) -> Gradients:
    """A pad puts zeros where the slice left elements out."""
    low, gaps = op["start_indices"], [stride - 1 for stride in op["strides"]]
    ends = [padded_size(size, start, 0, gap) for size, start, gap in zip(g.shape, low, gaps)]
    high = [size - end for size, end in zip(x.shape, ends)]
    return [g.wrap(g.builder.pad(g.value, low, high, gaps))]


@gradient_of("pad")
def pad(op: Operation, g: Tensor, x: Tensor, filler: Tensor) -> Gradients:
    """The opposite padding takes the edges off, and a slice steps over the gaps."""
    low, high = ([-edge for edge in op[f"edge_padding_{side}"]] for side in ("low", "high"))
    of_x = without_gaps(g.wrap(g.builder.pad(g.value, low, high)), op["interior_padding"])
    no, yes = g.builder.full(x.shape, False, BOOL), g.builder.full((), True, BOOL)
    is_filler = g.wrap(g.builder.op("pad", no, yes, **op.attributes))
    return of_x, total(where(is_filler, g, 0), range(g.rank))


def without_gaps(x: Tensor, gaps: Sequence[int]) -> Tensor:
    for axis, gap in enumerate(gaps):
        x = x.slice(axis, 0, x.shape[axis], gap + 1)
    return x


@gradient_of("dynamic_slice")
def dynamic_slice(op: Operation, g: Tensor, x: Tensor, *starts: Tensor) -> Gradients:
    return [x.like(0).apply("dynamic_update_slice", g, *starts)]


@gradient_of("dynamic_update_slice")
def update_slice(op: Operation, g: Tensor, x: Tensor, update: Tensor, *starts: Tensor) -> Gradients:
    of_update = g.apply("dynamic_slice", *starts, slice_sizes=update.shape)
    return g.apply("dynamic_update_slice", update.like(0), *starts), of_update


@recipe_for("optimization_barrier")
def barrier(op: Operation, builder: Builder) -> Results:
    return op.operands
