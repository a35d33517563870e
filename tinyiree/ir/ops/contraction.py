"""Matrix products, in three spellings."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray as Array

from tinyiree.errors import UnsupportedError
from tinyiree.ir.constants import stored
from tinyiree.ir.core import Operation
from tinyiree.ir.definitions import (
    BOOLEAN,
    FIELDS,
    INTEGER,
    INTEGERS,
    STRING,
    define,
    list_of,
    one_of,
)
from tinyiree.ir.ops.constraints import (
    declared,
    other_dimensions,
    pick,
    require,
    require_dimensions,
    require_equal,
    require_unique,
    show,
)
from tinyiree.ir.ops.numerics import convert, widest
from tinyiree.ir.types import F64, I64, TensorType, Type, kind

Dimensions = tuple[Sequence[int], Sequence[int]]  # of the left operand, and of the right

# Every product is computed at the full precision of its type, which is all that these can ask for.
PRECISION_CONFIG = list_of(
    one_of("DEFAULT", "HIGH", "HIGHEST"), "a list of DEFAULT, HIGH or HIGHEST"
).optional()


def contract(
    lhs: Array, rhs: Array, batch: Dimensions, summed: Dimensions, dtype: np.dtype
) -> Array:
    """A batched matrix product, with dimensions (batch, rest of `lhs`, rest of `rhs`).

    The operands are converted to `dtype` first, but the sum is rounded to it only once.
    """
    lhs, rhs = convert(lhs, dtype), convert(rhs, dtype)
    rows = other_dimensions(lhs.ndim, batch[0], summed[0])
    columns = other_dimensions(rhs.ndim, batch[1], summed[1])
    accumulator = _accumulator(lhs, rhs, math.prod(pick(lhs.shape, summed[0])))
    left = _grouped(lhs, [batch[0], rows, summed[0]], accumulator)
    right = _grouped(rhs, [batch[1], summed[1], columns], accumulator)
    product = left @ right
    if kind(dtype) in "iu":
        product = product.astype(I64)  # an integer wraps to `dtype`, where a float would not
    shape = pick(lhs.shape, [*batch[0], *rows]) + pick(rhs.shape, columns)
    return product.astype(dtype).reshape(shape)


def _accumulator(lhs: Array, rhs: Array, terms: int) -> np.dtype:
    if kind(lhs.dtype) in "fc":
        return widest(lhs.dtype)
    # NumPy multiplies floats many times faster than integers, and up to 2**53 just as exactly.
    left, right = (float(np.abs(stored(x).astype(F64)).max(initial=0)) for x in (lhs, rhs))
    return F64 if left * right * terms < 2**53 else I64


def _grouped(x: Array, groups: Sequence[Sequence[int]], dtype: np.dtype) -> Array:
    """`x` with each group of dimensions merged into one."""
    ordered = x.transpose([d for group in groups for d in group]).astype(dtype, order="C")
    return ordered.reshape([math.prod(pick(x.shape, group)) for group in groups])


def product_type(op: Operation, shape: Sequence[int]) -> TensorType:
    return TensorType(tuple(shape), declared(op).dtype if op.results else op.operands[0].dtype)


def require_precision(rule: str, op: Operation) -> None:
    precision = op.attributes.get("precision_config", ())
    message = f"precision_config has one entry for each operand, but is {show(precision)}"
    require(len(precision) <= 2, rule, message)


def _check_algorithm(algorithm: dict[str, Any], precision: Sequence[str]) -> None:
    """An algorithm allows narrower floats. Working at the result's precision is no worse."""
    message = f"with an algorithm, precision_config must be DEFAULT, not {show(precision)}"
    require(set(precision) <= {"DEFAULT"}, "C21", message)
    counts = ("lhs_component_count", "rhs_component_count", "num_primitive_operations")
    for rule, name in zip(("C22", "C23", "C24"), counts):
        count = algorithm.get(name)
        require(isinstance(count, int) and count > 0, rule, f"{name} must be positive, not {count}")
    types = ("lhs_precision_type", "rhs_precision_type", "accumulation_type")
    for rule, name in zip(("I8", "I9", "I10"), types):
        element = str(algorithm.get(name))
        require(re.match(r"[bt]?f\d", element), rule, f"{name} must be a float, not {element}")


def _dot_dimensions(op: Operation) -> tuple[Dimensions, Dimensions]:
    return (
        (op["lhs_batching_dimensions"], op["rhs_batching_dimensions"]),
        (op["lhs_contracting_dimensions"], op["rhs_contracting_dimensions"]),
    )


