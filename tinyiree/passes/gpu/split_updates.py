"""split-updates: cut up a sort, scatter or update that is too long for one invocation."""

import math
from collections.abc import Sequence

from tinyiree.ir import Builder, Module, Operation, TensorType, Value, remark, rewrite
from tinyiree.ir.queries import UPDATES
from tinyiree.ir.types import F32, I32, kind
from tinyiree.passes.decompose.notation import Tensor, iota, where
from tinyiree.passes.decompose.regions import apply_to_all
from tinyiree.passes.gpu.boxes import box_to_own, window_shape
from tinyiree.passes.gpu.words import per_word
from tinyiree.target import current

MOST_COMPARISONS, MOST_UPDATES = 1024, 4096  # for one invocation, in one kernel


def split_updates(module: Module) -> Module:
    """Works on sorts and scatters, for a GPU. Its workgroups can wait for each other only between
    kernels, so what must happen in order becomes a chain of kernels.

    Before:  %y = sort %x : 1024                  %y = scatter %x, %i, %u : 8192 updates
    After:   55 steps of gather and select        %0 = scatter %x, %i[:4096], %u[:4096]
                                                  %y = scatter %0, %i[4096:], %u[4096:]
    """

    def rule(op: Operation, builder: Builder) -> Sequence[Value] | None:
        if op.name not in UPDATES or not op.result.size:
            return None
        if op.name == "stablehlo.sort":
            return split_sort(op, builder)
        if per_word(op.results) > 1 and math.prod(box_to_own(op)) > MOST_UPDATES:
            return unpack(op, builder)
        return split_scatter(op, builder) if op.name == "stablehlo.scatter" else None

    return rewrite(module, rule, repeat=True) if current().is_gpu else module


def split_sort(op: Operation, builder: Builder) -> Sequence[Value] | None:
    """The bitonic network of `codegen/updates.py`. Each of its steps becomes a map."""
    shape = op.result.shape
    axis = op["dimension"] % len(shape)
    # In each step, element i meets element i ^ flip. A level's first step mirrors a sorted run.
    flips = [
        2 * 2**level - 1 if gap == level else 2**gap
        for level in range((shape[axis] - 1).bit_length())
        for gap in range(level, -1, -1)
    ]
    if op.result.size // 2 * len(flips) <= MOST_COMPARISONS:
        return None
    remark(op, f"split: {op.result} is sorted in {len(flips)} steps")
    arrays = [Tensor(builder, operand) for operand in op.operands]
    for flip in flips:
        here = iota(builder, [shape[axis]], 0)
        partner = where((here ^ flip) < shape[axis], here ^ flip, here)
        pairs = [(mine, take(mine, axis, partner)) for mine in arrays]
        is_first = iota(builder, shape, axis) < partner.broadcast(shape, [axis])
        backwards = [where(is_first, *pair[::step]) for pair in pairs for step in (-1, 1)]
        [swap] = apply_to_all(op.regions[0], *backwards)
        arrays = [where(swap, theirs, mine) for mine, theirs in pairs]
    return [each.value for each in arrays]


def take(x: Tensor, axis: int, positions: Tensor) -> Tensor:
    return x.apply(
        "gather",
        positions,
        type=TensorType(x.shape, x.dtype),
        offset_dims=[d for d in range(x.rank) if d != axis],
        collapsed_slice_dims=[axis],
        start_index_map=[axis],
        index_vector_dim=1,
        slice_sizes=[1 if d == axis else size for d, size in enumerate(x.shape)],
    )


def unpack(op: Operation, builder: Builder) -> Sequence[Value]:
    """Where rows end inside a word, a box is several whole rows. In 32 bits, it can be small."""
    remark(op, f"split: {op.result} is updated in 32 bits, since its rows end inside a word")

    def widened(builder: Builder, x: Value) -> Value:
        return x if per_word([x]) == 1 else builder.convert(x, F32 if kind(x.dtype) == "f" else I32)

    def combine(inner: Builder, *wide: Value) -> list[Value]:
        narrow = [inner.convert(x, like.dtype) for x, like in zip(wide, op.regions[0].arguments)]
        return [widened(inner, x) for x in inner.inline(op.regions[0], narrow)]

    operands = [widened(builder, operand) for operand in op.operands]
    types = [TensorType((), each.dtype) for each in operands[: len(op.results)]]
    regions = [builder.region(types * 2, combine) for _ in op.regions]
    results = builder.ops(op.name, *operands, regions=regions, **op.attributes)
    return [builder.convert(x, like.dtype) for x, like in zip(results, op.results)]


def split_scatter(op: Operation, builder: Builder) -> Sequence[Value] | None:
    """Cuts the list of windows along its first dimension. Each part is offered to this again."""
    count, vector = len(op.results), op["index_vector_dim"]
    indices, *updates = (Tensor(builder, operand) for operand in op.operands[count:])
    # The dimensions that count windows: as the indices number them, and as the updates do.
    batch = zip(
        (d for d in range(indices.rank) if d != vector),
        (d for d in range(updates[0].rank) if d not in op["update_window_dims"]),
    )
    batched = op["scatter_indices_batching_dims"]
    serial = [(d, axis) for d, axis in batch if indices.shape[d] > 1 and d not in batched]
    overlap = math.prod(map(min, box_to_own(op), window_shape(op)))
    trips = overlap * math.prod(indices.shape[d] for d, _ in serial)
    if not serial or trips <= MOST_UPDATES:
        return None
    (d, axis), results = serial[0], op.operands[:count]
    total = indices.shape[d]
    length = max(1, MOST_UPDATES * total // trips)
    remark(op, f"split: {op.result} gets its updates in {-(-total // length)} parts")
    start = Tensor(builder, builder.full((), 0, I32))  # as data, so that the parts share a kernel
    for done in range(0, total, length):
        size = min(length, total - done)
        parts = [indices.take(d, start, size), *(each.take(axis, start, size) for each in updates)]
        operands = *results, *(part.value for part in parts)
        regions = [builder.copy_region(op.regions[0])]
        results = builder.ops(op.name, *operands, regions=regions, **op.attributes)
        start += size
    return results
