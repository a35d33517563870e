"""The few primitives for which Wasm has a quicker instruction than LLVM finds by itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir

from tinyiree.backends.cpu.tiles.accesses import AccessEmitter, pieces
from tinyiree.backends.cpu.tiles.instructions import I64, call
from tinyiree.backends.cpu.tiles.ramps import Ramp
from tinyiree.backends.cpu.tiles.vectors import Pointer, Vectors, vector_width


class WasmEmitter(AccessEmitter):
    def runs(
        self, buffer: Pointer, ramp: Ramp, mask: Vectors | None
    ) -> Iterator[tuple[ir.Value, int, ir.Value | None]]:
        """Wasm adds a constant to an address for free, if it is `inbounds` and so cannot wrap."""
        if mask:  # then it may well be out of bounds
            yield from super().runs(buffer, ramp, mask)
            return
        bases = [self.opaque(self.address(buffer, base)) for base in ramp.base.values]
        for row in range(ramp.rows):
            for start, count in pieces(ramp.lanes):
                step = I64(row * ramp.row_stride + start)
                yield self.builder.gep(bases[row % len(bases)], [step], inbounds=True), count, None

    def opaque(self, address: ir.Value) -> ir.Value:
        """Costs no instruction, but keeps LLVM from losing `inbounds` when it rewrites a loop."""
        raw = self.pointer_to(ir.IntType(8), address)
        same = call(self.builder, "llvm.strip.invariant.group.p0", raw.type, raw)
        return self.builder.bitcast(same, address.type)

    def maximum(self, x: Any, y: Any) -> Vectors:
        """On x86, `f32x4.max` is eight instructions, for NaN and -0. A ReLU needs just two."""
        x, y = sorted(self.unify(x, y), key=_is_plain_limit)
        if not _is_plain_limit(y):
            return super().maximum(x, y)
        larger = self.where(x < y, y, x)
        return larger + 0.0 if y.values[0].constant == 0 else larger  # -0 + 0 is 0

    def minimum(self, x: Any, y: Any) -> Vectors:
        x, y = sorted(self.unify(x, y), key=_is_plain_limit)
        return self.where(y < x, y, x) if _is_plain_limit(y) else super().minimum(x, y)

    def dot_pairs(self, x: Vectors, y: Vectors) -> Vectors:
        if vector_width(max(x.lanes, y.lanes)) < 4:
            return super().dot_pairs(x, y)

        def emit(*parts: ir.Value) -> ir.Value:
            halves = (
                self.builder.bitcast(part, ir.VectorType(ir.IntType(16), 8)) for part in parts
            )
            return call(self.builder, "llvm.wasm.dot", parts[0].type, *halves)

        return self.each(emit, x, y)


def _is_plain_limit(x: Vectors) -> bool:
    """Whether `x` is one constant float, and neither NaN nor -0."""
    number = getattr(x.values[0], "constant", None)
    if (x.rows, x.lanes) != (1, 1) or not isinstance(number, float):
        return False
    return not (np.isnan(number) or (number == 0 and np.signbit(number)))
