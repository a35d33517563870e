"""From a file's bytes to records, through the bindings of TFLite's schema.

A FlatBuffer is a web of offsets, which the bindings follow without a check. So everything is read
here, at once, and no count or index from the file is used before it is known to fit.
"""

import inspect
import math
import re
import struct
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import tflite
from flatbuffers.number_types import Int32Flags

from tinyiree.errors import Error, Location
from tinyiree.frontends.tflite.records import ABSENT, Declaration, Graph, Model, Node, Quantization
from tinyiree.frontends.tflite.sparse import Level, densify
from tinyiree.ir.limits import MAX_RANK
from tinyiree.ir.types import BF16, BOOL, F32

LONGEST_NAME = 200
MOST_LISTED = 6  # operands, in a node's line of text


def _names(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if isinstance(value, int)}


OPS, TYPES, TABLES = map(_names, [tflite.BuiltinOperator, tflite.TensorType, tflite.BuiltinOptions])
DTYPES = {name: np.dtype(name.lower()) for name in TYPES.values() if name.lower() in np.sctypeDict}
DTYPES |= {"BFLOAT16": BF16, "INT4": np.dtype(np.int8), "RESOURCE": np.dtype(np.int32)}
INDEX_VECTORS = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}


def read_model(data: bytes, file: str) -> Model:
    if data[4:8] != b"TFL3":
        cause = "it lacks the mark TFL3" if data else "it is empty"
        if data.startswith(b"version https://git-lfs"):
            cause = "it only points to one. Fetch that with `git lfs pull`"
        raise Error(f"{file} is not a TFLite file: {cause}")
    try:
        return Model(_Reader(data, file).graphs(), file)
    except Error as error:
        raise type(error)(f"{file} is damaged: {error.message}") from None
    except (struct.error, TypeError, ValueError, IndexError, OverflowError):
        message = f"it refers to data outside its {len(data):,} bytes"
        raise Error(f"{file} is cut short or damaged: {message}") from None


class _Reader:
    def __init__(self, data: bytes, file: str) -> None:
        self.data, self.file = data, file
        self.model = tflite.Model.GetRootAs(data)
        self.lines = count(1)  # a node's "line" is its place among the file's nodes
        self.room = len(data)  # each entry of a list takes bytes, unless lists overlap

    def graphs(self) -> tuple[Graph, ...]:
        if (version := self.model.Version()) != 3:
            raise Error(f"its schema has version {version}, and the only one in use is 3")
        self.ops = [_op_name(code) for code in self._each(self.model, "OperatorCodes")]
        self.buffers = [self._buffer(buffer) for buffer in self._each(self.model, "Buffers")]
        if not (graphs := tuple(map(self._graph, self._each(self.model, "Subgraphs")))):
            raise Error("it holds no graph")
        return graphs

    def _each(self, table: Any, field: str) -> Iterator[Any]:
        length = getattr(table, f"{field}Length")()
        self.room -= length
        if self.room < 0:
            raise ValueError("more entries than bytes")
        return map(getattr(table, field), range(length))

    def _buffer(self, buffer: Any) -> np.ndarray:
        if buffer.Offset() > 1:  # a large model keeps its weights behind the FlatBuffer
            return np.frombuffer(self.data, np.uint8, buffer.Size(), buffer.Offset())
        return _array(buffer, "Data")

    def _graph(self, graph: Any) -> Graph:
        tensors = tuple(self._tensor(*pair) for pair in enumerate(self._each(graph, "Tensors")))
        nodes = tuple(self._node(each, tensors) for each in self._each(graph, "Operators"))
        ends = (self._numbers(graph, side, tensors) for side in ("Inputs", "Outputs"))
        return Graph(tensors, nodes, *ends)

    def _numbers(self, table: Any, field: str, tensors: Any, lowest: int = 0) -> tuple[int, ...]:
        numbers = tuple(self._each(table, field))
        for number in numbers:
            _require_index("tensor", number, tensors, lowest)
        return numbers

    def _node(self, node: Any, tensors: tuple[Declaration, ...]) -> Node:
        op = self.ops[_require_index("op", node.OpcodeIndex(), self.ops)]
        inputs = self._numbers(node, "Inputs", tensors, ABSENT)
        outputs = self._numbers(node, "Outputs", tensors)
        table = TABLES.get(node.BuiltinOptionsType(), "NONE")
        options = {}
        if table != "NONE" and node.BuiltinOptions():
            view = _as(getattr(tflite, table), node.BuiltinOptions())
            for name, field in _fields(table).items():
                is_list = hasattr(view, f"{field}Length")
                options[name] = list(self._each(view, field)) if is_list else getattr(view, field)()
        name = f"{tensors[outputs[0]].name} ({op})" if outputs else op
        location = Location(
            self.file, next(self.lines), 1, _line(op, tensors, inputs, outputs), name
        )
        intermediates = self._numbers(node, "Intermediates", tensors, ABSENT)
        return Node(op, inputs, outputs, intermediates, table, options, location)

    def _tensor(self, number: int, tensor: Any) -> Declaration:
        name = _text(tensor.Name()) or f"tensor {number}"
        try:
            shape = tuple(self._each(tensor, "Shape"))
            if len(shape) > MAX_RANK or min(shape, default=0) < 0:
                raise Error(f"has the shape {list(shape[:MAX_RANK])}")
            signature = enumerate(self._each(tensor, "ShapeSignature"))
            open_axes = tuple(axis for axis, size in signature if size == -1)
            type_name = TYPES.get(tensor.Type(), f"number {tensor.Type()}")
            lack = "" if type_name in DTYPES else f"the element type {type_name}"
            dtype, parameters = DTYPES.get(type_name, F32), tensor.Quantization()
            if parameters and parameters.DetailsType():
                lack = "quantization by blocks, or of a custom kind"
            elements = None if lack else self._elements(tensor, shape, type_name)
            quantization = _quantization(parameters, shape, dtype) if parameters else None
        except Error as error:
            raise Error(f"the tensor {name} {error.message}") from None
        is_variable = tensor.IsVariable()
        return Declaration(name, shape, open_axes, dtype, quantization, elements, is_variable, lack)

    def _elements(self, tensor: Any, shape: tuple[int, ...], type_name: str) -> np.ndarray | None:
        if tensor.Buffer() >= max(len(self.buffers), 1):
            raise Error(f"is in buffer {tensor.Buffer()}, but there are {len(self.buffers)}")
        if not tensor.Buffer() or not (data := self.buffers[tensor.Buffer()]).size:
            return None
        dtype, size, held = DTYPES[type_name], math.prod(shape), data.size
        if type_name == "INT4":  # two to a byte, the first in its low half
            data = (np.stack([data << 4, data], -1).view(np.int8) >> 4).ravel()
        if sparsity := tensor.Sparsity():
            levels = [self._level(each) for each in self._each(sparsity, "DimMetadata")]
            order, blocked = (list(self._each(sparsity, x)) for x in ("TraversalOrder", "BlockMap"))
            return densify(data.view(dtype), shape, levels, order, blocked)
        if data.size < size * dtype.itemsize:
            raise Error(f"has {size:,} elements of {type_name}, but only {held:,} bytes")
        elements = data[: size * dtype.itemsize].view(dtype).reshape(shape)
        return data[:size].reshape(shape) != 0 if dtype == BOOL else np.require(elements, None, "A")

    def _level(self, level: Any) -> Level:
        if level.Format() == tflite.DimensionType.DENSE:
            return level.DenseSize()
        kinds = level.ArraySegmentsType(), level.ArrayIndicesType()
        if not (
            set(kinds) <= INDEX_VECTORS.keys() and level.ArraySegments() and level.ArrayIndices()
        ):
            raise Error("is sparse, but lacks its indices")
        segments = _as(INDEX_VECTORS[kinds[0]], level.ArraySegments())
        indices = _as(INDEX_VECTORS[kinds[1]], level.ArrayIndices())
        return _array(segments, "Values").astype(int), _array(indices, "Values").astype(int)


