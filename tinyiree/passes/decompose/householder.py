"""QR by reflections.

A reflection is I - scale v vᴴ. The one of step j has zeros in v before place j and a 1 there, so
the rest of v can be kept under the diagonal, in the column that it has cleared.
"""

from collections.abc import Sequence

from tinyiree.ir import Builder, Operation, Value
from tinyiree.passes.decompose.matrices import (
    COLUMNS,
    ROWS,
    adjoint,
    identity,
    largest,
    matmul,
    over,
    squared,
    sums,
    times,
)
from tinyiree.passes.decompose.notation import Tensor, conjugate, copysign, iota, loop, sqrt, where
from tinyiree.passes.decompose.registry import decomposes, operands


@decomposes("tinyiree.qr")
def qr(op: Operation, builder: Builder) -> Sequence[Value]:
    """Step j reflects column j onto the diagonal, and the later columns along with it."""
    a = operands(op, builder)[0].widened()
    count = op.results[1].shape[-1]

    def clear_column(j: Tensor, a: Tensor, scales: Tensor) -> list[Tensor]:
        column, scale = _reflection(a.take(COLUMNS, j), j)
        later = iota(j.builder, a.shape, COLUMNS) > j
        a = where(later, _reflect(a, column, conjugate(scale), j), a)
        return [a.put(COLUMNS, j, column), scales.put(COLUMNS, j, scale)]

    no_scales = a.wrap(builder.full((*a.shape[:ROWS], 1, count), 0, a.dtype))
    both = zip(loop(count, clear_column, a, no_scales), op.results)
    return [each.reshape(*result.shape).astype(result.dtype).value for each, result in both]


def _reflection(column: Tensor, j: Tensor) -> tuple[Tensor, Tensor]:
    """What the column becomes, with v under place j, and the scale. The signs are LAPACK's."""
    below = _rows_past(j, column)
    size = largest(where(below >= 0, column, 0), ROWS)
    x = over(where(below >= 0, column, 0), size)  # so that its squares stay in range
    head = x.take(ROWS, j)
    # Of the two images on the axis, take the far one: `head - image` then loses no digits.
    image = (-copysign(sqrt(sums(squared(x), ROWS)), head.real)).astype(x.dtype)
    cleared = where(below > 0, over(x, head - image), times(image, size))
    is_clear = (largest(where(below > 0, column, 0), ROWS) == 0) & (column.take(ROWS, j).imag == 0)
    scale = where(is_clear, 0, over(image - head, image.real))
    return where(is_clear | (below < 0), column, cleared), scale


def _reflect(a: Tensor, column: Tensor, scale: Tensor, j: Tensor) -> Tensor:
    below = _rows_past(j, column)
    v = where(below > 0, column, (below == 0).astype(column.dtype))
    return a - v * scale * matmul(adjoint(v), a)


def _rows_past(j: Tensor, column: Tensor) -> Tensor:
    return iota(j.builder, column.shape, ROWS) - j


@decomposes("tinyiree.householder_product")
def householder_product(op: Operation, builder: Builder) -> Value:
    """Applies the reflections to the identity, the last one first."""
    packed, scales = (each.widened() for each in operands(op, builder))
    count = scales.shape[-1]
    scales = scales.reshape(*scales.shape[:-1], 1, count)

    def reflect(step: Tensor, q: Tensor) -> list[Tensor]:
        j = count - 1 - step
        column, scale = (j.wrap(each.value).take(COLUMNS, j) for each in (packed, scales))
        return [_reflect(q, column, scale, j)]

    (q,) = loop(count, reflect, identity(builder, packed.shape, packed.dtype))
    return q.astype(op.result.dtype).value
