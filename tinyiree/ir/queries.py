"""Questions about ops that both the passes and the code generator ask."""

from string import ascii_letters

from tinyiree.errors import UnsupportedError
from tinyiree.ir.core import Operation, Region, Value
from tinyiree.ir.types import BF16, F16, I32


def named(names: str) -> frozenset[str]:
    return frozenset(name if "." in name else f"stablehlo.{name}" for name in names.split())


CONTRACTIONS = named("einsum dot_general convolution")
PRODUCTS = CONTRACTIONS | named("tinyiree.attention")
# These work inside their results, in loops of their own.
UPDATES = named("dynamic_update_slice scatter sort tinyiree.merge tinyiree.attention")
FILLS = named("tinyiree.merge tinyiree.attention")  # the others start from a copy of an operand
CONTROL_FLOW = named("while case")
# Each element of a view is one element of its operand, found by arithmetic on the index.
VIEWS = named("broadcast_in_dim reshape transpose slice reverse dynamic_slice tinyiree.windows")
# Dozens of instructions for each element, or a call.
EXPENSIVE = named(
    "exponential exponential_minus_one log log_plus_one tanh sine cosine tan atan2 power cbrt "
    "chlo.erf chlo.erfc chlo.lgamma"
)


def combiner(op: Operation) -> str | None:
    """The name of the op that a reduce applies, if that may be done in any order."""
    [body] = op.regions
    if len(body.operations) != 1 or body.results != body.operations[0].results:
        return None
    [step] = body.operations
    if set(step.operands) != set(body.arguments):
        return None
    if step.name == "stablehlo.multiply" and op.result.dtype in (F16, BF16):
        return None  # it must round after each step, where a sum may stay in f32
    return step.name if step.name in named("add multiply maximum minimum and or xor") else None


def subscripts(op: Operation) -> tuple[str, str, str]:
    """A product of matrices as letters for the left, the right and the result: ik, kj, ij."""
    if op.name == "stablehlo.einsum":
        left, right, output = op["einsum_config"].replace(" ", "").replace("->", ",").split(",")
        return left, right, output
    lhs, rhs = op.operands
    if op.name == "stablehlo.dot":
        left, right = "ik"[-lhs.rank :], "kj"[: rhs.rank]
        return left, right, left[:-1] + right[1:]
    if lhs.rank + rhs.rank > len(ascii_letters):
        message = f"{op.name} has more dimensions than there are letters; merge some with a reshape"
        raise UnsupportedError(message, op.location)
    left, others = ascii_letters[: lhs.rank], iter(ascii_letters[lhs.rank :])
    shared = dict(zip(op["rhs_batching_dimensions"], op["lhs_batching_dimensions"]))
    shared.update(zip(op["rhs_contracting_dimensions"], op["lhs_contracting_dimensions"]))
    right = "".join(left[shared[d]] if d in shared else next(others) for d in range(rhs.rank))
    batch = [left[d] for d in op["lhs_batching_dimensions"]]
    free = [letter for letter in left + right if (letter in left) != (letter in right)]
    return left, right, "".join(batch + free)


def summed_extents(op: Operation) -> list[int]:
    """The box of terms that each element of a reduce or of a product of matrices combines."""
    if op.name == "stablehlo.reduce":
        return [op.operands[0].shape[d] for d in sorted(op["dimensions"])]
    _, right, output = subscripts(op)
    return [size for size, letter in zip(op.operands[1].shape, right) if letter not in output]


def multiplies_small_integers(op: Operation) -> bool:
    """Whether a contraction's factors all fit in i16, and its sums are i32."""
    types = {value.dtype.name for value in op.operands}
    return op.result.dtype == I32 and types <= {"int8", "uint8", "int16"}


def can_sum_in_words(op: Operation, count: int) -> bool:
    """Whether an einsum multiplies integers into i32 that are small enough for `count` to share a
    word, with a multiple of that many terms in a row, and with only one operand running along the
    result's last dimension."""
    left, right, output = subscripts(op)
    sizes = summed_extents(op)
    return (
        multiplies_small_integers(op)
        and all(count * value.dtype.itemsize <= 4 for value in op.operands)
        and bool(sizes and output)
        and sizes[-1] % count == 0
        and (output[-1] in left) != (output[-1] in right)
    )


def only_adds_border(op: Operation) -> bool:
    """Whether `op` is a pad that keeps its operand whole, and in one piece."""
    if op.name != "stablehlo.pad" or any(op["interior_padding"]):
        return False
    is_growing = op.result.size > op.operands[0].size > 0
    return is_growing and min(op["edge_padding_low"] + op["edge_padding_high"]) >= 0


def interior(body: Region, result: Value) -> Value:
    """What a dispatch computes of a result. After a contraction, a border is only filled in."""
    pad = result.producer
    if pad and only_adds_border(pad) and any(op.name in CONTRACTIONS for op in body.operations):
        return pad.operands[0]
    return result
