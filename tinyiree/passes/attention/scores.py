"""What lies between the product of queries and keys and its softmax: scales, biases and masks."""

from dataclasses import dataclass

import numpy as np

from tinyiree.ir import Builder, Operation, Region, TensorType, Value
from tinyiree.ir.constants import stored
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.queries import EXPENSIVE, named
from tinyiree.ir.types import F32
from tinyiree.passes.attention.softmaxes import keeps_rows
from tinyiree.passes.form_contractions import MATMULS
from tinyiree.passes.layout import strides
from tinyiree.passes.moving_views import viewed

DEEPEST = 12  # ops in a row that are looked through
DEEPEST_MASK = 4
SPREADS = named("broadcast_in_dim reshape")


@dataclass(frozen=True)
class Scores:
    value: Value
    product: Operation
    operations: list[Operation]  # that product, and all that depends on it

    @property
    def shape(self) -> tuple[int, ...]:
        """Without the dimensions of size 1, which the two products need not agree on."""
        return tuple(size for size in self.product.result.shape if size != 1)

    def as_region(self, builder: Builder, queries: int) -> tuple[Region, list[Value]]:
        """The scores as a function of one product and of one element of each of the `extras`.

        A mask is computed there too, from its positions, so that it takes no memory.
        """
        inner, shape = builder.nested(), self.shape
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
            whole = viewed(builder, with_keys_first(builder, value, (queries, shape[-1])), views)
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


def with_keys_first(builder: Builder, value: Value, matrix: tuple[int, int]) -> Value:
    """The kernel has queries along its lanes, so a matrix of biases is stored transposed."""
    is_matrix = value.shape[-2:] == matrix and matrix[0] > 1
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
