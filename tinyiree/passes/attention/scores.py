"""What lies between the product of queries and keys and its softmax: scales, biases and masks."""

from dataclasses import dataclass

import numpy as np

from tinyiree.ir import Builder, Operation, Region, TensorType, Value
from tinyiree.ir.constants import stored
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.queries import EXPENSIVE, named
from tinyiree.ir.types import F32, kind
from tinyiree.passes.attention.softmaxes import keeps_rows
from tinyiree.passes.form_contractions import MATMULS
from tinyiree.passes.identities import splat_element
from tinyiree.passes.layout import strides
from tinyiree.passes.moving_views import viewed

DEEPEST = 12  # ops in a row that are looked through
DEEPEST_MASK = 4
SPREADS = named("broadcast_in_dim reshape")
SWALLOWS_ANY_SCORE = -1e30  # to add this is to replace the score by it


@dataclass(frozen=True)
class Scores:
    value: Value
    product: Operation
    operations: list[Operation]  # that product, and all that depends on it

    def as_region(self, builder: Builder) -> tuple[Region, list[Value]]:
        """The scores as a function of one product and of one element of each of the `extras`.

        A mask is computed there too, from its positions, so that it takes no memory.
        """
        inner, shape = builder.nested(), self.product.result.shape
        arguments, extras = [builder.value(TensorType((), F32))], list[Value]()
        made = {self.product.result: arguments[0]}

        def element(value: Value, views: list[Operation], depth: int) -> Value:
            op = value.producer
            if op and op in self.operations:
                if value not in made:
                    operands = [element(each, [], DEEPEST_MASK) for each in op.operands]
                    made[value] = apply(op, operands)
                return made[value]
            if (number := uniform(value)) is not None:
                return inner.constant(number)
            if op and op.name in SPREADS and len(views) < DEEPEST:
                return element(op.operands[0], [op, *views], depth)
            if op and depth and is_cheap(op) and 1 < value.shape[-1] == shape[-1]:
                return apply(op, [element(each, views, depth - 1) for each in op.operands])
            whole = viewed(builder, with_keys_first(builder, value, shape), views)
            extras.append(builder.reshape(whole, shape))
            arguments.append(builder.value(TensorType((), value.dtype)))
            return arguments[-1]

        def apply(op: Operation, operands: list[Value]) -> Value:
            if op.name == "stablehlo.reshape":
                return operands[0]
            type = TensorType((), op.result.dtype)
            return inner.op(op.name, *operands, type=type, **op.attributes)

        result = element(self.value, [], 0)
        return Region(tuple(arguments), tuple(inner.operations), (result,)), extras


def is_cheap(op: Operation) -> bool:
    has_real_numbers = all(value.dtype.kind != "c" for value in op.operands)
    return (
        is_elementwise(op) and op.name not in EXPENSIVE and has_real_numbers and op.result.rank > 0
    )


def uniform(value: Value) -> np.ndarray | None:
    """The one number in a constant, even if that is written out, as a mask of zeros often is."""
    if (array := value.constant) is None or not array.size:
        return None
    bits = np.ascontiguousarray(stored(array)).reshape(-1, 1).view(np.uint8)
    return np.asarray(array.flat[0]) if (bits == bits[0]).all() else None


def with_keys_first(builder: Builder, value: Value, scores: tuple[int, ...]) -> Value:
    """The kernel has queries along its lanes, so a matrix of biases is stored the other way round."""
    is_matrix = value.rank > 1 and value.shape[-2:] == scores[-2:] and scores[-2] > 1
    if not is_matrix or value.made_by("stablehlo.iota") or strides(value)[-2] in (0, 1):
        return value
    order = [*range(value.rank - 2), value.rank - 1, value.rank - 2]
    return builder.transpose(
        builder.op("optimization_barrier", builder.transpose(value, order)), order
    )


def scores_behind(value: Value) -> Scores | None:
    """Follows maps back to a product. If there are several, the others count as biases."""
    reached: dict[Operation, bool] = {}
    products: list[Operation] = []

    def leads_to_product(value: Value, depth: int) -> bool:
        op = value.producer
        if op and op not in reached and depth:
            if op.name in MATMULS and value.dtype == F32 and not products:
                products.append(op)
                reached[op] = True
            elif is_elementwise(op) or (op.name == "stablehlo.reshape" and keeps_rows(op)):
                reached[op] = any([leads_to_product(each, depth - 1) for each in op.operands])
        return op is not None and reached.get(op, False)

    if not leads_to_product(value, DEEPEST):
        return None
    return Scores(value, products[0], [op for op, leads in reached.items() if leads])


