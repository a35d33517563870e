import pytest

pytest.importorskip("ziglang")
