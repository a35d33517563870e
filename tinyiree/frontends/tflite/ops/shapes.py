"""Ops that make tensors, or move their elements in ways that are known at import."""

import math

import numpy as np

from tinyiree.frontends.arrays import shapes
from tinyiree.frontends.arrays.arithmetic import clip
from tinyiree.frontends.arrays.checks import axis_of, refuse_if, require
from tinyiree.frontends.arrays.known import integers, needed, positions
from tinyiree.frontends.arrays.shapes import constant, expand_dims, full, split_axis, transpose
from tinyiree.frontends.tflite.ops.table import (
    NUMBERS,
    QUANTIZED,
    QUANTIZED_16,
    Call,
    Operand,
    rule,
)
from tinyiree.frontends.tflite.quantization import scale_of, zero_of
from tinyiree.frontends.tflite.records import Declaration
from tinyiree.ir.types import F32, I32
from tinyiree.passes.decompose.notation import Tensor, concatenate, stack

SYMMETRIC = 1  # the mode of MIRROR_PAD that repeats the edge


def _sizes(x: Operand, what: str) -> list[int]:
    sizes = integers(x, what)
    require(min(sizes, default=0) >= 0, f"{what} must not be negative")
    return sizes


def _edges(x: Operand, count: int) -> list[tuple[int, int]]:
    sizes = _sizes(x, "its padding")
    require(len(sizes) == 2 * count, f"its padding must have two numbers for each of {count} axes")
    return list(zip(sizes[::2], sizes[1::2]))


def _filled_in(sizes: list[int], rest: int) -> list[int]:
    require(sizes.count(-1) <= 1 and min(sizes, default=0) >= -1, f"the sizes {sizes} are invalid")
    return [rest if size == -1 else size for size in sizes]


@rule("SHAPE")
def shape(call: Call, x: Operand) -> Tensor:
    return constant(call.builder, x.shape, call.result.dtype)


@rule("RANK")
def rank(call: Call, x: Operand) -> Tensor:
    return constant(call.builder, x.rank, I32)


@rule("FILL")
def fill(call: Call, shape: Operand, element: Operand) -> Tensor:
    return element.reshape().broadcast(_sizes(shape, "its shape"))


@rule("ZEROS_LIKE", *NUMBERS)
def zeros_like(call: Call, x: Operand) -> Tensor:
    return full(call.builder, x.shape, 0, x.dtype)


@rule("RANGE", *NUMBERS)
def steps(call: Call, *ends: Operand) -> Tensor:
    start, limit, step = (needed(each, "the ends of a range").reshape(()) for each in ends)
    count = math.ceil((limit - start) / step)
    require(count >= 0, "it steps away from its limit")
    terms = np.where(positions(count) == 0, start, step)
    return constant(call.builder, terms.cumsum(dtype=start.dtype))


@rule("RESHAPE")
def reshape(call: Call, x: Operand, shape: Operand | None = None) -> Tensor:
    if shape is not None and shape.rank == 1 and shape.dtype == I32:
        sizes = integers(shape, "the new shape")
    else:  # older files have it as an option, where [0] means a scalar
        sizes = call.options("Reshape")["new_shape"] or []
        sizes = [] if sizes == [0] else sizes
    rest = x.value.size // max(1, -math.prod(sizes))
    return x.reshape(*_filled_in(sizes, rest))


@rule("SQUEEZE")
def squeeze(call: Call, x: Operand) -> Tensor:
    axes = [axis_of(axis, x.rank) for axis in call.options("Squeeze")["squeeze_dims"] or []]
    axes = axes or [axis for axis, size in enumerate(x.shape) if size == 1]
    return x.reshape(*(size for axis, size in enumerate(x.shape) if axis not in axes))


@rule("EXPAND_DIMS")
def add_axis(call: Call, x: Operand, axis: Operand) -> Tensor:
    [place] = integers(axis, "its axis")
    return expand_dims(x, axis_of(place, x.rank + 1))


@rule("TRANSPOSE")
def permute(call: Call, x: Operand, order: Operand) -> Tensor:
    return transpose(x, [axis_of(axis, x.rank) for axis in integers(order, "its permutation")])


@rule("REVERSE_V2")
def reverse(call: Call, x: Operand, axes: Operand) -> Tensor:
    return shapes.flip(x, [axis_of(axis, x.rank) for axis in integers(axes, "its axes")])


@rule("BROADCAST_TO")
def broadcast(call: Call, x: Operand, shape: Operand) -> Tensor:
    return x.broadcast(_sizes(shape, "its shape"))


@rule("BROADCAST_ARGS")
def common_shape(call: Call, x: Operand, y: Operand) -> Tensor:
    common = np.broadcast_shapes(_sizes(x, "a shape"), _sizes(y, "a shape"))
    return constant(call.builder, common, x.dtype)


@rule("TILE")
def tile(call: Call, x: Operand, counts: Operand) -> Tensor:
    require(counts.shape == (x.rank,), "it needs one count for each axis")
    return shapes.tile(x, _sizes(counts, "its counts"))


def _on_the_scale_of(result: Declaration, x: Operand) -> Tensor:
    if not result.quantization or x.kind not in (QUANTIZED, QUANTIZED_16):
        return x
    if scale_of(x) == scale_of(result) and zero_of(x) == zero_of(result):
        return x
    refuse_if(x.dtype != np.uint8, f"joining {x.dtype} tensors of different scales")
    ratio = scale_of(x) * (1 / np.float32(scale_of(result)))
    steps = x.astype(F32) * float(ratio) + float(-zero_of(x) * ratio)
    return clip(steps.apply("round_nearest_afz") + zero_of(result), 0, 255).astype(x.dtype)