def last_key(builder: Builder, scores: Scores) -> tuple[Value, float] | None:
    """If a mask hides the keys after some position: that of each row, and the score they get."""
    op, views = beneath_spreads(scores.value)
    if op and op.name == "stablehlo.add":
        masks = [each for each in op.operands if each.producer not in scores.operations]
        op, views = beneath_spreads(masks[0]) if masks else (None, [])
        limit = SWALLOWS_ANY_SCORE
    else:
        limit = 0
    if not op or op.name != "stablehlo.select":
        return None
    for is_seen, other in (True, op.operands[2]), (False, op.operands[1]):
        masked, _ = beneath_spreads(other)
        score = splat_element(masked.result) if masked else None
        if score is not None and score < limit:
            if found := bound_in(op.operands[0], is_seen, views, DEEPEST):
                shape = scores.product.result.shape
                whole = builder.reshape(first_column(builder, *found, DEEPEST), shape[:-1])
                return whole, float(score)
    return None


def beneath_spreads(value: Value) -> tuple[Operation | None, list[Operation]]:
    """The op behind broadcasts and reshapes that keep the keys last, and those."""
    views: list[Operation] = []
    while (op := value.made_by(*SPREADS)) and len(views) < DEEPEST:
        if value.rank and op.operands[0].size > 1 and not spreads_rows(op):
            break
        value, views = op.operands[0], [op, *views]
    return value.producer, views


def spreads_rows(op: Operation) -> bool:
    last = op.attributes.get("broadcast_dimensions", (op.result.rank - 1,))[-1:]
    return keeps_rows(op) and last == (op.result.rank - 1,)


def bound_in(
    condition: Value, is_seen: bool, outer: list[Operation], depth: int
) -> tuple[Value, list[Operation]] | None:
    """A bound such that `condition` equals `is_seen` for no key past it, and its views."""
    op, views = beneath_spreads(condition)
    views += outer
    if not op or not depth or not op.result.rank or op.result.shape[-1] == 1:
        return None
    if op.name == "stablehlo.not":
        return bound_in(op.operands[0], not is_seen, views, depth - 1)
    if op.name == ("stablehlo.and" if is_seen else "stablehlo.or"):
        bounds = (bound_in(each, is_seen, views, depth // 2) for each in op.operands)
        return next(filter(None, bounds), None)
    if op.name != "stablehlo.compare" or kind(op.operands[0].dtype) != "i":
        return None
    if (direction := op["comparison_direction"]) in ("EQ", "NE"):
        return None
    keys, bound = op.operands[:: 1 if direction.startswith("L") == is_seen else -1]
    return (bound, views) if counts_keys(keys) and not varies(bound, DEEPEST) else None


def counts_keys(value: Value) -> bool:
    op, _ = beneath_spreads(value)
    if not op or op.result.shape[-1:] != value.shape[-1:]:
        return False
    if op.name == "stablehlo.iota":
        fits = value.shape[-1] <= np.iinfo(value.dtype).max
        return op["iota_dimension"] == op.result.rank - 1 and fits
    array = op.result.constant
    return array is not None and bool((array == np.arange(value.shape[-1])).all())


def varies(value: Value, depth: int) -> bool:
    """Whether it may differ from one key to the next."""
    op, _ = beneath_spreads(value)
    if not op or not depth:
        return True
    if op.result.size == 1 or splat_element(op.result) is not None:
        return False
    if op.name == "stablehlo.iota":
        return op["iota_dimension"] == op.result.rank - 1
    if op.name == "stablehlo.broadcast_in_dim":
        pairs = zip(op["broadcast_dimensions"], op.operands[0].shape)
        return any(d == op.result.rank - 1 and size > 1 for d, size in pairs)
    return not is_elementwise(op) or any(varies(each, depth // 2) for each in op.operands)


def first_column(builder: Builder, value: Value, views: list[Operation], depth: int) -> Value:
    """What `value` holds for the first key, computed without the others."""
    op = value.producer
    if op and depth and value.rank and is_cheap(op):
        operands = [first_column(builder, each, views, depth // 2) for each in op.operands]
        type = TensorType(operands[0].shape, value.dtype)
        return builder.op(op.name, *operands, type=type, **op.attributes)
    whole = viewed(builder, value, views)
    return builder.slice(whole, [0] * whole.rank, [*whole.shape[:-1], 1])
