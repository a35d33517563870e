"""Calls an exported function from Python, through its runner. This is for checking it."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tinyiree.errors import Error


def call(
    command: Sequence[str],
    function: str,
    arguments: Sequence[np.ndarray],
    like: Sequence[np.ndarray],
) -> list[np.ndarray]:
    """`command` is a `Platform`'s. The results have the shapes and types of `like`."""
    with tempfile.TemporaryDirectory(prefix="tinyiree-") as folder:
        inputs = [Path(folder, f"in{n}") for n in range(len(arguments))]
        outputs = [Path(folder, f"out{n}") for n in range(len(like))]
        for file, array in zip(inputs, arguments):
            file.write_bytes(array.tobytes())
        done = subprocess.run(
            [*command, f"--function={function}", *inputs, *outputs],
            capture_output=True,
            errors="replace",
        )
        if done.returncode:
            error = Error(f"the exported @{function} ended with status {done.returncode}")
            error.note = done.stderr.strip().removeprefix("error: ")
            raise error
        return [np.fromfile(file, x.dtype).reshape(x.shape) for file, x in zip(outputs, like)]
