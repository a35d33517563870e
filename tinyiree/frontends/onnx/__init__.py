"""ONNX files to StableHLO.

`reading.py` turns the file into plain records, once. For each signature, `translating.py` walks
their nodes. An op has a short rule in `ops/`, or else the standard defines it as a function of
other ops, and `standard.py` fetches that definition.
"""

from os import PathLike
from typing import Any

from tinyiree.frontends.extras import require
from tinyiree.ir import Module
from tinyiree.ir.arguments import convert_path
from tinyiree.ir.model_files import read_bytes
from tinyiree.ir.signatures import Model
from tinyiree.system.interrupts import uninterrupted


def from_onnx(path_or_proto: "str | PathLike[str] | Any", *args: Any) -> Module:
    """The module of an `.onnx` file, or of an `onnx.ModelProto`.

    `args` fix the dimensions that the model leaves open, and the values that a shape depends on.
    @main takes and returns the graph's tensors in their order. An initializer is no argument.
    """
    if hasattr(path_or_proto, "SerializeToString"):
        return read(path_or_proto, None).specialize(args)
    file = convert_path(path_or_proto)
    return read(read_bytes(file), str(file)).specialize(args)


def read(data: "bytes | Any", file: str | None) -> Model:
    require("onnx", "onnx")
    with uninterrupted():
        from tinyiree.frontends.onnx.reading import read_model
        from tinyiree.frontends.onnx.translating import prepare

    return prepare(read_model(data, file))
