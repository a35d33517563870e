"""Ops that read or write at positions that a tensor holds."""

from collections.abc import Callable, Sequence

from tinyiree.errors import UnsupportedError
from tinyiree.frontends.arrays import indexing
from tinyiree.frontends.arrays.arithmetic import floor_divide, is_float, nonzero
from tinyiree.frontends.arrays.indexing import from_the_start, put_along_axis, replace, take, write
from tinyiree.frontends.arrays.reductions import Combine, cumulative, monoid, norm
from tinyiree.frontends.arrays.shapes import expand_dims, flatten, full
from tinyiree.frontends.torch.ops.table import Call, Number, rule
from tinyiree.ir.types import I64, kind
from tinyiree.passes.decompose.notation import Tensor, iota, maximum, where

# PyTorch's names for the ways to combine elements, and those of `monoid`.
COMBINING = {"add": "sum", "mean": "sum", "multiply": "prod", "amax": "max", "amin": "min"}


def _by_axis(x: Tensor, indices: Sequence[Tensor | None]) -> dict[int, Tensor]:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(map(_is_mask, given.values())):
        raise UnsupportedError("how many elements a mask picks is not known. Use torch.where")
    return {axis: from_the_start(index, x.shape[axis]) for axis, index in given.items()}


def _is_mask(index: Tensor) -> bool:
    return kind(index.dtype) in "bu"


