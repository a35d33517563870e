"""Making tensors, and moving their elements in ways that are known at compile time."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tinyiree.ir import Builder
from tinyiree.passes.decompose.notation import Operand, Tensor, concatenate

Padding = Sequence[tuple[int, int]]  # before and after, for each of the last axes


def constant(builder: Builder, elements: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    return Tensor(builder, builder.constant(np.asarray(elements, dtype)))


def full(builder: Builder, shape: Sequence[int], element: ArrayLike, dtype: np.dtype) -> Tensor:
    return Tensor(builder, builder.full(shape, element, dtype))


def positive_axes(x: Tensor, axes: Iterable[int]) -> list[int]:
    """In order, and each once. The frameworks let a scalar be asked for its axis 0 or -1."""
    return sorted({axis % x.rank for axis in axes}) if x.rank else []


def at_least(x: Tensor, rank: int) -> Tensor:
    """With axes of size 1 in front, if it has fewer than `rank`."""
    return x.reshape(*[1] * (rank - x.rank), *x.shape)


def flatten(x: Tensor) -> Tensor:
    return x.reshape(x.value.size)


def expand_dims(x: Tensor, axis: int) -> Tensor:
    return split_axis(x, axis % (x.rank + 1), [1], replaced=0)


def split_axis(x: Tensor, axis: int, sizes: Sequence[int], replaced: int = 1) -> Tensor:
    """Reshapes only the `replaced` axes that begin at `axis`."""
    axis += x.rank if axis < 0 else 0
    return x.reshape(*x.shape[:axis], *sizes, *x.shape[axis + replaced :])


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    return x.wrap(x.builder.transpose(x.value, [axis % x.rank for axis in order]))


def moveaxis(x: Tensor, sources: Sequence[int], first: int) -> Tensor:
    """Puts the axes `sources` side by side, so that they begin at `first`."""
    moved = [axis % x.rank for axis in sources]
    others = [axis for axis in range(x.rank) if axis not in moved]
    first %= x.rank
    return transpose(x, [*others[:first], *moved, *others[first:]])


def flip(x: Tensor, axes: Iterable[int]) -> Tensor:
    axes = positive_axes(x, axes)
    return x.apply("reverse", dimensions=axes) if axes else x


def cut(x: Tensor, axis: int, start: int | None, stop: int | None, step: int = 1) -> Tensor:
    """`x[start:stop:step]` along one axis, by Python's rules."""
    taken = range(x.shape[axis])[start:stop:step]
    if not taken:
        return x.slice(axis, 0, 0)
    first, last = sorted([taken[0], taken[-1]])
    piece = x.slice(axis, first, last + 1, min(abs(step), x.shape[axis]))
    return flip(piece, [axis]) if step < 0 else piece


def corner(x: Tensor, shape: Sequence[int]) -> Tensor:
    """The first elements along each axis."""
    return x.wrap(x.builder.slice(x.value, [0] * x.rank, shape))


def split(x: Tensor, sizes: Sequence[int], axis: int) -> list[Tensor]:
    return [x.slice(axis, end - size, end) for size, end in zip(sizes, accumulate(sizes))]


def tile(x: Tensor, counts: Sequence[int]) -> Tensor:
    """Repeats the whole of each axis: 1 2 1 2."""
    x = at_least(x, len(counts))
    pairs = list(zip(counts, x.shape))
    spread = x.broadcast([size for pair in pairs for size in pair], range(1, 2 * x.rank, 2))
    return spread.reshape(*(count * size for count, size in pairs))


def repeat(x: Tensor, count: int, axis: int) -> Tensor:
    """Repeats each element: 1 1 2 2."""
    if count == 1:
        return x
    axis %= x.rank
    shape = (*x.shape[: axis + 1], count, *x.shape[axis + 1 :])
    spread = x.broadcast(shape, [each for each in range(x.rank + 1) if each != axis + 1])
    return split_axis(spread, axis, [x.shape[axis] * count], replaced=2)


def pad(x: Tensor, padding: Padding, filler: Operand = 0, holes: Sequence[int] = ()) -> Tensor:
    """Negative padding removes elements. `holes` counts the fillers between two neighbours."""
    edges = [(0, 0)] * (x.rank - len(padding)) + list(padding)
    low, high = ([edge[side] for edge in edges] for side in (0, 1))
    between = [0] * (x.rank - len(holes)) + list(holes)
    scalar = (
        filler.reshape() if isinstance(filler, Tensor) else full(x.builder, (), filler, x.dtype)
    )
    return x.wrap(x.builder.pad(x.value, low, high, between, scalar.value))


def pad_by_reflection(x: Tensor, padding: Padding) -> Tensor:
    """3 2 | 1 2 3 | 2 1. The padding must be shorter than its axis."""
    for axis, (low, high) in enumerate(padding, x.rank - len(padding)):
        before, after = cut(x, axis, max(low, 0), 0, -1), cut(x, axis, -2, -2 - max(high, 0), -1)
        x = concatenate([before, x, after], axis)
    return pad(x, [(min(low, 0), min(high, 0)) for low, high in padding])
