"""Small programs that strain the runtime, and a way to run a script in a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
PATIENCE = 120  # seconds; only a hang takes this long

# Large enough for workers to share each task, and with a buffer in the arena between the two.
LAYER = """
func.func @main(%x: T) -> T {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (T, T) -> T
  %1 = stablehlo.dot_general %0, %x, contracting_dims = [1] x [0] : (T, T) -> T
  return %1 : T
}
""".replace("T", "tensor<128x128xf32>")

DOUBLE = """
func.func @main(%x: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %0 = stablehlo.add %x, %x : tensor<4x6xf32>
  return %0 : tensor<4x6xf32>
}
"""


def matrix(seed=0):
    """Small whole numbers, whose products are exact in any order."""
    return np.random.default_rng(seed).integers(-3, 4, (128, 128)).astype(np.float32)


def layer(x):
    return x @ x @ x


def start(script, *arguments, folder=None, first="", **environment):
    """Starts Python on a script file, or on the text of one, with this file's names in scope."""
    prelude = first + "import os, sys, time, tinyiree\nfrom tests.runtime.support import *\n"
    source = [script] if isinstance(script, Path) else ["-c", prelude + textwrap.dedent(script)]
    return subprocess.Popen(
        [sys.executable, *source, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT)} | {k: str(v) for k, v in environment.items()},
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """What the process prints. It must succeed."""
    with process:
        try:
            output, errors = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    assert process.returncode == 0, errors
    return output


def run_script(script, *arguments, **options):
    return finish(start(script, *arguments, **options))
