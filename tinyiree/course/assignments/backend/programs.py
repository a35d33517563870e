"""The programs of assignment 12, smallest first. Their kernels use only what the handout lists."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from tinyiree.course.grading import Example, Random, convolution, example
from tinyiree.ir import Builder, TensorType, Value
from tinyiree.ir.types import F32, I32
from tinyiree.passes.decompose.notation import (
    Tensor,
    concatenate,
    exp,
    iota,
    loop,
    maximum,
    reduced,
    total,
    where,
)


def _program(random: Random, formula: Callable[..., Any], *shapes: Sequence[int]) -> Example:
    def fill(builder: Builder, *arguments: Value) -> list[Value]:
        results = formula(*(Tensor(builder, each) for each in arguments))
        return [each.value for each in (results if isinstance(results, tuple) else [results])]

    drawn = example([TensorType(tuple(shape), F32) for shape in shapes], fill, random)
    return Example(drawn.module, [np.round(each, 1) for each in drawn.arguments])


def _matmul(x: Tensor, w: Tensor) -> Tensor:
    return x.apply("einsum", w, einsum_config="ik,kj->ij")


def maps(random: Random) -> Iterator[Example]:
    make, n = partial(_program, random), int(random.choice([19, 21, 27]))
    yield make(lambda x, y: x + y, [1], [1])
    yield make(lambda x, y: (x - y) * -2.5, [4], [4])
    yield make(lambda x: where(x < 0, exp(x), -x / 3), [n])
    yield make(lambda x: x.apply("tanh") + iota(x.builder, x.shape, 0).astype(F32), [5])
    yield make(lambda x, y: (maximum(x, y), x > y), [2 * n + 16], [2 * n + 16])


def views(random: Random) -> Iterator[Example]:
    make, n = partial(_program, random), int(random.integers(3, 6))
    yield make(lambda x: x.apply("reverse", dimensions=[0]) + 1, [5])
    yield make(lambda x: x.swap_axes(0, 1) + 1, [2, 3])
    yield make(lambda x, y: x + y, [n, 9], [9])
    yield make(lambda x: x.swap_axes(0, 1).reshape(6).slice(0, 1, 6) * 2, [2, 3])
    yield make(lambda x: x.swap_axes(0, 1).reshape(7, n).slice(0, 1, 7, 2) * 2, [7, n])


def sums(random: Random) -> Iterator[Example]:
    def softmax(x: Tensor) -> Tensor:
        powers = exp(x - reduced(x, "maximum", [1], -np.inf).broadcast(x.shape, [0]))
        return powers / total(powers, [1]).broadcast(x.shape, [0])

    make, n = partial(_program, random), int(random.integers(9, 14))
    yield make(lambda x: total(x, [0]), [3])
    yield make(_matmul, [2, 2], [2, 2])
    yield make(lambda x: reduced(x, "maximum", [1], -np.inf), [2, n + 8])
    yield make(softmax, [3, n])
    yield make(lambda x, w: maximum(_matmul(x, w), 0), [7, 3], [3, n])


def masks(random: Random) -> Iterator[Example]:
    def padded(x: Tensor, low: list[int], high: list[int], interior: list[int]) -> Tensor:
        return x.wrap(x.builder.pad(x.value, low, high, interior, x.builder.full((), 7, F32)))

    def layer(x: Tensor, kernel: Tensor) -> Tensor:
        return x.wrap(convolution(x.builder, x.value, kernel.value, padding=[[1, 1], [0, 2]]))

    make, n = partial(_program, random), int(random.integers(3, 6))
    yield make(lambda x: padded(x, [1], [2], [0]).apply("reverse", dimensions=[0]) * 2, [2])
    yield make(lambda x, y: concatenate([x, y], 0) * 2, [2], [n])
    yield make(lambda x: padded(x, [1, 2], [0, 1], [0, 1]) * 2, [2, n])
    yield make(layer, [1, 3, n, 2], [2, 3, 2, 3])


def chains(random: Random) -> Iterator[Example]:
    """Several tasks, with temporaries in the arena, constants, and more than one result."""

    def layers(x: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
        hidden = _matmul(_matmul(x, w), w)
        weights = x.builder.constant(random.integers(-3, 4, w.shape).astype(F32))
        return _matmul(hidden, x.wrap(weights)), total(hidden, [0])

    make = partial(_program, random)
    yield make(lambda x: x + 1, [2])
    yield make(lambda x: (x * 2, (x > 0).astype(I32)), [3, 9])
    yield make(lambda x: total(x, [0]) + 1, [3])
    yield make(layers, [2, 2], [2, 2])
    yield make(layers, [5, 3], [3, 3])


def control_flow(random: Random) -> Iterator[Example]:
    def doubled(x: Tensor, limit: float) -> Tensor:
        def is_small(y: Tensor) -> Tensor:
            return total(y * y, [0]) < limit

        return loop(9, lambda i, y: [y * 2], x * x + 1, only_if=is_small)[0]

    def branch(x: Tensor, number: int) -> Tensor:
        def scaled(inner: Builder, factor: int) -> Value:
            return inner.op("multiply", x.value, factor)

        index = where(total(x * x, [0]) < 1e6, x.wrap(x.builder.full((), number, I32)), 0)
        regions = [x.builder.region([], partial(scaled, factor=n)) for n in (2, 3, 5)]
        return index.apply("case", regions=regions)

    make = partial(_program, random)
    yield from (make(partial(doubled, limit=limit), [2]) for limit in (0.5, 900))
    yield from (make(partial(branch, number=number), [2]) for number in (1, 7, -2))
    yield make(lambda x: loop(3, lambda i, y: [branch(y, 0)], x)[0], [3])
