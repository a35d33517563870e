"""Cholesky factors and triangular systems: loops that find one row or column at each step."""

import math

from tinyiree.ir import Builder, Operation, Value
from tinyiree.passes.decompose.matrices import COLUMNS, ROWS, adjoint, matmul, transposed
from tinyiree.passes.decompose.notation import (
    Tensor,
    concatenate,
    conjugate,
    iota,
    loop,
    sqrt,
    where,
)
from tinyiree.passes.decompose.registry import decomposes, operands

NARROWEST_PANEL, MOST_PANELS = 64, 8  # each is a loop of its own to compile


@decomposes("cholesky")
def cholesky(op: Operation, builder: Builder) -> Value:
    """A = L Lᴴ. The columns of L are found a panel at a time, and as rows, to suit memory."""
    a = operands(op, builder)[0].widened()
    rest, size, panels = transposed(a) if op["lower"] else a, a.shape[ROWS], []
    width = max(NARROWEST_PANEL, -(-size // MOST_PANELS))
    for start in range(0, size, width):
        left, count = size - start, min(width, size - start)
        panel = _cholesky_rows(rest.slice(ROWS, 0, count))
        low = [0] * (a.rank - 1) + [start]
        panels.append(a.wrap(builder.pad(panel.value, low, [0] * a.rank)))
        if count < left:  # one large matmul takes this panel out of all later ones
            beyond = panel.slice(COLUMNS, count, left)
            rest = rest.slice(ROWS, count, left).slice(COLUMNS, count, left)
            rest = rest - matmul(adjoint(beyond), beyond)
    factor = transposed(concatenate(panels, ROWS) if panels else a)
    # A pivot that is not positive spoils all later ones. As in XLA, the whole factor is then NaN.
    last_pivot = factor.take(ROWS, a.shape[ROWS] - 1).take(COLUMNS, a.shape[COLUMNS] - 1)
    above = iota(builder, a.shape, ROWS) < iota(builder, a.shape, COLUMNS)
    factor = where((last_pivot.real > 0).broadcast(a.shape) | above, factor, math.nan)
    return (factor if op["lower"] else transposed(factor)).astype(op.result.dtype).value


def _cholesky_rows(a: Tensor) -> Tensor:
    """Row j is what the earlier rows leave of row j of `a`, scaled."""

    def find_row(j: Tensor, factor: Tensor) -> list[Tensor]:
        explained = matmul(adjoint(factor.take(COLUMNS, j)), factor)
        rest = j.wrap(a.value).take(ROWS, j) - explained
        diagonal = sqrt(rest.take(COLUMNS, j).real).astype(a.dtype).broadcast(rest.shape)
        beyond = iota(j.builder, rest.shape, COLUMNS) - j.broadcast(rest.shape)
        row = where(beyond > 0, rest / diagonal, where(beyond == 0, diagonal, 0))
        return [factor.put(ROWS, j, row)]

    return loop(a.shape[ROWS], find_row, a.like(0))[0]


@decomposes("triangular_solve")
def triangular_solve(op: Operation, builder: Builder) -> Value:
    """Substitution. X A = B is solved as Aᵀ Xᵀ = Bᵀ."""
    a, b = (each.widened() for each in operands(op, builder))
    lower, size = op["lower"], a.shape[ROWS]
    if op["transpose_a"] == "ADJOINT":
        a = conjugate(a)
    if (op["transpose_a"] != "NO_TRANSPOSE") == op["left_side"]:
        a, lower = transposed(a), not lower
    b = b if op["left_side"] else transposed(b)

    def find_row(step: Tensor, x: Tensor) -> list[Tensor]:
        i = step if lower else size - 1 - step
        row = i.wrap(a.value).take(ROWS, i)
        columns, diagonal = iota(i.builder, row.shape, COLUMNS), i.broadcast(row.shape)
        solved = columns < diagonal if lower else columns > diagonal
        rest = i.wrap(b.value).take(ROWS, i) - matmul(where(solved, row, 0), x)
        if not op["unit_diagonal"]:
            rest = rest / row.take(COLUMNS, i).broadcast(rest.shape)
        return [x.put(ROWS, i, rest)]

    (x,) = loop(size, find_row, b.like(0))
    return (x if op["left_side"] else transposed(x)).astype(op.result.dtype).value
