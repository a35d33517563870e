"""Random programs that can be fused. Each step takes a square matrix, and gives one back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tinyiree.course.grading import Example, Random, convolution, example
from tinyiree.ir import Builder, TensorType, Value
from tinyiree.ir.types import F32, I32


@dataclass
class Steps:
    """Builds pieces of a network. They keep numbers near 1, so that rounding stays small."""

    builder: Builder
    random: Random
    number: Value  # an i32 that is not known at compile time

    def weights(self, *shape: int) -> Value:
        return self.builder.constant(self.random.uniform(-0.5, 0.5, shape).astype(np.float32))

    def bias(self, x: Value) -> Value:
        row = self.builder.broadcast(self.weights(x.shape[-1]), x.shape, [x.rank - 1])
        return self.builder.op("add", x, row)

    def matmul(self, x: Value) -> Value:
        return self.builder.op("einsum", x, self.weights(*x.shape), einsum_config="ik,kj->ij")

    def activation(self, x: Value) -> Value:
        name = str(self.random.choice(["tanh", "sine", "cosine"]))
        return self.builder.op("multiply", self.builder.op(name, x), 0.75)

    def gate(self, x: Value) -> Value:
        """Reads `x` twice, as hard swish does."""
        op = self.builder.op
        return op("multiply", x, op("minimum", op("maximum", op("add", x, 0.5), 0), 1))

    def layer(self, x: Value) -> Value:
        return self.activation(self.bias(self.matmul(x)))

    def gated_layer(self, x: Value) -> Value:
        return self.gate(self.bias(self.matmul(x)))

    def residual_layer(self, x: Value) -> Value:
        return self.builder.op("add", x, self.gated_layer(x))

    def conv_layer(self, x: Value) -> Value:
        image = self.builder.reshape(x, [1, *x.shape, 1])
        y = convolution(self.builder, image, self.weights(3, 3, 1, 1), padding=[(1, 1), (1, 1)])
        return self.activation(self.bias(self.builder.reshape(y, x.shape)))

    def two_matmuls(self, x: Value) -> Value:
        return self.builder.op("add", self.matmul(x), self.matmul(x))

    def centred(self, x: Value) -> Value:
        """Subtracts from each row a number that is computed from the row."""
        builder, scalar = self.builder, TensorType((), F32)
        add = builder.region([scalar, scalar], lambda inner, a, b: inner.op("add", a, b))
        total = builder.op("reduce", x, builder.full((), 0, F32), regions=[add], dimensions=[1])
        return builder.op("subtract", x, builder.broadcast(self.activation(total), x.shape, [0]))

    def neighbours(self, x: Value) -> Value:
        """Reads a value in two different orders."""
        x = self.activation(x)
        return self.builder.op("subtract", x, self.builder.transpose(x, [1, 0]))

    def shared(self, x: Value) -> Value:
        """A value with a reader on each side of a matmul."""
        x = self.activation(x)
        return self.builder.op("add", x, self.matmul(self.activation(x)))

    def shared_view(self, x: Value) -> Value:
        """The same, but what has the two readers is a reshape of the value."""
        flat = self.activation(self.builder.reshape(x, [x.size]))
        x = self.builder.reshape(flat, x.shape)
        return self.builder.op("add", x, self.matmul(self.activation(x)))

    def mixture(self, x: Value) -> Value:
        """A chain that reads more buffers than one dispatch may, some of them through views."""
        for n in range(self.random.integers(9, 12)):
            x = self.bias(x) if n % 2 else self.builder.op("add", x, self.weights(*x.shape))
            x = self.builder.op("multiply", x, 0.75)
        return x

    def tree(self, x: Value) -> Value:
        """The same, with terms that are joined in a random order."""
        terms = [self.builder.op("multiply", x, self.weights(*x.shape)) for _ in range(10)]
        while len(terms) > 1:
            pair = [terms.pop(int(self.random.integers(len(terms)))) for _ in range(2)]
            terms.append(self.builder.op(str(self.random.choice(["add", "maximum"])), *pair))
        return terms[0]

    def update(self, x: Value) -> Value:
        row = self.weights(1, x.shape[1])
        return self.builder.op("dynamic_update_slice", x, row, self.number, self.number)

    def sort(self, x: Value) -> Value:
        less = self.builder.region([TensorType((), F32)] * 2, _is_less)
        return self.builder.op("sort", x, regions=[less], dimension=1)

    def inside(self, builder: Builder) -> "Steps":
        return Steps(builder, self.random, self.number)

    def branch(self, x: Value) -> Value:
        """The branches mention `x` directly: it is no operand of the `case`."""
        x = self.activation(x)
        first = self.builder.region([], lambda inner: self.inside(inner).layer(x))
        second = self.builder.region([], lambda inner: self.inside(inner).gate(x))
        return self.builder.op("case", self.number, regions=[first, second])

    def loop(self, x: Value) -> Value:
        """The number of trips is not known, so `unroll-loops` leaves it."""

        def goes_on(inner: Builder, count: Value, state: Value) -> Value:
            return _is_less(inner, count, inner.like(count, 3))

        def trip(inner: Builder, count: Value, state: Value) -> list[Value]:
            return [inner.op("add", count, 1), self.inside(inner).layer(state)]

        start = self.builder.op("and", self.number, 1)
        regions = [self.builder.region([start.type, x.type], fill) for fill in (goes_on, trip)]
        return self.builder.ops("while", start, x, regions=regions)[1]


Piece = Callable[[Steps, Value], Value]


def _is_less(builder: Builder, a: Value, b: Value) -> Value:
    return builder.op("compare", a, b, comparison_direction="LT")


def network(random: Random, steps: Sequence[Piece], about: str = "") -> Example:
    """The steps in a row."""

    def fill(builder: Builder, x: Value, number: Value) -> Value:
        for step in steps:
            x = step(Steps(builder, random, number), x)
        return x

    side = int(random.integers(3, 8))
    return example([TensorType((side, side), F32), TensorType((), I32)], fill, random, about)
