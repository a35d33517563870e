"""The second compile of a text skips the passes, unless they might do something else."""

import os
from dataclasses import replace

import numpy as np
import pytest

import tinyiree
from tests.passes.running import program
from tinyiree import compiler
from tinyiree.backends import backend_for
from tinyiree.codegen import bounds
from tinyiree.storage import cache, warm_start
from tinyiree.storage.originals import Original

BODY = f"""
  // {"-" * warm_start.SHORTEST_TEXT}
  %c = stablehlo.constant dense<[1.0, 2.0, 3.0]> : <3>
  %y = stablehlo.add %x, %c : <3>
  return %y : <3>"""
TEXT = program("%x: <3>", "<3>", BODY)


@pytest.fixture
def runs(monkeypatch, tmp_path):
    """A list that grows whenever the passes run."""
    monkeypatch.setenv("TINYIREE_CACHE_DIR", str(tmp_path))
    counted, real = [], compiler.run_steps
    monkeypatch.setattr(compiler, "run_steps", lambda *given: counted.append(1) or real(*given))
    tinyiree.compile(TEXT)
    return counted


def test_the_same_text_skips_the_passes(runs):
    again = tinyiree.compile(TEXT, device="local-sync")
    assert len(runs) == 1 and again([1, 1, 1]).tolist() == [2, 3, 4]
    with pytest.raises(tinyiree.Error, match=r"<string>:1:1: error: .*takes 1 argument"):
        again()


def test_other_weights_are_another_program(runs):
    assert tinyiree.compile(TEXT.replace("3.0]", "5.0]"))(np.ones(3, "f4")).tolist() == [2, 3, 6]


def test_a_given_pipeline_and_the_sanitizer_always_run(runs):
    tinyiree.compile(TEXT, tinyiree.default_pipeline())
    tinyiree.compile(TEXT, sanitize=True)
    assert len(runs) == 3


def test_edited_source_is_neither_answered_from_the_cache_nor_stored(runs, monkeypatch, tmp_path):
    monkeypatch.setattr(warm_start, "_own_source", lambda: b"edited")
    tinyiree.compile(TEXT)
    assert len(runs) == 2 and len(list(tmp_path.glob("programs/*"))) == 1
    monkeypatch.setattr(warm_start, "_IMPORTED_SOURCE", b"edited")  # as in a new process
    tinyiree.compile(TEXT)
    assert len(runs) == 3


def test_a_truncated_entry_is_made_again(runs, tmp_path):
    [entry] = tmp_path.glob("programs/*")
    entry.write_bytes(entry.read_bytes()[:-9])
    assert tinyiree.compile(TEXT)([0, 0, 0]).tolist() == [1, 2, 3] and len(runs) == 2


def test_old_entries_make_room(runs, monkeypatch, tmp_path):
    [first] = tmp_path.glob("programs/*")
    monkeypatch.setattr(warm_start, "MOST_BYTES", first.stat().st_size * 3 // 2)
    os.utime(first, (0, 0))
    tinyiree.compile(TEXT + "\n")
    [kept] = tmp_path.glob("programs/*")
    assert kept != first


def test_another_file_with_the_same_text_is_named_in_its_errors(runs, tmp_path):
    (tmp_path / "model.mlir").write_text(TEXT)
    with pytest.raises(tinyiree.Error, match=r"model\.mlir:1:1: error: .*takes 1 argument"):
        tinyiree.compile(tmp_path / "model.mlir")()


def test_each_target_has_its_own_entry_and_a_users_back_end_has_none(monkeypatch):
    monkeypatch.setattr(warm_start, "_own_source", lambda: warm_start._IMPORTED_SOURCE)
    original, backend = Original(TEXT), backend_for("python")
    narrower = replace(backend.target, vector_bytes=backend.target.vector_bytes // 2)
    first, second = (
        warm_start.entry_name(original, t, backend) for t in (backend.target, narrower)
    )
    assert first and second and first != second

    class Mine(type(backend)):
        pass

    assert warm_start.entry_name(original, backend.target, object.__new__(Mine)) is None


@pytest.mark.parametrize("file", ["passes/simplify.py", "ir/grammar.lark"])
def test_an_edit_to_a_pass_or_the_grammar_counts(tmp_path, file):
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text("old")
    before = cache.fingerprint(tmp_path)
    (tmp_path / file).write_text("new")
    assert cache.fingerprint(tmp_path) != before


def test_the_sanitizer_warns_each_time(runs, monkeypatch):
    monkeypatch.setattr(bounds, "faults", lambda kernel: [tinyiree.Error("planted")])
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="planted"):
            tinyiree.compile(TEXT, sanitize=True)
