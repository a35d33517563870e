"""What happens without the extras."""

import subprocess
import sys

import pytest

import tinyiree


def test_importing_needs_no_extra():
    code = (
        "import sys; sys.modules.update(jax=None, onnx=None, tflite=None, torch=None)\n"
        "from tinyiree import from_jax, from_onnx, from_tflite, from_torch, jit"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("jit", "jax", "jax"), ("from_jax", "jax", "jax"), ("from_torch", "torch", "torch")],
)
def test_a_missing_extra_says_how_to_install_it(name, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(tinyiree.Error, match=rf"(?s){module}.*pip install .*\[{extra}\]"):
        getattr(tinyiree, name)(abs)


def test_bytecode_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(tinyiree.Error, match=r"(?s)bytecode needs jax.*pip install .*\[jax\]"):
        tinyiree.parse(b"ML\xefR\x0d")
