"""The types of values. An element type is simply a NumPy dtype."""

import math
import operator
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

from tinyiree.ir.sizes import ANY_SIZE, DYNAMIC, spelled

ELEMENT_TYPES: dict[str, np.dtype] = {
    "i1": np.dtype(np.bool_),
    "i4": np.dtype(ml_dtypes.int4),
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    "ui4": np.dtype(ml_dtypes.uint4),
    **{f"ui{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    "bf16": np.dtype(ml_dtypes.bfloat16),
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "complex<f32>": np.dtype(np.complex64),
    "complex<f64>": np.dtype(np.complex128),
}
ELEMENT_NAMES: dict[np.dtype, str] = {dtype: name for name, dtype in ELEMENT_TYPES.items()}

BOOL, I32, I64, BF16, F16, F32, F64 = (
    ELEMENT_TYPES[name] for name in ("i1", "i32", "i64", "bf16", "f16", "f32", "f64")
)
I4, UI4 = ELEMENT_TYPES["i4"], ELEMENT_TYPES["ui4"]
# An integer of four bits takes up a byte in memory, and is computed with as one of these.
BYTE_TYPES: dict[np.dtype, np.dtype] = {I4: np.dtype(np.int8), UI4: np.dtype(np.uint8)}


def kind(dtype: np.dtype) -> str:
    """NumPy's letter for a kind of number (b, i, u, f or c), also for the types that it lacks."""
    return "f" if dtype == BF16 else BYTE_TYPES.get(dtype, dtype).kind


def integer_range(dtype: np.dtype) -> tuple[int, int]:
    limits = ml_dtypes.iinfo(dtype)
    return int(limits.min), int(limits.max)


@dataclass(frozen=True)
class Quantization:
    """How stored integers stand for floats: q means `(q - zero_point) * scale`."""

    expressed: np.dtype  # the type of those floats
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    bounds: tuple[int, int]  # the least and the greatest integer that quantizing gives
    axis: int | None = None  # each index along it has its own scale; or else one serves all

    def spelled(self, storage: np.dtype) -> str:
        name = ELEMENT_NAMES[storage].replace("ui", "u")
        if self.bounds != integer_range(storage):
            name += "<{}:{}>".format(*self.bounds)
        pairs = ", ".join(
            f"{np.format_float_positional(scale, trim='0')}:{zero}"
            for scale, zero in zip(self.scales, self.zero_points)
        )
        rest = f", {pairs}" if self.axis is None else f":{self.axis}, {{{pairs}}}"
        return f"!quant.uniform<{name}:{ELEMENT_NAMES[self.expressed]}{rest}>"


@dataclass(frozen=True)
class TensorType:
    shape: tuple[int, ...]  # may hold DYNAMIC until the module is specialized; never in a pass
    dtype: np.dtype  # if the tensor is quantized, that of its stored integers
    quantization: Quantization | None = field(default=None, repr=False)
    bounds: tuple[int, ...] = field(default=(), repr=False)  # the most that each `?` can be

    def __post_init__(self) -> None:
        # A pass may compute a shape with NumPy, whose integers wrap and are not `int`s.
        shape = [size if size is ANY_SIZE else operator.index(size) for size in self.shape]
        object.__setattr__(self, "shape", tuple(shape))
        object.__setattr__(self, "dtype", np.dtype(self.dtype))

    @property
    def is_static(self) -> bool:
        return DYNAMIC not in self.shape

    def admits(self, other: "Type") -> bool:
        """Whether `other` has these elements, in a shape that this one allows."""
        return (
            isinstance(other, TensorType)
            and (self.rank, self.dtype) == (other.rank, other.dtype)
            and all(size in (DYNAMIC, given) for size, given in zip(self.shape, other.shape))
            and all(most == DYNAMIC or x <= most for most, x in zip(self.bounds, other.shape))
        )

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def element(self) -> str:
        quantization = self.quantization
        return quantization.spelled(self.dtype) if quantization else ELEMENT_NAMES[self.dtype]

    @property
    def shape_and_element(self) -> str:
        return "x".join([*spelled(self.shape), self.element])

    def __str__(self) -> str:
        bounds = f", #stablehlo.bounds<{', '.join(spelled(self.bounds))}>" if self.bounds else ""
        return f"tensor<{self.shape_and_element}{bounds}>"


@dataclass(frozen=True)
class BufferType(TensorType):
    """Memory that holds a tensor in row-major order. Unlike a tensor, it can be overwritten."""

    def __str__(self) -> str:
        return f"memref<{self.shape_and_element}>"


@dataclass(frozen=True)
class TupleType:
    elements: tuple["Type", ...]

    @property
    def is_static(self) -> bool:
        return all(element.is_static for element in self.elements)

    def admits(self, other: "Type") -> bool:
        return (
            isinstance(other, TupleType)
            and len(self.elements) == len(other.elements)
            and all(x.admits(y) for x, y in zip(self.elements, other.elements))
        )

    def __str__(self) -> str:
        return f"tuple<{', '.join(map(str, self.elements))}>"


Type = TensorType | TupleType
