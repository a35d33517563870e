"""Recurrent layers, as a `while` over time.

A cell takes the step's input and the last output, each already multiplied by its weights and with
its gates side by side, and then the state. It returns the new state, output first.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tinyiree.frontends.arrays.arithmetic import sigmoid, tanh
from tinyiree.frontends.arrays.normalization import affine
from tinyiree.frontends.arrays.products import matmul
from tinyiree.frontends.arrays.shapes import at_least, expand_dims, full, split
from tinyiree.passes.decompose.notation import Tensor, loop, where

Cell = Callable[..., list[Tensor]]
Layer = Callable[[Tensor], Tensor]


def gates(x: Tensor, count: int) -> list[Tensor]:
    return split(x, [x.shape[-1] // count] * count, -1)


def plain_cell(activation: Callable[[Tensor], Tensor]) -> Cell:
    return lambda from_input, from_output, output: [activation(from_input + from_output)]


def gru_cell(from_input: Tensor, from_output: Tensor, output: Tensor) -> list[Tensor]:
    reset, update, new = zip(gates(from_input, 3), gates(from_output, 3))
    candidate = tanh(new[0] + sigmoid(reset[0] + reset[1]) * new[1])
    return [candidate + sigmoid(update[0] + update[1]) * (output - candidate)]


def lstm_cell(from_input: Tensor, from_output: Tensor, _: Tensor, memory: Tensor) -> list[Tensor]:
    admit, keep, candidate, show = gates(from_input + from_output, 4)
    memory = sigmoid(keep) * memory + sigmoid(admit) * tanh(candidate)
    return [sigmoid(show) * tanh(memory), memory]


@dataclass(frozen=True)
class Linear:
    weight: Tensor  # a row for each output
    bias: Tensor | None = None

    def __call__(self, x: Tensor) -> Tensor:
        return affine(matmul(x, self.weight.swap_axes(0, 1)), None, self.bias)


def recur(
    cell: Cell,
    x: Tensor,
    state: Sequence[Tensor],
    on_input: Layer,
    on_output: Layer,
    projection: Layer | None = None,
    *,
    backward: bool = False,
    lengths: Tensor | None = None,
) -> list[Tensor]:
    """Runs over x, which is (time, batch, feature). Gives all outputs, and then the last state.

    `lengths` ends each sequence of the batch: past that, its state stays and its outputs are 0.
    """
    steps, inputs = x.shape[0], on_input(x)  # one large product is faster than one for each step

    def step(trip: Tensor, outputs: Tensor, *state: Tensor) -> list[Tensor]:
        time = steps - 1 - trip if backward else trip
        now = trip.wrap(inputs.value).take(0, time).reshape(*inputs.shape[1:])
        output, *rest = cell(now, on_output(state[0]), *state)
        output = projection(output) if projection else output
        new = [output, *rest]
        if lengths is not None:
            is_inside = time < expand_dims(lengths, 1)
            new = [where(is_inside, *pair) for pair in zip(new, state)]
            output = where(is_inside, output, 0)
        return [outputs.put(0, time, at_least(output, 3)), *new]

    return loop(steps, step, full(x.builder, [steps, *state[0].shape], 0, x.dtype), *state)
