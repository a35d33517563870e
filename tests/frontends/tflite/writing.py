"""Writes small TFLite files, and runs them in LiteRT's reference kernels, which are the oracle."""

from dataclasses import dataclass, field

import numpy as np
import pytest

import tinyiree

flatbuffers = pytest.importorskip("flatbuffers")
pytest.importorskip("tflite")
schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
litert = pytest.importorskip("ai_edge_litert.interpreter")

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
# LiteRT's reference kernels refuse the first version of these.
VERSIONS = {"BROADCAST_TO": 2}


@dataclass(eq=False)
class Tensor:
    """An argument or a result, or with `elements` a constant."""

    shape: tuple = ()
    dtype: str = "float32"
    scale: object = None
    zero: object = 0
    axis: int = 0
    elements: object = None
    values: tuple = ()  # the range to draw an argument from
    fields: dict = field(default_factory=dict)  # any others of the schema's

    def like(self, **changes):
        return Tensor(**{**vars(self), "elements": None, "fields": {}, **changes})

    def draw(self, random):
        if self.dtype == "bool":
            return np.asarray(random.random(self.shape) < 0.5)
        if np.dtype(self.dtype).kind == "f":
            return np.asarray(random.uniform(*self.values or (-4, 4), self.shape), self.dtype)
        limits = np.iinfo(self.dtype)
        whole = (limits.min, limits.max) if limits.bits <= 16 else (-50, 50)
        return random.integers(*self.values or whole, self.shape, self.dtype, endpoint=True)

    def filled(self, random):
        return self.like(elements=self.draw(random))


def constant(elements, dtype="int32", **rest):
    array = np.asarray(elements, dtype)
    return Tensor(array.shape, dtype, elements=array, **rest)


def variable(shape, dtype="float32", **rest):
    return Tensor(shape, dtype, fields={"isVariable": True}, **rest)


def table(name, /, **fields):
    made = getattr(schema, f"{name}T")()
    for key, value in fields.items():
        first, *rest = key.split("_")
        key = first + "".join(map(str.title, rest))
        assert hasattr(made, key), key
        setattr(made, key, value)
    return made


@dataclass(eq=False)
class Node:
    op: str | int
    inputs: list
    outputs: list
    options: str | None = None
    fields: dict = field(default_factory=dict)
    intermediates: list = ()


@dataclass(eq=False)
class Graph:
    nodes: list = field(default_factory=list)
    inputs: list | None = None  # by default, whatever nothing gives a value
    outputs: list | None = None  # by default, those of the last node

    def add(self, op, inputs, result, options=None, **fields):
        results = result if isinstance(result, list) else [result]
        self.nodes.append(Node(op, inputs, results, options, fields))
        return result

    def arguments(self):
        if self.inputs is not None:
            return self.inputs
        made = {x for node in self.nodes for x in node.outputs}
        read = dict.fromkeys(x for node in self.nodes for x in node.inputs if x and x not in made)
        return [x for x in read if x.elements is None and "isVariable" not in x.fields]


def single(op, inputs, result, options=None, **fields):
    graph = Graph()
    graph.add(op, inputs, result, options, **fields)
    return graph


def to_bytes(*graphs):
    model = table("Model", version=3, buffers=[table("Buffer")], operator_codes=[])
    model.subgraphs = [_subgraph(model, graph) for graph in graphs]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _subgraph(model, graph):
    tensors = {}

    def numbers(listed):
        return [-1 if x is None else tensors.setdefault(x, len(tensors)) for x in listed]

    operators = []
    for node in graph.nodes:
        made = table("Operator", opcode_index=len(model.operatorCodes))
        made.inputs, made.outputs = numbers(node.inputs), numbers(node.outputs)
        made.intermediates = numbers(node.intermediates)
        if node.options:
            made.builtinOptionsType = getattr(schema.BuiltinOptions, f"{node.options}Options")
            made.builtinOptions = table(f"{node.options}Options", **node.fields)
        operators.append(made)
        model.operatorCodes.append(_code(node.op))
    inputs = numbers(graph.arguments())
    outputs = numbers(graph.nodes[-1].outputs if graph.outputs is None else graph.outputs)
    declared = [_tensor(model, x, f"t{number}") for x, number in tensors.items()]
    return table("SubGraph", tensors=declared, operators=operators, inputs=inputs, outputs=outputs)


