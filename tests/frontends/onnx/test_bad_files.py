"""A file that is damaged, or asks for what it may not have, gets an Error that names the cause."""

import os
from contextlib import suppress

import numpy as np
import pytest

import tinyiree
from tests.frontends.onnx.test_models import BRANCH, NETWORK, UNTIL_LARGE, loop
from tests.frontends.onnx.writing import assert_same, floats, one_node, onnx, parse
from tinyiree import Error, UnsupportedError

SUM = "g (float[300] x) => (float[300] y) { y = Add(x, w) }"
W = floats(300)


def graph(nodes, opset=18, rest=""):
    return parse(f"g (float[2, 3] x) => (float[2, 3] y) {{ {nodes} }} {rest}", opset)


def with_external_data(path, location="weights.bin", **entries):
    model = parse(SUM, w=W)
    [tensor] = model.graph.initializer
    tensor.ClearField("raw_data")
    tensor.data_location = tensor.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def test_external_data_is_read_anew_when_it_changes(tmp_path):
    path = with_external_data(tmp_path / "model.onnx", offset=3, length=1200)
    for weights in W, 2 * W:
        (tmp_path / "weights.bin").write_bytes(b"abc" + weights.tobytes())
        assert_same(tinyiree.compile(path, device="python")(W), [W + weights])
    with pytest.raises(Error, match="give the model's path"):
        tinyiree.from_onnx(onnx.load(path, load_external_data=False))


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_the_links_of_a_download_cache_are_followed(tmp_path):
    blob = with_external_data(tmp_path / "blobs" / "a1")
    (tmp_path / "blobs" / "b2").write_bytes(W.tobytes())
    (snapshot := tmp_path / "snapshot").mkdir()
    (snapshot / "model.onnx").symlink_to(blob)
    (snapshot / "weights.bin").symlink_to("../blobs/b2")
    assert_same(tinyiree.interpret(snapshot / "model.onnx", W), [2 * W])


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
@pytest.mark.parametrize("location", ["../other.bin", "{}/other.bin", "link", "up/other.bin"])
def test_external_data_stays_in_the_models_folder(location, tmp_path):
    (tmp_path / "other.bin").write_bytes(W.tobytes())
    path = with_external_data(tmp_path / "model" / "model.onnx", location.format(tmp_path))
    (path.parent / "link").symlink_to("../other.bin")
    (path.parent / "up").symlink_to("..")
    with pytest.raises(Error, match="outside the model's folder"):
        tinyiree.from_onnx(path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "lost.bin"}, "'lost.bin': there is no such file"),
        ({"offset": 4}, "ends too soon"),
        ({"length": 2**60}, "needs 1,200 bytes"),
        ({"offset": "x"}, "cannot read the tensor w"),
    ],
)
def test_external_data_that_does_not_fit(entries, message, tmp_path):
    (tmp_path / "weights.bin").write_bytes(W.tobytes())
    with pytest.raises(Error, match=message):
        tinyiree.from_onnx(with_external_data(tmp_path / "model.onnx", **entries))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not an ONNX model"),
        (b"<!DOCTYPE html>", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (parse(SUM, w=W).SerializeToString()[:500], "cut short"),
    ],
    ids=range(4),
)
def test_what_is_no_model(data, message, tmp_path):
    (tmp_path / "bad.onnx").write_bytes(data)
    with pytest.raises(Error, match=f"bad.onnx: .*{message}"):
        tinyiree.compile(tmp_path / "bad.onnx")


def test_all_missing_ops_are_listed_at_once():
    inner = "a () => (float[2, 3] p) { p = mine.F(x) }"
    model = graph(
        f"a = Bernoulli(x) b = mine.Odd(x) y = If(a) <then_branch={inner}, else_branch={inner}>",
        rest='<domain: "mine", opset_import: ["": 18]> F (x) => (y) { y = RandomNormalLike(x) }',
    )
    with pytest.raises(
        UnsupportedError, match=r"no rule for Bernoulli, mine\.Odd, RandomNormalLike"
    ):
        tinyiree.from_onnx(model)


CALLS_ITSELF = '<domain: "mine", opset_import: ["mine": 1]> F (x) => (y) { y = mine.F(x) }'


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (graph("y = Relu(z)"), "nothing gives the tensor z"),
        (graph("y = Relu(x) y = Neg(x)"), "y is given a value twice"),
        (graph("y = Relu <slope=2> (x)"), "no attribute slope"),
        (graph("y = Softmax <axis=1.0> (x)"), "axis must be of the kind INT"),
        (graph("y = Softmax <axis=2> (x)"), "no axis 2"),
        (graph("y = Add(x)"), "cannot have 1 operand"),
        (graph("y = Concat(x)"), "needs the attribute axis"),
        (graph("s = Shape(x) y = MatMul(x, s)"), "cannot be int64 beside one of float32"),
        (graph("y = Cast <to=17> (x)", 19), "FLOAT8E4M3FN is not supported"),
        (graph("y = Add(x, x)", 6), "Add before opset 7"),
        (graph("y = Relu(x)", 999), "has opset 999"),
        (graph("y = com.microsoft.QLinearSigmoid <new=1> (x)"), "argument 'new'"),
        (graph("y = mine.F(x)", rest=CALLS_ITSELF), "deep nesting"),
        (one_node("Expand", 13, W, [2**40, 300]), "too large"),
        (one_node("AveragePool", 13, W[None, None], kernel_shape=[2], pads=[0, 2**35]), "so many"),
        (one_node("Dropout", 13, W, np.float32(0.5), True), "at random"),
    ],
)
def test_a_bad_node(model, message):
    with pytest.raises(Error, match=message):
        tinyiree.from_onnx(model)


def mutated(data, random):
    changed = bytearray(data)
    for place in random.integers(len(data), size=random.choice([1, 1, 2, 4])):
        changed[place] = random.choice([changed[place] ^ 1 << random.integers(8), 0, 1, 127, 255])
    return bytes(changed)


def test_damaged_copies_import_or_get_an_error(tmp_path):
    shapes = {
        "k": (8, 4, 1, 1),
        "b": (8,),
        "depthwise": (8, 1, 1, 1),
        "dense": (8, 16),
        "last": (8, 1),
    }
    network = parse(NETWORK, **{name: floats(*shape) for name, shape in shapes.items()})
    random, path, imported = np.random.default_rng(0), tmp_path / "damaged.onnx", 0
    for model, args in [
        (network, []),
        (loop(UNTIL_LARGE), [2, True, floats(3)]),
        (parse(BRANCH % "Elu", w=floats(3)), []),
    ]:
        for _ in range(100):
            path.write_bytes(mutated(model.SerializeToString(), random))
            with suppress(Error):
                imported += bool(str(tinyiree.from_onnx(path, *args)))
    assert 0 < imported < 300
