"""LLVM instructions for the arithmetic primitives: one for each vector of a tile.

With vectors of 8 lanes, `x + y` on tiles of 3x16 is six additions. If `y` is 3x1, each of its
numbers is first copied into all the lanes of a vector. `Emitter.each` does that for any primitive.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from llvmlite import ir

from tinyiree.backends.cpu.tiles.instructions import (
    I32,
    call,
    extract,
    join,
    mangled,
    scalars,
    splat,
)
from tinyiree.backends.cpu.tiles.ramps import Ramp, linear, written_out
from tinyiree.backends.cpu.tiles.vectors import (
    BOOL,
    INDEX,
    Operators,
    Vectors,
    constant,
    scalar_type,
    vector_type,
    vector_width,
    vectors_in_row,
)
from tinyiree.target import current
from tinyiree.tiles.primitives import COMBINERS, Element, ldexp, neutral

FLOAT_INSTRUCTIONS = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
INTEGER_INSTRUCTIONS = {
    **{"+": "add", "-": "sub", "*": "mul"},
    **{"&": "and_", "|": "or_", "^": "xor", "<<": "shl"},
}


class Emitter:
    """Has a method for each function of `tiles/primitives.py`, under the same name."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    # How any elementwise primitive is emitted.

    def each(
        self, emit: Callable[..., ir.Value], *operands: Any, dtype: np.dtype | None = None
    ) -> Vectors:
        """Broadcasts the operands, and applies `emit` to their vectors."""
        tiles = self.unify(*operands)
        rows, lanes = max(tile.rows for tile in tiles), max(tile.lanes for tile in tiles)
        values = []
        for row in range(rows):
            values += [emit(*parts) for parts in zip(*(self.spread(t, row, lanes) for t in tiles))]
        return Vectors(dtype or tiles[-1].dtype, rows, lanes, values)

    def unify(self, *operands: Any) -> list[Vectors]:
        """Gives plain numbers the type of the last tile, as NumPy does."""
        dtypes = [each.dtype for each in operands if isinstance(each, Operators)]
        return [self.tile(each, dtypes[-1] if dtypes else INDEX) for each in operands]

    def tile(self, x: Any, dtype: np.dtype = INDEX) -> Vectors:
        if isinstance(x, Ramp):
            return written_out(x)
        return x if isinstance(x, Vectors) else constant(x, dtype)

    def spread(self, tile: Vectors, row: int, lanes: int) -> list[ir.Value]:
        """One row of `tile` as the vectors of a row of `lanes` lanes."""
        if tile.lanes == lanes:
            return tile.row(row)
        [scalar] = tile.row(row)
        return [splat(self.builder, scalar, vector_width(lanes))] * vectors_in_row(lanes)

    def intrinsic(self, name: str, *operands: Any) -> Vectors:
        def emit(*parts: ir.Value) -> ir.Value:
            return call(
                self.builder, f"llvm.{name}.{mangled(parts[0].type)}", parts[0].type, *parts
            )

        return self.each(emit, *operands)

    def instruction(self, name: str, *operands: Any) -> Vectors:
        return self.each(lambda *parts: getattr(self.builder, name)(*parts), *operands)

    # The primitives.

    def rows(self, count: int) -> Ramp:
        return Ramp(self.tile(0), count, 1, 1, 0)

    def lanes(self, count: int) -> Ramp:
        return Ramp(self.tile(0), 1, count, 0, 1)

    def binary(self, symbol: str, x: Any, y: Any) -> Vectors | Ramp:
        if (isinstance(x, Ramp) or isinstance(y, Ramp)) and (ramp := linear(symbol, x, y)):
            return ramp
        x, y = self.unify(x, y)
        kind = x.dtype.kind
        if symbol in ("<", "<=", ">", ">=", "==", "!="):
            ordered = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"  # NaN != NaN
            name = {"f": ordered, "i": "icmp_signed"}.get(kind, "icmp_unsigned")
            return self.each(lambda *ab: getattr(self.builder, name)(symbol, *ab), x, y, dtype=BOOL)
        if symbol == "//":  # of offsets, by a positive number; like Python's, it rounds down
            return self.quotient(self.where(x < 0, x - y + 1, x), y)
        if symbol == "%":
            return x - x // y * y
        if symbol == ">>":
            return self.instruction("ashr" if kind == "i" else "lshr", x, y)
        names = FLOAT_INSTRUCTIONS if kind == "f" else INTEGER_INSTRUCTIONS
        return self.instruction(names[symbol], x, y)

    def negate(self, x: Any) -> Vectors | Ramp:
        return self.instruction("fneg", x) if x.dtype.kind == "f" else -1 * x

    def invert(self, x: Vectors) -> Vectors:
        return x ^ -1

    def full(self, rows: int, lanes: int, x: Any) -> Vectors:
        x = self.tile(x)
        values = [part for row in range(rows) for part in self.spread(x, row, lanes)]
        return Vectors(x.dtype, rows, lanes, values)

    def convert(self, x: Any, dtype: np.dtype) -> Vectors:
        x = self.tile(x, dtype)
        if x.dtype == dtype:
            return x
        if dtype == BOOL:
            return x != 0
        signed, grows = x.dtype.kind == "i", x.dtype == BOOL or dtype.itemsize > x.dtype.itemsize
        match x.dtype.kind == "f", dtype.kind == "f":
            case True, True:
                name = "fpext" if grows else "fptrunc"
            case True, False:
                name = "fptosi" if dtype.kind == "i" else "fptoui"
            case False, True:
                name = "sitofp" if signed else "uitofp"
            case _:
                name = "trunc" if not grows else "sext" if signed else "zext"
        return self.cast(name, x, dtype)

    def bitcast(self, x: Vectors, element: Element) -> Vectors:
        return self.cast("bitcast", x, element.dtype)

    def cast(self, name: str, x: Vectors, dtype: np.dtype) -> Vectors:
        type = vector_type(scalar_type(dtype), vector_width(x.lanes))
        return self.each(lambda part: getattr(self.builder, name)(part, type), x, dtype=dtype)

    def truth(self, x: Vectors) -> ir.Value:
        return x.values[0]

    def where(self, condition: Any, x: Any, y: Any) -> Vectors:
        return self.instruction("select", condition, *self.unify(x, y))

    def maximum(self, x: Any, y: Any) -> Vectors:
        x, y = self.unify(x, y)
        return self.intrinsic({"f": "maximum", "i": "smax"}.get(x.dtype.kind, "umax"), x, y)

    def minimum(self, x: Any, y: Any) -> Vectors:
        x, y = self.unify(x, y)
        return self.intrinsic({"f": "minimum", "i": "smin"}.get(x.dtype.kind, "umin"), x, y)

    def fma(self, x: Any, y: Any, z: Any) -> Vectors:
        x, y, z = self.unify(x, y, z)
        # Not llvm.fma, which is a slow call on a CPU that has no such instruction.
        return self.intrinsic("fmuladd", x, y, z) if z.dtype.kind == "f" else x * y + z

    def ldexp(self, x: Vectors, n: Vectors) -> Vectors:
        """AVX-512 has an instruction for it. Elsewhere, the primitive's own body is emitted."""
        if vector_width(max(x.lanes, n.lanes)) < 16 or not current().has("avx512f"):
            return ldexp.__wrapped__(x, n)  # type: ignore[attr-defined]
        name, all_lanes, usual_rounding = (
            "llvm.x86.avx512.mask.scalef.ps.512",
            ir.IntType(16)(-1),
            I32(4),
        )
        return self.each(
            lambda a, b: call(self.builder, name, a.type, a, b, a, all_lanes, usual_rounding), x, n
        )

    def quotient(self, x: Vectors, y: Vectors) -> Vectors:
        return self.instruction("sdiv" if x.dtype.kind == "i" else "udiv", x, y)

    def absolute(self, x: Vectors) -> Vectors:
        return self.intrinsic("fabs", x) if x.dtype.kind == "f" else self.where(x < 0, -x, x)

    def floor(self, x: Vectors) -> Vectors:
        return self.intrinsic("floor", x)

    def ceil(self, x: Vectors) -> Vectors:
        return self.intrinsic("ceil", x)

    def rint(self, x: Vectors) -> Vectors:
        return self.intrinsic("rint", x)

    def sqrt(self, x: Vectors) -> Vectors:
        return self.intrinsic("sqrt", x)

    def popcount(self, x: Vectors) -> Vectors:
        return self.intrinsic("ctpop", x)

    def libm(self, name: str, *operands: Vectors) -> Vectors:
        def emit(*parts: ir.Value) -> ir.Value:
            columns = zip(*(scalars(self.builder, part) for part in parts))
            return join(
                self.builder,
                [call(self.builder, name, ir.DoubleType(), *column) for column in columns],
            )

        return self.each(emit, *operands)

    def fold(self, combiner: str, x: Vectors) -> Vectors:
        """Halves the tile again and again, which is both the fastest and the most accurate way."""
        combine, width = COMBINERS[combiner], vector_width(x.lanes)
        if x.lanes % width:  # idle lanes get a value that changes nothing
            lanes = vectors_in_row(x.lanes) * width
            is_active = self.tile(self.lanes(lanes)) < x.lanes
            x = self.where(is_active, replace(x, lanes=lanes), neutral(combiner, x.dtype))
        pieces = [Vectors(x.dtype, 1, width, [part]) for part in x.values]
        while len(pieces) > 1:
            pieces = [*pieces[2:], combine(*pieces[:2])]
        [total] = pieces
        while (width := total.lanes // 2) > 0:
            halves = (extract(self.builder, total.values[0], start, width) for start in (0, width))
            total = combine(*(Vectors(x.dtype, 1, width, [half]) for half in halves))
        return total
