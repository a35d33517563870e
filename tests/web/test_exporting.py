from pathlib import Path

import pytest

import tinyiree
from tinyiree.backends import DEVICES

INCIDENTS = Path(__file__).parents[1] / "cases/incidents"


def test_what_webgpu_cannot_do_is_refused_with_its_line(tmp_path):
    pytest.importorskip("ziglang")
    with pytest.raises(tinyiree.Error, match=r"(?s)mixed.mlir:\d+:.*f64.*wasm32"):
        tinyiree.export(INCIDENTS / "multiple_results_mixed.mlir", tmp_path / "web", target="web")
    assert not list(tmp_path.iterdir())


def test_the_webgpu_back_end_can_be_deleted(export, monkeypatch):
    monkeypatch.delitem(DEVICES, "webgpu")
    with pytest.raises(tinyiree.Error, match=r"needs the device webgpu.*wasm32"):
        export(INCIDENTS / "multiple_results.mlir")
