"""The kernel cache is a convenience: no state of it changes a result."""

import errno
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tests.runtime.support import DOUBLE, ROOT, finish, start
from tinyiree.backends.cpu import objects
from tinyiree.storage import cache
from tinyiree.target import host

X = np.arange(24, dtype=np.float32).reshape(4, 6)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TINYIREE_CACHE_DIR", str(tmp_path / "cache é"))
    return tmp_path / "cache é"


def assert_works():
    np.testing.assert_array_equal(tinyiree.compile(DOUBLE)(X), 2 * X)


def test_an_entry_comes_back_whole_or_not_at_all(folder):
    assert cache.get("a/b.o") is None
    cache.put("a/b.o", b"machine code")
    assert cache.get("a/b.o") == b"machine code"
    [path] = (folder / "a").iterdir()
    whole = path.read_bytes()
    for damaged in [*(whole[:n] for n in range(len(whole))), whole + b"\0", whole[:-1] + b"?"]:
        path.write_bytes(damaged)
        assert cache.get("a/b.o") is None


def test_object_code_is_not_shared_between_sources_or_instruction_sets():
    here = host()
    others = replace(here, vector_bytes=8), replace(here, features="+x"), replace(here, cpu="x")
    keys = [objects.key("a", here), objects.key("b", here), *(objects.key("a", t) for t in others)]
    assert len(set(keys)) == 5
    assert objects.key("a", replace(here, cores=99)) == keys[0]


@pytest.mark.parametrize("file", ["tiles/halves.py", "backends/cpu/tiles/emitting.py"])
def test_an_edit_to_the_code_that_compiles_kernels_changes_the_key(tmp_path, file):
    shutil.copytree(ROOT / "tinyiree", tmp_path / "tinyiree")
    script = "from tinyiree.backends.cpu import objects; print(objects.key('a', objects.host()))"
    command = [sys.executable, "-c", script]

    def key():
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    assert key() == objects.key("a", host())
    with (tmp_path / "tinyiree" / file).open("a") as source:
        source.write("# edited\n")
    assert key() != objects.key("a", host())


def test_a_second_compile_assembles_nothing(folder, monkeypatch):
    assert_works()
    monkeypatch.setattr(objects, "assemble", lambda *given: pytest.fail("compiled again"))
    assert_works()


@pytest.mark.parametrize("length", [0, 20, 100])
def test_truncated_entries_are_rebuilt(folder, length):
    assert_works()
    [source], [code] = folder.glob("kernels/*.py"), folder.glob("kernels/*.o")
    text = source.read_bytes()
    for path in (source, code):
        os.truncate(path, length)
    assert_works()
    assert source.read_bytes() == text and cache.get(f"kernels/{code.name}")


def test_an_edited_source_is_kept_and_never_run(folder):
    assert_works()
    [source], [code] = folder.glob("kernels/*.py"), folder.glob("kernels/*.o")
    source.write_text("raise SystemExit")
    code.unlink()
    assert_works()
    assert source.read_text() == "raise SystemExit"


@pytest.mark.parametrize("damage", [b"\0" * 300, b"\xff\xfe", b"def broken(:", b"text"])
def test_a_damaged_source_is_made_again_for_the_device_python_and_not_lost(folder, damage):
    program = tinyiree.compile(DOUBLE, device="python")
    [source] = program.kernel_files.values()
    text = source.read_bytes()
    source.write_bytes(text[:60] + damage)
    with pytest.warns(UserWarning, match="was damaged"):
        np.testing.assert_array_equal(program(X), 2 * X)
    assert source.read_bytes() == text
    assert Path(f"{source}.damaged").read_bytes() == text[:60] + damage


def test_a_read_only_folder(folder, monkeypatch):
    """Permissions would not stop the superuser, so the refusal is planted."""
    refused = []

    def refuse(path, *arguments, **options):
        refused.append(path)
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Path, "mkdir", refuse)
    assert_works()
    np.testing.assert_array_equal(tinyiree.compile(DOUBLE, device="python")(X), 2 * X)
    assert refused and not folder.exists()


def test_a_file_in_place_of_the_folder(folder):
    folder.write_text("mine")
    assert_works()
    assert folder.read_text() == "mine"


@pytest.mark.parametrize("number", [errno.EROFS, errno.ENOSPC])
def test_a_failed_write_leaves_nothing_behind(folder, monkeypatch, number):
    def fail(path, data):
        path.touch()
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(Path, "write_bytes", fail)
    assert_works()
    assert not [path for path in folder.rglob("*") if path.is_file()]


def test_two_processes_fill_one_cache_and_a_third_needs_no_numba(folder):
    script = """
    x = matrix()
    print(np.array_equal(tinyiree.compile(LAYER, workers=2)(x), layer(x)), "numba" in sys.modules)
    """
    both = [start(script), start(script)]
    assert [finish(process).split()[0] for process in both] == ["True", "True"]
    assert not list(folder.rglob("*.partial"))
    assert finish(start(script)) == "True False\n"


def test_nothing_is_kept_once_the_compiler_has_been_edited_even_if_that_is_undone(
    folder, monkeypatch
):
    monkeypatch.setattr(objects, "_SOURCES_SEEN", set(objects._SOURCES_SEEN))
    with monkeypatch.context() as patch:
        patch.setattr(objects, "_own_source", lambda: (b"edited",))
        assert_works()
    assert_works()
    assert not list(folder.glob("kernels/*.o"))
