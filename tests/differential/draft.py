"""A random program while it is being written: its values, and what is known about each.

Every result must be the same on any correct engine, so that comparisons need no tolerance. A sum
of floats depends on its order, unless the terms are small whole numbers. So each value has a
`bound`: its elements are whole numbers of at most that size. Where that is too large for a sum, the
program itself first cuts the value down.
"""

import math
from dataclasses import dataclass, field, replace
from random import Random

import ml_dtypes
import numpy as np

from tinyiree.ir import Builder, TensorType, Value
from tinyiree.ir.types import (
    BF16,
    BYTE_TYPES,
    ELEMENT_TYPES,
    F16,
    F32,
    I4,
    I32,
    UI4,
    integer_range,
    kind,
)

SMALL = 3  # the bound of fresh whole numbers
LARGEST = 120_000  # elements in a tensor
# Around the widths of vectors and of register tiles, and enough for several workgroups.
SIZES = [1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8, 13, 16, 17, 31, 32, 33, 48, 64, 67, 130, 2100]
SPECIAL = [0.0, -0.0, 0.5, -1.5, 2.5, 1e4, -3e9, 1e30, np.inf, -np.inf, np.nan]


@dataclass
class Draft:
    random: Random
    # XLA fuses a multiply with an add, and keeps extra bits of an f16. Its programs never round.
    for_xla: bool
    narrow: bool = False  # mostly quantized types and four bits, which XLA does not get
    missing: tuple[np.dtype, ...] = ()  # the types that the device does not have
    builder: Builder = field(default_factory=Builder)
    values: list[Value] = field(default_factory=list)  # those in scope
    arguments: dict[Value, np.ndarray] = field(default_factory=dict)
    bounds: dict[Value, float] = field(default_factory=dict)
    depth: int = 0

    # Choices.

    def chance(self, probability):
        return self.random.random() < probability

    def shuffled(self, items):
        items = list(items)
        return self.random.sample(items, len(items))

    def subset(self, items, probability=0.5):
        return [item for item in items if self.chance(probability)]

    def size(self, most=LARGEST):
        if self.chance(0.01):
            return 0
        return self.random.choice([size for size in SIZES if size <= max(most, 1)])

    def shape(self, rank=None, most=LARGEST):
        shape = []
        for _ in range(self.random.choice([0, 1, 1, 2, 2, 2, 3, 3, 4]) if rank is None else rank):
            shape.append(self.size(most))
            most //= max(shape[-1], 1)
        return tuple(self.shuffled(shape))

    def dtype(self, kinds="biufc"):
        dtypes = [*ELEMENT_TYPES.values(), *[F32] * 8, *[I32] * 2, *[I4, UI4] * 8 * self.narrow]
        banned = (F16, BF16, I4, UI4) if self.for_xla else self.missing
        return self.random.choice([d for d in dtypes if kind(d) in kinds and d not in banned])

    def array(self, shape, dtype, wild):
        numbers = np.random.default_rng(self.random.randrange(2**16))
        array = numbers.integers(0 if kind(dtype) in "bu" else -SMALL, SMALL + 1, shape)
        if kind(dtype) == "b":
            array = array % 2
        elif kind(dtype) == "c":
            array = array // 2 + 1j * numbers.integers(-1, 2, shape)
        elif wild and kind(dtype) == "f":
            special = numbers.choice(SPECIAL, shape)
            array = np.where(numbers.random(shape) < 0.1, special, 4 * numbers.normal(size=shape))
        elif wild:
            limits, plain = integer_range(dtype), BYTE_TYPES.get(dtype, dtype)
            ends = numbers.choice(np.array(limits, plain), shape)
            anything = numbers.integers(*limits, shape, plain)
            array = np.choose(numbers.integers(0, 3, shape), [array.astype(plain), ends, anything])
        with np.errstate(over="ignore"):
            return np.asarray(array).astype(dtype)

    # Operands.

    def given(self, array, bound=math.inf):
        """An argument or a constant."""
        if self.chance(0.25) and array.size <= 5000:
            is_splat = array.size and self.chance(0.3)
            value = self.builder.constant(
                np.broadcast_to(array.flat[0], array.shape) if is_splat else array
            )
        else:
            value = self.builder.value(TensorType(array.shape, array.dtype))
            self.arguments[value] = array
        return self.note(value, bound)

    def fresh(self, shape, dtype):
        wild = self.chance(0.3) and (not self.for_xla or kind(dtype) != "f")
        return self.given(self.array(shape, dtype, wild), math.inf if wild else SMALL)

    def any(self, kinds="biufc", rank=0, most=LARGEST):
        """A value of at least this rank, most often the latest."""
        fitting = [v for v in self.values if v.rank >= rank and v.size <= most]
        if not fitting or self.chance(0.04):
            shape = self.shape(None if rank == 0 else self.random.randint(rank, 4), most)
            self.values.append(self.fresh(shape, self.dtype(kinds)))
            return self.values[-1]
        value = fitting[-1] if self.chance(0.65) else self.random.choice(fitting)
        return value if kind(value.dtype) in kinds else self.convert(value, self.dtype(kinds))

    def of(self, shape, dtype):
        """A value of this type, made from an earlier one where that is easy."""
        shape = tuple(shape)
        for value in self.shuffled(self.values) if self.chance(0.8) else ():
            if value.size == math.prod(shape):
                return self.convert(self.reshape(value, shape), dtype)
            places = [shape.index(size) for size in value.shape if size in shape]
            if len(set(places)) == value.rank and self.chance(0.6):
                return self.broadcast(self.convert(value, dtype), shape, places)
        if self.chance(0.2):
            places = self.subset(range(len(shape)))
            return self.broadcast(self.fresh([shape[d] for d in places], dtype), shape, places)
        return self.fresh(shape, dtype)

    def indices(self, shape, extent, dtype):
        """Mostly near the range from 0 to `extent`, and sometimes anything."""
        if self.chance(0.3):
            return self.of(shape, dtype)
        numbers = np.random.default_rng(self.random.randrange(2**16))
        return self.given(np.asarray(numbers.integers(-2, extent + 2, shape)).astype(dtype))

    # Exactness.

    def note(self, value, bound):
        self.bounds[value] = bound
        return value

    def bound(self, *values):
        return max(self.bounds.get(value, math.inf) for value in values)

    def whole(self, value, most=math.inf):
        """`value`, or else small whole numbers computed from it. Integers are always exact."""
        if kind(value.dtype) in "biu" or (self.bound(value) <= most and self.bound(value) < 2**20):
            return value
        integers = self.builder.op("remainder", self.builder.convert(value, I32), SMALL + 1)
        return self.note(self.builder.convert(integers, value.dtype), SMALL)

    @staticmethod
    def exact_up_to(dtype):
        """Sums of f16 and bf16 are kept in f32, and rounded once."""
        return 2**23 if kind(dtype) in "fc" else math.inf

    def note_rounded(self, value, bound):
        if kind(value.dtype) in "fc" and 2 * bound < float(ml_dtypes.finfo(value.dtype).max):
            self.note(value, bound * 1.01 if bound > 256 else bound)
        return value

    # Ops.

    def move(self, name, *operands, data=1, **attributes):
        """An op whose elements all come from its first `data` operands."""
        return self.note(
            self.builder.op(name, *operands, **attributes), self.bound(*operands[:data])
        )

    def reshape(self, value, shape):
        return self.note(self.builder.reshape(value, shape), self.bound(value))

    def broadcast(self, value, shape, places):
        return self.note(self.builder.broadcast(value, shape, places), self.bound(value))

    def convert(self, value, dtype):
        if value.dtype == dtype:
            return value
        if kind(value.dtype) == "c" and kind(dtype) != "c":
            return self.convert(self.move(self.random.choice(["real", "imag"]), value), dtype)
        if kind(dtype) == "c":
            value = self.whole(value)  # complex arithmetic has no one answer for infinities
        bound = 1 if kind(value.dtype) == "b" else self.bound(value)
        return self.note_rounded(self.builder.convert(value, dtype), bound)

    def region(self, types, fill):
        """The region that `fill(draft, *arguments)` writes. It sees the values around it."""

        def inside(builder, *arguments):
            inner = replace(self, builder=builder, values=[*self.values], depth=self.depth + 1)
            return fill(inner, *arguments)

        return self.builder.region(types, inside)

    def scalar_region(self, dtypes, fill):
        return self.builder.region([TensorType((), dtype) for dtype in dtypes], fill)
