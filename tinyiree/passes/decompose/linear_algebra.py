"""Cholesky factors and triangular systems: loops that find one row or column at each step."""

import math

from tinyiree.ir import Builder, Operation, Value
from tinyiree.passes.decompose.matrices import COLUMNS, ROWS, adjoint, matmul, transposed
from tinyiree.passes.decompose.notation import Tensor, conjugate, iota, loop, sqrt, where
from tinyiree.passes.decompose.registry import decomposes, operands


@decomposes("cholesky")
def cholesky(op: Operation, builder: Builder) -> Value:
    """Column j of L is what the earlier columns leave of column j of A = L Lᴴ, scaled."""
    a = operands(op, builder)[0].widened()
    a = a if op["lower"] else transposed(a)

    def find_column(j: Tensor, factor: Tensor) -> list[Tensor]:
        explained = matmul(factor, adjoint(factor.take(ROWS, j)))
        rest = j.wrap(a.value).take(COLUMNS, j) - explained
        diagonal = sqrt(rest.take(ROWS, j).real).astype(a.dtype).broadcast(rest.shape)
        below = iota(j.builder, rest.shape, ROWS) - j.broadcast(rest.shape)
        column = where(below > 0, rest / diagonal, where(below == 0, diagonal, 0))
        return [factor.put(COLUMNS, j, column)]

    (factor,) = loop(a.shape[COLUMNS], find_column, a.like(0))
    # A pivot that is not positive spoils all later ones. As in XLA, the whole factor is then NaN.
    last_pivot = factor.take(ROWS, a.shape[ROWS] - 1).take(COLUMNS, a.shape[COLUMNS] - 1)
    above = iota(builder, a.shape, ROWS) < iota(builder, a.shape, COLUMNS)
    factor = where((last_pivot.real > 0).broadcast(a.shape) | above, factor, math.nan)
    return (factor if op["lower"] else transposed(factor)).astype(op.result.dtype).value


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
