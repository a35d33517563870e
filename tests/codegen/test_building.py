"""Compiling in helper processes."""

import sys

import numpy as np

import tinyiree
from tests.runtime.support import DOUBLE, run_script
from tinyiree.backends.cpu import building

# It has no `if __name__ == "__main__"`. It lets its helper finish, so as to see what that did.
UNGUARDED = """
import subprocess
import sys
import numpy as np
import tinyiree
from tests.runtime.support import DOUBLE
from tinyiree.backends.cpu import building

with open("runs", "a") as file:
    file.write("once")

class Awaited(subprocess.Popen):
    started = []

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.started.append(self)

def after_helpers(kernel, target, object_code=building._object_code):
    print([helper.wait() for helper in Awaited.started])
    return object_code(kernel, target)

subprocess.Popen, building._object_code = Awaited, after_helpers
building.cores, building.CHARACTERS_WORTH_A_HELPER = lambda: 2, 1
program = tinyiree.compile(DOUBLE)
print("numba" in sys.modules, program(np.ones((4, 6), np.float32)).sum())
"""


def test_a_helper_compiles_for_an_unguarded_script(tmp_path):
    script = tmp_path / "scripts" / "script.py"
    script.parent.mkdir()
    script.write_text(UNGUARDED)
    (tmp_path / "numpy.py").write_text("raise SystemExit('a file of the user was imported')")
    output = run_script(script, folder=tmp_path, TINYIREE_CACHE_DIR=tmp_path / "cache")
    assert output.splitlines() == ["[0]", "False 48.0"]
    assert (tmp_path / "runs").read_text() == "once"


def test_a_helper_that_cannot_start_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setenv("TINYIREE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(building, "cores", lambda: 2)
    monkeypatch.setattr(building, "CHARACTERS_WORTH_A_HELPER", 1)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    assert tinyiree.compile(DOUBLE)(np.ones((4, 6), np.float32)).sum() == 48


def test_sys_path_may_hold_a_path_object(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])
    assert tinyiree.compile(DOUBLE)(np.ones((4, 6), np.float32)).sum() == 48