@rule("index.Tensor _unsafe_index.Tensor")
def index(call: Call, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return indexing.read(x, _by_axis(x, indices))


@rule("index_put _unsafe_index_put")
def index_put(
    call: Call, x: Tensor, indices: Sequence[Tensor | None], new: Tensor, accumulate: bool
) -> Tensor:
    combine, new = Tensor.__add__ if accumulate else replace, new.astype(x.dtype)
    [(axis, mask), *others] = [pair for pair in enumerate(indices) if pair[1] is not None]
    if mask is not None and _is_mask(mask) and not others:
        later = x.rank - axis - mask.rank
        if new.value.size == 1 or new.rank <= later:  # the same for each pick
            new = new.reshape() if new.value.size == 1 else new
            return where(nonzero(mask).reshape(*mask.shape, *[1] * later), combine(x, new), x)
    return write(x, _by_axis(x, indices), new, combine)


@rule("take")
def take_flat(call: Call, x: Tensor, positions: Tensor) -> Tensor:
    return take(flatten(x), from_the_start(positions, x.value.size), 0)


@rule("put")
def put(call: Call, x: Tensor, positions: Tensor, new: Tensor, accumulate: bool) -> Tensor:
    written = index_put(call, flatten(x), [flatten(positions)], flatten(new), accumulate)
    return written.reshape(*x.shape)


@rule("index_select", takes_axis=True)
def index_select(call: Call, x: Tensor, axis: int, positions: Tensor) -> Tensor:
    return take(x, positions, axis)


@rule("embedding")
def embedding(
    call: Call, table: Tensor, rows: Tensor, padding_row: int, scale_gradient: bool, sparse: bool
) -> Tensor:
    """The options concern only the gradient."""
    return take(table, rows, 0)


@rule("embedding_renorm", widens=True)
def limit_rows(call: Call, table: Tensor, rows: Tensor, most: float, order: float) -> Tensor:
    picked = take(table, flatten(rows), 0)
    size = expand_dims(norm(picked, order, [1]), 1)
    return write(
        table, {0: flatten(rows)}, where(size > most, picked * most / (size + 1e-7), picked)
    )


@rule("gather", takes_axis=True)
def gather(call: Call, x: Tensor, axis: int, positions: Tensor, sparse_gradient: bool) -> Tensor:
    return indexing.take_along_axis(x, positions, axis)


@rule(
    "scatter.src scatter.value scatter.reduce scatter.value_reduce",
    takes_axis=True,
    run_time=["value"],
)
def scatter(
    call: Call, x: Tensor, axis: int, positions: Tensor, new: Number, how: str | None = None
) -> Tensor:
    if not isinstance(new, Tensor) or new.value.size == 1:
        new = call.tensor(new.reshape() if isinstance(new, Tensor) else new, positions.shape)
    combine = monoid(COMBINING[how], x.dtype)[0] if how else replace
    return put_along_axis(x, positions, new, axis, combine)


@rule("scatter_add", takes_axis=True, widens=True)
def scatter_add(call: Call, x: Tensor, axis: int, positions: Tensor, new: Tensor) -> Tensor:
    return put_along_axis(x, positions, new, axis, Tensor.__add__)


def _reduce_into(
    x: Tensor, new: Tensor, put: Callable[[Tensor, Tensor, Combine], Tensor], how: str, own: bool
) -> Tensor:
    """Unless its `own` value counts, an element that gets any update starts afresh."""
    combine, initial = monoid(COMBINING.get(how, how), x.dtype)
    total = put(x if own else put(x, new.like(initial), replace), new, combine)
    if how != "mean":
        return total
    counts = maximum(put(x.like(int(own)), new.like(1), Tensor.__add__), 1)
    return total / counts if is_float(x) else floor_divide(total, counts)


@rule("scatter_reduce.two", takes_axis=True, widens=True)
def scatter_reduce(
    call: Call, x: Tensor, axis: int, positions: Tensor, new: Tensor, how: str, own: bool
) -> Tensor:
    def put(x: Tensor, new: Tensor, combine: Combine) -> Tensor:
        return put_along_axis(x, positions, new, axis, combine)

    return _reduce_into(x, new, put, how, own)


@rule("index_reduce", takes_axis=True, widens=True)
def index_reduce(
    call: Call, x: Tensor, axis: int, positions: Tensor, new: Tensor, how: str, own: bool
) -> Tensor:
    def put(x: Tensor, new: Tensor, combine: Combine) -> Tensor:
        return write(x, {axis % x.rank: positions}, new, combine)

    return _reduce_into(x, new, put, how, own)


@rule("masked_scatter")
def masked_scatter(call: Call, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """The nth element that the mask picks gets the nth of the source."""
    if source.value.size == 0:
        return x.broadcast(call.shape)
    mask = mask.broadcast(call.shape)
    number = cumulative("sum", flatten(mask).astype(I64), 0) - 1
    return where(mask, take(flatten(source), number, 0).reshape(*call.shape), x)


@rule("_embedding_bag _embedding_bag_forward_only", widens=True)
def embedding_bag(
    call: Call,
    table: Tensor,
    rows: Tensor,
    starts: Tensor,
    scale_gradient: bool,
    mode: int,
    sparse: bool,
    weights: Tensor | None,
    has_last_end: bool,
    padding_row: int,
) -> Tensor:
    """Each row goes to its bag. Padding goes to one past the last, where it is lost."""
    numbers = iota(call.builder, rows.shape, 0, starts.dtype)
    bags = indexing.search_sorted(starts, numbers, right=True) - 1
    bags = where(rows == padding_row, call.shape[0], bags)
    picked = take(table, rows, 0)
    picked = picked if weights is None else picked * expand_dims(weights, 1)
    zeros, how = full(call.builder, call.shape, 0, table.dtype), ["sum", "mean", "amax"][mode]
    return index_reduce(call, zeros, 0, bags, picked, how, own=how == "sum")


@rule("searchsorted.Tensor searchsorted.Scalar")
def search_sorted(
    call: Call,
    rows: Tensor,
    x: Number,
    as_i32: bool,
    right: bool,
    side: str | None = None,
    order: Tensor | None = None,
) -> Tensor:
    rows = rows if order is None else indexing.take_along_axis(rows, order, -1)
    dtype = call.operand_type
    x = x.astype(dtype) if isinstance(x, Tensor) else full(call.builder, (), x, dtype)
    return indexing.search_sorted(rows.astype(dtype), x, right or side == "right")


@rule("bucketize.Tensor")
def bucketize(call: Call, x: Tensor, boundaries: Tensor, as_i32: bool, right: bool) -> Tensor:
    return search_sorted(call, boundaries, x, as_i32, right)
