"""Rules for `reduce` and `reduce_window`. Sums and extrema have their own; any other body is
written out as a tree of elementwise ops."""

import math

from tinyiree.ir import Builder, Operation
from tinyiree.ir.builder import Results
from tinyiree.ir.ops.constraints import other_dimensions, pick
from tinyiree.ir.queries import combiner
from tinyiree.ir.types import I32
from tinyiree.passes.decompose.notation import Tensor, concatenate, total, where
from tinyiree.passes.decompose.regions import apply_to_all
from tinyiree.passes.decompose.registry import operands
from tinyiree.passes.gradients.contractions import backward_padding, span
from tinyiree.passes.gradients.indexing import binary_body
from tinyiree.passes.gradients.movement import without_gaps
from tinyiree.passes.gradients.registry import Gradients, gradient_of, recipe_for, unbroadcast

# For each extremum: the init value that never wins, and the comparison that picks the first winner.
EXTREMA = {"stablehlo.maximum": (-math.inf, "GE"), "stablehlo.minimum": (math.inf, "LE")}


@gradient_of("reduce")
def reduce(op: Operation, g: Tensor, x: Tensor, init: Tensor) -> Gradients:
    kept = other_dimensions(x.rank, op["dimensions"])
    if combiner(op) == "stablehlo.add":
        return g.broadcast(x.shape, kept), total(g, range(g.rank))
    if combiner(op) not in EXTREMA:
        return None
    # The elements that equal the result share its gradient. If none does, it is the init value's.
    wins = x.astype(g.dtype) == g.wrap(op.result).broadcast(x.shape, kept)
    count, g = total(wins.astype(I32), op["dimensions"]), g.widened()
    share = g / where(count == 0, 1, count).astype(g.dtype)
    of_init = total(where(count == 0, g, 0), range(g.rank))
    return where(wins, share.broadcast(x.shape, kept), 0), of_init


@recipe_for("reduce")
def tree(op: Operation, builder: Builder) -> Results:
    """Combines neighbours until one is left. For a product, each element so gets the product of
    the others without a division, which would fail at a zero."""
    (body,), count, shape = op.regions, len(op.results), op.operands[0].shape
    axes = sorted(op["dimensions"])
    order, length = [*axes, *other_dimensions(len(shape), axes)], math.prod(pick(shape, axes))
    inputs, rows = operands(op, builder), []
    for x, init, result in zip(inputs, inputs[count:], op.results):
        elements = x.apply("transpose", permutation=order).reshape(length, *result.shape)
        row = concatenate([init.broadcast((1, *result.shape)), elements], 0)
        rows.append(row.astype(result.dtype))
    while (length := rows[0].shape[0]) > 1:
        even = length - length % 2
        pairs = apply_to_all(body, *(x.slice(0, start, even, 2) for start in (0, 1) for x in rows))
        if even < length:
            pairs = [concatenate([pair, x.take(0, even)], 0) for pair, x in zip(pairs, rows)]
        rows = pairs
    return [row.reshape(*op.result.shape).value for row in rows]


@gradient_of("reduce_window")
def reduce_window(op: Operation, g: Tensor, x: Tensor, init: Tensor) -> Gradients:
    """Pooling and cumulative sums. Everything else is left to the decomposition."""
    start, step = unbroadcast(init.value).constant, combiner(op)
    if start is None:
        return None
    if step == "stablehlo.add":
        return _sum_over_windows(op, g, x), None
    if step in EXTREMA and start == EXTREMA[step][0] and set(op["window_dilations"]) == {1}:
        return _to_first_winners(op, g, x, init, EXTREMA[step][1]), None
    return None


def _to_first_winners(op: Operation, g: Tensor, x: Tensor, init: Tensor, direction: str) -> Tensor:
    """As in JAX, the first element to equal a window's result takes all of its gradient."""
    no_edges, gaps = [0] * x.rank, [step - 1 for step in op["base_dilations"]]
    x = x.wrap(x.builder.pad(x.value, no_edges, no_edges, gaps, init.value)).astype(g.dtype)
    regions = [binary_body(x, "compare", comparison_direction=direction), binary_body(g, "add")]
    layout = {name: op[name] for name in ("window_dimensions", "window_strides", "padding")}
    zero = g.wrap(g.builder.full((), 0, g.dtype))
    return without_gaps(x.apply("select_and_scatter", g, zero, regions=regions, **layout), gaps)


def _sum_over_windows(op: Operation, g: Tensor, x: Tensor) -> Tensor:
    """Each element gets the sum over the windows that hold it, as in a convolution with ones."""
    spans = (
        map(span, x.shape, op["base_dilations"]),
        map(span, op["window_dimensions"], op["window_dilations"]),
        map(span, g.shape, op["window_strides"]),
    )
    return g.apply(
        "reduce_window",
        g.wrap(g.builder.full((), 0, g.dtype)),
        regions=[binary_body(g, "add")],
        window_dimensions=op["window_dimensions"],
        window_strides=op["base_dilations"],
        base_dilations=op["window_strides"],
        window_dilations=op["window_dilations"],
        padding=list(map(backward_padding, *spans, op["padding"])),
    )