def _code(op):
    """A number is taken as it is, and a name that is no builtin op's makes a custom op."""
    custom = schema.BuiltinOperator.CUSTOM
    number = op if isinstance(op, int) else getattr(schema.BuiltinOperator, op, custom)
    return table(
        "OperatorCode",
        builtin_code=number,
        deprecated_builtin_code=min(number, 127),
        custom_code=op if number == custom else None,
        version=VERSIONS.get(op, 1),
    )


def _tensor(model, x, name):
    type = getattr(schema.TensorType, x.dtype.upper())
    made = table("Tensor", **{"shape": list(x.shape), "type": type, "name": name, **x.fields})
    if x.elements is not None:
        made.buffer = len(model.buffers)
        model.buffers.append(table("Buffer", data=np.frombuffer(x.elements.tobytes(), np.uint8)))
    if x.scale is not None:
        scales = np.atleast_1d(np.float32(x.scale))
        zeros = np.zeros(scales.shape, np.int64) + x.zero
        made.quantization = table(
            "QuantizationParameters", scale=scales, zero_point=zeros, quantized_dimension=x.axis
        )
    return made


def reference(data, shapes=(), kernels="BUILTIN_REF"):
    """LiteRT's model, as a function that gives a list."""
    kernels = litert.OpResolverType[kernels]
    model = litert.Interpreter(model_content=data, experimental_op_resolver_type=kernels)
    for details, shape in zip(model.get_input_details(), shapes):
        model.resize_tensor_input(details["index"], shape)
    model.allocate_tensors()

    def call(*arguments):
        for details, array in zip(model.get_input_details(), arguments, strict=True):
            model.set_tensor(details["index"], array)
        model.invoke()
        return [model.get_tensor(details["index"]) for details in model.get_output_details()]

    return call


def assert_same(got, expected, tolerance=1e-5):
    """Integers must be equal. Floats may differ by a share of the largest."""
    for x, y in zip(got if isinstance(got, tuple) else [got], expected, strict=True):
        assert (x.dtype, x.shape) == (y.dtype, y.shape)
        if y.dtype.kind in "fc":
            largest = abs(y[np.isfinite(y)]).max(initial=0)
            np.testing.assert_allclose(x, y, rtol=0, atol=tolerance * largest)
        else:
            np.testing.assert_array_equal(x, y)


def assert_as_in_litert(folder, *graphs, calls=2, compiled=False, tolerance=1e-5):
    """Over several calls, so that state counts too. Gives the last results."""
    path, state, random = folder / "model.tflite", {}, np.random.default_rng(0)
    path.write_bytes(to_bytes(*graphs))
    # This op's reference kernel has a window that is one short, unlike the kernel that users run.
    is_faulty = graphs[0].nodes[0].op == "LOCAL_RESPONSE_NORMALIZATION"
    kernels = "BUILTIN_WITHOUT_DEFAULT_DELEGATES" if is_faulty else "BUILTIN_REF"
    oracle, module = reference(path.read_bytes(), kernels=kernels), tinyiree.from_tflite(path)
    assert not any(x.dtype == np.float64 for op in module.walk() for x in op.results)
    program = tinyiree.compile(path) if compiled else None
    for _ in range(calls):
        arguments = [x.draw(random) for x in graphs[0].arguments()]
        expected = oracle(*arguments)
        assert_same(tinyiree.interpret(module, *arguments, state=state), expected, tolerance)
        if program:
            assert_same(program(*arguments), expected, tolerance)
    return expected
