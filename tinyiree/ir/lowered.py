"""What `lower-quantized` leaves, which the stages after it count on."""

from collections.abc import Iterable

from tinyiree.errors import MissingPassError
from tinyiree.ir.core import Operation
from tinyiree.ir.ops.four_bits import has_four_bits
from tinyiree.ir.ops.quantized_constraints import CARRIERS, MOVES, has_quantized_types
from tinyiree.ir.queries import named
from tinyiree.ir.types import kind

# These make no new numbers, so nothing can leave the range of four bits.
KEEP_FOUR_BITS = CARRIERS | frozenset(MOVES) | named("constant select tinyiree.windows")


def require_lowered(operations: Iterable[Operation]) -> None:
    for op in operations:
        if has_quantized_types(op) or _computes_on_four_bits(op):
            symptom = f"{op.name} has a quantized type, or computes on four bits"
            raise MissingPassError(symptom, "lower-quantized", op.location)


def _computes_on_four_bits(op: Operation) -> bool:
    if op.name in KEEP_FOUR_BITS or not any(map(has_four_bits, op.operands + op.results)):
        return False
    return op.name != "stablehlo.convert" or kind(op.operands[0].dtype) not in "iu"
