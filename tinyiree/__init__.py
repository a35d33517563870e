"""A readable machine-learning compiler and runtime for StableHLO."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tinyiree.compiler import compile, load
from tinyiree.errors import Error, UnsupportedError
from tinyiree.interpreter import interpret
from tinyiree.ir.dynamic import specialize
from tinyiree.ir.parser import parse
from tinyiree.passes.pipeline import default_pipeline
from tinyiree.system.interrupts import uninterrupted

if TYPE_CHECKING:
    from tinyiree.explore.blaming import blame
    from tinyiree.explore.shrinking import shrink
    from tinyiree.explore.tracing import trace
    from tinyiree.exporting import export
    from tinyiree.frontends.jax import from_jax, jit
    from tinyiree.frontends.onnx import from_onnx
    from tinyiree.frontends.tflite import from_tflite
    from tinyiree.frontends.torch import from_torch
    from tinyiree.passes.gradients import grad

__all__ = [
    "Error",
    "UnsupportedError",
    "blame",
    "compile",
    "default_pipeline",
    "export",
    "from_jax",
    "from_onnx",
    "from_tflite",
    "from_torch",
    "grad",
    "interpret",
    "jit",
    "load",
    "parse",
    "shrink",
    "specialize",
    "trace",
]

# These are imported on first use, so that a plain compile does not wait for them.
_HOMES = {
    "blame": "explore.blaming",
    "shrink": "explore.shrinking",
    "trace": "explore.tracing",
    "export": "exporting",
    "grad": "passes.gradients",
    "from_jax": "frontends.jax",
    "jit": "frontends.jax",
    "from_onnx": "frontends.onnx",
    "from_tflite": "frontends.tflite",
    "from_torch": "frontends.torch",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tinyiree' has no attribute {name!r}")
    with uninterrupted():
        return getattr(import_module(f"tinyiree.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: Any) -> None:
    """Adds `%%mlir` and the rich displays. Importing tinyiree in a notebook does this."""
    import_module("tinyiree.explore.notebook").register(shell)


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
