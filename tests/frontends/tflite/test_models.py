"""Whole models, and a `.tflite` path wherever a source is taken."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import tinyiree
from tests.frontends.tflite.cases import INDEX
from tests.frontends.tflite.mobilenet import mobilenet_v3, small_mobilenet
from tests.frontends.tflite.test_ops import models
from tests.frontends.tflite.writing import (
    Graph,
    Tensor,
    assert_as_in_litert,
    assert_same,
    constant,
    reference,
    single,
    to_bytes,
)
from tinyiree import compiler
from tinyiree.backends import backend_for
from tinyiree.cli import main
from tinyiree.explore.page.data import page_data
from tinyiree.ir import rewrite
from tinyiree.passes.progress import Progress
from tinyiree.storage import originals

ROOT = Path(__file__).parents[3]
X = np.random.default_rng(0).integers(-128, 128, (3, 8), np.int8)


def dense(weight=1):
    weights = constant(weight * np.arange(-16, 16).reshape(4, 8), "int8", scale=0.02)
    result = Tensor((3, 4), "int8", 0.1, -5, fields={"name": "head/MatMul"})
    return to_bytes(single("FULLY_CONNECTED", [Tensor(X.shape, "int8", 0.05, 3), weights], result))


@pytest.fixture
def path(tmp_path):
    (tmp_path / "dense.TFLite").write_bytes(dense())
    return tmp_path / "dense.TFLite"


def test_a_uint8_mobilenet_v3_in_the_interpreter(tmp_path):
    logits, _ = assert_as_in_litert(tmp_path, mobilenet_v3(64), calls=1)
    assert len(np.unique(logits)) > 50  # so its layers have neither died nor saturated


@pytest.mark.slow
def test_a_uint8_mobilenet_v3_as_kernels_with_narrow_weights(tmp_path):
    logits, _ = assert_as_in_litert(tmp_path, mobilenet_v3(), calls=1, compiled=True)
    assert len(np.unique(logits)) > 50
    path, backend = tmp_path / "model.tflite", backend_for("python")
    made = compiler.translate(
        originals.read(path), tinyiree.default_pipeline(), backend, Progress()
    )
    assert made.constant_bytes <= 1.3 * path.stat().st_size


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_many_calls_on_a_small_stack_keep_memory_flat(tmp_path):
    (tmp_path / "model.tflite").write_bytes(to_bytes(small_mobilenet()))
    (tmp_path / "calls.py").write_text("""
import pathlib, numpy, tinyiree
program, x = tinyiree.compile(pathlib.Path("model.tflite")), numpy.ones((1, 16, 16, 3), "uint8")
for _ in range(2):
    for _ in range(1000):
        program(x)
    print(pathlib.Path("/proc/self/statm").read_text().split()[1])
