"""Families of ops at the sizes and in the patterns for which the compiler has special rules."""

import numpy as np

from tests.differential import families
from tinyiree.ir import TensorType
from tinyiree.ir.builder import as_tuple
from tinyiree.ir.types import I32, integer_range, kind
from tinyiree.passes.decompose.notation import Tensor, iota, where


def long_rows(draft, lengths, kinds="biuf"):
    """A fresh value with one long axis, and that axis."""
    shape = [draft.random.choice([1, 2, 5]) for _ in range(draft.random.randint(0, 2))]
    axis = draft.random.randint(0, len(shape))
    shape.insert(axis, draft.random.choice(lengths) + draft.random.randint(0, 9))
    return draft.fresh(tuple(shape), draft.dtype(kinds)), axis


def top_k(draft):
    shape = draft.random.choice([(), (2,), (5,)])
    x = draft.fresh((*shape, draft.random.choice([64, 333, 4100])), draft.dtype("biuf"))
    return draft.builder.ops("chlo.top_k", x, k=draft.random.choice([1, 2, 3, 20, 40]))


def long_sort(draft):
    keys, axis = long_rows(draft, [1020, 1915, 4100])
    inputs = [keys, draft.of(keys.shape, draft.dtype())] if draft.chance(0.6) else [keys]
    order = {"compare_type": "TOTALORDER"} if kind(keys.dtype) == "f" else {}
    direction = draft.random.choice(["LT", "GT"])
    region = draft.scalar_region(
        [each.dtype for each in inputs for _ in range(2)],
        lambda inner, a, b, *_: inner.op("compare", a, b, comparison_direction=direction, **order),
    )
    return draft.builder.ops("sort", *inputs, regions=[region], dimension=axis, is_stable=True)


def scan(draft):
    x, axis = long_rows(draft, [30, 250, 520], "biu")
    reach = draft.shuffled([x.shape[axis] - 1, 0])
    return families.reduction(
        draft,
        "reduce_window",
        x,
        x.shape[axis],
        window_dimensions=[size if d == axis else 1 for d, size in enumerate(x.shape)],
        padding=[reach if d == axis else (0, 0) for d in range(x.rank)],
    )


def argmax(draft):
    """As JAX writes it, but at random the smallest, the last of a tie, or blind to NaN."""
    x, axis = long_rows(draft, [30, 130], "iuf")
    is_largest, is_first, sees_nan = draft.chance(0.5), draft.chance(0.8), draft.chance(0.8)

    def better(inner, *values):
        a, i, b, j = (Tensor(inner, value) for value in values)
        wins = (a > b if is_largest else a < b) | ((a != a) if sees_nan else (i != i))
        stays = wins | ((a == b) & (i < j if is_first else i > j))
        return where(wins, a, b).value, where(stays, i, j).value

    ends = integer_range(x.dtype) if kind(x.dtype) in "iu" else (-np.inf, np.inf)
    starts = draft.builder.full((), ends[not is_largest], x.dtype), draft.builder.full((), 0, I32)
    inputs = x, iota(draft.builder, x.shape, axis).value
    region = draft.scalar_region([x.dtype, I32] * 2, better)
    return draft.builder.ops("reduce", *inputs, *starts, regions=[region], dimensions=[axis])[1]


def transposed_convolution(draft):
    choice, dtype = draft.random.choice, draft.dtype("if")
    dilations = choice([[5], [16], [3, 2], [4, 4], [1, 8]])
    image, window = ([choice(sizes) for _ in dilations] for sizes in ([1, 2, 5], [1, 3, 4, 8, 17]))
    padding = [(draft.random.randint(-1, width), width) for width in window]
    counts = [
        (size - 1) * step + 1 + sum(edges) - width + 1
        for size, step, edges, width in zip(image, dilations, padding, window)
    ]
    x, kernel = draft.fresh((2, *image, 3), dtype), draft.fresh((*window, 3, 2), dtype)
    spatial = list(range(1, len(image) + 1))
    layout = {"kernel_spatial_dimensions": [d - 1 for d in spatial]}
    layout |= {"kernel_input_feature_dimension": len(image)}
    layout |= {"kernel_output_feature_dimension": len(image) + 1}
    for side in "input", "output":
        layout |= {f"{side}_batch_dimension": 0, f"{side}_spatial_dimensions": spatial}
        layout |= {f"{side}_feature_dimension": len(image) + 1}
    layout |= {"lhs_dilation": dilations, "padding": padding}
    layout |= {"batch_group_count": 1, "feature_group_count": 1}
    shape, terms = (2, *counts, 2), 3 * np.prod(window)
    return families.products(draft, "convolution", x, kernel, shape, terms, **layout)


