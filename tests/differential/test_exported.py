"""A sample of random programs on each target that runs here. `exported.py` does the long runs."""

from pathlib import Path

import pytest

import tinyiree
from tests.differential.exported import run
from tinyiree.exporting import platform_for


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "first"), [("host", 0), ("aarch64-linux", 100), ("wasm32", 200)]
)
def test_exported_programs_agree_with_the_interpreter(target, first):
    pytest.importorskip("ziglang")
    try:
        platform_for(target).command(Path())
    except tinyiree.Error as error:
        pytest.skip(str(error))
    assert run(target, range(first, first + 25)) == []
    assert run(target, range(first, first + 5), narrow=True) == []
    assert run(target, range(first, first + 2), cliffs=True) == []
