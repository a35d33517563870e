"""LLVM instructions for loading and storing tiles.

Lanes that are neighbours in memory move as one vector. So do rows that are neighbours, followed by
a transpose in registers. Anything else moves an element at a time. Idle lanes and lanes that are
masked off never touch the buffer.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir

from tinyiree.backends.cpu.tiles.instructions import (
    I32,
    I64,
    call,
    extract,
    join,
    mangled,
    scalars,
    shuffle,
)
from tinyiree.backends.cpu.tiles.ramps import Ramp, as_ramp
from tinyiree.backends.cpu.tiles.small_integers import IntegerEmitter
from tinyiree.backends.cpu.tiles.vectors import (
    BOOL,
    Pointer,
    Vectors,
    scalar_type,
    vector_type,
    vector_width,
)
from tinyiree.target import current


def in_memory(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.uint8) if dtype == BOOL else dtype


def pieces(lanes: int) -> list[tuple[int, int]]:
    """For each vector of a row, its first lane and how many of its lanes are in use."""
    width = vector_width(lanes)
    return [(start, min(width, lanes - start)) for start in range(0, lanes, width)]


def _lanes_to_cut_at(element: ir.Type, count: int, mask: ir.Value) -> int:
    """Elements of 64 bits take two registers. Where LLVM itself cuts such a masked load for AVX,
    it can take a half that is all masked off for one that is all on. So we cut it first."""
    is_wide = element in (I64, ir.DoubleType()) and isinstance(mask.type, ir.VectorType)
    half = current().vector_bytes // 8
    return half if is_wide and count > half and current().has("avx") else 0


class AccessEmitter(IntegerEmitter):
    def load_where(self, buffer: Pointer, offset: Any, mask: Vectors | None = None) -> Vectors:
        offset = as_ramp(offset) or offset
        rows, lanes = _shape(offset, mask)
        dtype, width = in_memory(buffer.dtype), vector_width(lanes)
        element = scalar_type(dtype)
        if _is_contiguous(offset, lanes):
            values = [
                self.load_vector(address, element, count, width, active)
                for address, count, active in self.runs(buffer, offset, mask)
            ]
        elif (mask is None or mask.rows == 1) and _is_transposed(offset):
            values = self.load_transposed(buffer, offset, mask)
        else:
            values = [
                join(
                    self.builder,
                    [self.load_vector(at, element, 1, 1, on) for at, on in vector],
                    width,
                )
                for vector in self.elements(buffer, offset, mask)
            ]
        return self.convert(Vectors(dtype, rows, lanes, values), buffer.dtype)

    def store_where(
        self, buffer: Pointer, offset: Any, value: Any, mask: Vectors | None = None
    ) -> None:
        offset = as_ramp(offset) or offset
        rows, lanes = _shape(offset, mask)
        parts = self.full(rows, lanes, self.convert(value, in_memory(buffer.dtype))).values
        if _is_contiguous(offset, lanes):
            for part, (address, count, active) in zip(parts, self.runs(buffer, offset, mask)):
                self.store_vector(address, part, count, active)
        else:
            for part, vector in zip(parts, self.elements(buffer, offset, mask)):
                for scalar, (address, active) in zip(scalars(self.builder, part), vector):
                    self.store_vector(address, scalar, 1, active)

    def prefetch(self, buffer: Pointer, offset: Any) -> None:
        for_reading, into_second_cache, as_data = I32(0), I32(2), I32(1)
        ramp = as_ramp(offset)
        for address, _, _ in self.runs(buffer, ramp, None) if ramp else ():
            line = self.pointer_to(ir.IntType(8), address)
            hints = for_reading, into_second_cache, as_data
            call(self.builder, "llvm.prefetch.p0", ir.VoidType(), line, *hints)

    def address(self, buffer: Pointer, *offsets: ir.Value) -> ir.Value:
        address = buffer.value
        for offset in offsets:
            address = self.builder.gep(address, [offset])
        return address

    def runs(
        self, buffer: Pointer, ramp: Ramp, mask: Vectors | None
    ) -> Iterator[tuple[ir.Value, int, ir.Value | None]]:
        """For each vector of a contiguous tile: its address, its length and its mask."""
        bases = [self.address(buffer, base) for base in ramp.base.values]
        for row in range(_shape(ramp, mask)[0]):
            for number, (start, count) in enumerate(pieces(ramp.lanes)):
                step = I64(row * ramp.row_stride + start)
                active = mask.row(row)[number if mask.lanes > 1 else 0] if mask else None
                yield self.builder.gep(bases[row % len(bases)], [step]), count, active

    def elements(
        self, buffer: Pointer, offset: Any, mask: Vectors | None
    ) -> Iterator[list[tuple[ir.Value, ir.Value | None]]]:
        """For each vector of any tile: the address and the mask of each of its lanes."""
        rows, lanes = _shape(offset, mask)
        offsets = self.full(rows, lanes, offset)
        masks = self.full(rows, lanes, mask) if mask else None
        for row in range(rows):
            for number, (start, count) in enumerate(pieces(lanes)):
                if isinstance(offset, Ramp):
                    first = row * offset.row_stride + start * offset.lane_stride
                    steps = [I64(first + lane * offset.lane_stride) for lane in range(count)]
                    places = [self.address(buffer, offset.base.row(row)[0], s) for s in steps]
                else:
                    steps = scalars(self.builder, offsets.row(row)[number])[:count]
                    places = [self.address(buffer, step) for step in steps]
                active = scalars(self.builder, masks.row(row)[number]) if masks else [None] * count
                yield list(zip(places, active))

    def halves(self, mask: ir.Value, half: int, count: int) -> list[tuple[int, int, ir.Value]]:
        """The first lane, the length and the mask of each."""
        parts = (0, half), (half, count - half)
        return [(at, length, extract(self.builder, mask, at, half)) for at, length in parts]

    def load_vector(
        self, address: ir.Value, element: ir.Type, count: int, width: int, active: ir.Value | None
    ) -> ir.Value:
        type = vector_type(element, count)
        if active and (half := _lanes_to_cut_at(element, count, active)):
            first, second = (
                self.load_vector(self.builder.gep(address, [I64(at)]), element, n, half, on)
                for at, n, on in self.halves(active, half, count)
            )
            return shuffle(self.builder, first, second, range(width))
        if active and count > 1 and isinstance(active.type, ir.VectorType):
            mask, pointer = extract(self.builder, active, 0, count), self.pointer_to(type, address)
            name = f"llvm.masked.load.{mangled(type)}.p0"
            loaded = call(self.builder, name, type, pointer, I32(1), mask, ir.Constant(type, None))
        else:
            if active:  # reading zeros from elsewhere saves a branch
                zeros = self.builder.bitcast(self.zeros(), address.type)
                address = self.builder.select(extract(self.builder, active, 0, 1), address, zeros)
            loaded = self.builder.load(self.pointer_to(type, address), align=1)
        if count == 1:
            return join(self.builder, [loaded], width)
        if count == width:
            return loaded
        return shuffle(
            self.builder, loaded, ir.Constant(type, None), [min(i, count) for i in range(width)]
        )

    def store_vector(
        self, address: ir.Value, vector: ir.Value, count: int, active: ir.Value | None
    ) -> None:
        if active and (
            half := _lanes_to_cut_at(getattr(vector.type, "element", vector.type), count, active)
        ):
            for at, n, on in self.halves(active, half, count):
                part = extract(self.builder, vector, at, half)
                self.store_vector(self.builder.gep(address, [I64(at)]), part, n, on)
            return
        value = extract(self.builder, vector, 0, count)
        pointer = self.pointer_to(value.type, address)
        if active is None:
            self.builder.store(value, pointer, align=1)
        elif count > 1 and isinstance(active.type, ir.VectorType):
            name, mask = (
                f"llvm.masked.store.{mangled(value.type)}.p0",
                extract(self.builder, active, 0, count),
            )
            call(self.builder, name, ir.VoidType(), value, pointer, I32(1), mask)
        else:
            with self.builder.if_then(extract(self.builder, active, 0, 1)):
                self.builder.store(value, pointer, align=1)

    def load_transposed(self, buffer: Pointer, ramp: Ramp, mask: Vectors | None) -> list[ir.Value]:
        """Loads square blocks by column. Interleaving their halves log2(size) times turns them."""
        size = ramp.rows
        columns = Ramp(ramp.base, ramp.lanes, size, ramp.lane_stride, 1)
        if mask:
            flags = [
                flag
                for part in self.spread(mask, 0, ramp.lanes)
                for flag in scalars(self.builder, part)
            ]
            mask = Vectors(BOOL, ramp.lanes, 1, flags)
        memory = Pointer(in_memory(buffer.dtype), buffer.value)
        loaded = self.load_where(memory, columns, mask).values
        low = [lane // 2 + size * (lane % 2) for lane in range(size)]
        high = [pick + size // 2 for pick in low]
        blocks = []
        for start in range(0, ramp.lanes, size):
            block = loaded[start : start + size]
            for _ in range(size.bit_length() - 1):
                pairs = zip(block, block[size // 2 :])
                block = [
                    shuffle(self.builder, a, b, picks) for a, b in pairs for picks in (low, high)
                ]
            blocks.append(block)
        return [block[row] for row in range(size) for block in blocks]

    def pointer_to(self, type: ir.Type, address: ir.Value) -> ir.Value:
        return self.builder.bitcast(address, type.as_pointer())

    def zeros(self) -> ir.Value:
        module = self.builder.module
        if "zeros" not in module.globals:
            zeros = ir.GlobalVariable(module, ir.ArrayType(I64, 16), "zeros")
            zeros.initializer = ir.Constant(zeros.value_type, None)
            zeros.global_constant, zeros.linkage = True, "private"
        return module.globals["zeros"]


def _shape(offset: Ramp | Vectors, mask: Vectors | None) -> tuple[int, int]:
    return max(offset.rows, mask.rows if mask else 1), max(offset.lanes, mask.lanes if mask else 1)


def _is_contiguous(offset: Any, lanes: int) -> bool:
    return isinstance(offset, Ramp) and (lanes == 1 or offset.lane_stride == 1)


def _is_transposed(offset: Any) -> bool:
    return (
        isinstance(offset, Ramp)
        and offset.base.rows == offset.row_stride == 1
        and offset.rows == vector_width(offset.lanes)
        and offset.lanes % offset.rows == 0
    )
