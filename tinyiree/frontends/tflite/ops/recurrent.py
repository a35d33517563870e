"""Recurrent layers. Each reads its state from variable tensors, and leaves the new state there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tinyiree.frontends.arrays.arithmetic import clip, sigmoid
from tinyiree.frontends.arrays.checks import refuse_if, require
from tinyiree.frontends.arrays.normalization import inverse_deviation, moments
from tinyiree.frontends.arrays.recurrent import Cell, Layer, plain_cell, recur
from tinyiree.frontends.arrays.reductions import reduce
from tinyiree.frontends.arrays.shapes import expand_dims, split, split_axis
from tinyiree.frontends.tflite import fixed_point
from tinyiree.frontends.tflite.layers import DENSE, I8, I16, real_product
from tinyiree.frontends.tflite.ops.casting import dequantize
from tinyiree.frontends.tflite.ops.table import FLOAT, QUANTIZED, Call, Operand, rule
from tinyiree.frontends.tflite.quantization import (
    activate_recurrent,
    finish,
    parameters,
    scale_of,
    table_of,
    zero_of,
)
from tinyiree.frontends.tflite.records import Quantization
from tinyiree.ir.types import F32, I32
from tinyiree.passes.decompose.notation import Tensor, concatenate
from tinyiree.passes.quantized.arithmetic import look_up, narrow, rescale, rounding_shift

Options = Mapping[str, Any]


def _on_rows(layer: Layer) -> Layer:
    """For an input that may also have an axis of time."""
    return lambda x: split_axis(
        layer(x.reshape(math.prod(x.shape[:-1]), x.shape[-1])), 0, x.shape[:-1]
    )


def _linear(options: Options, weights: Operand, bias: Tensor | None = None) -> Layer:
    symmetric = not options["asymmetric_quantize_inputs"]
    return _on_rows(lambda x: real_product(DENSE, x, weights, bias, symmetric))


def _run(
    call: Call, options: Options, cell: Cell, x: Operand, state: Sequence[Operand], *layers: Layer
) -> Tensor:
    """An op without SEQUENCE in its name takes one step."""
    is_sequence = "SEQUENCE" in call.node.op
    require(x.rank == 2 + is_sequence, f"its input must have rank {2 + is_sequence}")
    time = 0 if options["time_major"] or not is_sequence else 1
    steps = x.swap_axes(0, time) if is_sequence else expand_dims(x, 0)
    start = [each.reshape(steps.shape[1], each.value.size // steps.shape[1]) for each in state]
    outputs, *last = recur(cell, steps, start, *layers)
    for old, new in zip(state, last):
        call.variables.store(new.reshape(*old.shape), call.variables.of_tensor(old.declared))
    return outputs.swap_axes(0, time) if is_sequence else last[0]


@rule("RNN UNIDIRECTIONAL_SEQUENCE_RNN", FLOAT)
def plain(
    call: Call, x: Operand, weights: Operand, recurrent: Operand, bias: Operand, state: Operand
) -> Tensor:
    options = call.options("RNN" if call.node.op == "RNN" else "SequenceRNN")
    cell = plain_cell(lambda y: activate_recurrent(y, options["fused_activation_function"]))
    layers = _linear(options, weights, bias), _linear(options, recurrent)
    return _run(call, options, cell, x, [state], *layers)


@dataclass(frozen=True)
class LSTM:
    """The operands of an LSTM. Gates come in the order admit, keep, candidate, show.

    A "coupled" LSTM lacks the first, and admits as much as it does not keep.
    """

    options: Options
    on_input: Operand
    on_output: Operand
    bias: Tensor
    peepholes: Sequence[Operand | None]  # for admit, keep and show
    projection: Sequence[Operand | None]  # its weights and its bias
    state: Sequence[Operand]  # the output and the memory
    norms: Sequence[Operand | None]
    is_coupled: bool

    def gates(self, x: Tensor) -> list[Any]:
        count = 4 - self.is_coupled
        return [None] * self.is_coupled + split(x, [x.shape[-1] // count] * count, -1)


def _stacked(gates: Sequence[Operand]) -> Operand:
    """One matrix for all gates, whose rows keep their scales."""
    joined, declared = concatenate(gates, 0), gates[0].declared
    if declared.quantization:
        scales = np.array([scale_of(x) for x in gates], F32).repeat([x.shape[0] for x in gates])
        declared = replace(declared, quantization=Quantization(scales, np.zeros(1, int), 0))
    return Operand(joined.builder, joined.value, declared)


def _read_lstm(call: Call, operands: Sequence[Any]) -> LSTM:
    options = call.options("LSTM" if call.node.op == "LSTM" else "UnidirectionalSequenceLSTM")
    refuse_if(options["kernel_type"], "the BASIC kernel of LSTM")
    refuse_if(options["diagonal_recurrent_tensors"], "an LSTM with diagonal recurrent weights")
    require(len(operands) in (19, 23), f"an LSTM cannot have {len(operands) + 1} operands")
    is_coupled = operands[0] is None
    inputs, outputs, biases = (operands[first + is_coupled : first + 4] for first in (0, 4, 11))
    return LSTM(
        options,
        _stacked(inputs),
        _stacked(outputs),
        concatenate(biases, 0),
        peepholes=operands[8:11],
        projection=operands[15:17],
        state=operands[17:19],
        norms=operands[19:] or [None] * 4,
        is_coupled=is_coupled,
    )


def _clipped(x: Tensor, limit: float) -> Tensor:
    return clip(x, -limit, limit) if limit > 0 else x


@rule("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", FLOAT)
def float_lstm(call: Call, x: Operand, *operands: Operand | None) -> Tensor:
    lstm = _read_lstm(call, operands)
    options, biases = lstm.options, lstm.gates(lstm.bias)
    activation = partial(activate_recurrent, activation=options["fused_activation_function"])
    peepholes = [p if p is None or p.kind == FLOAT else dequantize(call, p) for p in lstm.peepholes]
    peepholes.insert(2, None)  # the candidate has none

    def cell(from_input: Tensor, from_output: Tensor, _: Tensor, memory: Tensor) -> list[Tensor]:
        sums = lstm.gates(from_input + from_output)

        def gate(n: int, memory: Tensor) -> Tensor:
            y = sums[n] if (peephole := peepholes[n]) is None else sums[n] + memory * peephole
            if (norm := lstm.norms[n]) is not None:
                centre, variance = moments(y, [-1])
                y = (y - centre) * inverse_deviation(variance, 1e-8) * norm
            return y + biases[n]

        keep = sigmoid(gate(1, memory))
        admit = 1 - keep if lstm.is_coupled else sigmoid(gate(0, memory))
        memory = _clipped(keep * memory + admit * activation(gate(2, memory)), options["cell_clip"])
        output = sigmoid(gate(3, memory)) * activation(memory)
        if (weights := lstm.projection[0]) is not None:
            output = _clipped(
                _linear(options, weights, lstm.projection[1])(output), options["proj_clip"]
            )
        return [output, memory]

    layers = _linear(options, lstm.on_input), _linear(options, lstm.on_output)
    return _run(call, options, cell, x, lstm.state, *layers)


@rule("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", QUANTIZED)
def quantized_lstm(call: Call, x: Operand, *operands: Operand | None) -> Tensor:
    """Gates are 16-bit fixed point, with 3 whole bits before their activation and none after."""
    lstm = _read_lstm(call, operands)
    extras = *lstm.peepholes, *lstm.projection, *lstm.norms
    refuse_if(
        any(x is not None for x in extras), "a quantized LSTM with peepholes, projection or norms"
    )
    refuse_if(len(call.node.intermediates) != 5, "a quantized LSTM with 8-bit gates")
    (output, memory), hidden = lstm.state, call.tensors[call.node.intermediates[4]]
    whole = 15 + round(math.log2(scale_of(memory)))
    require(0 <= whole <= 6 and memory.dtype == I16, "its memory must be int16, below 64")
    logistic = table_of(I16, lambda y: fixed_point.logistic(y, 3))
    tanh, memory_tanh = (table_of(I16, partial(fixed_point.tanh, whole=n)) for n in (3, whole))
    limit = int(min(lstm.options["cell_clip"] / scale_of(memory), 2**15 - 1))

    def layer(source: Operand, weights: Operand, bias: Tensor | None) -> Layer:
        ratios = parameters(weights).scales * scale_of(source) * 2**12
        return _on_rows(
            lambda y: rescale(DENSE.accumulate(y, zero_of(source), weights, 0, bias), ratios)
        )

    def cell(from_input: Tensor, from_output: Tensor, _: Tensor, memory: Tensor) -> list[Tensor]:
        sums = narrow(narrow(from_input, 0, I16).astype(I32) + from_output, 0, I16)
        admit, keep, _, show = lstm.gates(look_up(sums, logistic).astype(I32))
        admit = 2**15 - 1 - keep if lstm.is_coupled else admit
        added = rounding_shift(admit * look_up(lstm.gates(sums)[2], tanh).astype(I32), 15 + whole)
        memory = _clipped(
            narrow(rounding_shift(keep * memory.astype(I32), 15) + added, 0, I16), limit
        )
        shown = show * look_up(memory, memory_tanh).astype(I32)
        return [
            narrow(rescale(shown, np.float32(2**-30 / scale_of(hidden))), zero_of(hidden), I8),
            memory,
        ]

    layers = layer(x, lstm.on_input, lstm.bias), layer(output, lstm.on_output, None)
    return _run(call, lstm.options, cell, x, lstm.state, *layers)


@rule("SVDF", FLOAT, QUANTIZED)
def svdf(
    call: Call,
    x: Operand,
    on_features: Operand,
    on_time: Operand,
    bias: Operand | None,
    state: Operand,
) -> Tensor:
    """Each filter remembers its last few answers to the input, and takes a weighted sum of them."""
    options, (filters, length) = call.options("SVDF"), on_time.shape
    if x.kind == FLOAT:
        newest = _linear(options, on_features)(x)
        weights = on_time if on_time.kind == FLOAT else dequantize(call, on_time)
    else:
        ratio = scale_of(x) * scale_of(on_features) / scale_of(state)
        newest = narrow(
            rescale(DENSE.accumulate(x, zero_of(x), on_features, 0, None), ratio), 0, state.dtype
        )
        weights = on_time.astype(I32)
        refuse_if(state.dtype != I16, f"an SVDF whose state is {state.dtype}")
    older = state.reshape(x.shape[0], filters, length).slice(2, 1, length)
    history = concatenate([older, expand_dims(newest, 2)], 2)
    call.variables.store(history.reshape(*state.shape), call.variables.of_tensor(state.declared))
    terms = split_axis(
        history.astype(weights.dtype) * weights, 1, [filters // options["rank"], options["rank"]]
    )
    total = reduce("sum", terms, [2, 3])
    total = total if bias is None else total + bias
    if x.kind == FLOAT:
        return activate_recurrent(total, options["fused_activation_function"])
    # LiteRT leaves the activation to the result's range.
    return finish(
        rescale(total, scale_of(state) * scale_of(on_time) / scale_of(call.result)), call.result
    )