def _quantization(parameters: Any, shape: tuple[int, ...], dtype: np.dtype) -> Quantization | None:
    scales, zero_points = _array(parameters, "Scale"), _array(parameters, "ZeroPoint")
    if dtype.kind not in "iu" or not (scales.size and zero_points.size):
        return None
    # The first converters gave a vector the axis of the weights that it went with.
    axis = parameters.QuantizedDimension() if len(shape) > 1 else 0
    if scales.size == zero_points.size == 1:
        return Quantization(scales.reshape(()), zero_points.reshape(()), 0)
    if not 0 <= axis < len(shape) or scales.size != shape[axis]:
        raise Error(f"has {scales.size} scales for axis {axis} of the shape {list(shape)}")
    if zero_points.size not in (1, scales.size):
        raise Error(f"has {scales.size} scales, but {zero_points.size} zero points")
    return Quantization(scales, np.broadcast_to(zero_points, scales.shape), axis)


def _line(op: str, tensors: Sequence[Declaration], *sides: Sequence[int]) -> str:
    """A node as text, which errors and the explorer show where a program has its source."""
    inputs, outputs = (
        ", ".join("none" if n == ABSENT else tensors[n].name for n in side[:MOST_LISTED])
        + ", ..." * (len(side) > MOST_LISTED)
        for side in sides
    )
    return f"{outputs} = {op}({inputs})" if outputs else f"{op}({inputs})"


def _op_name(code: Any) -> str:
    """Some writers fill in only the old field for the number, and others only the new one."""
    number = max(code.BuiltinCode(), code._tab.GetSlot(10, 0, Int32Flags))
    if number == tflite.BuiltinOperator.CUSTOM:
        return f"custom op {_text(code.CustomCode())}"
    return OPS.get(number, f"unknown op number {number}")


def _require_index(what: str, index: int, among: Any, lowest: int = 0) -> int:
    if not lowest <= index < len(among):
        raise Error(f"it refers to {what} {index}, but has {len(among)}")
    return index


def _array(table: Any, field: str) -> np.ndarray:
    """A view of the file's bytes. NumPy checks that it lies within them."""
    if getattr(table, f"{field}IsNone")():
        return np.empty(0, np.uint8)
    return getattr(table, f"{field}AsNumpy")()


def _as(view: type, table: Any) -> Any:
    typed = view()
    typed.Init(table.Bytes, table.Pos)
    return typed


@cache
def _fields(table: str) -> dict[str, str]:
    """The fields of a table of options: the schema's `stride_w` is the bindings' `StrideW`."""
    members = vars(getattr(tflite, table))
    methods = [name for name, member in members.items() if inspect.isfunction(member)]
    fields = [x for x in methods if not x.endswith(("Init", "AsNumpy", "Length", "IsNone"))]
    return {re.sub("(?<=.)(?=[A-Z])", "_", field).lower(): field for field in fields}


def _text(name: bytes | None) -> str:
    """A name that is fit for one line of a message."""
    text = (name or b"")[:LONGEST_NAME].decode(errors="replace")
    return "".join(character if character.isprintable() else "?" for character in text)
