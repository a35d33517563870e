"""One function for each family of ops. It adds a random op to a draft, and returns the results."""

import math

import numpy as np

from tests.differential.draft import LARGEST, SMALL
from tests.differential.quantized import quantized_chain, quantized_product
from tinyiree.ir import TensorType
from tinyiree.ir.builder import as_tuple
from tinyiree.ir.ops.numerics import bit_width
from tinyiree.ir.types import BOOL, ELEMENT_TYPES, F32, I32, integer_range, kind

FAMILIES = []
DIRECTIONS = ["EQ", "NE", "LT", "LE", "GT", "GE"]


def family(weight):
    def register(function):
        FAMILIES.extend([function] * round(4 * weight))
        return function

    return register


def extend(draft, count):
    for _ in range(count):
        is_narrow = draft.narrow and draft.chance(0.6)
        choices = [quantized, quantized, dot_general, convolution] if is_narrow else FAMILIES
        results = as_tuple(draft.random.choice(choices)(draft))
        draft.values += [value for value in results if value.size <= 4 * LARGEST and value.rank < 7]


# Elementwise ops.

BITS = "and or xor shift_left shift_right_logical shift_right_arithmetic"
BINARY = {
    "b": "add multiply maximum minimum and or xor",
    **dict.fromkeys("iu", f"add subtract multiply divide remainder maximum minimum {BITS}"),
    "f": "add add subtract multiply maximum minimum",
    "c": "add subtract multiply",
}
UNARY = {
    "b": "not",
    "i": "not negate abs sign popcnt count_leading_zeros",
    "u": "not popcnt count_leading_zeros",
    "f": "negate abs sign floor ceil round_nearest_even round_nearest_afz",
    "c": "negate real imag",
}


@family(8)
def binary(draft):
    x = draft.any()
    x, y = draft.shuffled([x, draft.of(x.shape, x.dtype)])
    name = draft.random.choice(BINARY[kind(x.dtype)].split())
    if kind(x.dtype) == "c" or draft.for_xla:
        x, y = draft.whole(x, 1000), draft.whole(y, 1000)
    first, second = draft.bound(x), draft.bound(y)
    bound = first * second if name == "multiply" else first + second
    return draft.note_rounded(draft.builder.op(name, x, y), bound)


@family(2)
def unary(draft):
    x = draft.any()
    name = draft.random.choice(UNARY[kind(x.dtype)].split())
    return draft.note_rounded(draft.builder.op(name, x), draft.bound(x))


@family(1)
def rounding(draft):
    """IEEE 754 fixes these to the last bit. Only the sign of a sum that is zero is left open."""
    if draft.for_xla:
        return ()
    x = draft.any("iuf")
    y = draft.of(x.shape, x.dtype)
    if kind(x.dtype) != "f":
        return draft.builder.op("power", x, y)
    size = draft.builder.op("abs", y)
    return draft.builder.op(
        *draft.random.choice([("divide", x, size), ("remainder", x, y), ("sqrt", size)])
    )


@family(2)
def function(draft, rank=0):
    """At whole numbers, none of these is near a tie, so rounding removes their error."""
    name = draft.random.choice(["exponential", "exponential_minus_one", "tanh", "sine", "cosine"])
    y = draft.builder.op(name, draft.whole(draft.any("f", rank), SMALL))
    multiples = [y, draft.builder.op("add", y, y)]
    return [draft.note(draft.builder.op("round_nearest_even", each), 41) for each in multiples]


@family(2)
def convert(draft):
    return draft.convert(draft.any(), draft.dtype())


