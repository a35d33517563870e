"""`tinyiree export`, and what it does to the user's folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import tinyiree
from tests.runtime.support import DOUBLE, ROOT
from tinyiree.backends.export import building, kernels
from tinyiree.cli import main
from tinyiree.storage.folders import install


@pytest.fixture
def export(tmp_path, monkeypatch):
    """Runs the command beside `m.mlir`, and a folder `out` that is already in use."""
    monkeypatch.chdir(tmp_path)
    Path("m.mlir").write_text(DOUBLE)
    Path("out").mkdir()
    for name in "model.h", "notes.txt":
        Path("out", name).write_text("old")
    return lambda line: CliRunner().invoke(main, ["export", *line.split()], catch_exceptions=False)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in Path(folder).iterdir()}


OLD = {"model.h": b"old", "notes.txt": b"old"}


def test_other_files_stay(export):
    Path("m.mlir").write_text(DOUBLE.replace("4x6", "?x6"))
    result = export("m.mlir --input=5x6xf32=1 --verify -o out")
    assert result.exit_code == 0 and "[SUCCESS]" in result.stdout
    now = contents("out")
    assert now["notes.txt"] == b"old" and b"5x6xf32" in now["model.h"]
    assert not any(name.startswith(".") for name in now)


def test_verify_catches_a_wrong_kernel(export, monkeypatch):
    right = kernels.print_kernel
    monkeypatch.setattr(kernels, "print_kernel", lambda k: right(k).replace("fadd", "fmul"))
    result = export("m.mlir --verify -o out")
    assert result.exit_code == 1 and "is not the interpreter's" in result.stderr
    assert contents("out") == OLD


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target=aarch64-linux --cpu=x86-64-v3", "choose from armv8-a, armv8.2-a"),
        ("--input=2xf32=1", "4x6xf32"),
        (
            f"--verify --target={'aarch64-macos' if os.name == 'nt' else 'x86_64-windows'}",
            "cannot run",
        ),
    ],
)
def test_a_mistake_changes_nothing(export, flags, message):
    for folder in "out", "new/folder":
        result = export(f"m.mlir {flags} -o {folder}")
        assert result.exit_code == 1 and message in result.stderr
    assert contents("out") == OLD and not Path("new").exists()


def test_an_unsupported_op_is_refused_at_its_line(export):
    Path("m.mlir").write_text(
        DOUBLE.replace(
            "stablehlo.add %x, %x :", "stablehlo.custom_call @f(%x) : (tensor<4x6xf32>) ->"
        )
    )
    result = export("m.mlir -o out")
    assert result.exit_code == 1 and result.stderr.startswith("m.mlir:3:")


def test_a_failed_link_changes_nothing(export, monkeypatch):
    monkeypatch.setattr(building, "print_graphs", lambda model: "#error broken")
    result = export("m.mlir -o out")
    assert result.exit_code == 1 and "zig cc failed" in result.stderr and "broken" in result.stderr
    assert contents("out") == OLD


def test_without_the_linker_it_names_the_extra(export, monkeypatch):
    monkeypatch.setattr(building, "find_spec", lambda name: None)
    assert "tinyiree[export]" in export("m.mlir -o out").stderr


def test_files_that_were_already_replaced_come_back(export):
    Path("new").mkdir()
    for name in "libmodel.a", "model.h", "run":
        Path("new", name).write_text("new")
    Path("out/run").mkdir()
    with pytest.raises(tinyiree.Error, match="run: a folder has that name"):
        install(Path("new"), Path("out"))
    assert contents("out") == OLD | {"run": False}


def test_folders_are_made_but_not_in_place_of_a_file(export):
    Path("new").mkdir()
    Path("new/run").write_text("new")
    with pytest.raises(tinyiree.Error, match="not a folder"):
        install(Path("new"), Path("m.mlir/inside"))
    install(Path("new"), Path("a/b"))
    assert contents("a/b") == {"run": b"new"}


@pytest.mark.slow
def test_the_rest_works_without_the_folder(tmp_path):
    ignored = shutil.ignore_patterns("export", "course", "__pycache__")
    shutil.copytree(ROOT / "tinyiree", tmp_path / "tinyiree", ignore=ignored)

    def run(line):
        command = [sys.executable, "-m", "tinyiree", *line.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run("run --sample=loop --device=python --verify").returncode == 0
    assert "the target host cannot be loaded" in run("export --sample=loop -o out").stderr
