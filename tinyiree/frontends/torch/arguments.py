"""Prepares a node's arguments for its rule: in order, with defaults, in the type to compute in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from tinyiree.errors import UnsupportedError
from tinyiree.frontends.arrays.arithmetic import widened_type
from tinyiree.frontends.arrays.shapes import at_least, full
from tinyiree.frontends.torch.ops import Call, Rule
from tinyiree.frontends.torch.tensors import PYTHON_NUMBERS
from tinyiree.ir.types import kind
from tinyiree.passes.decompose.notation import Tensor

# These say what the result's type says too, or where in memory it is, which changes no value.
PLACEMENT = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}


def arguments_for(
    rule: Rule, call: Call, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Any]:
    if not isinstance(call.node.target, torch._ops.OpOverload):
        return [call, *args, *kwargs.values()]  # control flow, or arithmetic on Python's numbers
    given = []
    parameters = [each for each in call.node.target._schema.arguments if each.name not in PLACEMENT]
    named = dict(zip((each.name for each in call.node.target._schema.arguments), args), **kwargs)
    for position, parameter in enumerate(parameters):
        value = named.get(parameter.name, parameter.default_value)
        takes_tensors = "Tensor" in str(parameter.type)
        if position >= rule.arity:
            if value != parameter.default_value:
                raise UnsupportedError(f"its option {parameter.name}={value} is not supported")
            continue
        may_vary = takes_tensors or rule.is_elementwise or parameter.name in rule.run_time
        if _holds_tensor(value) and not may_vary:
            raise UnsupportedError(f"its `{parameter.name}` depends on the values in a tensor")
        if rule.is_elementwise and takes_tensors and isinstance(value, PYTHON_NUMBERS):
            value = full(call.builder, call.shape, value, _common_type(rule, call))
        given.append(_prepared(value, rule, call))
    return given if rule.is_elementwise else [call, *given]


def _holds_tensor(value: Any) -> bool:
    return any(isinstance(x, Tensor) for x in (value if isinstance(value, list) else [value]))


def _prepared(value: Any, rule: Rule, call: Call) -> Any:
    if isinstance(value, list):
        return [_prepared(each, rule, call) for each in value]
    if not isinstance(value, Tensor):
        return value
    if rule.is_elementwise:
        return value.astype(_common_type(rule, call))
    value = value.widened() if rule.widens else value
    return at_least(value, 1) if rule.takes_axis else value


def _common_type(rule: Rule, call: Call) -> np.dtype:
    """That is the result's type, except for a comparison, or `abs` of a complex number."""
    first: Any = getattr(call.node.args[0], "meta", {}).get("val")
    if kind(call.dtype) == "b" or (torch.is_tensor(first) and first.is_complex()):
        return call.operand_type
    return widened_type(call.dtype) if rule.widens else call.dtype
