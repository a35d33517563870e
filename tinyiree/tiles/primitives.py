"""The primitives of the tile language, with the NumPy bodies that run under a debugger."""

import math
import operator
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import reduce, wraps
from typing import Any

import numpy as np

from tinyiree.system.interrupts import uninterrupted

Tile = Any  # a NumPy array, a number, or a `vectors.Vectors`

# While a kernel is being compiled, the object whose methods emit LLVM for each primitive.
emitter: ContextVar[Any] = ContextVar("emitter", default=None)


def primitive(body: Callable[..., Tile]) -> Callable[..., Tile]:
    @wraps(body)
    def call(*arguments: Any) -> Tile:
        compiling = emitter.get()
        return getattr(compiling, body.__name__)(*arguments) if compiling else body(*arguments)

    return call


@dataclass(frozen=True)
class Element:
    """An element type. Calling it makes a constant, `f32(0.5)`, or converts as C does."""

    dtype: np.dtype

    def __call__(self, x: Tile) -> Tile:
        return convert(x, self.dtype)

    def __repr__(self) -> str:
        return "boolean" if self.dtype.kind == "b" else f"{self.dtype.kind}{self.bits}"

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize


boolean, f32, f64 = (Element(np.dtype(name)) for name in ("bool", "float32", "float64"))
i8, i16, i32, i64 = (Element(np.dtype(f"int{bits}")) for bits in (8, 16, 32, 64))
u8, u16, u32, u64 = (Element(np.dtype(f"uint{bits}")) for bits in (8, 16, 32, 64))


@dataclass(frozen=True)
class Buffer:
    """Annotates a kernel's parameter: flat memory that holds `size` elements."""

    element: Element
    size: int


class Scratch(Buffer):
    """Annotates a parameter that is a piece of the worker's own scratch memory."""


class Shared(Buffer):
    """Annotates a parameter that is a GPU's workgroup memory: one for all the invocations."""


@dataclass(frozen=True)
class Invocations:
    """Annotates the parameter that counts through the invocations of a GPU's workgroup."""

    count: int


