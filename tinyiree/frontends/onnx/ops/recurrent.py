"""RNN, GRU and LSTM. Each direction is one loop.

ONNX's cells order their gates in their own way, and let the file choose each activation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tinyiree.frontends.arrays import arithmetic
from tinyiree.frontends.arrays.arithmetic import leaky_relu, log_add_exp, relu, sigmoid, tanh
from tinyiree.frontends.arrays.checks import require
from tinyiree.frontends.arrays.recurrent import Layer, Linear, gates, plain_cell, recur
from tinyiree.frontends.arrays.shapes import full, split, transpose
from tinyiree.frontends.onnx.ops.table import (
    Call,
    choose,
    rule,
)
from tinyiree.passes.decompose.notation import Tensor, expm1, stack, where

# Each with the defaults of the numbers that it takes: none, alpha, or alpha and beta.
ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], list[float]]] = {
    "relu": (relu, []),
    "tanh": (tanh, []),
    "sigmoid": (sigmoid, []),
    "softsign": (lambda x: x / (1 + abs(x)), []),
    "softplus": (lambda x: log_add_exp(x, x.like(0)), []),
    "leakyrelu": (leaky_relu, [0.01]),
    "thresholdedrelu": (lambda x, alpha: where(x > alpha, x, 0), [1]),
    "elu": (lambda x, alpha: where(x >= 0, x, alpha * expm1(x)), [1]),
    "affine": (lambda x, alpha, beta: alpha * x + beta, [1, 0]),
    "scaledtanh": (lambda x, alpha, beta: alpha * tanh(beta * x), [1, 1]),
    "hardsigmoid": (lambda x, alpha, beta: arithmetic.clip(alpha * x + beta, 0, 1), [0.2, 0.5]),
}
DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}


def _activations(names: Sequence[str], *numbers: Sequence[float]) -> list[Layer]:
    """Only a function that takes an alpha or a beta uses one up."""
    remaining = [iter(each) for each in numbers]

    def layer(name: str) -> Layer:
        function, defaults = choose(ACTIVATIONS, name.lower(), "an activation")
        taken = [next(each, default) for each, default in zip(remaining, defaults)]
        return lambda x: function(x, *taken)

    return [*map(layer, names)]


@dataclass(frozen=True)
class Direction:
    """What a cell is made from."""

    number: int
    on_output: Linear
    activations: Sequence[Layer]
    limit: float | None

    def gate(self, which: int, x: Tensor) -> Tensor:
        x = x if self.limit is None else arithmetic.clip(x, -self.limit, self.limit)
        return self.activations[which](x)


def _layer(
    make_cell: Callable[[Direction], tuple[Any, Layer]],
    usual: list[str],
    x: Tensor,
    on_input: Tensor,
    on_output: Tensor,
    biases: Tensor | None,
    lengths: Tensor | None,
    initial: Sequence[Tensor | None],
    *,
    direction: str,
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float | None = None,
    hidden_size: int | None = None,
    layout: int = 0,
) -> list[Tensor]:
    """With `layout`, the batch comes first, before time and before the direction."""
    ways, size = choose(DIRECTIONS, direction, "direction"), on_output.shape[2]
    require(hidden_size in (None, size), f"hidden_size does not fit {on_output.value.type}")
    require(on_input.shape[0] == len(ways), f"the weights are not those of a {direction} layer")
    functions = _activations(activations or usual * len(ways), activation_alpha, activation_beta)
    x = x.swap_axes(0, layout)
    zeros = full(x.builder, [len(ways), x.shape[1], size], 0, x.dtype)
    starts = [zeros if each is None else each.swap_axes(0, layout) for each in initial]
    results = []
    for number, backward in enumerate(ways):
        offsets = [None, None] if biases is None else gates(_row(biases, number), 2)
        first, second = map(Linear, (_row(on_input, number), _row(on_output, number)), offsets)
        cell, layer = make_cell(Direction(number, second, functions[number * len(usual) :], clip))
        state = [_row(each, number) for each in starts]
        results.append(recur(cell, x, state, first, layer, backward=backward, lengths=lengths))
    outputs, *finals = zip(*results)
    y = transpose(stack(outputs, 1), [2, 0, 1, 3] if layout else range(4))
    return [y, *(stack(each, layout) for each in finals)]


def _row(x: Tensor, number: int) -> Tensor:
    return x.take(0, number).reshape(*x.shape[1:])


def _padded(operands: Sequence[Any], count: int) -> list[Any]:
    return [*operands, *[None] * (count - len(operands))]


@rule("RNN", widens=True)
def plain(call: Call, *operands: Tensor, **attributes: Any) -> list[Tensor]:
    def make_cell(way: Direction) -> tuple[Any, Layer]:
        return plain_cell(lambda x: way.gate(0, x)), way.on_output

    x, first, second, biases, lengths, start = _padded(operands, 6)
    return _layer(make_cell, ["Tanh"], x, first, second, biases, lengths, [start], **attributes)


@rule("GRU", widens=True)
def gru(call: Call, *operands: Tensor, linear_before_reset: int, **attributes: Any) -> list[Tensor]:
    def make_cell(way: Direction) -> tuple[Any, Layer]:
        weight, bias, size = way.on_output.weight, way.on_output.bias, second.shape[2]
        offsets = [None, None] if bias is None else split(bias, [2 * size, size], 0)
        on_gates, on_candidate = map(Linear, split(weight, [2 * size, size], 0), offsets)

        def cell(from_input: Tensor, from_output: Tensor, output: Tensor) -> list[Tensor]:
            for_gates, new = split(from_input, [2 * size, size], -1)
            update, reset = gates(way.gate(0, for_gates + from_output), 2)
            old = (
                reset * on_candidate(output)
                if linear_before_reset
                else on_candidate(reset * output)
            )
            candidate = way.gate(1, new + old)
            return [candidate + update * (output - candidate)]

        return cell, on_gates

    x, first, second, biases, lengths, start = _padded(operands, 6)
    usual = ["Sigmoid", "Tanh"]
    return _layer(make_cell, usual, x, first, second, biases, lengths, [start], **attributes)


@rule("LSTM", widens=True)
def lstm(call: Call, *operands: Tensor, input_forget: int, **attributes: Any) -> list[Tensor]:
    def make_cell(way: Direction) -> tuple[Any, Layer]:
        def gate(x: Tensor, which: int, memory: Tensor) -> Tensor:
            """Through a peephole, a gate sees the memory too."""
            if peepholes is not None:
                x = x + memory * gates(_row(peepholes, way.number), 3)[which]
            return way.gate(0, x)

        def cell(
            from_input: Tensor, from_output: Tensor, _: Tensor, memory: Tensor
        ) -> list[Tensor]:
            admit, show, keep, candidate = gates(from_input + from_output, 4)
            admit = gate(admit, 0, memory)
            keep = 1 - admit if input_forget else gate(keep, 2, memory)
            memory = keep * memory + admit * way.gate(1, candidate)
            return [gate(show, 1, memory) * way.activations[2](memory), memory]

        return cell, way.on_output

    x, first, second, biases, lengths, *starts, peepholes = _padded(operands, 8)
    usual = ["Sigmoid", "Tanh", "Tanh"]
    return _layer(make_cell, usual, x, first, second, biases, lengths, starts, **attributes)
