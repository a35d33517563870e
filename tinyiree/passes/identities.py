"""The algebraic identities that `simplify` applies. Each is exact, for NaN and -0.0 too."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from tinyiree.ir import Builder, Operation, TensorType, Value, remark
from tinyiree.ir.builder import Results
from tinyiree.ir.constants import is_splat
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.queries import named
from tinyiree.ir.types import kind

WIDEST_JOIN = 6

Identity = Callable[[Operation, Builder], Results | None]
IDENTITIES: dict[str, list[Identity]] = defaultdict(list)


def identity(names: str) -> Callable[[Identity], Identity]:
    def register(function: Identity) -> Identity:
        for name in named(names):
            IDENTITIES[name].append(function)
        return function

    return register


def apply_identities(op: Operation, builder: Builder) -> Results | None:
    general = [compute_before_broadcasting] if is_elementwise(op) else []
    for function in [*IDENTITIES.get(op.name, ()), *general]:
        if answer := function(op, builder):
            remark(op, f"{op.result}: {function.__name__.replace('_', ' ')}")
            return answer
    return None


def splat_element(value: Value) -> np.ndarray | None:
    array = value.constant
    return np.asarray(array.flat[0]) if array is not None and is_splat(array) else None


def is_exactly(value: Value, number: float) -> bool:
    """Whether every element is `number`. Bits are compared, since `==` takes -0.0 for 0.0."""
    element = splat_element(value)
    if element is None or (np.isinf(number) and kind(value.dtype) != "f"):
        return False
    return element.tobytes() == np.array(number).astype(value.dtype).tobytes()


def long_dimensions(shape: Sequence[int]) -> list[int]:
    return [d for d, size in enumerate(shape) if size != 1]


@identity("add subtract multiply divide maximum or xor")
def drop_neutral_operand(op: Operation, builder: Builder) -> Value | None:
    """x * 1 is x. So are x / 1, x - 0, x | 0, x ^ 0, maximum(x, -inf) and x + -0.0."""
    if kind(op.result.dtype) == "c":
        return None  # a complex infinity times 1 has a NaN in it
    name, (left, right) = op.name.removeprefix("stablehlo."), op.operands
    # Only -0.0 is neutral for a float sum: -0.0 + 0.0 is 0.0. As an integer, it is plain 0.
    neutral = {"add": -0.0, "multiply": 1, "divide": 1, "maximum": -np.inf}.get(name, 0)
    if is_exactly(right, neutral):
        return left
    if is_exactly(left, neutral) and name not in ("subtract", "divide"):  # 0 - x is not x
        return right
    return None


@identity("add")
def add_constants_together(op: Operation, builder: Builder) -> Value | None:
    """(x + a) + b is x + (a + b), for integers. A bias meets a correction for a zero point so."""
    inner = op.operands[0].made_by("stablehlo.add")
    if not inner or kind(op.result.dtype) not in "iu":
        return None
    (x, first), second = inner.operands, op.operands[1]
    spreads = [each.made_by("stablehlo.broadcast_in_dim") for each in (first, second)]
    forms = {
        s and s.operands[0].constant is not None and s["broadcast_dimensions"] for s in spreads
    }
    if len(forms) > 1 or not all(forms):
        return None
    return builder.op("add", x, builder.op("add", first, second))


@identity("power")
def square_by_multiplying(op: Operation, builder: Builder) -> Value | None:
    x, exponent = op.operands
    is_square = kind(x.dtype) != "c" and splat_element(exponent) == 2
    return builder.op("multiply", x, x) if is_square else None


@identity("pad")
def pad_short_rows_as_one(op: Operation, builder: Builder) -> Value | None:
    """The three colours of an image would fill only three lanes of a vector."""
    (x, filler), edges = op.operands, (op["edge_padding_low"], op["edge_padding_high"])
    if x.rank < 2 or not 1 < x.shape[-1] < 8 or not x.size or any(op["interior_padding"]):
        return None
    if any(side[-1] for side in edges) or not any(side[-2] for side in edges):
        return None
    merged = builder.reshape(x, [*x.shape[:-2], x.shape[-2] * x.shape[-1]])
    low, high = ([*side[:-2], side[-2] * x.shape[-1]] for side in edges)
    return builder.reshape(builder.pad(merged, low, high, filler=filler), op.result.shape)


@identity("concatenate")
def join_a_few_at_a_time(op: Operation, builder: Builder) -> Value | None:
    """A kernel asks every operand for each element, so one wide join would be quadratic."""
    count, axis = len(op.operands), op["dimension"]
    if count <= WIDEST_JOIN:
        return None
    groups = [op.operands[n : n + WIDEST_JOIN] for n in range(0, count, WIDEST_JOIN)]
    joined = [builder.op(op.name, *group, dimension=axis) for group in groups]
    return builder.op(op.name, *joined, dimension=axis)


@identity("convert reshape slice concatenate")
def drop_op_that_changes_nothing(op: Operation, builder: Builder) -> Value | None:
    return op.operands[0] if op.result.type == op.operands[0].type else None


@identity("reverse")
def drop_reversal_of_single_elements(op: Operation, builder: Builder) -> Value | None:
    return op.operands[0] if all(op.result.shape[d] == 1 for d in op["dimensions"]) else None


@identity("reshape")
def merge_reshapes(op: Operation, builder: Builder) -> Value | None:
    inner = op.operands[0].made_by("stablehlo.reshape")
    return builder.reshape(inner.operands[0], op.result.shape) if inner else None


@identity("transpose")
def merge_transposes(op: Operation, builder: Builder) -> Value | None:
    if inner := op.operands[0].made_by("stablehlo.transpose"):
        permutation = [inner["permutation"][d] for d in op["permutation"]]
        return builder.transpose(inner.operands[0], permutation)
    return None


@identity("transpose broadcast_in_dim")
def reshape_if_order_is_kept(op: Operation, builder: Builder) -> Value | None:
    [x] = op.operands
    if op.name == "stablehlo.transpose":
        moved = [op["permutation"][d] for d in long_dimensions(op.result.shape)]
    else:
        moved = [op["broadcast_dimensions"][d] for d in long_dimensions(x.shape)]
    same_order = x.size == op.result.size and moved == sorted(moved)
    return builder.reshape(x, op.result.shape) if same_order else None


@identity("broadcast_in_dim")
def merge_into_broadcast(op: Operation, builder: Builder) -> Value | None:
    [x], outer = op.operands, op["broadcast_dimensions"]
    if inner := x.made_by("stablehlo.broadcast_in_dim"):
        dimensions = [outer[d] for d in inner["broadcast_dimensions"]]
        return builder.broadcast(inner.operands[0], op.result.shape, dimensions)
    if len(long := long_dimensions(x.shape)) < x.rank:
        squeezed = builder.reshape(x, [x.shape[d] for d in long])
        return builder.broadcast(squeezed, op.result.shape, [outer[d] for d in long])
    return None


def compute_before_broadcasting(op: Operation, builder: Builder) -> Value | None:
    """f(broadcast(x)) is broadcast(f(x)), which applies f far fewer times."""
    varying = [value.producer for value in op.operands if splat_element(value) is None]
    spreads = [each for each in varying if each and each.name == "stablehlo.broadcast_in_dim"]
    forms = {(each.operands[0].shape, each["broadcast_dimensions"]) for each in spreads}
    if len(spreads) < len(varying) or len(forms) != 1 or kind(op.result.dtype) == "c":
        return None
    if any(value.shape != op.result.shape for value in op.operands):
        return None
    [(shape, dimensions)] = forms
    small = {each.result: each.operands[0] for each in spreads}
    splats = {v: x for v in op.operands if (x := splat_element(v)) is not None}
    operands = [small.get(v) or builder.full(shape, splats[v], v.dtype) for v in op.operands]
    result = builder.op(
        op.name, *operands, type=TensorType(shape, op.result.dtype), **op.attributes
    )
    return builder.broadcast(result, op.result.shape, dimensions)


@identity("while")
def stop_carrying_unchanged_values(op: Operation, builder: Builder) -> Results | None:
    """JAX carries weights round a loop. Seen from inside as constants, they can be packed."""
    condition, body = op.regions
    changing = [n for n, result in enumerate(body.results) if result is not body.arguments[n]]
    if len(changing) == len(op.operands) or not changing:
        return None

    def with_all(carried: Sequence[Value]) -> list[Value]:
        values = dict(zip(changing, carried))
        return [values.get(n, start) for n, start in enumerate(op.operands)]

    def step(inner: Builder, *carried: Value) -> Results:
        results = inner.inline(body, with_all(carried))
        return [results[n] for n in changing]

    starts = [op.operands[n] for n in changing]
    types = [value.type for value in starts]
    test = builder.region(types, lambda inner, *carried: inner.inline(condition, with_all(carried)))
    return with_all(builder.ops("while", *starts, regions=[test, builder.region(types, step)]))
