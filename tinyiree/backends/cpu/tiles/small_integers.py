"""The instructions that CPUs have for quantized networks, which LLVM does not find by itself.

Where a CPU lacks one, the primitive's own body is emitted: `__wrapped__` is that plain function.
"""

from typing import Any

import numpy as np
from llvmlite import ir

from tinyiree.backends.cpu.tiles.emitting import Emitter
from tinyiree.backends.cpu.tiles.instructions import I32, I64, call, shuffle, splat, width_of
from tinyiree.backends.cpu.tiles.vectors import Vectors, vector_type, vector_width
from tinyiree.target import current
from tinyiree.tiles import primitives
from tinyiree.tiles.primitives import i16, i32

PMADDWD = {
    4: ("sse2", "llvm.x86.sse2.pmadd.wd"),
    8: ("avx2", "llvm.x86.avx2.pmadd.wd"),
    16: ("avx512bw", "llvm.x86.avx512.pmaddw.d.512"),
}


def _portable(primitive: Any, *operands: Vectors) -> Vectors:
    return primitive.__wrapped__(*operands)


def _width(*tiles: Vectors) -> int:
    return vector_width(max(tile.lanes for tile in tiles))


class IntegerEmitter(Emitter):
    def pairs(self, x: Vectors) -> Vectors:
        return self.words(x, 2, i32.dtype)

    def quads(self, x: Vectors) -> Vectors:
        return self.words(x, 4, np.dtype(f"{x.dtype.kind}4"))

    def words(self, x: Vectors, count: int, dtype: np.dtype) -> Vectors:
        """`count` vectors make one. They are joined first, which LLVM takes for one long load."""
        lanes, values = x.lanes // count, []
        width = vector_width(lanes)
        extend = self.builder.sext if x.dtype.kind == "i" else self.builder.zext
        for row in range(x.rows):
            parts = x.row(row)
            while width_of(parts[0]) < count * width:
                picks, others = range(2 * width_of(parts[0])), [*parts[1::2], parts[-1]]
                parts = [shuffle(self.builder, *pair, picks) for pair in zip(parts[::2], others)]
            for part in parts:
                terms = extend(part, ir.VectorType(ir.IntType(32 // count), count * width))
                values.append(self.builder.bitcast(terms, vector_type(I32, width)))
        return Vectors(dtype, x.rows, lanes, values)

    def dot_pairs(self, x: Vectors, y: Vectors) -> Vectors:
        """x86 has an instruction for it, which LLVM fuses with the addition that follows."""
        width = _width(x, y)
        if width == 4 and current().has("neon"):
            return self.dot_pairs_on_neon(x, y)
        feature, name = PMADDWD.get(width, ("", ""))
        if not current().has(feature):
            return _portable(primitives.dot_pairs, x, y)

        def emit(*parts: ir.Value) -> ir.Value:
            return call(self.builder, name, parts[0].type, *(self.split(p, 16) for p in parts))

        return self.each(emit, x, y)

    def dot_pairs_on_neon(self, x: Vectors, y: Vectors) -> Vectors:
        """Arm multiplies four i16 into i32, and fuses that with an addition: once for each half."""

        def emit(*halves: ir.Value) -> ir.Value:
            return call(self.builder, "llvm.aarch64.neon.smull.v4i32", vector_type(I32, 4), *halves)

        lower, upper = (
            self.each(emit, i16(a), i16(b), dtype=x.dtype) for a, b in ((x, y), (x >> 16, y >> 16))
        )
        return lower + upper

    def dot_quads(self, x: Vectors, y: Vectors, total: Vectors) -> Vectors:
        target, width = current(), _width(x, y, total)
        if width < 4 or not target.multiplies_quads(
            *(np.dtype(f"{t.dtype.kind}1") for t in (x, y))
        ):
            return _portable(primitives.dot_quads, x, y, total)
        x, y = (x, y) if x.dtype.kind == "u" else (y, x)  # x86 takes the unsigned bytes first

        def emit(left: ir.Value, right: ir.Value, sums: ir.Value) -> ir.Value:
            if not target.has("dotprod"):
                name = f"llvm.x86.avx512.vpdpbusd.{32 * width}"
            else:
                name = f"llvm.aarch64.neon.{'u' if x.dtype.kind == 'u' else 's'}dot.v4i32.v16i8"
            return call(self.builder, name, sums.type, sums, self.split(left), self.split(right))

        return self.each(emit, x, y, total)

    def multiply_high(self, x: Vectors, y: Vectors) -> Vectors:
        width, builder = _width(x, y), self.builder
        if width == 4 and current().has("neon"):
            name = "llvm.aarch64.neon.sqrdmulh.v4i32"
            return self.each(lambda *parts: call(builder, name, parts[0].type, *parts), x, y)
        if width < 4 or not current().has("sse4.2"):
            return _portable(primitives.multiply_high, x, y)

        # x86 multiplies every other i32 into an i64, so the lanes need not be spread out.
        def number(n: int) -> ir.Value:
            return splat(builder, I64(n), width // 2)

        def lower_halves(vector: ir.Value, first: int) -> ir.Value:
            moved = shuffle(builder, vector, vector, [lane | first for lane in range(width)])
            return builder.ashr(builder.shl(self.split(moved, 64), number(32)), number(32))

        def emit(*parts: ir.Value) -> ir.Value:
            even, odd = (
                builder.add(builder.mul(*(lower_halves(p, first) for p in parts)), number(2**30))
                for first in (0, 1)
            )
            even, odd = builder.lshr(even, number(31)), builder.shl(odd, number(1))
            picks = [lane + width * (lane % 2) for lane in range(width)]
            return shuffle(builder, self.split(even, 32), self.split(odd, 32), picks)

        return self.each(emit, x, y)

    def split(self, vector: ir.Value, bits: int = 8) -> ir.Value:
        """The same register, as lanes of so many bits."""
        count = vector.type.count * vector.type.element.width // bits
        return self.builder.bitcast(vector, ir.VectorType(ir.IntType(bits), count))
