"""What follows a contraction in its kernel, such as an activation or a requantization.

The totals of a tile fill the registers. A few more ops fit in, but a long formula would be written
out for each of those registers, and push them onto the stack. So the tile is set aside in scratch
memory, and a loop finishes it a row at a time. That is also far less for LLVM to compile.
"""

from collections.abc import Iterator

from tinyiree.codegen.elements import Elements, Position
from tinyiree.codegen.indices import flatten, unflatten
from tinyiree.ir.core import Operation, Region
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.queries import EXPENSIVE
from tinyiree.passes.costs import OPERATIONS_IN_AN_EXPONENTIAL
from tinyiree.passes.plans import Kind, Plan
from tinyiree.target import current

LONG_EPILOGUE = 7  # operations for each element
FEWEST_VECTORS = 8  # in a tile, for it to crowd the registers


def pieces_to_finish(
    elements: Elements, body: Region, plan: Plan, place: Position
) -> Iterator[Position]:
    """The tile at `place`, or else each of its rows in turn."""
    nest, root, (rows, lanes) = elements.nest, plan.root, flatten(place, plan.loops).shape
    is_large = rows > 1 and rows * lanes >= FEWEST_VECTORS * current().vector_bytes // 4
    if not (root and is_large and has_long_epilogue(body, plan, root)):
        yield place
        return

    def index_of(place: Position) -> Position:
        return unflatten(flatten(place, plan.loops), root.result.shape)

    totals, row, lane = (
        elements.at(root.result, index_of(place)),
        nest.numbering(rows),
        nest.numbering(1, lanes),
    )
    aside = nest.allocate(totals.dtype, rows * lanes)
    nest.store(aside, row * lanes + lane, totals)
    with nest.loop("row", 0, rows) as number:
        one_row = tuple(i - row + number if i.shape[0] > 1 else i for i in place)
        loaded = nest.load(aside, number * lanes + lane, changing=True)
        nest.remember((root.result, index_of(one_row)), loaded)
        yield one_row


def has_long_epilogue(body: Region, plan: Plan, root: Operation) -> bool:
    if plan.kind is not Kind.CONTRACTION or current().is_gpu:
        return False
    reached, length = {root.result}, 0
    for op in body.operations:
        if not reached.isdisjoint(op.operands):
            reached.update(op.results)
            length += OPERATIONS_IN_AN_EXPONENTIAL if op.name in EXPENSIVE else is_elementwise(op)
    return length >= LONG_EPILOGUE
