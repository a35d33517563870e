"""Singular values and eigenvalues, by Jacobi's method: rotate rows until they are orthogonal.

A rotation makes two rows orthogonal and disturbs the others a little, less at each sweep over all
pairs. It takes more arithmetic than LAPACK's methods, but every step has the same shapes, and works
on all rows at once. Each row is rounded hundreds of times, so the work is done in f64.
"""

import math
from collections.abc import Sequence

import numpy as np

from tinyiree.ir import Builder, Operation, TensorType, Value
from tinyiree.ir.ops.factorizations import LARGE
from tinyiree.ir.ops.numerics import part_type, widest
from tinyiree.ir.types import BOOL, F64
from tinyiree.passes.decompose.floats import exponent, scaled
from tinyiree.passes.decompose.matrices import (
    COLUMNS,
    ROWS,
    adjoint,
    depth,
    identity,
    largest,
    matmul,
    over,
    squared,
    sums,
    times,
)
from tinyiree.passes.decompose.notation import (
    Tensor,
    concatenate,
    conjugate,
    copysign,
    iota,
    loop,
    reduced,
    sqrt,
    where,
)
from tinyiree.passes.decompose.registry import decomposes, operands

MOST_SWEEPS = 100  # 5 to 15 are usual
EPSILON = float(np.finfo(F64).eps)


@decomposes("tinyiree.svd")
def svd(op: Operation, builder: Builder) -> Sequence[Value]:
    """If the rotations Vᴴ make the rows of Aᴴ orthogonal, then Vᴴ Aᴴ is S Uᴴ."""
    (a,) = operands(op, builder)
    if a.value.size == 0:
        sides = [identity(builder, each.shape, each.dtype).value for each in op.results[1:]]
        return [builder.like(op.results[0], 0), *sides]
    is_wide = a.shape[ROWS] < a.shape[COLUMNS]
    rows, unit = _near_one(a if is_wide else adjoint(a))
    *batch, count, length = rows.shape
    # An identity matrix that is rotated alongside becomes Vᴴ.
    both = concatenate([rows, identity(builder, [*batch, count, count], rows.dtype)], COLUMNS)
    both = _orthogonal_rows(both, length)
    negated, both = _sorted_rows(-_lengths(both.slice(COLUMNS, 0, length)), both)
    both = over(both, _signs(both.slice(COLUMNS, length, length + count)))
    rows, vh = both.slice(COLUMNS, 0, length), both.slice(COLUMNS, length, length + count)
    u = _unit_columns(adjoint(rows), length if op["full_matrices"] else count)
    return _finish(op, unit, -negated, *((adjoint(vh), adjoint(u)) if is_wide else (u, vh)))


@decomposes("tinyiree.eigh")
def eigh(op: Operation, builder: Builder) -> Sequence[Value]:
    """Adding enough to the diagonal makes all eigenvalues positive. The eigenvectors stay, and
    are then the singular vectors too."""
    (a,) = operands(op, builder)
    below = depth(builder, a.shape)
    a, unit = _near_one(where(below >= 0, a if op["lower"] else adjoint(a), 0))
    a = where(below > 0, a, where(below < 0, adjoint(a), a.real.astype(a.dtype)))
    shift = 1.25 * sqrt(sums(squared(a), ROWS, COLUMNS)) + 1
    rows = _orthogonal_rows(a + times(identity(builder, a.shape, a.dtype), shift), a.shape[COLUMNS])
    rows = over(rows, _lengths(rows))
    values, rows = _sorted_rows(sums((matmul(rows, a) * conjugate(rows)).real, COLUMNS), rows)
    return _finish(op, unit, values, adjoint(over(rows, _signs(rows))))[::-1]


def _orthogonal_rows(a: Tensor, length: int) -> Tensor:
    """Rotates the rows until their first `length` elements are orthogonal."""
    count, none = a.shape[ROWS], [0] * a.rank
    a = a.wrap(a.builder.pad(a.value, none, [*none[:ROWS], count % 2, 0]))  # a partner for each
    half = a.shape[ROWS] // 2

    def rotate_pairs(_: Tensor, a: Tensor, has_moved: Tensor) -> list[Tensor]:
        top, bottom, moves = _rotate(a.take(ROWS, 0, half), a.take(ROWS, half, half), length)
        return [_next_partners(top, bottom), has_moved | reduced(moves, "or", range(a.rank))]

    def sweep(_: Tensor, a: Tensor, has_moved: Tensor) -> list[Tensor]:
        return loop(2 * half - 1, rotate_pairs, a, has_moved.like(False))

    start = a.wrap(a.builder.full((), True, BOOL))
    a, _ = loop(MOST_SWEEPS, sweep, a, start, only_if=lambda a, has_moved: has_moved)
    return a.slice(ROWS, 0, count)


