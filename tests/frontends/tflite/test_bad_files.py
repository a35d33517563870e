"""A file that is damaged, or needs what there is not, gets one Error that names the cause."""

import tracemalloc

import numpy as np
import pytest

import tinyiree
from tests.frontends.tflite.cases import WINDOWS, drawn
from tests.frontends.tflite.mobilenet import small_mobilenet
from tests.frontends.tflite.mutating import mutate, structure
from tests.frontends.tflite.test_ops import CASES, models
from tests.frontends.tflite.writing import VALID, Graph, Tensor, constant, single, table, to_bytes
from tinyiree.frontends.tflite import read
from tinyiree.ir import Module

X, BYTES = Tensor((1, 4, 4, 2)), Tensor((1, 4, 4, 2), "int8", 0.1)
GOOD = to_bytes(single("RELU", [X], Tensor()))


def from_bytes(data, file):
    return read(data, file).specialize()


def test_one_error_lists_every_missing_op_with_its_node():
    graph, x = Graph(), X
    for op in "TFLite_Detection_PostProcess", "RELU", "UNIQUE", 9999, "UNIQUE":
        x = graph.add(op, [x], Tensor())
    with pytest.raises(tinyiree.UnsupportedError) as caught:
        from_bytes(to_bytes(graph), "m.tflite")
    assert str(caught.value).splitlines() == [
        "m.tflite:1:1 in t1 (custom op TFLite_Detection_PostProcess): error: there is no rule for "
        "custom op TFLite_Detection_PostProcess, UNIQUE, unknown op number 9999",
        "t1 = custom op TFLite_Detection_PostProcess(t0)",
        "^",
        "note: node 1 is t1 (custom op TFLite_Detection_PostProcess)",
        "      node 3 is t3 (UNIQUE)",
        "      node 5 is t5 (UNIQUE)",
        "      node 4 is t4 (unknown op number 9999)",
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "it is empty"),
        (b"<!DOCTYPE html>", "lacks the mark TFL3"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (GOOD[:60], "cut short or damaged"),
    ],
    ids=["empty", "page", "pointer", "cut"],
)
def test_what_is_no_model(data, message):
    with pytest.raises(tinyiree.Error, match=f"m.tflite is .*{message}"):
        from_bytes(data, "m.tflite")


def convolution(x, kernel, **changes):
    return single("CONV_2D", [x, kernel], x.like(), "Conv2D", **WINDOWS[0][1] | changes)


KERNEL = constant(np.ones((2, 1, 1, 2)), "float32")
BLOCKS = table("QuantizationParameters", details_type=2, details=table("BlockwiseQuantization"))
UNSUPPORTED = {
    "element type STRING": single("RESHAPE", [Tensor((1,), "string")], Tensor()),
    "quantization by blocks": single(
        "DEQUANTIZE", [Tensor((2,), "int8", fields={"quantization": BLOCKS})], Tensor()
    ),
    "LOG_SOFTMAX of quantized tensors": single("LOG_SOFTMAX", [BYTES], BYTES.like()),
    "TANH of 16-bit quantized tensors": single("TANH", [BYTES.like(dtype="int16")], BYTES.like()),
    "fused activation number 4": convolution(X, KERNEL, fused_activation_function=4),
    "shuffled format": single(
        "FULLY_CONNECTED", [X, KERNEL], X.like(), "FullyConnected", weights_format=1
    ),
    "a shape depends on the value of argument 1": single(
        "RESHAPE", [X, Tensor((2,), "int32")], Tensor()
    ),
    "limit is 4,194,304": single("RANGE", [*map(constant, (0, 2**30, 1))], Tensor((), "int32")),
}
INVALID = {
    "must be positive": convolution(X, KERNEL, stride_h=0),
    "only 16 bytes": convolution(X, KERNEL.like(shape=(2**30, 1, 1, 2), elements=KERNEL.elements)),
    "has the scale": single("RELU", [BYTES.like(scale=np.nan)], BYTES.like()),
    "zero point outside int8": single("RELU", [BYTES.like(zero=300)], BYTES.like()),
    "3 scales for axis 0": single("RELU", [BYTES.like(scale=[1, 2, 3])], BYTES.like()),
    "declared as int32, but is float32": single("RELU", [X], Tensor((), "int32")),
    "cannot have 2 operands": single("RELU", [X, X], Tensor()),
    "do not fit together": single("ADD", [X, Tensor((3,))], Tensor()),
    "too large for TFLite": single("RELU", [Tensor((2**20, 2**19))], Tensor()),
    "runs itself": single("WHILE", [X], X.like(), "While"),
    "nothing gives the tensor t0 a value": Graph(single("RELU", [X], Tensor()).nodes, inputs=[]),
}


@pytest.mark.parametrize("message", [*UNSUPPORTED, *INVALID])
def test_the_cause_is_named(message):
    with pytest.raises(tinyiree.Error, match=f"(?s)m.tflite.*{message}") as caught:
        from_bytes(to_bytes((UNSUPPORTED | INVALID)[message]), "m.tflite")
    assert isinstance(caught.value, tinyiree.UnsupportedError) == (message in UNSUPPORTED)


def test_an_open_shape_that_is_too_small_gets_advice():
    x = Tensor((1, 1, 1, 2), fields={"shapeSignature": [1, 1, -1, 2]})
    data = to_bytes(convolution(x, constant(np.ones((2, 1, 5, 2)), "float32"), padding=VALID))
    with pytest.raises(tinyiree.Error, match=r"(?s)window spans \[1, 5\].*give example arguments"):
        from_bytes(data, "m.tflite")


def test_a_loop_is_written_out_only_so_far(monkeypatch):
    monkeypatch.setattr("tinyiree.frontends.tflite.translating.MOST_REPEATS", 100)
    count = Tensor((1,), "int32")
    main = single(
        "WHILE",
        [constant([0])],
        count.like(),
        "While",
        cond_subgraph_index=1,
        body_subgraph_index=2,
    )
    forever = Graph(inputs=[count], outputs=[constant(True, "bool")])
    growing = single("CONCATENATION", [count, constant([0])], count.like(), "Concatenation")
    with pytest.raises(tinyiree.UnsupportedError, match="more than 100 nodes"):
        from_bytes(to_bytes(main, forever, growing), "m.tflite")


def test_a_name_cannot_write_to_the_terminal():
    result = drawn(np.random.default_rng(0), "int8").like(fields={"name": "a\x1b[2J\nb"})
    with pytest.raises(tinyiree.Error, match=r"a\?\[2J\?b \(UNIQUE\)"):
        from_bytes(to_bytes(single("UNIQUE", [X], result)), "m.tflite")


def test_a_mutation_gives_a_module_or_an_error_in_little_memory():
    random, outcomes = np.random.default_rng(0), []
    files = [to_bytes(small_mobilenet()), *(to_bytes(*models(op)[-1]) for op in sorted(CASES))]
    tracemalloc.start()
    try:
        for data in files:
            for _ in range(2):
                try:
                    outcomes.append(from_bytes(mutate(data, structure(data), random), "m.tflite"))
                except tinyiree.Error as error:
                    outcomes.append(str(error))
        assert tracemalloc.get_traced_memory()[1] < 200 * 2**20
    finally:
        tracemalloc.stop()
    assert {type(each) for each in outcomes} == {Module, str}
