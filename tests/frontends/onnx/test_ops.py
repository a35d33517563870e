"""What the standard's own tests leave out, against ONNX Runtime: old opsets, mixed attributes."""

import inspect
import itertools
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tests.frontends.onnx.writing import assert_as_in_runtime, assert_same, floats, one_node, onnx
from tinyiree.frontends.onnx.ops.table import RULES

IMAGE, CUBE = floats(2, 4, 7, 6), floats(2, 3, 4)
NO_FLOATS = np.empty(0, np.float32)


def check(op, opset, x, *weights, tolerance=2e-5, **attributes):
    assert_as_in_runtime(one_node(op, opset, x, *weights, **attributes), x, tolerance=tolerance)


def f32(*elements):
    return np.float32(elements)


def test_the_docs_list_every_rule():
    page = (Path(__file__).parents[3] / "docs" / "onnx.md").read_text(encoding="utf-8")
    table = page.partition("## Ops")[2].partition("###")[0]
    listed = set(re.findall(r"`([A-Z]\w+)`", table))
    assert {op.rpartition(".")[2] for op in RULES} <= listed


@pytest.mark.slow
def test_the_standards_cases_pass_or_are_refused():
    with warnings.catch_warnings(action="ignore"):
        from onnx.backend.test.case.node import collect_testcases

        cases = [case for case in collect_testcases() if "expanded" not in case.name]
    passed = 0
    for case in cases:
        inputs, expected = case.data_sets[0]
        if all(isinstance(x, np.ndarray | np.generic) for x in (*inputs, *expected)):
            try:
                module = tinyiree.from_onnx(case.model, *inputs)
            except tinyiree.UnsupportedError:
                continue
            halves = any(x.dtype.itemsize == 2 for x in expected)
            results = tinyiree.interpret(module, *inputs)
            for got, want in zip(results if len(expected) > 1 else [results], expected):
                assert (got.shape, got.dtype) == (want.shape, want.dtype), case.name
                assert_same(got.astype(float), [np.asarray(want, float)], 2e-2 if halves else 1e-3)
            passed += 1
    assert passed > 0.6 * len(cases)


@pytest.mark.parametrize(
    ("op", "opset", "weights", "attributes"),
    [
        *((op, 11, [], {"axis": 1}) for op in ("Softmax", "LogSoftmax", "Hardmax")),
        *((op, 13, [], {"axis": 1}) for op in ("Softmax", "LogSoftmax", "Hardmax")),
        *((f"Reduce{op}", 11, [], {"axes": [-1, 0]}) for op in ("Sum", "L1", "L2", "LogSumExp")),
        *((op, 11, [], {}) for op in ("Elu", "Selu", "Softplus", "HardSigmoid", "LeakyRelu")),
        ("Unsqueeze", 11, [], {"axes": [-1, 1]}),
        ("Split", 11, [], {"split": [1, 3], "axis": -1, "results": 2}),
        ("Slice", 9, [], {"starts": [1], "ends": [1000], "axes": [2]}),
        ("Slice", 13, [[-9], [-99], [2], [-1]], {}),
        ("Slice", 13, [[9], [-(2**63)], [2], [-2]], {}),
        ("Clip", 10, [], {"min": -0.5}),
        ("Clip", 11, [None, np.float32(0.5)], {}),
        ("Pad", 10, [], {"pads": [0, 1, 0, 0, 0, 2], "value": 3.0}),
        *(("Pad", 19, [[0, 2, -1, 0, 1, 2]], {"mode": m}) for m in ("edge", "reflect", "constant")),
        ("Pad", 19, [[0, 0, 5, 0, 0, 9]], {"mode": "wrap"}),
        ("TopK", 9, [], {"k": 2, "results": 2}),
        ("Dropout", 10, [], {}),
        ("Upsample", 9, [f32(1, 2, 3)], {}),
        ("Resize", 10, [f32(1, 0.7, 1.6)], {}),
        ("Gather", 13, [[[-1, 0], [1, 2]]], {"axis": 1}),
        ("Gather", 13, [[[0, 1], [2, 3]]], {"axis": -1}),
        ("ReverseSequence", 10, [[3, 1]], {"batch_axis": 0, "time_axis": 1}),
        ("Compress", 11, [[True, False, True]], {"axis": 1}),
        ("BatchNormalization", 7, [abs(floats(3, seed=n)) for n in range(4)], {}),
        ("GroupNormalization", 21, [floats(3), floats(3, seed=1)], {"num_groups": 3}),
        ("Einsum", 12, [floats(1, 4, 4), floats(3)], {"equation": "...ij,...jj,i"}),
        ("Einsum", 12, [floats(4, 5), floats(5, 3)], {"equation": "abc,cd,db->ba"}),
        ("MatMul", 13, [floats(4)], {}),
        ("Pow", 13, [np.int64(3)], {}),
    ],
)
def test_an_op_gives_what_the_runtime_gives(op, opset, weights, attributes):
    check(op, opset, CUBE, *weights, **attributes)


