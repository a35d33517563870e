"""Tests that take the fixture `gpu` need wgpu and an adapter."""

import pytest

import tinyiree


@pytest.fixture(scope="session")
def gpu():
    try:
        tinyiree.compile("func.func @main() { return }", device="webgpu")
    except tinyiree.Error as error:
        pytest.skip(error.message)
