"""RNN, GRU and LSTM. Each direction is one loop.

ONNX's cells order their gates in their own way, and let the file choose each activation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from tinyiree.frontends.arrays import arithmetic
from tinyiree.frontends.arrays.arithmetic import leaky_relu, log_add_exp, relu, sigmoid, tanh
from tinyiree.frontends.arrays.checks import require
from tinyiree.frontends.arrays.recurrent import Cell, Layer, Linear, gates, recur
from tinyiree.frontends.arrays.shapes import full, transpose
from tinyiree.frontends.onnx.ops.table import Call, choose, rule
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

    def activation(name: str) -> Layer:
        function, defaults = choose(ACTIVATIONS, name.lower(), "an activation")
        taken = [next(each, default) for each, default in zip(remaining, defaults)]
        return lambda x: function(x, *taken)

    return [*map(activation, names)]


@dataclass(frozen=True)
class Cells:
    """One direction of a layer. Each cell takes what those of `arrays/recurrent.py` take."""

    on_output: Linear
    activations: Sequence[Layer]
    limit: float | None
    peepholes: Tensor | None
    input_forget: int
    linear_before_reset: int

    def plain(self, from_input: Tensor, from_output: Tensor, output: Tensor) -> list[Tensor]:
        return [self._activate(0, from_input + from_output)]

    def gru(self, from_input: Tensor, from_output: Tensor, output: Tensor) -> list[Tensor]:
        *both, (new, old) = zip(gates(from_input, 3), gates(from_output, 3))
        update, reset = (self._activate(0, first + second) for first, second in both)
        if self.linear_before_reset:
            old = reset * old
        else:
            old = gates(self.on_output(reset * output), 3)[2]
        candidate = self._activate(1, new + old)
        return [candidate + update * (output - candidate)]

    def lstm(
        self, from_input: Tensor, from_output: Tensor, _: Tensor, memory: Tensor
    ) -> list[Tensor]:
        admit, show, keep, candidate = gates(from_input + from_output, 4)
        admit = self._gate(admit, 0, memory)
        keep = 1 - admit if self.input_forget else self._gate(keep, 2, memory)
        memory = keep * memory + admit * self._activate(1, candidate)
        return [self._gate(show, 1, memory) * self.activations[2](memory), memory]

    def _gate(self, x: Tensor, which: int, memory: Tensor) -> Tensor:
        """Through a peephole, a gate sees the memory too."""
        if self.peepholes is not None:
            x = x + memory * gates(self.peepholes, 3)[which]
        return self._activate(0, x)

    def _activate(self, which: int, x: Tensor) -> Tensor:
        x = x if self.limit is None else arithmetic.clip(x, -self.limit, self.limit)
        return self.activations[which](x)


# For each op, its cell and the activations that it has unless the file names others.
KINDS: dict[str, tuple[Cell, list[str]]] = {
    "RNN": (Cells.plain, ["Tanh"]),
    "GRU": (Cells.gru, ["Sigmoid", "Tanh"]),
    "LSTM": (Cells.lstm, ["Sigmoid", "Tanh", "Tanh"]),
}


@rule("RNN GRU LSTM", widens=True)
def layer(
    call: Call,
    x: Tensor,
    on_input: Tensor,
    on_output: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    output: Tensor | None = None,
    memory: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    direction: str,
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float | None = None,
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> list[Tensor]:
    """Weights and states have a row for each direction. With `layout`, the batch comes first."""
    ways, size = choose(DIRECTIONS, direction, "direction"), on_output.shape[2]
    require(hidden_size in (None, size), f"hidden_size does not fit {on_output.value.type}")
    require(on_input.shape[0] == len(ways), f"the weights are not those of a {direction} layer")
    cell, usual = KINDS[call.node.op]
    functions = _activations(activations or usual * len(ways), activation_alpha, activation_beta)

    x = x.swap_axes(0, layout)
    zeros = full(call.builder, [len(ways), x.shape[1], size], 0, x.dtype)
    given = [output, memory] if call.node.op == "LSTM" else [output]
    starts = [zeros if each is None else each.swap_axes(0, layout) for each in given]
    results = []
    for way, backward in enumerate(ways):
        offsets = [None, None] if biases is None else gates(_row(biases, way), 2)
        first, second = map(Linear, (_row(on_input, way), _row(on_output, way)), offsets)
        holes = None if peepholes is None else _row(peepholes, way)
        own = functions[way * len(usual) :]
        step = partial(cell, Cells(second, own, clip, holes, input_forget, linear_before_reset))
        state = [_row(each, way) for each in starts]
        results.append(recur(step, x, state, first, second, backward=backward, lengths=lengths))

    outputs, *finals = zip(*results)
    y = transpose(stack(outputs, 1), [2, 0, 1, 3] if layout else range(4))
    return [y, *(stack(each, layout) for each in finals)]


def _row(x: Tensor, number: int) -> Tensor:
    return x.take(0, number).reshape(*x.shape[1:])
