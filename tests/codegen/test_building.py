"""Compiling in helper processes."""

import sys
import time

import numpy as np
import pytest

import tinyiree
from tests.runtime.support import DOUBLE, run_script
from tinyiree.backends.cpu import building, helpers
from tinyiree.storage import cache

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


OPEN = """
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = stablehlo.negate %x : tensor<?xf32>
  return %y : tensor<?xf32>
}"""


@pytest.mark.slow
def test_one_helper_stays_for_all_signatures_and_is_replaced_if_it_ends(tmp_path, monkeypatch):
    def wait_for_helper(kernel, target):
        deadline = time.monotonic() + 120
        while not cache.get(building._entry(kernel, target, "o")):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return real(kernel, target)

    real, seen = building._object_code, []
    monkeypatch.setenv("TINYIREE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(building, "cores", lambda: 2)
    monkeypatch.setattr(building, "CHARACTERS_WORTH_A_STARTED_HELPER", 1)
    monkeypatch.setattr(building, "_object_code", wait_for_helper)
    program = tinyiree.compile(OPEN)
    for size in 2, 3, 4:
        assert program([1] * size).tolist() == [-1] * size
        seen += helpers._staying
        if size == 3:
            seen[-1].stdin.close()  # as when this process ends
            assert seen[-1].wait(60) == 0
    assert seen[0] is seen[1] is not seen[2]