def may_flush_subnormals(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Lets a compiled kernel take subnormal floats for zero, which spares x86 a hundred cycles."""
    vars(kernel)["may_flush"] = True
    return kernel


class Memory:
    """A kernel's parameter when it runs as plain Python."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array

    def __getitem__(self, offset: Tile) -> Tile:
        return self.array[offset]

    def __setitem__(self, offset: Tile, value: Tile) -> None:
        store_where(self, offset, value, True)


@primitive
def rows(count: int) -> Tile:
    return np.arange(count).reshape(count, 1)


@primitive
def lanes(count: int) -> Tile:
    return np.arange(count).reshape(1, count)


@primitive
def full(row_count: int, lane_count: int, x: Tile) -> Tile:
    return np.broadcast_to(x, (row_count, lane_count))


@primitive
def load_where(buffer: Memory, offset: Tile, mask: Tile) -> Tile:
    """Zero where `mask` is false. Those offsets are not touched, and may be anything."""
    offset, mask = np.broadcast_arrays(offset, mask)
    tile = np.zeros(offset.shape, buffer.array.dtype)
    tile[mask] = buffer.array[offset[mask]]
    return tile


@primitive
def store_where(buffer: Memory, offset: Tile, value: Tile, mask: Tile) -> None:
    offset, value, mask = np.broadcast_arrays(offset, value, mask)
    buffer.array[offset[mask]] = value[mask]


@primitive
def prefetch(buffer: Memory, offset: Tile) -> None:
    """Starts to fetch a tile that will be needed later. Any offset is harmless."""


@primitive
def convert(x: Tile, dtype: np.dtype) -> Tile:
    return np.asarray(x).astype(dtype)


@primitive
def bitcast(x: Tile, element: Element) -> Tile:
    return np.asarray(x).view(element.dtype)


@primitive
def truth(x: Tile) -> bool:
    """A 1x1 tile as the condition of an `if`."""
    return bool(np.asarray(x).item())


@primitive
def where(condition: Tile, x: Tile, y: Tile) -> Tile:
    return np.where(condition, x, y)


@primitive
def maximum(x: Tile, y: Tile) -> Tile:
    """NaN if either is NaN, and +0 is larger than -0."""
    return np.where((x > y) | (x != x) | ((x == y) & np.signbit(y)), x, y)


@primitive
def minimum(x: Tile, y: Tile) -> Tile:
    return np.where((x < y) | (x != x) | ((x == y) & np.signbit(x)), x, y)


@primitive
def fma(x: Tile, y: Tile, z: Tile) -> Tile:
    """x * y + z, rounded once if the CPU can."""
    dtype = np.result_type(x, y, z)
    if dtype == np.float32:
        x, y, z = (np.asarray(each, dtype).astype(np.float64) for each in (x, y, z))
    return np.asarray(x * y + z).astype(dtype)


@primitive
def ldexp(x: Tile, n: Tile) -> Tile:
    """An f32 times 2 ** n, for a whole f32 n of at most 250 in size."""
    # From 2^23 on, an f32 has no fraction, so this leaves n in the low bits.
    bits = bitcast(n + 1.5 * 2**23, i32)
    # Two factors, since 2^n alone may be out of range where the result is not.
    half = (bits >> 1) << 23
    return x * bitcast(half + 0x3F800000, f32) * bitcast((bits << 23) - half + 0x3F800000, f32)


@primitive
def pairs(x: Tile) -> Tile:
    """Each two neighbouring lanes of small integers, as the two i16 halves of one i32."""
    return np.ascontiguousarray(x, np.int16).view(np.int32)


@primitive
def dot_pairs(x: Tile, y: Tile) -> Tile:
    """The product of the lower halves plus that of the upper ones: two terms of a sum at once."""
    return (x << 16 >> 16) * (y << 16 >> 16) + (x >> 16) * (y >> 16)


@primitive
def quads(x: Tile) -> Tile:
    """Each four neighbouring lanes of i8 as one i32, or of u8 as one u32."""
    return np.ascontiguousarray(x).view(f"{x.dtype.kind}4")


@primitive
def dot_quads(x: Tile, y: Tile, total: Tile) -> Tile:
    """Adds the products of the four bytes to an i32. The bytes of a u32 are unsigned."""
    for shift in 0, 8, 16, 24:
        total = total + i32(x << shift >> 24) * i32(y << shift >> 24)
    return total


@primitive
def multiply_high(x: Tile, y: Tile) -> Tile:
    """An i32 times the fraction y / 2 ** 31, to the nearest. Ties go up. y must not be negative."""
    return i32((i64(x) * i64(y) + 2**30) >> 31)


@primitive
def quotient(x: Tile, y: Tile) -> Tile:
    """Integer division towards zero. It must neither divide by zero nor overflow."""
    return (x - np.fmod(x, y)) // y


@primitive
def absolute(x: Tile) -> Tile:
    return np.abs(x)


@primitive
def floor(x: Tile) -> Tile:
    return np.floor(x)


@primitive
def ceil(x: Tile) -> Tile:
    return np.ceil(x)


@primitive
def rint(x: Tile) -> Tile:
    return np.rint(x)


@primitive
def sqrt(x: Tile) -> Tile:
    return np.sqrt(x)


@primitive
def popcount(x: Tile) -> Tile:
    return np.bitwise_count(x.astype(f"u{x.dtype.itemsize}")).astype(x.dtype)


def leading_zeros(x: Tile) -> Tile:
    bits = convert(x, np.dtype(f"u{x.dtype.itemsize}"))
    for step in range(int(math.log2(8 * x.dtype.itemsize))):
        bits = bits | (bits >> 2**step)  # smears the top set bit downwards
    return convert(popcount(~bits), x.dtype)


@primitive
def libm(name: str, *arguments: Tile) -> Tile:
    """A function of the C library, called on one f64 at a time."""
    with uninterrupted():
        import scipy.special

    spelling = {"lgamma": "gammaln"}.get(name, name)
    return (getattr(np, spelling, None) or getattr(scipy.special, spelling))(*arguments)


COMBINERS: dict[str, Callable[[Tile, Tile], Tile]] = {
    "+": operator.add,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "maximum": maximum,
    "minimum": minimum,
}


def neutral(combiner: str, dtype: np.dtype) -> Tile:
    """The number that a combiner can be applied to without effect."""
    if combiner in ("maximum", "minimum"):
        if dtype.kind == "f":
            return -math.inf if combiner == "maximum" else math.inf
        return np.iinfo(dtype).min if combiner == "maximum" else np.iinfo(dtype).max
    return {"+": -0.0, "*": 1, "&": -1}.get(combiner, 0)


@primitive
def fold(combiner: str, x: Tile) -> Tile:
    """Combines all the elements of a tile into one."""
    return reduce(COMBINERS[combiner], np.ravel(x))
