import pytest

import tinyiree


@pytest.fixture
def compiles(monkeypatch):
    """The keyword arguments of each compile."""
    seen = []

    def counted(text, **options):
        seen.append(options)
        return tinyiree.compile(text, **options)

    monkeypatch.setattr("tinyiree.frontends.jax.calling.compile", counted)
    return seen