def _rotate(top: Tensor, bottom: Tensor, length: int) -> tuple[Tensor, Tensor, Tensor]:
    """Makes each top row orthogonal to its bottom row, and tells which ones were not."""
    x, y = top.slice(COLUMNS, 0, length), bottom.slice(COLUMNS, 0, length)
    xx, yy, xy = (sums(each, COLUMNS) for each in (squared(x), squared(y), x * conjugate(y)))
    # Rounding leaves some overlap. And a row that depends on others would shrink for ever.
    moves = squared(xy) > (4 + length / 16) * EPSILON**2 * xx * yy + EPSILON**8
    gap = (yy - xx) / 2
    tangent = where(moves, over(xy, gap + copysign(sqrt(gap * gap + squared(xy)), gap)), 0)
    cosine = 1 / sqrt(1 + squared(tangent))
    new_top, new_bottom = top - times(bottom, tangent), bottom + times(top, conjugate(tangent))
    return times(new_top, cosine), times(new_bottom, cosine), moves


def _next_partners(top: Tensor, bottom: Tensor) -> Tensor:
    """As in a tournament, row 0 stays and the others move on by one seat round the table.

    When every two have met, all are back where they began.
    """
    half = top.shape[ROWS]
    seats = [(top, 0, 1), (bottom, 0, 1), (top, 1, half - 1), (bottom, 1, half)]
    seats += [(top, half - 1, half)] if half > 1 else []
    return concatenate([x.slice(ROWS, start, end) for x, start, end in seats if start < end], ROWS)


def _near_one(a: Tensor) -> tuple[Tensor, Tensor]:
    """Each matrix in units of a power of two that keeps its squares in range, and that unit.

    A matrix with an infinity or NaN becomes zeros, and its unit NaN.
    """
    a = a.astype(widest(a.dtype))
    size = largest(a, ROWS, COLUMNS)
    unit = where(size < math.inf, scaled(size.like(1), exponent(size)), math.nan)
    return where(unit == unit, over(a, unit), 0), unit


def _finish(op: Operation, unit: Tensor, values: Tensor, *matrices: Tensor) -> list[Value]:
    """Undoes `_near_one`."""
    dtype = op.operands[0].dtype
    values = times(values, unit).reshape(*values.shape[:-1]).astype(part_type(dtype))
    spoiled = [where(unit == unit, x, math.nan) for x in matrices]
    return [values.value, *(x.astype(dtype).value for x in spoiled)]


def _lengths(rows: Tensor) -> Tensor:
    return sqrt(sums(squared(rows), COLUMNS))


def _sorted_rows(keys: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Both in the rising order of the keys. The sort is stable, so all columns move alike."""

    def less(inner: Builder, first: Value, second: Value, *_: Value) -> Value:
        return inner.op("compare", first, second, comparison_direction="LT")

    builder, inputs = rows.builder, (keys.broadcast(rows.shape).value, rows.value)
    types = [TensorType((), each.dtype) for each in inputs for _ in range(2)]
    regions = [builder.region(types, less)]
    both = builder.ops("sort", *inputs, regions=regions, dimension=ROWS, is_stable=True)
    return rows.wrap(both[0]).take(COLUMNS, 0), rows.wrap(both[1])


def _signs(rows: Tensor) -> Tensor:
    """The sign of each row's first large element."""
    sizes = squared(rows)
    is_large = sizes >= LARGE**2 * largest(sizes, COLUMNS)
    countdown = rows.shape[COLUMNS] - iota(rows.builder, rows.shape, COLUMNS)
    first = largest(where(is_large, countdown, 0), COLUMNS)
    element = sums(where(countdown == first, rows, 0), COLUMNS)
    return over(element, sqrt(squared(element)))


def _unit_columns(a: Tensor, count: int) -> Tensor:
    """`count` orthonormal columns, of which the first point as those of `a` do.

    Dividing by the lengths would not do, since some may be zero. QR finds directions for those too.
    """
    packed, scales = map(a.wrap, a.builder.ops("tinyiree.qr", a.value))
    none = [0] * a.rank
    packed = a.wrap(a.builder.pad(packed.value, none, [*none[:-1], count - a.shape[COLUMNS]]))
    q = packed.apply("tinyiree.householder_product", scales)
    diagonal = sums(where(depth(a.builder, q.shape) == 0, packed.real, 0), ROWS)
    return where(diagonal < 0, -q, q)
