"""TFLite files to StableHLO.

`reading.py` turns the file into plain records, each builtin op has a short rule in `ops/`, and
`translating.py` applies the rules. The module has no quantized types. It spells out the integer
arithmetic of LiteRT's reference kernels, so it gives the same bits as they do.
"""

from os import PathLike
from typing import Any

from tinyiree.frontends.extras import require
from tinyiree.ir import Module
from tinyiree.ir.arguments import convert_path
from tinyiree.ir.model_files import read_bytes
from tinyiree.ir.signatures import Model
from tinyiree.system.interrupts import uninterrupted


def from_tflite(path: str | PathLike[str], *args: Any) -> Module:
    """The module of a `.tflite` file. `args` fix the shapes that the file leaves open.

    @main takes and returns the model's tensors in the file's order, and quantized ones as their
    stored integers. Variable tensors become state.
    """
    file = convert_path(path)
    return read(read_bytes(file), str(file)).specialize(args)


def read(data: bytes, file: str) -> Model:
    require("tflite", "tflite")
    with uninterrupted():
        from tinyiree.frontends.tflite.reading import read_model
        from tinyiree.frontends.tflite.translating import prepare

    return prepare(read_model(data, file))
