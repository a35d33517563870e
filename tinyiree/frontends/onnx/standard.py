"""What the standard says of an op: its attributes, its operands' types, and maybe a definition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx.defs import OpSchema

from tinyiree.errors import Error, UnsupportedError
from tinyiree.frontends.onnx.records import Node
from tinyiree.ir import TensorType
from tinyiree.ir.remarks import counted
from tinyiree.ir.types import ELEMENT_NAMES

OLDEST_OPSET = 7  # before it, ops broadcast by other rules
NEWEST_OPSET = 29  # a later one may give an op a meaning that its rule does not know
UNUSABLE = "Bernoulli", "SequenceMap"  # functions that draw random numbers, or take a graph
OPTIONS = OpSchema.FormalParameterOption


@cache
def schema_of(op: str, opset: int) -> OpSchema | None:
    return onnx.defs.get_schema(op, opset) if onnx.defs.has(op, opset) else None


def check_node(node: onnx.NodeProto, schema: OpSchema) -> None:
    """What holds whatever the operands are. The rules, and the standard's own code, rely on it."""
    if (
        oldest := schema_of(schema.name, OLDEST_OPSET)
    ) and oldest.since_version > schema.since_version:
        message = f"{schema.name} before opset {oldest.since_version} is not supported"
        raise UnsupportedError(f"{message}: convert the model with onnx.version_converter")
    if not schema.min_input <= len(node.input) <= schema.max_input:
        raise Error(f"{schema.name} cannot have {counted(len(node.input), 'operand')}")
    if not schema.min_output <= len(node.output) <= schema.max_output:
        raise Error(f"{schema.name} cannot have {counted(len(node.output), 'result')}")
    known, given = schema.attributes, {each.name: each.type for each in node.attribute}
    for name, type in given.items():
        if name not in known:
            raise Error(f"{schema.name} has no attribute {name} in this opset")
        if type != known[name].type.value:
            raise Error(f"the attribute {name} must be of the kind {known[name].type.name}")
    if lacking := [name for name in known if known[name].required and name not in given]:
        raise Error(f"{schema.name} needs the attribute {lacking[0]}")


@dataclass(frozen=True)
class _Formal:
    name: str
    is_optional: bool
    variable: str | None  # operands that share one must have the same element type
    dtypes: frozenset[np.dtype]


@cache
def _formals(op: str, version: int) -> list[_Formal]:
    def spelled(dtype: np.dtype) -> str:
        code = onnx.helper.np_dtype_to_tensor_dtype(dtype)
        return f"tensor({onnx.TensorProto.DataType.Name(code).lower()})"

    return [
        _Formal(
            each.name,
            each.option == OPTIONS.Optional,
            each.type_str if each.is_homogeneous else None,
            frozenset(dtype for dtype in ELEMENT_NAMES if spelled(dtype) in each.types),
        )
        for each in onnx.defs.get_schema(op, version).inputs
    ]


def check_operands(node: Node, operands: Sequence[Any]) -> None:
    formals, chosen = _formals(node.op, node.version), dict[str, np.dtype]()
    for position, x in enumerate(operands):
        formal = formals[min(position, len(formals) - 1)]  # the last may stand for many
        if x is None and not formal.is_optional:
            raise Error(f"{node.op} needs its operand {formal.name}")
        if x is None or isinstance(x, tuple):
            continue
        first = chosen.setdefault(formal.variable, x.dtype) if formal.variable else x.dtype
        if x.dtype not in formal.dtypes or x.dtype != first:
            beside = f" beside one of {first}" * (x.dtype != first)
            raise Error(f"the operand {formal.name} of {node.op} cannot be {x.dtype}{beside}")


def is_function(node: Node) -> bool:
    schema = None if node.op in UNUSABLE else schema_of(node.op, node.version)
    return schema is not None and (schema.has_function or schema.has_context_dependent_function)


def definition(
    node: Node, attributes: Mapping[str, Any], types: Sequence[TensorType | None]
) -> onnx.FunctionProto:
    """The function that the node stands for. Some are written for these attributes and types."""
    if not is_function(node):
        raise UnsupportedError(f"there is no rule for {node.op}, which its definition uses")
    schema: Any = schema_of(node.op, node.version)
    if schema.has_context_dependent_function:
        sides = (["x" if name else "" for name in side] for side in (node.inputs, node.outputs))
        proto = onnx.helper.make_node(node.op, *sides)  # it matters only which names are there
        for name, value in attributes.items():
            kind = schema.attributes[name].type.value
            proto.attribute.append(onnx.helper.make_attribute(name, value, attr_type=kind))
        opset = max(schema.context_dependent_function_opset_versions)
        try:
            data = schema.get_context_dependent_function_with_opset_version(
                opset, proto.SerializeToString(), [*map(_serialized, types)]
            )
        except Exception as error:  # each of the library's checks has a class of its own
            raise Error(f"the standard does not define this {node.op}: {error}") from None
    else:
        data = schema.get_function_with_opset_version(max(schema.function_opset_versions))
    if not (function := onnx.FunctionProto.FromString(data)).node:
        raise Error(f"the standard does not define {node.op} with these operands and attributes")
    return function


def _serialized(type: TensorType | None) -> bytes:
    if type is None:
        return b""
    code = onnx.helper.np_dtype_to_tensor_dtype(type.dtype)
    return onnx.helper.make_tensor_type_proto(code, type.shape).SerializeToString()