""")
    command = ["sh", "-c", 'ulimit -s 1024 && exec "$0" calls.py', sys.executable]
    early, late = map(int, subprocess.check_output(command, cwd=tmp_path).split())
    assert late - early < 64  # pages


def test_a_path_is_a_source(path):
    expected = reference(dense())(X)
    assert_same(tinyiree.interpret(path, X), expected)
    assert_same(tinyiree.compile(path)(X), expected)
    assert_same(tinyiree.trace(path, X).program(X), expected)
    assert_same(tinyiree.interpret(str(tinyiree.parse(path)), X), expected)
    assert_same(tinyiree.interpret(tinyiree.from_tflite(str(path)), X), expected)


def test_blame_and_shrink_speak_of_the_node(path):
    def swap(op, builder):
        return builder.op("minimum", *op.operands) if op.name == "stablehlo.maximum" else None

    pipeline = tinyiree.default_pipeline().replace("simplify", lambda module: rewrite(module, swap))
    assert "head/MatMul (FULLY_CONNECTED)" in str(tinyiree.blame(path, X, pipeline=pipeline))
    assert "stablehlo.maximum" in tinyiree.shrink(path, X, pipeline=pipeline).test


def test_the_gradient_of_a_float_model(path):
    graph, x = Graph(), np.float32([1, -2, 3])
    graph.add("SUM", [graph.add("SQUARE", [Tensor((3,))], Tensor()), constant(0)], Tensor())
    path.write_bytes(to_bytes(graph))
    assert_same(tinyiree.interpret(tinyiree.grad(path), x), [np.array(14, np.float32), 2 * x])


@pytest.mark.parametrize(
    "words",
    [
        "run --seed=0 --verify",
        "bench --seed=0",
        "opt --split-input-file --compile-to=flow",
        "blame --seed=0",
        "compile -o saved.tiree",
        "explore --device=python",
    ],
)
def test_a_command_takes_it(words, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    result = CliRunner().invoke(main, [*words.split(), str(path)])
    assert result.exit_code == 0, result.output


def test_slips_get_advice(path):
    assert "--verify" in CliRunner().invoke(main, ["check", str(path)]).output
    with pytest.raises(tinyiree.Error, match=r"pass Path\('model.tflite'\)"):
        tinyiree.compile("model.tflite")
    with pytest.raises(tinyiree.Error, match=r"name ends in \.tflite"):
        tinyiree.compile(path.rename(path.with_suffix(".lite")))
    with pytest.raises(tinyiree.Error, match="cannot read"):
        tinyiree.compile(path)


def test_a_missing_extra_says_how_to_install_it(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tflite", None)
    with pytest.raises(tinyiree.Error, match=r"pip install .*\[tflite\]"):
        tinyiree.parse(path)


def test_a_warm_start_goes_by_the_bytes(path, monkeypatch):
    tinyiree.compile(path)
    path.write_bytes(dense(weight=2))
    assert_same(tinyiree.compile(path)(X), reference(dense(weight=2))(X))
    path.write_bytes(dense())
    monkeypatch.setattr(compiler, "translate", None)
    assert_same(tinyiree.compile(path)(X), reference(dense())(X))


def test_a_quantized_program_saves_and_loads_with_its_state(path):
    graphs = models("READ_VARIABLE")[-1]
    path.write_bytes(to_bytes(*graphs))
    program, oracle = tinyiree.compile(path), reference(path.read_bytes())
    assert_same(program(X[:1, :3]), oracle(X[:1, :3]))
    assert list(program.state) == ["stream_states"]
    path.write_bytes(dense())
    program.save(path.with_name("stream.tiree"))
    assert_same(tinyiree.load(path.with_name("stream.tiree"))(X[1:2, :3]), oracle(X[1:2, :3]))
    tinyiree.compile(path).save(path.with_name("dense.tiree"))
    assert_same(tinyiree.load(path.with_name("dense.tiree"))(X), reference(dense())(X))


def test_the_explorer_names_the_node_on_its_ops_and_kernels(path):
    data = page_data(tinyiree.trace(path, device="python"))

    def texts(lines):
        return ["".join(word for _, word in data["texts"][line[0]]) for line in lines]

    assert texts(each["line"] for each in data["source"]) == [
        "head/MatMul = FULLY_CONNECTED(t0, t1)"
    ]
    assert data["tasks"] and all(task["origins"] == [1] for task in data["tasks"])
    for lines in data["stages"][0]["lines"], *(each["dispatch"] for each in data["kernels"]):
        ops = [text for text in texts(lines) if text.startswith("%")]
        assert ops and all(text.endswith("// head/MatMul (FULLY_CONNECTED)") for text in ops)


def test_arguments_fix_the_open_axes(path):
    """A converter writes Keras's Flatten so, when it does not know the batch."""
    graph, x = Graph(), Tensor((1, 2, 3), fields={"shapeSignature": [-1, 2, 3], "name": "image"})
    shape = graph.add("SHAPE", [x], INDEX.like(), "Shape", out_type=2)
    ends = map(constant, ([0], [1], [1]))
    batch = graph.add(
        "STRIDED_SLICE", [shape, *ends], INDEX.like(), "StridedSlice", shrink_axis_mask=1
    )
    sizes = graph.add("PACK", [batch, constant(-1)], INDEX.like(), "Pack", values_count=2)
    graph.add("RESHAPE", [x, sizes], Tensor())
    path.write_bytes(to_bytes(graph))
    images = np.arange(30, dtype=np.float32).reshape(5, 2, 3)
    expected = reference(path.read_bytes(), [images.shape])(images)
    assert_same(tinyiree.interpret(tinyiree.from_tflite(path, images), images), expected)
    assert tinyiree.interpret(path, images[:1]).shape == (1, 6)
    program = tinyiree.compile(path, device="python")
    assert_same(program(images), expected)
    assert_same(program(images[:1]), [images[:1].reshape(1, 6)])
    assert len(program._compiles()) == 2  # the file's own sizes serve a batch of 1
    program.save(saved := path.with_suffix(".tiree"))
    assert_same(tinyiree.load(saved, device="python")(images[:1]), [images[:1].reshape(1, 6)])
    with pytest.raises(
        tinyiree.Error, match=r"image must have the shape \[\?, 2, 3\], not \[5, 2, 2"
    ):
        tinyiree.from_tflite(path, images[..., :2])
    with pytest.raises(tinyiree.Error, match="takes 1 argument, but got 2"):
        tinyiree.from_tflite(path, images, images)


@pytest.mark.slow
def test_the_example_names_the_class_that_litert_does(tmp_path, capsys):
    image = pytest.importorskip("PIL.Image")
    model, photo, labels = (tmp_path / name for name in ("m.tflite", "photo.png", "labels.txt"))
    model.write_bytes(to_bytes(small_mobilenet()))
    pixels = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    image.fromarray(pixels).save(photo)
    labels.write_text("".join(f"thing {n}\n" for n in range(10)))
    runpy.run_path(str(ROOT / "examples" / "classify_tflite.py"))["main"](model, photo, labels)
    best = reference(model.read_bytes())(pixels[None])[0].argmax()
    assert capsys.readouterr().out.splitlines()[0].endswith(f"thing {best}")
