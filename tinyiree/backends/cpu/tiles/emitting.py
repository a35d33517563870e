"""LLVM instructions for the arithmetic primitives: one for each vector of a tile."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from llvmlite import ir

from tinyiree.backends.cpu.tiles.vectors import (
    I32,
    I64,
    Operators,
    Ramp,
    Vectors,
    scalar_type,
    vector_type,
    vector_width,
    vectors_in_row,
)
from tinyiree.target import current
from tinyiree.tiles.primitives import COMBINERS, Element, dot_pairs, neutral

BOOL, INDEX = np.dtype(np.bool_), np.dtype(np.int64)
FLOAT_INSTRUCTIONS = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
INTEGER_INSTRUCTIONS = {
    **{"+": "add", "-": "sub", "*": "mul"},
    **{"&": "and_", "|": "or_", "^": "xor", "<<": "shl"},
}
PMADDWD = {
    4: ("sse2", "llvm.x86.sse2.pmadd.wd"),
    8: ("avx2", "llvm.x86.avx2.pmadd.wd"),
    16: ("avx512bw", "llvm.x86.avx512.pmaddw.d.512"),
}


class Emitter:
    """Has a method for each primitive. Without a builder, it only works out the result's type."""

    def __init__(self, builder: ir.IRBuilder | None) -> None:
        self.builder: Any = builder

    # How any elementwise primitive is emitted.

    def each(
        self, emit: Callable[..., ir.Value], *operands: Any, dtype: np.dtype | None = None
    ) -> Vectors:
        """Broadcasts the operands, and applies `emit` to their vectors."""
        tiles = self.unify(*operands)
        rows, lanes = max(tile.rows for tile in tiles), max(tile.lanes for tile in tiles)
        values = []
        for row in range(rows if self.builder else 0):
            values += [emit(*parts) for parts in zip(*(self.spread(t, row, lanes) for t in tiles))]
        return Vectors(dtype or tiles[-1].dtype, rows, lanes, values)

    def unify(self, *operands: Any) -> list[Vectors]:
        """Gives plain numbers the type of the last tile, as NumPy does."""
        dtypes = [each.dtype for each in operands if isinstance(each, Operators)]
        return [self.tile(each, dtypes[-1] if dtypes else INDEX) for each in operands]

    def tile(self, x: Any, dtype: np.dtype = INDEX) -> Vectors:
        if isinstance(x, Ramp):
            return self.write_out(x)
        if isinstance(x, Vectors):
            return x
        with np.errstate(over="ignore"):
            number = np.asarray(x).astype(dtype).item()
        return Vectors(dtype, 1, 1, [ir.Constant(scalar_type(dtype), number)])

    def spread(self, tile: Vectors, row: int, lanes: int) -> list[ir.Value]:
        """One row of `tile` as the vectors of a row of `lanes` lanes."""
        if tile.lanes == lanes:
            return tile.row(row)
        [scalar], width = tile.row(row), vector_width(lanes)
        type = ir.VectorType(scalar.type, width)
        if isinstance(scalar, ir.Constant):
            splat = ir.Constant(type, [scalar] * width)
        else:
            first = self.builder.insert_element(ir.Constant(type, None), scalar, I32(0))
            splat = self.shuffle(first, first, [0] * width)
        return [splat] * vectors_in_row(lanes)

    def shuffle(self, first: ir.Value, second: ir.Value, picks: Sequence[int]) -> ir.Value:
        mask = ir.Constant(ir.VectorType(I32, len(picks)), [I32(pick) for pick in picks])
        return self.builder.shuffle_vector(first, second, mask)

    def call(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        module = self.builder.module
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = module.globals.get(name) or ir.Function(module, signature, name)
        return self.builder.call(function, arguments)

    def intrinsic(self, name: str, *operands: Any) -> Vectors:
        def emit(*parts: ir.Value) -> ir.Value:
            return self.call(f"llvm.{name}.{mangled(parts[0].type)}", parts[0].type, *parts)

        return self.each(emit, *operands)

    def instruction(self, name: str, *operands: Any) -> Vectors:
        return self.each(lambda *parts: getattr(self.builder, name)(*parts), *operands)

    # Ramps stay ramps for as long as the arithmetic on them is linear.

    def rows(self, count: int) -> Ramp:
        return Ramp(self.tile(0), count, 1, 1, 0)

    def lanes(self, count: int) -> Ramp:
        return Ramp(self.tile(0), 1, count, 0, 1)

    def as_ramp(self, x: Any) -> Ramp | None:
        if isinstance(x, Ramp):
            return x
        tile = self.tile(x)
        return Ramp(tile, tile.rows, 1, 0, 0) if tile.lanes == 1 else None

    def linear(self, symbol: str, x: Any, y: Any) -> Ramp | None:
        if symbol == "*" and isinstance(x, int):
            return Ramp(y.base * x, y.rows, y.lanes, y.row_stride * x, y.lane_stride * x)
        if symbol == "-":
            return self.linear("+", x, -y)
        if symbol == "+" and (a := self.as_ramp(x)) and (b := self.as_ramp(y)):
            strides = a.row_stride + b.row_stride, a.lane_stride + b.lane_stride
            return Ramp(a.base + b.base, max(a.rows, b.rows), max(a.lanes, b.lanes), *strides)
        return None

    def write_out(self, ramp: Ramp) -> Vectors:
        width = vector_width(ramp.lanes)
        steps = np.add.outer(
            np.arange(ramp.rows) * ramp.row_stride,
            np.arange(vectors_in_row(ramp.lanes) * width) * ramp.lane_stride,
        )
        parts = steps.reshape(-1, width).tolist()
        values = [vector_type(I64, width)(part if width > 1 else part[0]) for part in parts]
        return ramp.base + Vectors(INDEX, ramp.rows, ramp.lanes, values)

    # The primitives.

    def binary(self, symbol: str, x: Any, y: Any) -> Vectors | Ramp:
        if (isinstance(x, Ramp) or isinstance(y, Ramp)) and (ramp := self.linear(symbol, x, y)):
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
        x, count = self.tile(x), rows if self.builder else 0
        values = [part for row in range(count) for part in self.spread(x, row, lanes)]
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
        return x.values[0] if self.builder else False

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

    def pairs(self, x: Vectors) -> Vectors:
        x, lanes = self.convert(x, np.dtype(np.int16)), x.lanes // 2
        width, values = vector_width(lanes), []
        for row in range(x.rows if self.builder else 0):
            halves = x.row(row)
            for first, second in zip(halves[::2], [*halves[1::2], halves[-1]]):
                both = self.shuffle(first, second, range(2 * width))
                values.append(self.builder.bitcast(both, vector_type(I32, width)))
        return Vectors(np.dtype(np.int32), x.rows, lanes, values)

    def dot_pairs(self, x: Vectors, y: Vectors) -> Vectors:
        """x86 has an instruction for it, which LLVM fuses with the addition that follows."""
        width = vector_width(max(x.lanes, y.lanes))
        feature, name = PMADDWD.get(width, ("", ""))
        if not current().has(feature):
            return dot_pairs.__wrapped__(x, y)  # type: ignore[attr-defined]

        def emit(*parts: ir.Value) -> ir.Value:
            halves = ir.VectorType(ir.IntType(16), 2 * width)
            return self.call(name, parts[0].type, *(self.builder.bitcast(p, halves) for p in parts))

        return self.each(emit, x, y)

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
            columns = zip(*map(self.scalars, parts))
            return self.join([self.call(name, ir.DoubleType(), *column) for column in columns])

        return self.each(emit, *operands)

    def fold(self, combiner: str, x: Vectors) -> Vectors:
        """Halves the tile again and again, which is both the fastest and the most accurate way."""
        if not self.builder:
            return Vectors(x.dtype, 1, 1, [])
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
            halves = (self.extract(total.values[0], start, width) for start in (0, width))
            total = combine(*(Vectors(x.dtype, 1, width, [half]) for half in halves))
        return total

    # Between vectors and their lanes.

    def extract(self, vector: ir.Value, start: int, count: int) -> ir.Value:
        if count == getattr(vector.type, "count", 1):
            return vector
        if count == 1:
            return self.builder.extract_element(vector, I32(start))
        return self.shuffle(vector, vector, range(start, start + count))

    def scalars(self, vector: ir.Value) -> list[ir.Value]:
        return [self.extract(vector, lane, 1) for lane in range(getattr(vector.type, "count", 1))]

    def join(self, scalars: Sequence[ir.Value], width: int | None = None) -> ir.Value:
        if (width := width or len(scalars)) == 1:
            return scalars[0]
        vector = ir.Constant(ir.VectorType(scalars[0].type, width), None)
        for lane, scalar in enumerate(scalars):
            vector = self.builder.insert_element(vector, scalar, I32(lane))
        return vector


def mangled(type: ir.Type) -> str:
    """How a type is spelled in the name of an LLVM intrinsic."""
    if isinstance(type, ir.VectorType):
        return f"v{type.count}{type.element.intrinsic_name}"
    return type.intrinsic_name
