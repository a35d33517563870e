"""Python's operators on IR values, so that a decomposition reads like its formula.

`1 / sqrt(x)` computes nothing: it adds a `sqrt`, a `constant` and a `divide` to x's builder.
Operands broadcast as in NumPy, but must have the same element type.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from tinyiree.ir import Builder, TensorType, Value
from tinyiree.ir.types import BF16, F16, F32, I32, kind

Operand: TypeAlias = "Tensor | complex"  # a number stands for a splat like the other operand
Operator: TypeAlias = "Callable[[Tensor, Operand], Tensor]"


def _operator(name: str, **attributes: Any) -> Operator:
    return lambda x, y: _elementwise(name, x, y, **attributes)


def _reflected(name: str) -> Operator:
    return lambda x, y: x.like(y).apply(name, x)


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value, together with the builder in which to compute from it."""

    builder: Builder
    value: Value

    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _operator("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _operator("divide"), _reflected("divide")
    __floordiv__ = _operator("divide")  # for integers that are not negative
    __mod__ = _operator("remainder")
    __pow__ = _operator("power")
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shift_left"), _operator("shift_right_logical")
    __lt__ = _operator("compare", comparison_direction="LT")
    __le__ = _operator("compare", comparison_direction="LE")
    __gt__ = _operator("compare", comparison_direction="GT")
    __ge__ = _operator("compare", comparison_direction="GE")
    __eq__ = _operator("compare", comparison_direction="EQ")  # type: ignore[assignment]
    __ne__ = _operator("compare", comparison_direction="NE")  # type: ignore[assignment]

    def __neg__(self) -> "Tensor":
        return self.apply("negate")

    def __invert__(self) -> "Tensor":
        return self.apply("not")

    def __abs__(self) -> "Tensor":
        return self.apply("abs")

    def __bool__(self) -> bool:
        raise TypeError("a Tensor has no value until the program runs; choose with `where`")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def rank(self) -> int:
        return self.value.rank

    @property
    def dtype(self) -> np.dtype:
        return self.value.dtype

    @property
    def limits(self) -> Any:
        """NumPy's `finfo` for the element type."""
        return ml_dtypes.finfo(self.dtype)

    @property
    def real(self) -> "Tensor":
        return self.apply("real")

    @property
    def imag(self) -> "Tensor":
        return self.apply("imag")

    def wrap(self, value: Value) -> "Tensor":
        return Tensor(self.builder, value)

    def like(self, other: Operand) -> "Tensor":
        if isinstance(other, Tensor):
            return other
        return self.wrap(self.builder.like(self.value, other))

    def apply(self, name: str, *others: Operand, **attributes: Any) -> "Tensor":
        """The op `name`, with this as its first operand."""
        values = [self.like(other).value for other in others]
        return self.wrap(self.builder.op(name, self.value, *values, **attributes))

    def astype(self, dtype: np.dtype) -> "Tensor":
        return self.wrap(self.builder.convert(self.value, dtype))

    def widened(self, dtype: np.dtype = F32) -> "Tensor":
        """As `dtype`, if this holds floats that are narrower."""
        return self.astype(dtype) if self.dtype in (F16, BF16, F32) else self

    def bitcast(self, dtype: np.dtype) -> "Tensor":
        """The same bits as another type of the same width."""
        if dtype == self.dtype:
            return self
        return self.apply("bitcast_convert", type=TensorType(self.shape, dtype))

    def bits(self) -> "Tensor":
        return self.bitcast(unsigned(self.dtype))

    def reshape(self, *shape: int) -> "Tensor":
        return self.wrap(self.builder.reshape(self.value, shape))

    def swap_axes(self, first: int, second: int) -> "Tensor":
        order = list(range(self.rank))
        order[first], order[second] = order[second], order[first]
        return self.wrap(self.builder.transpose(self.value, order))

    def broadcast(self, shape: Sequence[int], axes: Sequence[int] | None = None) -> "Tensor":
        """Repeated to fill `shape`. Its axes become `axes`, or else the last ones."""
        axes = range(len(shape) - self.rank, len(shape)) if axes is None else axes
        return self.wrap(self.builder.broadcast(self.value, shape, axes))

    def slice(self, axis: int, start: int, limit: int, stride: int = 1) -> "Tensor":
        if (start, limit, stride) == (0, self.shape[axis], 1):
            return self
        starts, limits, strides = [0] * self.rank, list(self.shape), [1] * self.rank
        starts[axis], limits[axis], strides[axis] = start, limit, stride
        return self.apply("slice", start_indices=starts, limit_indices=limits, strides=strides)

    def take(self, axis: int, start: "Tensor | int", size: int = 1) -> "Tensor":
        """A slice along one axis, whose start may be known only at run time."""
        if isinstance(start, int):
            return self.slice(axis, start, start + size)
        sizes = list(self.shape)
        sizes[axis] = size
        return self.apply("dynamic_slice", *self._corner(axis, start), slice_sizes=sizes)

    def put(self, axis: int, start: "Tensor", update: "Tensor") -> "Tensor":
        return self.apply("dynamic_update_slice", update, *self._corner(axis, start))

    def _corner(self, axis: int, start: "Tensor") -> list["Tensor"]:
        corner = [start.like(0)] * self.rank
        corner[axis] = start
        return corner


def broadcast_together(*tensors: Tensor) -> list[Tensor]:
    shape = np.broadcast_shapes(*(each.shape for each in tensors))
    return [each.broadcast(shape) for each in tensors]


def _elementwise(name: str, x: Tensor, *others: Operand, **attributes: Any) -> Tensor:
    x, *rest = broadcast_together(x, *map(x.like, others))
    return x.apply(name, *rest, **attributes)


def _function(name: str) -> Callable[..., Tensor]:
    return lambda x, *others: _elementwise(name, x, *others)


sqrt, exp, log = _function("sqrt"), _function("exponential"), _function("log")
expm1, log1p = _function("exponential_minus_one"), _function("log_plus_one")
sin, cos, tan, atan2 = _function("sine"), _function("cosine"), _function("tan"), _function("atan2")
floor, maximum, minimum = _function("floor"), _function("maximum"), _function("minimum")
join = _function("complex")  # from a real and an imaginary part


def unsigned(dtype: np.dtype) -> np.dtype:
    return np.dtype(f"u{dtype.itemsize}")


def sign_bit(dtype: np.dtype) -> int:
    return 1 << (8 * dtype.itemsize - 1)


def where(condition: Tensor, if_true: Operand, if_false: Operand) -> Tensor:
    """`select`. One of the two choices must be a Tensor, to give the type."""
    model = next(each for each in (if_true, if_false) if isinstance(each, Tensor))
    choices = broadcast_together(model.like(if_true), model.like(if_false))
    if condition.rank == 0:  # `select` takes a scalar as it is
        return condition.apply("select", *choices)
    return _elementwise("select", condition, *choices)


def copysign(magnitude: Tensor, x: Tensor) -> Tensor:
    """`magnitude`, which must not be negative, with the sign of x. That of -0.0 counts too."""
    return (magnitude.bits() | (x.bits() & sign_bit(x.dtype))).bitcast(x.dtype)


def conjugate(z: Tensor) -> Tensor:
    return join(z.real, -z.imag) if kind(z.dtype) == "c" else z


def polynomial(x: Tensor, coefficients: Sequence[Operand]) -> Tensor:
    """Horner's rule. The coefficient of the highest power comes first."""
    result = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        result = result * x + coefficient
    return result


def iota(builder: Builder, shape: Sequence[int], axis: int, dtype: np.dtype = I32) -> Tensor:
    type = TensorType(tuple(shape), dtype)
    return Tensor(builder, builder.op("iota", type=type, iota_dimension=axis % len(shape)))


def concatenate(tensors: Sequence[Tensor], axis: int) -> Tensor:
    return tensors[0].apply("concatenate", *tensors[1:], dimension=axis % tensors[0].rank)


def stack(tensors: Sequence[Tensor], axis: int) -> Tensor:
    """Joins tensors of one shape along a new axis."""
    shape = tensors[0].shape
    return concatenate([each.reshape(*shape[:axis], 1, *shape[axis:]) for each in tensors], axis)


def reduced(x: Tensor, name: str, axes: Sequence[int], start: Any = 0) -> Tensor:
    """Combines `start` and the elements along some axes, with the op `name`."""
    scalar = TensorType((), x.dtype)
    combine = x.builder.region([scalar, scalar], lambda inner, a, b: inner.op(name, a, b))
    first = x.wrap(x.builder.full((), start, x.dtype))
    return x.apply("reduce", first, regions=[combine], dimensions=axes)


def total(x: Tensor, axes: Sequence[int]) -> Tensor:
    return reduced(x, "add", axes)


def loop(
    count: int,
    step: Callable[..., Sequence[Tensor]],
    *state: Tensor,
    only_if: Callable[..., Tensor] | None = None,
) -> list[Tensor]:
    """`for i in range(count): state = step(i, *state)`, as a `while` op.

    It ends early once `only_if(*state)` is false. `step` builds in the loop's body, so it takes a
    tensor x from outside as `i.wrap(x.value)`.
    """
    if count == 0:
        return list(state)

    def condition(inner: Builder, *values: Value) -> Value:
        i, *carried = (Tensor(inner, value) for value in values)
        return ((i < count) & only_if(*carried) if only_if else i < count).value

    def body(inner: Builder, *values: Value) -> list[Value]:
        i, *carried = (Tensor(inner, value) for value in values)
        return [each.value for each in (i + 1, *step(i, *carried))]

    builder = state[0].builder
    initial = [builder.full((), 0, I32), *(each.value for each in state)]
    regions = [builder.region([v.type for v in initial], fill) for fill in (condition, body)]
    return [Tensor(builder, v) for v in builder.ops("while", *initial, regions=regions)[1:]]
