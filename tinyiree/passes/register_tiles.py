"""Choosing the block of a contraction's result that is summed in registers.

Each step of the sum loads a few numbers and multiplies every pair of them. The larger the tile,
the more multiplications one load feeds, until the totals no longer fit in the registers.
"""

import math
from dataclasses import dataclass
from functools import cache

from tinyiree.ir import Operation
from tinyiree.ir.ops.attention import parts_of
from tinyiree.ir.queries import subscripts, summed_extents
from tinyiree.ir.types import F32
from tinyiree.passes.layout import contiguous_dimension, last_long_dimension
from tinyiree.passes.narrow_weights import is_known
from tinyiree.target import Target

# Roughly true of every recent CPU: two loads and two multiply-adds a cycle, which take four.
PER_CYCLE, LATENCY = 2, 4
CYCLES_A_VECTOR = 2.5  # the wide operand streams in from the second-level cache
ENOUGH_ROWS, MOST_ROWS, MOST_VECTORS = 6, 12, 8
SHORTEST_SUM = 16  # for lanes to run along, since all that follows the sum is then scalar
TYPICAL_HEIGHT = 7 * 8  # what suits this suits most images, batches and sentences


@dataclass(frozen=True)
class TileAxes:
    """Which dimensions of the result a tile spans."""

    rows: int | None
    lanes: int | None


def tile_axes(op: Operation) -> TileAxes:
    shape = op.result.shape
    lanes = last_long_dimension(shape)
    if op.name == "stablehlo.convolution" or lanes is None:
        return TileAxes(last_long_dimension(shape[: lanes or 0]), lanes)
    *inputs, output = subscripts(op)
    wide = [letters for letters in inputs if output[lanes] in letters]
    # Rows should share the vectors that they load, so their letter is not the wide operand's.
    sharing = [d for d in range(lanes) if shape[d] > 1 and output[d] not in wide[-1]]
    if sharing:
        # The last one keeps the rows close together, unless it is too short to fill a tile.
        return TileAxes(max(sharing[::-1], key=lambda d: min(shape[d], ENOUGH_ROWS)), lanes)
    # Nothing is shared, as in a matrix times a vector. Follow memory, even along the sum.
    for operand, letters in zip(op.operands, inputs):
        along = contiguous_dimension(operand)
        is_summed = along is not None and letters[along] not in output
        is_long = math.prod(summed_extents(op)) >= SHORTEST_SUM
        if letters in wide and is_summed and is_long and not is_known(operand):
            return TileAxes(None, None)
    return TileAxes(None, lanes)


def choose_tile(op: Operation, target: Target, one_width: bool = False) -> tuple[int, ...]:
    """The tile's size in each dimension of the result.

    With `one_width`, it is as wide for any number of rows, so that all can read the same panels.
    """
    axes, shape = tile_axes(op), op.result.shape
    if axes.lanes is None:
        return (1,) * len(shape)
    width = target.lanes(op.result.dtype)
    depthwise = op.name != "stablehlo.convolution" and all(
        subscripts(op)[2][axes.lanes] in letters for letters in subscripts(op)[:2]
    )
    height = 1 if axes.rows is None else shape[axes.rows]
    problem = -(-shape[axes.lanes] // width), depthwise, target.registers
    loads_first = _loads_first(target)
    only = best_tile(TYPICAL_HEIGHT, *problem, None, loads_first)[1] if one_width else None
    rows, vectors = best_tile(height, *problem, only, loads_first)
    sizes = {axes.rows: rows, axes.lanes: min(vectors * width, shape[axes.lanes])}
    return tuple(sizes.get(d, 1) for d in range(len(shape)))


def _loads_first(target: Target) -> bool:
    """Neon multiplies by one lane of a register, so LLVM first loads a number for every row.
    V8 moves all the loads of a Wasm loop's step before its arithmetic."""
    return target.has("neon") or target.has("simd128")


def matmul_tile(height: int, width: int, target: Target) -> tuple[int, int]:
    """The rows and lanes of a tile, for a plain product of f32 of this size."""
    lanes = target.lanes(F32)
    problem = height, -(-width // lanes), False, target.registers
    rows, vectors = best_tile(*problem, None, _loads_first(target))
    return rows, min(vectors * lanes, width)


def queries_in_a_block(op: Operation, target: Target) -> int:
    """How many an attention takes side by side. A few would leave most lanes idle."""
    parts, lanes = parts_of(op), target.lanes(F32)
    count = parts.sizes.get(parts.queries, 1)
    return 1 if count < lanes // 2 else min(count, lanes * max(1, target.registers // 8))


@cache
def best_tile(
    height: int,
    width: int,
    depthwise: bool,
    registers: int,
    only: int | None = None,
    loads_first: bool = False,
) -> tuple[int, int]:
    """The rows and vectors of the tile that covers `height` rows of `width` vectors soonest."""

    def loaded(rows: int, vectors: int) -> int:
        return vectors + rows * (vectors if depthwise else 1)

    def occupied(rows: int, vectors: int) -> int:
        if loads_first:
            return rows * vectors + loaded(rows, vectors)
        # The totals, the vectors that several rows share, and one number of the other operand.
        return rows * vectors + (vectors if rows > 1 else 1) + 1

    def cycles(rows: int, vectors: int) -> float:
        loads = loaded(rows, vectors)
        limits = rows * vectors / PER_CYCLE, loads / PER_CYCLE, vectors * CYCLES_A_VECTOR, LATENCY
        return max(limits) + loads / 16

    def total(tile: tuple[int, int]) -> float:
        parts = [
            (down * across, rows, vectors)
            for down, rows in _pieces(height, tile[0])
            for across, vectors in _pieces(width, tile[1])
        ]
        # Each shape of tile is another copy of the loop, for a reader and for LLVM.
        # A narrower last panel also makes packing pad the operand.
        penalty = len(parts) / 100 + (width % tile[1] > 0) / 25
        return sum(count * cycles(*size) for count, *size in parts) * (1 + penalty)

    fitting = [
        (rows, vectors)
        for rows in range(1, min(height, MOST_ROWS) + 1)
        for vectors in ([only] if only else range(1, min(width, MOST_VECTORS) + 1))
        if occupied(rows, vectors) <= registers
    ]
    return min(fitting, key=total)


def _pieces(extent: int, size: int) -> list[tuple[int, int]]:
    """How many pieces there are of each size."""
    whole, rest = divmod(extent, size)
    return [(whole, size), (1, rest)] if rest else [(whole, size)]
