"""Assignment 9: the gradient rules that it takes to train a convolutional network."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from tinyiree.course.assignments.gradients.support import find_fault
from tinyiree.course.grading import (
    Assignment,
    Check,
    Outcome,
    Random,
    Work,
    convolution,
    judge_cases,
)
from tinyiree.ir import Builder, Function, Module, TensorType, Value
from tinyiree.ir.types import F64
from tinyiree.passes.gradients import contractions, grad
from tinyiree.passes.gradients.backward import backpropagate

Shape = Sequence[int]


def _program(fill: Callable[..., Value], *shapes: Shape) -> str:
    body = Builder().region([TensorType(tuple(shape), F64) for shape in shapes], fill)
    return f"\n{Module((Function('main', body),))}".rstrip()


def _one_op(name: str, *shapes: Shape, result: Shape | None = None, **attributes: Any) -> str:
    type = None if result is None else TensorType(tuple(result), F64)
    return _program(lambda builder, *x: builder.op(name, *x, type=type, **attributes), *shapes)


def _sum(builder: Builder, x: Value, dimensions: Shape) -> Value:
    scalar = TensorType((), F64)
    add = builder.region([scalar, scalar], lambda inner, a, b: inner.op("add", a, b))
    return builder.op("reduce", x, builder.full((), 0, F64), regions=[add], dimensions=dimensions)


def elementwise(random: Random) -> Iterator[str]:
    shape = [int(random.integers(3, 6))]
    yield from (_one_op(name, shape) for name in ("tanh", "exponential"))
    yield from (_one_op(name, shape, shape) for name in ("subtract", "multiply", "divide"))
    yield _one_op("maximum", [8], [8])


def movement(random: Random) -> Iterator[str]:
    a, b, c = random.permutation([2, 3, 4]).tolist()
    yield _one_op("reshape", [a, b], result=[b, a])
    yield _one_op("transpose", [a, b], permutation=[1, 0])
    yield _one_op("transpose", [2, 2, 2], permutation=[1, 2, 0])
    yield _program(partial(_sum, dimensions=[1]), [2, 2])
    yield _program(partial(_sum, dimensions=[2, 0]), [a, b, c])
    spread = [([], [a], []), ([2], [2, 2], [0]), ([1, a], [b, a], [0, 1])]
    for shape, result, places in [
        *spread,
        ([2, 2], [2, 2, 2], [2, 0]),
        ([a, 1], [b, c, a], [2, 0]),
    ]:
        yield _one_op("broadcast_in_dim", shape, result=result, broadcast_dimensions=places)


def slices(random: Random) -> Iterator[str]:
    def pad(builder: Builder, x: Value, edges: Sequence[Shape]) -> Value:
        return builder.pad(x, edges[0], edges[1], edges[2], builder.full((), 7, F64))

    n = int(random.integers(7, 10))
    cuts = [([4], [1], [3], [1]), ([6], [1], [5], [2]), ([3, n], [1, 0], [3, n - 1], [1, 3])]
    for shape, starts, limits, strides in cuts:
        yield _one_op("slice", shape, start_indices=starts, limit_indices=limits, strides=strides)
    yield _program(partial(pad, edges=[[1], [2], [0]]), [2])
    yield _program(partial(pad, edges=[[2, 0], [0, 1], [1, 2]]), [2, n - 5])


def products(random: Random) -> Iterator[str]:
    """Equal sizes come first, since a wrong order then gives numbers to look at."""
    sizes = dict(zip("ijkbl", random.permutation([2, 3, 2, 3, 4]).tolist()))
    kinds = "ik,kj", "ki,jk", "bik,bkj", "ibk,kjb", "ikl,lkj"
    for kind, size in [*((kind, dict.fromkeys(sizes, 2)) for kind in kinds), (kinds[3], sizes)]:
        (left, right), attributes = kind.split(","), {}
        for side, letters in ("lhs", left), ("rhs", right):
            for role, which in ("batching", "b"), ("contracting", "lk"):
                places = [letters.index(each) for each in which if each in letters]
                attributes[f"{side}_{role}_dimensions"] = places
        shapes = [[size[each] for each in letters] for letters in (left, right)]
        result = [size[each] for each in "bij" if each in kind]
        yield _one_op("dot_general", *shapes, result=result, **attributes)


def convolutions(random: Random, strided: bool) -> Iterator[str]:
    def layer(image: Shape, kernel: Shape, padding: Any, strides: Shape) -> str:
        settings = {"padding": padding, "window_strides": strides if strided else [1, 1]}
        return _program(partial(convolution, **settings), image, kernel)

    low, high = random.permutation([0, 1]).tolist()
    yield layer([1, 1, 4, 1], [1, 2, 1, 1], [[0, 0], [0, 0]], [1, 2])
    yield layer([1, 1, 5, 1], [1, 2, 1, 1], [[0, 0], [0, 0]], [1, 2])  # the last pixel is unread
    yield layer([1, 1, 4, 1], [1, 3, 1, 1], [[0, 0], [low, 2 * high]], [1, 3])
    yield layer([2, 2, 3, 2], [2, 2, 2, 2], [[0, 0], [0, 0]], [2, 1])
    yield layer([2, 4, 5, 2], [2, 3, 2, 3], [[low, high], [2, 1]], [2, 3])


def networks(random: Random) -> Iterator[str]:
    def loss(builder: Builder, image: Value, kernel: Value, bias: Value, dense: Value) -> Value:
        x = convolution(builder, image, kernel, padding=[[1, 0], [0, 1]], window_strides=[2, 2])
        x = builder.op("tanh", builder.op("add", x, builder.broadcast(bias, x.shape, [3])))
        sums = {"lhs_contracting_dimensions": [1], "rhs_contracting_dimensions": [0]}
        type = TensorType((2, dense.shape[1]), F64)
        y = builder.op("dot_general", builder.reshape(x, (2, 8)), dense, type=type, **sums)
        return _sum(builder, builder.op("multiply", y, y), [0, 1])

    yield _program(loss, [2, 4, 4, 1], [3, 3, 1, 2], [2], [8, int(random.integers(2, 4))])


def _check(programs: Callable[[Random], Iterator[str]]) -> Callable[[Work, Random], Outcome]:
    def run(work: Work, random: Random) -> Outcome:
        return judge_cases(programs(random), partial(find_fault, rule=work.guarded("gradients_of")))

    return run


ASSIGNMENT = Assignment(
    name="gradients",
    number=9,
    title="Gradient rules",
    slots=(),
    other_functions=("gradients_of",),
    banned=(grad, backpropagate, contractions.product, contractions.convolution),
    checks=(
        Check("Elementwise ops", 15, _check(elementwise)),
        Check("Moving, repeating and summing", 20, _check(movement)),
        Check("Slices and pads", 10, _check(slices)),
        Check("Products", 20, _check(products)),
        Check("Convolutions", 15, _check(partial(convolutions, strided=False))),
        Check("Strided convolutions", 15, _check(partial(convolutions, strided=True))),
        Check("A whole network", 5, _check(networks)),
    ),
)