def _infer_dot_general(op: Operation) -> list[Type]:
    lhs, rhs = op.operands
    batch, summed = _dot_dimensions(op)
    require_equal("C1", "the numbers of batching dimensions", *map(len, batch))
    require_equal("C2", "the numbers of contracting dimensions", *map(len, summed))
    require_unique("C3", "lhs batching and contracting dimensions", [*batch[0], *summed[0]])
    require_unique("C4", "rhs batching and contracting dimensions", [*batch[1], *summed[1]])
    require_dimensions("C5", "lhs_batching_dimensions", batch[0], lhs.rank)
    require_dimensions("C6", "lhs_contracting_dimensions", summed[0], lhs.rank)
    require_dimensions("C7", "rhs_batching_dimensions", batch[1], rhs.rank)
    require_dimensions("C8", "rhs_contracting_dimensions", summed[1], rhs.rank)
    shapes = (lhs.shape, rhs.shape)
    require_equal("C9", "the batching dimensions' sizes", *map(pick, shapes, batch))
    require_equal("C10", "the contracting dimensions' sizes", *map(pick, shapes, summed))
    require_precision("C11", op)
    if "algorithm" in op.attributes:
        _check_algorithm(dict(op["algorithm"]), op.attributes.get("precision_config", ()))
    rows = other_dimensions(lhs.rank, batch[0], summed[0])
    columns = other_dimensions(rhs.rank, batch[1], summed[1])
    return [product_type(op, pick(lhs.shape, [*batch[0], *rows]) + pick(rhs.shape, columns))]


@define(
    "stablehlo.dot_general",
    _infer_dot_general,
    operands=2,
    attributes={
        "lhs_batching_dimensions": INTEGERS.optional(()),
        "rhs_batching_dimensions": INTEGERS.optional(()),
        "lhs_contracting_dimensions": INTEGERS.optional(()),
        "rhs_contracting_dimensions": INTEGERS.optional(()),
        "precision_config": PRECISION_CONFIG,
        "algorithm": FIELDS.optional(),
    },
    result_rule="C12",
)
def dot_general(op: Operation, lhs: Array, rhs: Array) -> Array:
    """A batched matrix product. The operands are converted to the result's element type first."""
    return contract(lhs, rhs, *_dot_dimensions(op), op.result.dtype)


def _infer_dot(op: Operation) -> list[Type]:
    lhs, rhs = op.operands
    for each in op.operands:
        require(each.rank in (1, 2), "", f"{each} must be a vector or a matrix, not {each.type}")
    require_equal("", "the contracting dimensions' sizes", lhs.shape[-1], rhs.shape[0])
    require_precision("", op)
    return [product_type(op, lhs.shape[:-1] + rhs.shape[1:])]


@define("stablehlo.dot", _infer_dot, operands=2, attributes={"precision_config": PRECISION_CONFIG})
def dot(op: Operation, lhs: Array, rhs: Array) -> Array:
    """The product of vectors or matrices."""
    return contract(lhs, rhs, ((), ()), ([lhs.ndim - 1], [0]), op.result.dtype)


def einsum_letters(op: Operation) -> tuple[str, str, str]:
    """The letters of the two operands and of the result."""
    config = op["einsum_config"]
    match = re.fullmatch(r"([a-zA-Z]*),([a-zA-Z]*)->([a-zA-Z]*)", config.replace(" ", ""))
    if match is None:
        message = f"einsum_config must be plain letters such as 'ij,jk->ik', not {config!r}"
        raise UnsupportedError(f"{message}; spell out any ellipsis, and the result")
    return match[1], match[2], match[3]


def _infer_einsum(op: Operation) -> list[Type]:
    left, right, result = einsum_letters(op)
    sizes: dict[str, int] = {}
    for letters, operand, others in zip(
        (left, right), op.operands, (right + result, left + result)
    ):
        require(len(letters) == operand.rank, "", f"'{letters}' does not fit {operand.type}")
        if len(set(letters)) < len(letters) or not set(letters) <= set(others):
            message = f"'{letters}' takes a diagonal or a sum of one operand"
            raise UnsupportedError(f"{message}; do that first, with a gather or a reduce")
        for letter, size in zip(letters, operand.shape):
            require_equal("", f"the sizes of '{letter}'", sizes.setdefault(letter, size), size)
    message = f"the result '{result}' must have distinct letters, each from an operand"
    require(len(set(result) & set(sizes)) == len(result), "", message)
    return [product_type(op, [sizes[letter] for letter in result])]


@define(
    "stablehlo.einsum",
    _infer_einsum,
    operands=2,
    attributes={
        "einsum_config": STRING,
        "tile": INTEGERS.optional(),
        "in_pairs": BOOLEAN.optional(),
        "in_quads": BOOLEAN.optional(),
        "prefetched": INTEGER.optional(),
    },
)
def einsum(op: Operation, lhs: Array, rhs: Array) -> Array:
    """A `dot_general` with dimensions named by letters. The other attributes affect only speed."""
    left, right, result = einsum_letters(op)
    batch = [letter for letter in left if letter in right and letter in result]
    summed = [letter for letter in left if letter not in result]
    free = [letter for letter in left + right if letter not in batch + summed]

    def positions(letters: list[str]) -> Dimensions:
        return list(map(left.index, letters)), list(map(right.index, letters))

    product = contract(lhs, rhs, positions(batch), positions(summed), op.result.dtype)
    return product.transpose([(batch + free).index(letter) for letter in result])