def large_update(draft):
    """Enough work for several workgroups."""
    shape = tuple(draft.shuffled([draft.random.choice([3, 67, 130]), 260]))
    draft.values = [draft.fresh(shape, draft.dtype("biuf"))]
    x, family = draft.values[0], draft.random.choice([families.scatter, families.sort, None])
    if family:
        return family(draft)
    sizes = [size - draft.chance(0.4) for size in shape]
    starts = [draft.indices((), 2, I32) for _ in shape]
    return draft.builder.op("dynamic_update_slice", x, draft.of(sizes, x.dtype), *starts)


def table_program(draft):
    """Loops and branches inside one another, which read and change rows of two tables."""
    type = TensorType((draft.random.choice([70, 300]), draft.random.choice([1, 4])), I32)
    starts = [draft.fresh(type.shape, I32) for _ in range(2)]

    def statements(builder, depth, i, *values):
        tables, i = [Tensor(builder, value) for value in values], Tensor(builder, i)
        rows = [tables[0].take(0, i)]
        for _ in range(draft.random.randint(1, 3)):
            n, at = draft.random.randrange(2), i * draft.random.randint(1, 9) % type.shape[0]
            rows.append(draft.random.choice(tables).take(0, at))
            row, data = draft.random.choice(rows), rows[-1].slice(1, 0, 1).reshape()
            match draft.random.randrange(7 if depth < 3 else 3):
                case 0:
                    tables[n] = tables[n].put(0, at + 1, row + draft.random.randrange(2))
                case 1:
                    tables[n] += tables[n].like(0).put(0, at, row)
                case 2:
                    tables = tables[::-1] if draft.chance(0.3) else tables
                case 3 | 4:
                    tables = branch(data % 4, depth + 1, i, tables)
                case _:
                    tables = loop((data & 3) + (i & 1), depth + 1, tables)
        return [table.value for table in tables]

    def branch(index, depth, i, tables):
        def fill(inner):
            return statements(inner, depth, i.value, *(table.value for table in tables))

        regions = [index.builder.region([], fill) for _ in range(2)]
        return [index.wrap(v) for v in index.builder.ops("case", index.value, regions=regions)]

    def loop(trips, depth, tables):
        def test(inner, i, *_):
            return inner.op("compare", i, trips.value, comparison_direction="LT")

        def step(inner, i, *carried):
            return inner.op("add", i, 1), *statements(inner, depth, i, *carried)

        builder, carried = trips.builder, [each.value for each in (trips.like(0), *tables)]
        regions = [builder.region([v.type for v in carried], fill) for fill in (test, step)]
        return [trips.wrap(v) for v in builder.ops("while", *carried, regions=regions)[1:]]

    trips = Tensor(draft.builder, draft.given(np.array(draft.random.choice([0, 9, 40]), I32)))
    return [each.value for each in loop(trips, 1, [trips.wrap(value) for value in starts])]


FAMILIES = [top_k, long_sort, scan, argmax, transposed_convolution, large_update]
FAMILIES += [table_program] * 3


def extend(draft):
    """One or two of these, with an ordinary op in front or behind at times."""
    families.extend(draft, draft.chance(0.3))
    for _ in range(1 + draft.chance(0.2)):
        draft.values += as_tuple(draft.random.choice(FAMILIES)(draft))
    families.extend(draft, draft.chance(0.3))
