"""Small models from ONNX's text form, and ONNX Runtime as their oracle."""

import numpy as np
import pytest

import tinyiree

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
onnxruntime.disable_telemetry_events()


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def parse(text, opset=18, **weights):
    domains = f'"": {opset}, "com.microsoft": 1, "mine": 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{domains}]>\n{text}")
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def one_node(op, opset, x, *weights, results=1, **attributes):
    """x is the argument, and the other operands are weights, or None."""
    helper, (domain, _, op) = onnx.helper, op.rpartition(".")
    names = ["" if each is None else f"w{n}" for n, each in enumerate(weights)]
    outputs = [f"y{n}" for n in range(results)]
    model = parse("g () => () {}", opset, **{k: w for k, w in zip(names, weights) if k})
    model.graph.node.append(
        helper.make_node(op, ["x", *names], outputs, domain=domain, **attributes)
    )
    type = helper.np_dtype_to_tensor_dtype(x.dtype)
    model.graph.input.append(helper.make_tensor_value_info("x", type, x.shape))
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
    return model


def in_runtime(model, *args):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {each.name: x for each, x in zip(session.get_inputs(), args)})


def assert_same(results, expected, tolerance=2e-5):
    for got, want in zip(
        results if isinstance(results, tuple) else [results], expected, strict=True
    ):
        if want.dtype.kind == "f":
            scale = np.abs(want[np.isfinite(want)]).max(initial=0)
            np.testing.assert_allclose(got, want, 0, tolerance * scale, strict=True)
        else:
            np.testing.assert_array_equal(got, want, strict=True)


def assert_as_in_runtime(model, *args, tolerance=2e-5):
    module = tinyiree.from_onnx(model, *args)
    assert_same(tinyiree.interpret(module, *args), in_runtime(model, *args), tolerance)
    return module


def op_names(module):
    return [op.name.removeprefix("stablehlo.") for op in module.walk()]
