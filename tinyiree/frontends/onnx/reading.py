"""From protocol buffers to plain records. The weights become arrays here, once for all calls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from tinyiree.errors import Error, Location, UnsupportedError
from tinyiree.frontends.onnx.records import File, Graph, Node, Reference
from tinyiree.frontends.onnx.standard import check_node, schema_of
from tinyiree.frontends.onnx.tensors import Tensors, element_type
from tinyiree.ir.signatures import Parameter

MOST_LISTED = 8  # operands in the line that stands for a node
KINDS = onnx.AttributeProto


def read_model(source: bytes | onnx.ModelProto, file: str | None) -> File:
    name, tensors = file or "<onnx>", Tensors(Path(file) if file else None)
    try:
        model = _decoded(source)
        reader = Reader(_opset(model.opset_import), tensors, name, count(1))
        graph = reader.graph(model.graph)
        functions = {
            _key(f.domain, f.name, f.overload): reader.function(f) for f in model.functions
        }
        given = [each for each in model.graph.input if each.name not in graph.weights]
        parameters = tuple(map(_parameter, given))
    except Error as error:
        if error.location:
            raise
        raise type(error)(f"{name}: {error.message}") from None
    graph = replace(graph, inputs=tuple(each.name for each in given))
    return File(name, parameters, graph, functions, tuple(tensors.other_files))


def read_definition(function: onnx.FunctionProto) -> Graph:
    """One of the standard's functions. Its nodes take the location of the node that calls it."""
    return Reader(0, Tensors(None), "", None).function(function)


def _decoded(source: bytes | onnx.ModelProto) -> onnx.ModelProto:
    if isinstance(source, bytes):
        if source.startswith(b"version https://git-lfs"):
            raise Error("this is a Git LFS pointer, and not the model: run `git lfs pull`")
        try:
            source = onnx.ModelProto.FromString(source)
        except (DecodeError, UnicodeDecodeError):
            raise Error("this is not an ONNX model, or it is damaged or cut short") from None
    if not isinstance(source, onnx.ModelProto) or not source.graph.output:
        raise Error("this is not an ONNX model, or it has no graph with results")
    return source


def _opset(imports: Sequence[onnx.OperatorSetIdProto]) -> int:
    """0 if the standard's ops are not imported."""
    opset = next((each.version for each in imports if each.domain in ("", "ai.onnx")), 0)
    newest = onnx.defs.onnx_opset_version()
    if opset > newest:
        raise UnsupportedError(f"the model has opset {opset}, and the package onnx knows {newest}")
    return opset


def _key(domain: str, name: str, overload: str) -> str:
    prefix = "" if domain in ("", "ai.onnx") else f"{domain}."
    return f"{prefix}{name}:{overload}" if overload else f"{prefix}{name}"


def _parameter(declared: onnx.ValueInfoProto) -> Parameter:
    name, kind = declared.name, declared.type.WhichOneof("value")
    if kind != "tensor_type":
        raise UnsupportedError(f"the input {name} must be a tensor, but has {kind or 'no type'}")
    type = declared.type.tensor_type
    shape = tuple(map(_size, type.shape.dim)) if type.HasField("shape") else None
    return Parameter(str(name), element_type(type.elem_type), shape)


def _size(dimension: Any) -> int | str:
    """Converters spell a size that is open and has no name in all of these ways."""
    if dimension.HasField("dim_value"):
        return dimension.dim_value if dimension.dim_value >= 0 else "?"
    return "?" if dimension.dim_param in ("", "None", "-1") else str(dimension.dim_param)


@dataclass(frozen=True)
class Reader:
    opset: int
    tensors: Tensors
    file: str
    lines: Iterator[int] | None  # a node's number serves as its line

    def graph(self, graph: onnx.GraphProto) -> Graph:
        weights = {each.name: self.tensors.dense(each) for each in graph.initializer}
        weights |= {x.values.name: self.tensors.sparse(x) for x in graph.sparse_initializer}
        inputs, outputs = (tuple(x.name for x in side) for side in (graph.input, graph.output))
        return Graph(inputs, outputs, tuple(map(self._node, graph.node)), weights)

    def function(self, function: onnx.FunctionProto) -> Graph:
        reader = replace(self, opset=_opset(function.opset_import) or self.opset)
        nodes = tuple(map(reader._node, function.node))
        defaults = {each.name: self._attribute(each) for each in function.attribute_proto}
        return Graph(tuple(function.input), tuple(function.output), nodes, defaults=defaults)

    def _node(self, node: onnx.NodeProto) -> Node:
        op = _key(node.domain, node.op_type, node.overload)
        schema, location, attributes = schema_of(op, self.opset), self._location(op, node), {}
        try:
            if not self.opset and not node.domain:
                raise Error("the model names no opset")
            if schema:
                check_node(node, schema)
                defaults = {name: each.default_value for name, each in schema.attributes.items()}
                attributes = {name: self._attribute(x) for name, x in defaults.items() if x.type}
            for each in node.attribute:
                if each.ref_attr_name:
                    attributes[each.name] = Reference(each.ref_attr_name, attributes.get(each.name))
                else:
                    attributes[each.name] = self._attribute(each)
        except Error as error:
            error.location = error.location or location
            raise
        version = schema.since_version if schema else 0
        return Node(op, version, tuple(node.input), tuple(node.output), attributes, location)

    def _attribute(self, attribute: onnx.AttributeProto) -> Any:
        match attribute.type:
            case KINDS.STRING:
                return attribute.s.decode(errors="replace")
            case KINDS.STRINGS:
                return [each.decode(errors="replace") for each in attribute.strings]
            case KINDS.TENSOR:
                return self.tensors.dense(attribute.t)
            case KINDS.SPARSE_TENSOR:
                return self.tensors.sparse(attribute.sparse_tensor)
            case KINDS.GRAPH:
                return self.graph(attribute.g)
            case KINDS.INT | KINDS.INTS | KINDS.FLOAT | KINDS.FLOATS if not attribute.ref_attr_name:
                return onnx.helper.get_attribute_value(attribute)
        raise UnsupportedError(f"the attribute {attribute.name} is of a kind that is not supported")

    def _location(self, op: str, node: onnx.NodeProto) -> Location | None:
        """With the node as text, which errors and the explorer show in place of a source line."""
        if self.lines is None:
            return None
        inputs, outputs = (
            ", ".join(str(name or "none") for name in side[:MOST_LISTED])
            + ", ..." * (len(side) > MOST_LISTED)
            for side in (node.input, node.output)
        )
        line = " ".join(f"{outputs} = {op}({inputs})".split())
        return Location(self.file, next(self.lines), 1, line, str(node.name or f"{outputs} ({op})"))
