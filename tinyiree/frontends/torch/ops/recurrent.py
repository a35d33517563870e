"""`nn.RNN`, `nn.GRU` and `nn.LSTM`. Each layer and direction is one loop."""

from collections.abc import Sequence
from functools import partial

from tinyiree.errors import UnsupportedError
from tinyiree.frontends.arrays import recurrent
from tinyiree.frontends.arrays.arithmetic import relu, tanh
from tinyiree.frontends.arrays.recurrent import Cell, Linear
from tinyiree.frontends.torch.ops.table import Call, rule
from tinyiree.passes.decompose.notation import Tensor, concatenate, stack

CELLS: dict[str, Cell] = {
    "rnn_tanh.input": recurrent.plain_cell(tanh),
    "rnn_relu.input": recurrent.plain_cell(relu),
    "gru.input": recurrent.gru_cell,
    "lstm.input": recurrent.lstm_cell,
}


def layers(
    call: Call,
    x: Tensor,
    initial: Tensor | Sequence[Tensor],
    weights: Sequence[Tensor],
    has_biases: bool,
    depth: int,
    dropout: float,
    training: bool,
    both_ways: bool,
    batch_first: bool,
    *,
    cell: Cell,
) -> list[Tensor]:
    if dropout and training and depth > 1:
        raise UnsupportedError("its dropout draws random numbers: call model.eval() first")
    initial = [initial] if isinstance(initial, Tensor) else initial
    directions = [False, True] if both_ways else [False]
    share = len(weights) // (depth * len(directions))
    x = x.swap_axes(0, 1) if batch_first else x
    finals: list[list[Tensor]] = []
    for _ in range(depth):
        outputs = []
        for backward in directions:
            number = len(finals)
            state = [each.take(0, number).reshape(*each.shape[1:]) for each in initial]
            linears = _linears(weights[number * share :][:share], has_biases)
            output, *final = recurrent.recur(cell, x, state, *linears, backward=backward)
            outputs.append(output)
            finals.append(final)
        x = concatenate(outputs, -1)
    return [x.swap_axes(0, 1) if batch_first else x, *(stack(each, 0) for each in zip(*finals))]


def _linears(weights: Sequence[Tensor], has_biases: bool) -> list[Linear]:
    """PyTorch lists two matrices, then their biases, and then the matrix of a projection."""
    matrices = [*weights[:2], *weights[4 if has_biases else 2 :]]
    biases = [*weights[2:4], None] if has_biases else [None] * 3
    return [Linear(matrix, bias) for matrix, bias in zip(matrices, biases)]


for name, cell in CELLS.items():
    rule(name, widens=True)(partial(layers, cell=cell))