PADDINGS = [
    {"pads": [1, 0, 2, 1]},
    *({"auto_pad": x} for x in ("SAME_UPPER", "SAME_LOWER", "VALID")),
]


@pytest.mark.parametrize("padding", PADDINGS, ids=str)
@pytest.mark.parametrize("strides", [[1, 1], [2, 3]], ids=str)
def test_windows(padding, strides):
    layout = {"strides": strides, **padding}
    check("Conv", 11, IMAGE, floats(6, 2, 3, 2), floats(6), group=2, **layout)
    check("ConvTranspose", 11, IMAGE, floats(4, 3, 3, 2), floats(6), group=2, **layout)
    for up, counted in itertools.product([0, 1], repeat=2):
        pool = {"kernel_shape": [3, 3], "ceil_mode": up, **layout}
        check("MaxPool", 12, IMAGE, results=2, storage_order=counted, **pool)
        check("AveragePool", 19, IMAGE, count_include_pad=counted, **pool)


@pytest.mark.parametrize("shape", [[12, 11], [14, 12], [15, 13], [16, 14]], ids=str)
def test_a_transposed_convolution_pads_to_reach_its_shape(shape):
    check("ConvTranspose", 11, IMAGE, floats(4, 2, 3, 3), strides=[2, 2], output_shape=shape)


@pytest.mark.parametrize(
    "places", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
@pytest.mark.parametrize(
    "how",
    [
        *(
            {"nearest_mode": x}
            for x in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
        ),
        {"mode": "linear"},
        {"mode": "cubic"},
        {"mode": "cubic", "exclude_outside": 1},
    ],
    ids=str,
)
def test_resize(places, how):
    attributes = {"coordinate_transformation_mode": places, **how}
    for sizes in [3, 14], [14, 9], [1, 4], [23, 34]:
        check("Resize", 18, IMAGE, None, None, [2, 4, *sizes], **attributes)
    check("Resize", 11, IMAGE, NO_FLOATS, f32(1, 1, 1.7, 0.6), **attributes)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align", [0, 1])
def test_sampling_far_outside_the_image(mode, padding, align):
    x, grid = IMAGE, 2 * floats(2, 5, 3, 2)
    check("GridSample", 20, x, grid, mode=mode, padding_mode=padding, align_corners=align)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize("direction", ["reverse", "bidirectional"])
def test_recurrent_layers(op, gates, direction):
    ways, x, lengths = 1 + (direction == "bidirectional"), floats(5, 3, 4), np.int32([5, 2, 3])
    weights = [floats(ways, 2 * gates, 4), floats(ways, 2 * gates, 2), floats(ways, 4 * gates)]
    weights += [lengths, floats(ways, 3, 2)]
    weights += [floats(ways, 3, 2, seed=1), floats(ways, 6)] * (op == "LSTM")
    usual = {"direction": direction, "hidden_size": 2, "results": 2 + (op == "LSTM")}
    names = ["HardSigmoid", "Softsign", "Tanh"][: max(gates - 1, 1)] * ways
    chosen = {"activation_alpha": [0.3, 0.1][:ways], "activation_beta": [0.4, 0.6][:ways]}
    special = {"RNN": {}, "GRU": {"linear_before_reset": 1}, "LSTM": {"input_forget": 1}}[op]
    for options in {}, {"clip": 0.7}, {"activations": names, **chosen}, special:
        check(op, 14, x, *weights, **usual, **options)


def test_halves_are_summed_in_f32():
    x = np.full((1, 4096), 0.1, np.float16)
    module = tinyiree.from_onnx(one_node("ReduceMean", 13, x))
    assert_same(tinyiree.interpret(module, x), [x[:, :1]], 0)


def test_a_rule_names_every_attribute_that_its_op_has_had():
    """Or it passes them on to a function that does."""
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.name in RULES and not schema.domain and 9 <= schema.since_version <= 29:
            parameters = inspect.signature(RULES[schema.name]).parameters
            if not any(each.kind == each.VAR_KEYWORD for each in parameters.values()):
                assert set(schema.attributes) <= set(parameters), (
                    schema.name,
                    schema.since_version,
                )