@rule("CONCATENATION")
def join(call: Call, *parts: Operand) -> Tensor:
    options = call.options("Concatenation")
    refuse_if(options["fused_activation_function"], "a fused activation")
    axis = axis_of(options["axis"], parts[0].rank)
    return concatenate([_on_the_scale_of(call.result, x) for x in parts], axis)


@rule("PACK")
def pack(call: Call, *parts: Operand) -> Tensor:
    require(len({x.shape for x in parts}) == 1, "its operands must have one shape")
    return stack(parts, axis_of(call.options("Pack")["axis"], parts[0].rank + 1))


@rule("UNPACK")
def unpack(call: Call, x: Operand) -> list[Tensor]:
    axis = axis_of(call.options("Unpack")["axis"], x.rank)
    require(x.shape[axis] == len(call.results), f"it must have {x.shape[axis]} results")
    return [split_axis(part, axis, []) for part in shapes.split(x, [1] * x.shape[axis], axis)]


def _split(x: Operand, sizes: list[int], axis: int) -> list[Tensor]:
    require(sum(sizes) == x.shape[axis], f"it cannot split {x.shape[axis]} into {sizes}")
    return shapes.split(x, sizes, axis)


@rule("SPLIT")
def split_evenly(call: Call, axis: Operand, x: Operand) -> list[Tensor]:
    [along], count = integers(axis, "its axis"), len(call.results)
    return _split(x, [x.shape[along] // count] * count, axis_of(along, x.rank))


@rule("SPLIT_V")
def split(call: Call, x: Operand, sizes: Operand, axis: Operand) -> list[Tensor]:
    require(sizes.shape == (len(call.results),), "it needs one size for each result")
    [along], given = integers(axis, "its axis"), integers(sizes, "its sizes")
    whole = x.shape[along]
    return _split(x, _filled_in(given, whole - sum(given) - 1), axis_of(along, x.rank))


@rule("PAD PADV2")
def pad(call: Call, x: Operand, padding: Operand, filler: Operand | None = None) -> Tensor:
    edges = _edges(padding, x.rank)
    if filler is None:
        return shapes.pad(x, edges, zero_of(call.result))
    low, high = zip(*edges)
    return x.wrap(call.builder.pad(x.value, low, high, filler=filler.reshape().value))


@rule("MIRROR_PAD")
def mirror_pad(call: Call, x: Tensor, padding: Operand) -> Tensor:
    skipped = int(call.options("MirrorPad")["mode"] != SYMMETRIC)
    for axis, (low, high) in enumerate(_edges(padding, x.rank)):
        if low or high:
            end = x.shape[axis] - skipped
            require(max(low, high) <= end, "its padding is longer than what it mirrors")
            before, after = x.slice(axis, skipped, skipped + low), x.slice(axis, end - high, end)
            x = concatenate([shapes.flip(before, [axis]), x, shapes.flip(after, [axis])], axis)
    return x


@rule("SPACE_TO_DEPTH")
def space_to_depth(call: Call, x: Operand) -> Tensor:
    block, (batch, height, width, depth) = call.options("SpaceToDepth")["block_size"], x.shape
    blocks = x.reshape(batch, height // block, block, width // block, block, depth).swap_axes(2, 3)
    return split_axis(blocks, 3, [block * block * depth], replaced=3)


@rule("DEPTH_TO_SPACE")
def depth_to_space(call: Call, x: Operand) -> Tensor:
    block, (_, height, width, depth) = call.options("DepthToSpace")["block_size"], x.shape
    blocks = split_axis(x, 3, [block, block, depth // block**2]).swap_axes(2, 3)
    return split_axis(blocks, 1, [height * block, width * block], replaced=4)


def _phases_first(count: int, rank: int) -> list[int]:
    """From (batch, place, phase, place, phase, ...) to (phases, batch, places, ...)."""
    return [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, rank)]


@rule("SPACE_TO_BATCH_ND")
def space_to_batch(call: Call, x: Operand, block: Operand, padding: Operand) -> Tensor:
    steps = _sizes(block, "its block")
    count = len(steps)
    edges = [*_edges(padding, count), *[(0, 0)] * (x.rank - count - 1)]
    padded = shapes.pad(x, edges, zero_of(call.result))
    pairs = [n for size, step in zip(padded.shape[1:], steps) for n in (size // step, step)]
    parts = split_axis(padded, 1, pairs, replaced=count)
    parts = transpose(parts, _phases_first(count, parts.rank))
    return split_axis(parts, 0, [math.prod(parts.shape[: count + 1])], replaced=count + 1)


@rule("BATCH_TO_SPACE_ND")
def batch_to_space(call: Call, x: Operand, block: Operand, crops: Operand) -> Tensor:
    steps = _sizes(block, "its block")
    count = len(steps)
    require(count < x.rank, f"its block has {count} axes")
    parts = split_axis(x, 0, [*steps, x.shape[0] // math.prod(steps)])
    parts = transpose(parts, np.argsort(_phases_first(count, parts.rank)).tolist())
    sizes = [size * step for size, step in zip(x.shape[1:], steps)]
    image = split_axis(parts, 1, sizes, replaced=2 * count)
    for axis, (low, high) in enumerate(_edges(crops, count), 1):
        image = image.slice(axis, low, image.shape[axis] - high)
    return image
