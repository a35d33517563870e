"""What the student's file of assignment 11 imports."""

from dataclasses import dataclass

__all__ = ["BUDGET", "LANES", "REGISTERS", "SCRATCH_BYTES", "Matmul"]

LANES, REGISTERS, SCRATCH_BYTES = 8, 16, 16 * 1024
BUDGET = 60  # measurements, in one search


@dataclass(frozen=True)
class Matmul:
    """A `rows` by `depth` matrix times a `depth` by `columns` one, in f32."""

    rows: int
    columns: int
    depth: int

    @property
    def text(self) -> str:
        """The program, for `tinyiree.compile`."""
        shapes = (self.rows, self.depth), (self.depth, self.columns), (self.rows, self.columns)
        x, w, y = (f"tensor<{m}x{n}xf32>" for m, n in shapes)
        body = f"%y = stablehlo.dot %x, %w : ({x}, {w}) -> {y}\n  return %y : {y}"
        return f"func.func @main(%x: {x}, %w: {w}) -> {y} {{\n  {body}\n}}"
