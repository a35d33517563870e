"""How to define an op that works on each element by itself.

The meaning of such an op never looks at shapes, so the interpreter can give whole arrays to a
region that was written for scalars.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinyiree.errors import UnsupportedError
from tinyiree.ir.core import Operation
from tinyiree.ir.definitions import FIELDS, NUMBER, Meaning, define
from tinyiree.ir.ops.constraints import (
    describe_kinds,
    require,
    require_equal,
    require_kind,
    types_of,
)
from tinyiree.ir.ops.numerics import widened, widest
from tinyiree.ir.types import F64, TensorType, Type, kind

F64_ULPS = 4


def elementwise(
    name: str,
    kinds: str,
    operands: int = 1,
    *,
    result: Callable[[np.dtype], np.dtype] = lambda dtype: dtype,
    wide: bool = False,
    undefined: str = "",
) -> Callable[[Meaning], Meaning]:
    """Defines an op whose operands have one type, by a function of arrays alone.

    `kinds` are the letters of the element types it takes. With `wide`, the function gets floats in
    double precision. Either way, what it returns is rounded to the result's element type.
    `undefined` are kinds that the spec allows without saying what comes out.
    """

    def constraints(op: Operation) -> list[Type]:
        first = op.operands[0]
        require_equal("C1", "the operands' types", *types_of(op.operands))
        if kind(first.dtype) in undefined:
            advice = f"convert it to {describe_kinds(kinds)} elements"
            raise UnsupportedError(f"the spec gives no result for {first.type}; {advice}")
        require_kind("I1", first, kinds)
        if "result_accuracy" in op.attributes:
            _check_accuracy(op, dict(op["result_accuracy"]))
        return [TensorType(first.shape, result(first.dtype))]

    def register(function: Meaning) -> Meaning:
        def meaning(op: Operation, *arrays: np.ndarray) -> Any:
            answer = function(*(map(widened, arrays) if wide else arrays))
            return answer.astype(op.result.dtype, copy=False)

        meaning.__module__ = function.__module__  # the reference lists ops by file
        takes = "any" if kinds == "biufc" else describe_kinds(kinds)
        define(
            name,
            constraints,
            summary=" ".join(f"{function.__doc__} Takes {takes} elements.".split()),
            operands=operands,
            attributes={"result_accuracy": FIELDS.optional()} if wide and operands == 1 else {},
            result_rule="C1",
            elementwise=True,
        )(meaning)
        return function

    return register


def _check_accuracy(op: Operation, request: dict[str, Any]) -> None:
    """Narrower floats can meet any tolerance, by way of f64. For f64 there is no such way."""
    mode = request.get("mode", "DEFAULT")
    atol, rtol, ulps = tolerances = [request.get(name, 0) for name in ("atol", "rtol", "ulps")]
    valid = all(NUMBER.accepts(each) and each >= 0 for each in tolerances)
    require(valid, "", f"the tolerances of result_accuracy must be 0 or more, not {tolerances}")
    require(mode in ("DEFAULT", "HIGHEST", "TOLERANCE"), "", f"result_accuracy has no mode {mode}")
    if mode != "TOLERANCE":
        require(not any(tolerances), "", f"mode {mode} takes no tolerances, but has {tolerances}")
        return
    require(any(tolerances), "", "mode TOLERANCE needs an atol, an rtol or ulps above 0")
    dtype = op.operands[0].dtype
    if dtype == widest(dtype) and max(ulps, max(atol, rtol) / np.finfo(F64).eps) < F64_ULPS:
        raise UnsupportedError(
            f"in double precision, kernels promise no less than {F64_ULPS} units in the last "
            "place; allow that many, or ask for HIGHEST"
        )
