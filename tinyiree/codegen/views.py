"""Rules for the ops that only move data. They are index arithmetic, and cost no copy."""

from collections.abc import Sequence

from tinyiree.codegen import arithmetic
from tinyiree.codegen.elements import Elements, Position, rule
from tinyiree.codegen.indices import Index, Within, as_index, flatten, unflatten
from tinyiree.codegen.loops import Element, constant
from tinyiree.ir.core import Operation, Value
from tinyiree.ir.types import I32, I64
from tinyiree.target import current

MOST_ATOMS = 24  # reshapes that do not cancel would otherwise double an index again and again


@rule("stablehlo.constant")
def splat(elements: Elements, op: Operation, index: Position) -> Element:
    """Other constants reach a dispatch as its operands."""
    return constant(op["value"].flat[0], arithmetic.in_registers(op.result.dtype))


@rule("stablehlo.iota")
def iota(elements: Elements, op: Operation, index: Position) -> Element:
    counted_in = I32 if current().is_gpu else I64
    number = elements.nest.convert(index[op["iota_dimension"]], counted_in)
    return arithmetic.convert(elements.nest, number, counted_in, op.result.dtype)


@rule("stablehlo.optimization_barrier")
def barrier(elements: Elements, op: Operation, index: Position) -> Element:
    return elements.at(op.operands[0], index)


@rule("stablehlo.real", "stablehlo.imag")
def part(elements: Elements, op: Operation, index: Position) -> Element:
    return elements.at(op.operands[0], (*index, as_index(int(op.name == "stablehlo.imag"))))


@rule("stablehlo.complex")
def complex_number(elements: Elements, op: Operation, index: Position) -> Element:
    return elements.at(op.operands[index[-1].constant], index[:-1])


@rule("stablehlo.broadcast_in_dim")
def broadcast(elements: Elements, op: Operation, index: Position) -> Element:
    [operand] = op.operands
    pairs = zip(op["broadcast_dimensions"], operand.shape)
    return elements.at(operand, [index[d] if size > 1 else Index() for d, size in pairs])


@rule("stablehlo.reshape")
def reshape(elements: Elements, op: Operation, index: Position) -> Element:
    [operand], offset = op.operands, flatten(index, op.result.shape)
    if len(list(offset.atoms())) > MOST_ATOMS:
        offset = elements.nest.clamped(offset, 0, operand.size - 1)
    return elements.at(operand, unflatten(offset, operand.shape))


@rule("stablehlo.transpose")
def transpose(elements: Elements, op: Operation, index: Position) -> Element:
    source = dict(zip(op["permutation"], index))
    return elements.at(op.operands[0], [source[d] for d in range(len(index))])


@rule("stablehlo.slice")
def static_slice(elements: Elements, op: Operation, index: Position) -> Element:
    triples = zip(index, op["strides"], op["start_indices"])
    return elements.at(op.operands[0], [i * stride + start for i, stride, start in triples])


@rule("stablehlo.reverse")
def reverse(elements: Elements, op: Operation, index: Position) -> Element:
    source = list(index)
    for d in op["dimensions"]:
        source[d] = as_index(op.result.shape[d] - 1) - index[d]
    return elements.at(op.operands[0], source)


@rule("tinyiree.windows")
def windows(elements: Elements, op: Operation, index: Position) -> Element:
    [operand] = op.operands
    steps = zip(index, op["window_strides"], index[operand.rank :], op["window_dilations"])
    return elements.at(operand, [i * stride + k * dilation for i, stride, k, dilation in steps])


def unpad(position: Index, size: int, low: int, step: int) -> tuple[Index, list[Within | bool]]:
    """Where a position in a padded dimension comes from, and on what conditions it does."""
    inner, is_inside = (position - low).within(0, (size - 1) * step)
    _, is_on_step = (inner % step).within(0, 0)
    return inner // step, [is_inside, is_on_step]


@rule("stablehlo.pad")
def pad(elements: Elements, op: Operation, index: Position) -> Element:
    operand, filler = op.operands
    source, conditions = [], []
    for i, size, low, gap in zip(
        index, operand.shape, op["edge_padding_low"], op["interior_padding"]
    ):
        position, needed = unpad(i, size, low, gap + 1)
        source.append(position)
        conditions += needed
    if False in conditions:
        return elements.at(filler, ())
    inside = elements.nest.holds(*conditions)
    return elements.nest.select(inside, elements.at(operand, source), elements.at(filler, ()))


@rule("stablehlo.concatenate")
def concatenate(elements: Elements, op: Operation, index: Position) -> Element:
    axis, start, chosen = op["dimension"], 0, None
    for operand in op.operands:
        position, condition = (index[axis] - start).within(0, operand.shape[axis] - 1)
        start += operand.shape[axis]
        if condition:
            piece = elements.at(operand, (*index[:axis], position, *index[axis + 1 :]))
            chosen = elements.nest.select(elements.nest.holds(condition), piece, chosen or piece)
    return chosen or constant(0, arithmetic.in_registers(op.result.dtype))


def clamped_starts(
    elements: Elements, starts: Sequence[Value], shape: Sequence[int], sizes: Sequence[int]
) -> list[Index]:
    """Start indices from data, moved so that the whole slice fits."""
    return [
        elements.nest.clamped(elements.at(start, ()), 0, extent - size)
        for start, extent, size in zip(starts, shape, sizes)
    ]


@rule("stablehlo.dynamic_slice")
def dynamic_slice(elements: Elements, op: Operation, index: Position) -> Element:
    operand, *starts = op.operands
    corner = clamped_starts(elements, starts, operand.shape, op.result.shape)
    return elements.at(operand, [start + i for start, i in zip(corner, index)])


def index_component(
    elements: Elements, indices: Value, batch: Sequence[Index], vector_dimension: int, number: int
) -> Element:
    """One number of the index vector that gather or scatter finds at the position `batch`."""
    component = [as_index(number)] if vector_dimension < indices.rank else []
    return elements.at(indices, [*batch[:vector_dimension], *component, *batch[vector_dimension:]])


@rule("stablehlo.gather")
def gather(elements: Elements, op: Operation, index: Position) -> Element:
    (operand, indices), vector_dimension = op.operands, op["index_vector_dim"]
    batch = [i for d, i in enumerate(index) if d not in op["offset_dims"]]
    offsets = (index[d] for d in op["offset_dims"])
    dropped = (*op["collapsed_slice_dims"], *op["operand_batching_dims"])
    source = [Index() if d in dropped else next(offsets) for d in range(operand.rank)]
    for d, paired in zip(op["operand_batching_dims"], op["start_indices_batching_dims"]):
        source[d] = batch[paired - (paired > vector_dimension)]
    for number, d in enumerate(op["start_index_map"]):
        start = index_component(elements, indices, batch, vector_dimension, number)
        last = operand.shape[d] - max(op["slice_sizes"][d], 1)
        source[d] += elements.nest.clamped(start, 0, max(last, 0))
    return elements.at(operand, source)
