"""Tests that take the fixture `gpu` need wgpu and an adapter. In CI, they are never skipped."""

import os

import pytest

import tinyiree


@pytest.fixture(scope="session")
def gpu():
    try:
        tinyiree.compile("func.func @main() { return }", device="webgpu")
    except tinyiree.Error as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(error.message)
