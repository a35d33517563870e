"""Ops that move elements in ways that are known at import."""

import math

import numpy as np

from tinyiree.frontends.arrays import shapes
from tinyiree.frontends.arrays.checks import axis_of, require
from tinyiree.frontends.arrays.indexing import take
from tinyiree.frontends.arrays.known import positions
from tinyiree.frontends.onnx.ops.table import Call, Numbers, axes_of, choose, integers_of, rule
from tinyiree.passes.decompose.notation import Tensor, concatenate


@rule("Reshape")
def reshape(call: Call, x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    """A size of 0 is that of the same axis of x, and -1 is what remains."""
    asked = integers_of(shape, "the new shape")
    sizes = [size if size or allowzero else x.shape[axis] for axis, size in enumerate(asked)]
    if sizes.count(-1) == 1 and 0 not in sizes:
        sizes[sizes.index(-1)] = x.value.size // -math.prod(sizes)
    fits = min(sizes, default=0) >= 0 and math.prod(sizes) == x.value.size
    require(fits, f"{x.value.type} cannot be reshaped to {asked}")
    return x.reshape(*sizes)


@rule("Flatten")
def flatten(call: Call, x: Tensor, axis: int) -> Tensor:
    require(abs(axis) <= x.rank, f"there is no axis {axis} in a tensor of rank {x.rank}")
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@rule("Squeeze")
def squeeze(call: Call, x: Tensor, axes: Numbers | None = None) -> Tensor:
    single = [axis for axis, size in enumerate(x.shape) if size == 1]
    dropped = single if axes is None else axes_of(axes, x.rank)
    require(set(dropped) <= set(single), f"{x.value.type} has no size of 1 on the axes {dropped}")
    return x.reshape(*(size for axis, size in enumerate(x.shape) if axis not in dropped))


@rule("Unsqueeze")
def unsqueeze(call: Call, x: Tensor, axes: Numbers) -> Tensor:
    sizes, added = list(x.shape), integers_of(axes, "the axes")
    for axis in sorted(axes_of(added, x.rank + len(added))):
        sizes.insert(axis, 1)
    return x.reshape(*sizes)


@rule("Transpose")
def transpose(call: Call, x: Tensor, perm: list[int] | None = None) -> Tensor:
    return shapes.transpose(x, axes_of(perm or range(x.rank)[::-1], x.rank))


@rule("Expand")
def expand(call: Call, x: Tensor, shape: Tensor) -> Tensor:
    return x.broadcast(np.broadcast_shapes(x.shape, integers_of(shape, "the new shape")))


@rule("Tile")
def tile(call: Call, x: Tensor, repeats: Tensor) -> Tensor:
    return shapes.tile(x, integers_of(repeats, "the repeats"))


@rule("Concat")
def concat(call: Call, *tensors: Tensor, axis: int) -> Tensor:
    """As in ONNX Runtime, an empty tensor may have any shape. A cache starts as one."""
    pieces = [x for x in tensors if x.value.size] or tensors
    return concatenate(pieces, axis_of(axis, pieces[0].rank))


@rule("Split")
def split(
    call: Call, x: Tensor, split: Numbers | None = None, *, axis: int, num_outputs: int = 0
) -> list[Tensor]:
    size, count = x.shape[axis_of(axis, x.rank)], len(call.node.outputs)
    if split is None:
        each = -(-size // (num_outputs or count))
        sizes = [each] * (count - 1) + [size - each * (count - 1)]
    else:
        sizes = integers_of(split, "the sizes")
    require(sum(sizes) == size, f"an axis of size {size} cannot be split into {sizes}")
    return shapes.split(x, sizes, axis)


@rule("Slice")
def cut(
    call: Call,
    x: Tensor,
    starts: Numbers,
    ends: Numbers,
    axes: Numbers | None = None,
    steps: Numbers | None = None,
) -> Tensor:
    starts, ends = integers_of(starts, "the start"), integers_of(ends, "the end")
    steps = [1] * len(starts) if steps is None else integers_of(steps, "the step")
    axes = axes_of(range(len(starts)) if axes is None else axes, x.rank)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Python would take nothing backward from a start before the first element.
        x = shapes.cut(x, int(axis), max(int(start), -x.shape[int(axis)]), int(end), int(step))
    return x


@rule("Pad")
def pad(
    call: Call,
    x: Tensor,
    pads: Numbers,
    value: Tensor | float | None = None,
    axes: Tensor | None = None,
    *,
    mode: str,
) -> Tensor:
    amounts, padded = integers_of(pads, "the padding"), axes_of(axes, x.rank)
    edges = dict(zip(padded, zip(amounts, amounts[len(padded) :]), strict=True))
    if mode == "constant":
        padding = [edges.get(axis, (0, 0)) for axis in range(x.rank)]
        return shapes.pad(x, padding, 0 if value is None else value)
    require(mode in ("edge", "reflect", "wrap"), f"there is no mode {mode!r}")
    for axis, (low, high) in edges.items():
        later = [(0, 0)] * (x.rank - 1 - axis)
        x = shapes.pad(x, [(min(low, 0), min(high, 0)), *later])
        added, size = (max(low, 0), max(high, 0)), x.shape[axis]
        if any(added) and mode == "reflect" and max(added) < size:
            x = shapes.pad_by_reflection(x, [added, *later])  # slices cost less than a gather
        elif any(added):
            places = positions(size + sum(added))[:size]
            x = take(x, np.pad(places, added, mode), axis)  # type: ignore[call-overload]
    return x


@rule("DepthToSpace")
def depth_to_space(call: Call, x: Tensor, blocksize: int, mode: str = "DCR") -> Tensor:
    (batch, depth, height, width), block = x.shape, blocksize
    features = depth // block**2
    if choose({"DCR": True, "CRD": False}, mode, "mode"):
        x = shapes.transpose(shapes.split_axis(x, 1, [block, block, features]), [0, 3, 4, 1, 5, 2])
    else:
        x = shapes.transpose(shapes.split_axis(x, 1, [features, block, block]), [0, 1, 4, 2, 5, 3])
    return x.reshape(batch, features, height * block, width * block)


@rule("SpaceToDepth")
def space_to_depth(call: Call, x: Tensor, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, depth, height, width = *x.shape[:2], *(size // blocksize for size in x.shape[2:])
    order = choose({"DCR": [0, 3, 5, 1, 2, 4], "CRD": [0, 1, 3, 5, 2, 4]}, mode, "mode")
    x = shapes.transpose(x.reshape(batch, depth, height, blocksize, width, blocksize), order)
    return x.reshape(batch, depth * blocksize**2, height, width)
