"""The one table of the file formats that a front end imports. Any other file is StableHLO text."""

import hashlib
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from tinyiree.errors import Error
from tinyiree.ir.core import Module
from tinyiree.ir.signatures import Model
from tinyiree.system.interrupts import uninterrupted

# For each suffix, where to find `function(data, file) -> Model` when it is first needed.
IMPORTERS = {
    ".onnx": "tinyiree.frontends.onnx:read",
    ".tflite": "tinyiree.frontends.tflite:read",
}
# Serialized StableHLO has no suffix of its own, so it is known by its contents. It is only another
# spelling of the text, which this `function(source, file) -> str` gives.
DECODER = "tinyiree.frontends.jax.serialized:to_text"
BYTECODE_MAGIC = b"ML\xefR"


@dataclass(frozen=True)
class ModelFile:
    """A file that has been read, and not yet imported."""

    data: bytes
    file: str

    def parse(self) -> Module:
        return self.read().specialize()

    def read(self) -> Model:
        with uninterrupted():
            importer = resolve_name(IMPORTERS[Path(self.file).suffix.lower()])
        return importer(self.data, self.file)

    def fingerprint(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


def is_model(file: str | PathLike[str]) -> bool:
    return Path(file).suffix.lower() in IMPORTERS


def decoded(source: Any, file: str = "<string>") -> Any:
    """The text of MLIR bytecode or of a `jax.export` artifact. Any other source stays as it is."""
    has_bytecode = isinstance(source, bytes | bytearray) and BYTECODE_MAGIC in source
    if not (has_bytecode or hasattr(source, "mlir_module_serialized")):
        return source
    with uninterrupted():
        decoder = resolve_name(DECODER)
    return decoder(source, file)


def outline(module: Module) -> str:
    """An imported model has no text, so this stands in for it: one line for each node."""
    lines = {op.location.line: op.location.source_line for op in module.walk() if op.location}
    return "\n".join(lines.get(number + 1, "") for number in range(max(lines, default=0)))


def read_model(source: object) -> ModelFile | None:
    """None unless `source` is a path with one of the suffixes."""
    if not isinstance(source, PathLike) or not is_model(source):
        return None
    return ModelFile(read_bytes(Path(source)), str(source))


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