@family(1)
def bitcast(draft):
    x, dtype = draft.any("iu"), draft.dtype("iu")
    shape = (*x.shape, bit_width(x.dtype) // bit_width(dtype))
    if bit_width(x.dtype) <= bit_width(dtype):
        name = f"{'u' * (kind(dtype) == 'u')}i{bit_width(x.dtype)}"
        shape, dtype = x.shape, ELEMENT_TYPES[name]
    return draft.builder.op("bitcast_convert", x, type=TensorType(shape, dtype))


@family(2)
def quantized(draft):
    return () if draft.for_xla else quantized_chain(draft)


@family(2)
def choose(draft):
    x = draft.any("biuf")
    y, direction = draft.of(x.shape, x.dtype), draft.random.choice(DIRECTIONS)
    if draft.chance(0.3) and kind(x.dtype) != "b":
        low = draft.of((), x.dtype)
        return draft.move("clamp", low, x, y, data=3)
    condition = draft.builder.op("compare", x, y, comparison_direction=direction)
    chooser = draft.of((), BOOL) if draft.chance(0.2) else condition
    return condition, draft.note(draft.builder.op("select", chooser, x, y), draft.bound(x, y))


@family(1)
def iota(draft):
    shape = draft.any(rank=1).shape
    axis, dtype = draft.random.randrange(len(shape)), draft.dtype("iuf")
    dtype = dtype if shape[axis] < 128 else I32
    value = draft.builder.op("iota", type=TensorType(shape, dtype), iota_dimension=axis)
    return draft.note(value, shape[axis])


# Ops that move data.


@family(3)
def reshape(draft):
    x = draft.any()
    shape, rest = [], x.size
    for _ in range(draft.random.randint(0, 3)):
        shape.append(draft.random.choice([n for n in range(1, 68) if rest % n == 0]))
        rest //= shape[-1]
    return draft.reshape(x, draft.shuffled([*shape, rest]))


@family(3)
def transpose(draft):
    x = draft.any(rank=2)
    return draft.move("transpose", x, permutation=draft.shuffled(range(x.rank)))


@family(2)
def broadcast(draft):
    x = draft.any()
    shape = [*x.shape, *draft.shape(draft.random.randint(0, 2), LARGEST // max(x.size, 1))]
    shape = [draft.size(3) if size == 1 else size for size in shape]
    order = draft.shuffled(range(len(shape))) if draft.chance(0.5) else list(range(len(shape)))
    return draft.broadcast(x, [shape[d] for d in order], [order.index(d) for d in range(x.rank)])


@family(1)
def reverse(draft):
    x = draft.any(rank=1)
    return draft.move("reverse", x, dimensions=draft.subset(range(x.rank), 0.7))


def part(draft, size):
    """How much to take of a dimension."""
    if draft.chance(0.02):
        return 0
    return size if draft.chance(0.4) else draft.random.randint(min(size, 1), size)


@family(2)
def static_slice(draft):
    x = draft.any(rank=1)
    sizes = [part(draft, size) for size in x.shape]
    starts = [draft.random.randint(0, whole - size) for whole, size in zip(x.shape, sizes)]
    limits = [start + size for start, size in zip(starts, sizes)]
    strides = [draft.random.choice([1, 1, 1, 2, 3]) for _ in sizes]
    return draft.move("slice", x, start_indices=starts, limit_indices=limits, strides=strides)


def edges(draft, size):
    """Padding, which crops no more than there is."""
    low = max(draft.random.choice([0, 0, 1, 2, 5, -1]), -size)
    return low, max(draft.random.choice([0, 0, 1, 3, -2]), -size - min(low, 0))


@family(3)
def pad(draft):
    x = draft.any(rank=1, most=LARGEST // 8)
    low, high = zip(*(edges(draft, size) for size in x.shape))
    gaps = [draft.random.choice([0, 0, 0, 1, 2]) for _ in x.shape]
    padding = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": gaps}
    return draft.move("pad", x, draft.of((), x.dtype), data=2, **padding)


@family(2)
def concatenate(draft):
    x = draft.any(rank=1)
    axis, pieces = draft.random.randrange(x.rank), [x]
    for _ in range(draft.random.randint(1, 3)):
        size = x.shape[axis] if draft.chance(0.5) else draft.size(x.shape[axis] + 2)
        pieces.append(draft.of((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype))
    return draft.move("concatenate", *draft.shuffled(pieces), data=len(pieces), dimension=axis)


@family(3)
def dynamic_slice(draft):
    x, dtype = draft.any(), draft.dtype("iu")
    sizes = [part(draft, size) for size in x.shape]
    starts = [draft.indices((), whole - size, dtype) for whole, size in zip(x.shape, sizes)]
    if draft.chance(0.5):
        return draft.move("dynamic_slice", x, *starts, slice_sizes=sizes)
    return draft.move("dynamic_update_slice", x, draft.of(sizes, x.dtype), *starts, data=2)


def windows_at_indices(draft, x):
    """What gather and scatter share: indices, dimension numbers, a window, and all the windows."""
    batched = draft.subset(range(x.rank), 0.2)
    others = [d for d in range(x.rank) if d not in batched]
    collapsed = [d for d in draft.subset(others) if x.shape[d]]
    indexed = draft.shuffled(draft.subset(others, 0.7))
    spanned = [d for d in others if d not in collapsed]
    sizes = [part(draft, n) if d in spanned else min(n, 1) for d, n in enumerate(x.shape)]

    grid = [x.shape[d] for d in batched]
    grid += draft.shape(draft.random.randint(0, 2), min(40, LARGEST // max(x.size, 1)))
    order = draft.shuffled(range(len(grid)))
    grid, vector = [grid[d] for d in order], draft.random.randint(0, len(grid))
    shape = [*grid[:vector], len(indexed), *grid[vector:]]
    if len(indexed) == 1 and draft.chance(0.5):
        shape, vector = grid, len(grid)
    partners = [order.index(n) + (order.index(n) >= vector) for n in range(len(batched))]
    extent = min((x.shape[d] for d in indexed), default=0)
    # XLA can read a large unsigned index as a negative one.
    indices = draft.indices(shape, extent, draft.dtype("i" if draft.for_xla else "iu"))

    window = sorted(draft.shuffled(range(len(grid) + len(spanned)))[: len(spanned)])
    block = list(grid)
    for place, d in zip(window, spanned):
        block.insert(place, sizes[d])
    return indices, (window, collapsed, batched, partners, indexed, vector), sizes, block


@family(3)
def gather(draft):
    x = draft.any()
    indices, numbers, sizes, _ = windows_at_indices(draft, x)
    names = "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims "
    names += "start_index_map index_vector_dim"
    return draft.move("gather", x, indices, slice_sizes=sizes, **dict(zip(names.split(), numbers)))


@family(3)
def scatter(draft):
    x = draft.any(most=20_000)
    indices, numbers, sizes, block = windows_at_indices(draft, x)
    if draft.for_xla:
        # XLA skips all of a window that is partly outside. The specification skips only that part.
        room = min((whole - size for whole, size in zip(x.shape, sizes)), default=0)
        starts = draft.array(indices.shape, I32, wild=False)
        indices = draft.given(np.where(starts == -SMALL, -LARGEST, abs(starts) % (room + 1)))
    names = "update_window_dims inserted_window_dims input_batching_dims "
    names += "scatter_indices_batching_dims scatter_dims_to_operand_dims index_vector_dim"
    inputs = [x, draft.of(x.shape, draft.dtype())] if draft.chance(0.2) else [x]
    updates = [draft.of(block, each.dtype) for each in inputs]
    steps = [combiner(draft, each.dtype) for each in inputs]
    # Here updates apply in order, which the specification does not promise.
    if not draft.for_xla:
        steps = [None if draft.chance(0.3) else step for step in steps]
    inputs, updates = ([draft.whole(v, 100) for v in side] for side in (inputs, updates))

    def update(inner, *values):
        pairs = zip(steps, values, values[len(inputs) :])
        return [inner.op(step, old, new) if step else new for step, old, new in pairs]

    region = draft.scalar_region([each.dtype for each in inputs] * 2, update)
    attributes = dict(zip(names.split(), numbers))
    return draft.builder.ops("scatter", *inputs, indices, *updates, regions=[region], **attributes)


# Ops that combine elements.

COMBINERS = {
    "b": "and or xor add maximum",
    **dict.fromkeys("iu", "add add multiply maximum minimum and or xor"),
    "f": "add add maximum minimum",
    "c": "add",
}


def combiner(draft, dtype):
    return draft.random.choice(COMBINERS[kind(dtype)].split())


def neutral(draft, name, dtype):
    """XLA may use an init value any number of times, so it gets one that changes nothing."""
    if not draft.for_xla and draft.chance(0.4):
        return draft.whole(draft.of((), dtype), 100)
    low, high = (0, 1) if dtype == BOOL else (-np.inf, np.inf)
    if kind(dtype) in "iu":
        low, high = integer_range(dtype)
    element = {"multiply": 1, "and": -1, "maximum": low, "minimum": high}.get(name, 0)
    return draft.note(draft.builder.full((), element, dtype), abs(element))


def reduction(draft, op, x, terms, **attributes):
    name = combiner(draft, x.dtype)
    if name == "add":
        x = draft.whole(x, draft.exact_up_to(x.dtype) / (terms + 100))
    start = neutral(draft, name, x.dtype)
    region = draft.scalar_region([x.dtype] * 2, lambda inner, a, b: inner.op(name, a, b))
    result = draft.builder.op(op, x, start, regions=[region], **attributes)
    return draft.note_rounded(result, draft.bound(x, start) * (terms + 1))


@family(4)
def reduce(draft):
    x = draft.any()
    axes = draft.shuffled(draft.subset(range(x.rank), 0.6))
    return reduction(draft, "reduce", x, math.prod(x.shape[d] for d in axes), dimensions=axes)


@family(3)
def normalize(draft):
    """Like a softmax: a row is reduced, and the result goes back to each of its elements."""
    if draft.chance(0.5):
        x, y = function(draft, rank=1)
    else:
        x = draft.any("iuf", rank=1)
        y = draft.of(x.shape, x.dtype)
    kept = draft.random.randrange(x.rank)
    total = reduction(draft, "reduce", x, math.prod(x.shape[kept:]), dimensions=range(kept, x.rank))
    spread = draft.broadcast(total, x.shape, range(kept))
    if draft.for_xla:
        spread, y = draft.whole(spread), draft.whole(y)
    return total, draft.note_rounded(
        draft.builder.op("subtract", y, spread), 2 * draft.bound(y, spread)
    )


@family(1)
def argmax(draft):
    x = draft.whole(draft.any("iuf", rank=1))
    axis = draft.random.randrange(x.rank)
    places = draft.builder.op("iota", type=TensorType(x.shape, I32), iota_dimension=axis)
    # The reducer reads a value from outside, where XLA allows that.
    outer = draft.of((), I32) if not draft.for_xla and draft.chance(0.5) else None

    def better(inner, a, i, b, j):
        def compare(direction, *pair):
            return inner.op("compare", *pair, comparison_direction=direction)

        ranks = [inner.op("xor", each, outer) if outer else each for each in (i, j)]
        wins = inner.op(
            "or", compare("GT", a, b), inner.op("and", compare("EQ", a, b), compare("LT", *ranks))
        )
        return inner.op("select", wins, a, b), inner.op("select", wins, i, j)

    lowest = integer_range(x.dtype)[0] if kind(x.dtype) in "iu" else -np.inf
    starts = draft.builder.full((), lowest, x.dtype), draft.builder.full((), 2**31 - 1, I32)
    region = draft.scalar_region([x.dtype, I32] * 2, better)
    return draft.builder.ops("reduce", x, places, *starts, regions=[region], dimensions=[axis])


def window(draft, x, longest):
    sizes = [draft.random.randint(1, min(size + 1, longest)) for size in x.shape]
    return {
        "window_dimensions": [size if draft.chance(0.7) else 1 for size in sizes],
        "window_strides": [draft.random.choice([1, 1, 2, 3]) for _ in x.shape],
        "padding": [edges(draft, 0 if draft.for_xla else size) for size in x.shape],
    }


@family(2)
def reduce_window(draft):
    x = draft.any(rank=1, most=3000)
    attributes = window(draft, x, 150 if x.rank == 1 else 3)
    for name in "base_dilations", "window_dilations":
        attributes[name] = [draft.random.choice([1, 1, 1, 2]) for _ in x.shape]
    return reduction(
        draft, "reduce_window", x, math.prod(attributes["window_dimensions"]), **attributes
    )


@family(1)
def select_and_scatter(draft):
    x = draft.whole(draft.any("iuf", rank=1, most=3000))
    if x.rank > 3:
        return ()
    if draft.for_xla:  # among equal elements it may select another, so these all differ
        distinct = np.random.default_rng(x.size).permutation(x.size).reshape(x.shape)
        x = draft.given(distinct.astype(np.float32 if kind(x.dtype) == "f" else I32), x.size)
    attributes = window(draft, x, 2 if draft.chance(0.9) else 5)
    counts = [
        max(0, (size + sum(padding) - width) // stride + 1)
        for size, width, stride, padding in zip(x.shape, *attributes.values())
    ]
    regions = [
        draft.scalar_region([x.dtype] * 2, fill)
        for fill in (
            lambda inner, a, b: inner.op("compare", a, b, comparison_direction="GE"),
            lambda inner, a, b: inner.op("add", a, b),
        )
    ]
    source, zero = draft.whole(draft.of(counts, x.dtype), 100), draft.builder.full((), 0, x.dtype)
    return draft.builder.op("select_and_scatter", x, source, zero, regions=regions, **attributes)


@family(2)
def sort(draft):
    keys = draft.whole(draft.any("biuf", rank=1, most=5000))
    inputs = [keys, draft.of(keys.shape, draft.dtype())] if draft.chance(0.6) else [keys]
    direction = draft.random.choice(["LT", "GT"])
    region = draft.scalar_region(
        [each.dtype for each in inputs for _ in range(2)],
        lambda inner, a, b, *_: inner.op("compare", a, b, comparison_direction=direction),
    )
    axis = draft.random.randrange(keys.rank)
    results = draft.builder.ops("sort", *inputs, regions=[region], dimension=axis, is_stable=True)
    return [draft.note(result, draft.bound(each)) for result, each in zip(results, inputs)]


def products(draft, name, x, y, shape, terms, **attributes):
    if not draft.for_xla and draft.chance(0.8 if draft.narrow else 0.1):
        return quantized_product(draft, name, x, y, tuple(shape), terms, attributes)
    most = math.sqrt(draft.exact_up_to(x.dtype) / (terms + 1))
    x, y = draft.whole(x, most), draft.whole(y, most)
    wider = {"int8": "int32", "uint8": "int32", "float16": "float32", "bfloat16": "float32"}
    dtype = np.dtype(wider.get(x.dtype.name, x.dtype)) if draft.chance(0.6) else x.dtype
    result = draft.builder.op(name, x, y, type=TensorType(tuple(shape), dtype), **attributes)
    return draft.note_rounded(result, draft.bound(x) * draft.bound(y) * terms)


@family(6)
def dot_general(draft):
    x = draft.any("iufc" if draft.for_xla else "biufc")
    roles = {d: draft.random.choice("bssfff") for d in draft.shuffled(range(x.rank))}
    batch, summed = ([d for d in roles if roles[d] == role] for role in "bs")
    free = [size for d, size in enumerate(x.shape) if roles[d] == "f"]
    shared = [x.shape[d] for d in (*batch, *summed)]
    room = LARGEST // max(
        math.prod(shared), x.size // 50, math.prod(free) * math.prod(shared[: len(batch)]), 1
    )
    sizes = [*shared, *draft.shape(draft.random.choice([0, 1, 1, 1, 2]), room)]
    order = draft.shuffled(range(len(sizes)))
    y = draft.of([sizes[d] for d in order], x.dtype)
    places = [order.index(d) for d in range(len(shared))]
    sides = [
        (x, batch, summed, free),
        (
            y,
            places[: len(batch)],
            places[len(batch) :],
            [sizes[d] for d in order if d >= len(shared)],
        ),
    ]
    operands, batches, sums, frees = zip(*draft.shuffled(sides))
    attributes = {}
    for n, side in enumerate(["lhs", "rhs"]):
        attributes[f"{side}_batching_dimensions"] = batches[n]
        attributes[f"{side}_contracting_dimensions"] = sums[n]
    shape, terms = [*shared[: len(batch)], *frees[0], *frees[1]], math.prod(shared[len(batch) :])
    return products(draft, "dot_general", *operands, shape, terms, **attributes)


@family(5)
def convolution(draft):
    x, choice = draft.any("iufc", rank=2, most=20_000), draft.random.choice
    if x.rank > 4:
        return ()
    layouts = [draft.shuffled(range(x.rank)) for _ in range(3)]
    batch, features, *image = (x.shape[d] for d in layouts[0])
    groups = [1, 1]
    if (side := choice([None, 0, 1, 1])) is not None and (size := (batch, features)[side]):
        groups[side] = choice([n for n in range(1, min(size, 67) + 1) if size % n == 0])
    room = min(67, LARGEST // max(x.size, 1) // 2) if groups == [1, 1] else 3
    outputs, window = max(groups) * draft.size(room), [choice([1, 2, 3, 3]) for _ in image]

    attributes = {
        name: [choice(options) for _ in image]
        for name, options in [
            ("window_strides", [1, 1, 2, 3]),
            ("lhs_dilation", [1, 1, 1, 2]),
            ("rhs_dilation", [1, 1, 1, 2]),
            ("window_reversal", [False, False, not draft.for_xla]),
        ]
    }
    attributes["padding"] = [edges(draft, size) for size in image]
    counts = [
        max(0, (padded - (width - 1) * spacing - 1) // stride + 1)
        for size, width, stride, step, spacing, _, padding in zip(
            image, window, *attributes.values()
        )
        for padded in [max(0, (size - 1) * step + 1) + sum(padding)]
    ]
    attributes |= {"batch_group_count": groups[0], "feature_group_count": groups[1]}
    for tensor, (first, second, *spatial) in zip(["input", "kernel", "output"], layouts):
        roles = ("output_feature", "input_feature") if tensor == "kernel" else ("batch", "feature")
        attributes[f"{tensor}_{roles[0]}_dimension"] = first
        attributes[f"{tensor}_{roles[1]}_dimension"] = second
        attributes[f"{tensor}_spatial_dimensions"] = spatial

    logical = [outputs, features // groups[1], *window], [batch // groups[0], outputs, *counts]
    kernel, shape = (
        [sizes[layout.index(d)] for d in range(x.rank)]
        for sizes, layout in zip(logical, layouts[1:])
    )
    terms = math.prod(logical[0][1:])
    return products(draft, "convolution", x, draft.of(kernel, x.dtype), shape, terms, **attributes)


@family(0.5)
def top_k(draft):
    x = draft.any("iu", rank=1, most=5000)
    return draft.builder.ops("chlo.top_k", x, k=part(draft, x.shape[-1]))


@family(0.5)
def fourier(draft):
    """A transform of length 1, 2 or 4 only adds, subtracts, and turns by right angles."""
    length, dtype = draft.random.choice([1, 2, 4]), draft.dtype("c")
    x = draft.whole(draft.of((*draft.shape(most=200), length), dtype), 100)
    y = draft.builder.op("fft", x, fft_type="FFT", fft_length=[length])
    parts = [draft.builder.op(name, y) for name in ("real", "imag")]
    return [draft.builder.op("round_nearest_even", each) for each in parts]


@family(0.5)
def triangular_solve(draft):
    """With ones on the diagonal, nothing is divided."""
    if draft.for_xla:
        return ()  # on a CPU it calls LAPACK, which only JAX's own lowering loads
    size, dtype = draft.random.randint(1, 5), np.dtype(draft.random.choice(["f4", "f8"]))
    dtype = F32 if dtype in draft.missing else dtype
    batch, is_left = draft.shape(draft.random.randint(0, 1), 20), draft.chance(0.5)
    sides = (size, draft.size(40))[:: 1 if is_left else -1]
    a, b = (draft.whole(draft.of((*batch, *s), dtype), SMALL) for s in ((size, size), sides))
    attributes = {"left_side": is_left, "lower": draft.chance(0.5), "unit_diagonal": True}
    attributes["transpose_a"] = draft.random.choice(["NO_TRANSPOSE", "TRANSPOSE"])
    return draft.builder.op("triangular_solve", a, b, **attributes)


@family(0.25)  # slow to compile
def random_bits(draft):
    state = draft.of([2], np.dtype("u8"))
    types = [state.type, TensorType(draft.shape(most=300), draft.dtype("u"))]
    algorithm = draft.random.choice(["THREE_FRY", "PHILOX"])
    return draft.builder.ops("rng_bit_generator", state, types=types, rng_algorithm=algorithm)


# Control flow.


def block(draft, types, arguments=()):
    """A few ops, and then results of these types."""
    draft.values += arguments
    extend(draft, draft.random.randint(0, 2))
    results = []
    for type in types:
        alike = [value for value in draft.values if value.type == type]
        if alike and draft.chance(0.8):
            results.append(alike[-1] if draft.chance(0.5) else draft.random.choice(alike))
        else:
            results.append(draft.of(type.shape, type.dtype))
    return results


@family(2)
def loop(draft):
    if draft.depth > 1:
        return ()
    starts = [draft.any()]
    for _ in range(draft.random.randint(0, 2)):
        starts.append(
            draft.of(starts[0].shape, starts[0].dtype) if draft.chance(0.6) else draft.any()
        )
    types = [TensorType((), I32), *(value.type for value in starts)]
    trips = draft.given(np.array(draft.random.choice([0, 1, 2, 3, 3, 10]), I32))

    def step(inner, i, *carried):
        return inner.builder.op("add", i, 1), *block(inner, types[1:], [i, *carried])

    def test(inner, i, *_):
        return inner.builder.op("compare", i, trips, comparison_direction="LT")

    regions = [draft.region(types, fill) for fill in (test, step)]
    return draft.builder.ops("while", draft.builder.full((), 0, I32), *starts, regions=regions)


@family(1)
def branch(draft):
    if draft.depth > 1:
        return ()
    types = [draft.any().type for _ in range(draft.random.randint(1, 2))]
    name, count = draft.random.choice([("if", 2), ("case", 1), ("case", 3)])
    chooser = draft.of((), BOOL if name == "if" else I32)
    regions = [draft.region([], lambda inner: block(inner, types)) for _ in range(count)]
    return draft.builder.ops(name, chooser, regions=regions)


@family(1)
def through_a_tuple(draft):
    x, y = draft.any(), draft.any()
    second = draft.builder.op("get_tuple_element", draft.builder.op("tuple", x, y), index=1)
    return draft.note(second, draft.bound(y))


@family(1)
def barrier(draft):
    return draft.move("optimization_barrier", draft.any())
