"""The ops with which a test checks itself. One that does not hold raises an Error."""

from dataclasses import replace

import numpy as np
from numpy import ndarray as Array

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.core import Operation
from tinyiree.ir.definitions import (
    ANYTHING,
    BOOLEAN,
    INTEGER,
    NUMBER,
    STRING,
    complete,
    define,
    definition,
)
from tinyiree.ir.ops.constraints import require_equal, require_kind, types_of
from tinyiree.ir.ops.numerics import as_unsigned, total_order, widened
from tinyiree.ir.types import I64, Type, kind

# A custom_call to one of these targets is the op of that name, with these attributes.
TARGETS: dict[str, dict[str, float]] = {
    "check.expect_eq": {},
    "check.expect_almost_eq": {"tolerance": 1e-3},
    "check.expect_close": {"max_ulp_difference": 3},
}


def is_check(op: Operation) -> bool:
    return op.name.startswith("check.") or op.name == "stablehlo.custom_call"


def _report(holds: Array | np.bool_, got: Array, expected: Array | str, margin: str = "") -> None:
    if not holds.all():
        index = tuple(map(int, np.unravel_index(np.argmin(holds), holds.shape)))
        wanted = expected if isinstance(expected, str) else expected[index]
        count = f"{holds.size - np.count_nonzero(holds)} of {holds.size} elements"
        first = f"at {list(index)}, got {got[index]!s} but expected {wanted!s}{margin}"
        raise Error(f"the check fails for {count}; {first}")


def _parts(x: Array) -> Array:
    """`x` with a new first dimension that runs over the real numbers in each element."""
    return np.stack([x.real, x.imag]) if np.iscomplexobj(x) else x[None]


def _same(x: Array, y: Array) -> Array:
    return (x == y) | ((x != x) & (y != y))


def _infer_comparison(op: Operation) -> list[Type]:
    require_equal("", "the operands' types", *types_of(op.operands))
    return []


@define("check.expect_eq", _infer_comparison, operands=2)
def expect_eq(op: Operation, got: Array, expected: Array) -> None:
    """The operands must be equal. NaN counts as equal to NaN."""
    _report(_same(_parts(got), _parts(expected)).all(0), got, expected)


@define(
    "check.expect_almost_eq",
    _infer_comparison,
    operands=2,
    attributes={"tolerance": NUMBER.optional(1e-4)},
)
def expect_almost_eq(op: Operation, got: Array, expected: Array) -> None:
    """The operands may differ by an absolute tolerance."""
    x, y = widened(_parts(got)), widened(_parts(expected))
    distance = np.abs(x - y) if kind(x.dtype) == "f" else _steps(x, y)
    holds = _same(x, y) | (distance <= op["tolerance"])
    _report(holds.all(0), got, expected, f" within {op['tolerance']}")


def _steps(x: Array, y: Array) -> Array:
    """How many numbers of their type lie from one to the other."""
    if kind(x.dtype) == "f":
        x, y = (total_order(each) + np.signbit(each) for each in (x, y))  # -0 and +0 count as one
    return as_unsigned(np.maximum(x, y).astype(I64) - np.minimum(x, y).astype(I64))


@define(
    "check.expect_close",
    _infer_comparison,
    operands=2,
    attributes={
        "min_ulp_difference": INTEGER.optional(0),
        "max_ulp_difference": INTEGER.optional(1),
    },
)
def expect_close(op: Operation, got: Array, expected: Array) -> None:
    """The operands must differ by a number of units in the last place within a range."""
    x, y = _parts(got), _parts(expected)
    low, high = op["min_ulp_difference"], op["max_ulp_difference"]
    steps = np.where(_same(x, y), 0, _steps(x, y)).max(0)
    comparable = (_same(x, y) | (np.isfinite(x) & np.isfinite(y))).all(0)
    _report(
        comparable & (low <= steps) & (steps <= high), got, expected, f", {low} to {high} ULP off"
    )


def _infer_truth(op: Operation) -> list[Type]:
    require_kind("", op.operands[0], "biu")
    return []


@define("check.expect_true", _infer_truth)
@define("check.expect_all_true", _infer_truth)
def expect_true(op: Operation, got: Array) -> None:
    """No element may be false or zero."""
    _report(got != 0, got, "true")


@define("check.expect_false", _infer_truth)
def expect_false(op: Operation, got: Array) -> None:
    """Every element must be false or zero."""
    _report(got == 0, got, "false")


def _as_check(op: Operation) -> Operation:
    target = op["call_target_name"]
    if target not in TARGETS:
        raise UnsupportedError(f"@{target} is no check, and the parser alone reads other targets")
    return complete(replace(op, name=target, attributes=TARGETS[target]))


@define(
    "stablehlo.custom_call",
    lambda op: definition(_as_check(op).name).infer(_as_check(op)),
    operands=None,
    attributes={
        "call_target_name": STRING,
        "has_side_effect": BOOLEAN.optional(),
        **dict.fromkeys(
            (
                "api_version",
                "backend_config",
                "called_computations",
                "operand_layouts",
                "output_operand_aliases",
                "result_layouts",
            ),
            ANYTHING.optional(),
        ),
    },
    any_operands=True,
)
def custom_call(op: Operation, *operands: Array) -> None:
    """`@check.expect_eq`, `@check.expect_almost_eq` (1e-3) or `@check.expect_close` (3 ULP)."""
    check = _as_check(op)
    definition(check.name).evaluate(check, *operands)
