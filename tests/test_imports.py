"""The direction of imports. The contracts are in pyproject.toml."""

import pytest

from tests.runtime.support import ROOT


def test_each_layer_imports_only_those_below_it():
    command = pytest.importorskip("importlinter.cli")
    assert command.lint_imports(str(ROOT / "pyproject.toml"), no_cache=True) == 0
