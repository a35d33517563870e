"""An ONNX file as a `Program`: open dimensions, warm starts and saving."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tinyiree import compiler
from tinyiree.explore.page.data import page_data
from tinyiree.storage import warm_start

onnx = pytest.importorskip("onnx")
X = np.ones((2, 3), np.float32)


def write(path, weight=1.0, batch="batch"):
    """x + y * w, with w in a file of its own."""
    x, y, z = (onnx.helper.make_tensor_value_info(name, 1, [batch, 3]) for name in "xyz")
    weights = onnx.numpy_helper.from_array(np.float32([1, 2, 3]) * weight, "w")
    nodes = [onnx.helper.make_node(*each) for each in (("Mul", "yw", "t"), ("Add", "xt", "z"))]
    model = onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", [x, y], [z], [weights]))
    path.parent.mkdir(exist_ok=True)
    path.with_name("weights").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    return path


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("TINYIREE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(warm_start, "_own_source", lambda: warm_start._IMPORTED_SOURCE)
    return tmp_path / "model.onnx"


def first_row(path):
    return tinyiree.compile(path, device="python")(X, X)[0].tolist()


def test_arguments_that_disagree_are_told_the_dimension(path):
    program = tinyiree.compile(write(path), device="python")
    assert program(X[:1], [[1, 1, 0]]).tolist() == [[2, 3, 1]] and program(X, X).shape == (2, 3)
    with pytest.raises(tinyiree.Error, match="the dimension batch is 2 in x, but 1 in y"):
        program(X, X[:1])


@pytest.mark.parametrize("batch", [2, "batch"])
def test_a_warm_start_notices_other_weights(path, batch, monkeypatch):
    assert first_row(write(path, 1, batch)) == [2, 3, 4]
    before = path.read_bytes()
    assert first_row(write(path, 2, batch)) == [3, 5, 7] and path.read_bytes() == before
    with monkeypatch.context() as patch:
        patch.setattr(compiler, "translate", None)
        assert first_row(path) == [3, 5, 7]
    path.with_name("weights").unlink()
    with pytest.raises(tinyiree.Error, match="weights"):
        first_row(path)


def test_the_same_name_in_another_folder_has_its_own_weights(path, monkeypatch):
    files = {weight: write(path.parent / str(weight) / path.name, weight) for weight in (1, 2)}
    for weight, file in files.items():
        monkeypatch.chdir(file.parent)
        assert first_row(Path(path.name))[0] == 1 + weight


def test_a_link_to_the_weights_may_be_pointed_elsewhere(path):
    link = path.with_name("weights")
    for weight in 1, 2:
        write(path, weight)
        link.symlink_to(link.rename(link.with_name(f"weights{weight}")))
        assert first_row(path)[0] == 1 + weight


def test_a_program_never_mixes_old_weights_with_new(path):
    cold = tinyiree.compile(write(path), device="python")
    cold(X, X)
    warm = tinyiree.compile(path, device="python")
    write(path, 5)
    assert warm(X, X)[0].tolist() == cold(X[:1], X[:1])[0].tolist() == [2, 3, 4]
    with pytest.raises(tinyiree.Error, match="have changed since it was compiled"):
        warm(X[[0, 0, 0]], X[[0, 0, 0]])


def test_a_warm_program_finds_its_weights_from_another_folder(path, monkeypatch):
    monkeypatch.chdir(write(path).parent)
    _, warm = (tinyiree.compile(Path(path.name), device="python") for _ in range(2))
    monkeypatch.chdir(path.parent.parent)
    assert warm(X, X)[0].tolist() == [2, 3, 4]


@pytest.mark.slow
def test_a_warm_start_imports_no_onnx(path):
    code = """
import pathlib, sys, tinyiree
result = tinyiree.compile(pathlib.Path(sys.argv[1]), device="python")([[0, 0, 0]], [[1, 1, 1]])
print(result.sum(), "onnx" in sys.modules)"""
    command = [sys.executable, "-c", code, write(path)]
    printed = [subprocess.check_output(command, text=True).strip() for _ in range(2)]
    assert printed == ["6.0 True", "6.0 False"]


def test_saving_needs_static_shapes(path):
    saved = path.with_suffix(".tiree")
    with pytest.raises(tinyiree.Error, match=r"(?s)x: f32 \[batch, 3\].*tinyiree.specialize"):
        tinyiree.compile(write(path), device="python").save(saved)
    assert not saved.exists()
    tinyiree.compile(tinyiree.specialize(path, X, X), device="python").save(saved)
    assert tinyiree.load(saved, device="python")(X, X)[0].tolist() == [2, 3, 4]


def test_the_explorer_shows_the_import_as_specializing(path):
    trace = tinyiree.trace(write(path), X, X, device="python")
    assert "tensor<?x3xf32>" in str(trace["specialize"].before)
    data = page_data(trace)
    assert data["stages"][1]["name"] == "specialize" and len(data["source"]) == 2
