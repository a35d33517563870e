"""The `.tiree` file: a zip of a manifest, a module's text and its arrays.

docs/saved-programs.md specifies it. A file of any version must load for ever.
"""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from tinyiree.errors import Error
from tinyiree.interpreter import initial_values
from tinyiree.ir import Function, Module, Region, Value
from tinyiree.ir.arguments import FIXED, fixed_values
from tinyiree.ir.constants import is_splat, read_only
from tinyiree.ir.dynamic import is_static
from tinyiree.ir.globals import LOAD, STORE, is_global, is_initializer, is_mutable, reads, writes
from tinyiree.ir.open_ops import awaits_translation
from tinyiree.ir.parser import parse_with_resources
from tinyiree.ir.syntax.source import brief
from tinyiree.ir.syntax.spelling import Resource, constant, symbol
from tinyiree.ir.types import BF16, BOOL, BYTE_TYPES, ELEMENT_NAMES, ELEMENT_TYPES, TensorType
from tinyiree.storage.files import replacing

FORMAT, VERSION = "tinyiree", 2
MANIFEST, TEXT = "manifest.json", "module.mlir"
STANDARD_OPS = "stablehlo.", "chlo.", "func.call", LOAD, STORE  # how their names begin
INTERNAL_ATTRIBUTES = {
    "tile",
    "in_pairs",
    "in_quads",
    "prefetched",
}  # what passes note on those ops


@dataclass(frozen=True)
class Archive:
    """A text in which `dense_resource<NAME>` stands for `arrays[NAME]`."""

    text: str
    arrays: dict[str, np.ndarray]
    file: str = TEXT  # its name in messages
    version: int = VERSION  # the oldest that can hold it, so that an older tinyiree still opens it

    def parse(self) -> Module:
        module = parse_with_resources(self.text, self.arrays, file=self.file)
        _require_standard(module)
        for function in module.functions:
            is_value = is_global(function) and function.body.results[0].constant is not None
            has_others = function.attributes != _saved_attributes(function)
            if has_others and not (is_value and len(function.body.operations) == 1):
                message = "a saved program has no initializer, and no attributes but fixed values"
                raise Error(message, function.location)
        return module

    def fingerprint(self) -> str:
        """A text that differs whenever the program does. It does not parse, so no source has it."""
        digest = hashlib.sha256()
        for name, array in self.arrays.items():
            digest.update(repr((name, array.shape, array.dtype.name)).encode())
            digest.update(array.reshape(-1).view(np.uint8).data)
        return f"<{digest.hexdigest()}>{self.text}"


def _saved_attributes(function: Function) -> dict[str, Any]:
    """Only the values that its shapes were made for. Without those it would take any other."""
    names = [f"{FIXED}{position}" for position in fixed_values(function)]
    return {name: function.attributes[name] for name in names}


def _require_standard(module: Module) -> None:
    advice = "a saved program holds only StableHLO as it is before any pass"
    for op in module.walk():
        if not (op.name.startswith(STANDARD_OPS) or awaits_translation(op)):
            raise Error(f"{advice}, and not {op.name}", op.location)
        if internal := INTERNAL_ATTRIBUTES.intersection(op.attributes):
            raise Error(f"{advice}, and not the attribute {min(internal)}", op.location)
    for function in module.functions:
        if reads(function) or writes(function):
            raise Error(f"{advice}, and not globals that have become arguments", function.location)


def pack(module: Module, state: Mapping[str, np.ndarray]) -> Archive:
    """`module`, with `state` as the initial values of its globals. No array is copied."""
    _require_standard(module)
    resources: dict[int, Resource] = {}

    def resource(array: np.ndarray) -> np.ndarray:
        if array.size == 0 or is_splat(array):
            return array  # the text spells it in a few characters
        return resources.setdefault(id(array), Resource.named(f"a{len(resources)}", array))

    def refer(region: Region, copies: dict[Value, Value]) -> Region:
        operations = []
        for op in region.operations:
            copy = replace(
                op,
                operands=tuple(copies.get(value, value) for value in op.operands),
                regions=tuple(refer(inner, copies) for inner in op.regions),
            )
            if op.name == "stablehlo.constant":
                copy = replace(copy, attributes={"value": resource(op["value"])})
            copies.update(zip(op.results, copy.results))
            operations.append(copy)
        results = tuple(copies.get(value, value) for value in region.results)
        return Region(region.arguments, tuple(operations), results)

    values = initial_values(module) | {name: _as_splat(array) for name, array in state.items()}
    declarations, functions = [], []
    for function in module.functions:
        if is_global(function):
            value = resource(values[function.name])
            type = TensorType(value.shape, value.dtype)
            head = f"private{' mutable' * is_mutable(function)} {symbol(function.name)}"
            declarations.append(f"  ml_program.global {head}({constant(value)} : {type}) : {type}")
        elif not is_initializer(function):
            body, attributes = refer(function.body, {}), _saved_attributes(function)
            functions.append(replace(function, body=body, attributes=attributes))
    opening, rest = str(Module(tuple(functions))).split("\n", 1)
    arrays = {each.name: np.asarray(each) for each in resources.values()}
    is_plain = is_static(module) and not any(function.attributes for function in functions)
    return Archive("\n".join([opening, *declarations, rest]), arrays, version=1 if is_plain else 2)


def _as_splat(array: np.ndarray) -> np.ndarray:
    """State is stored in full, even while all its elements still have the same bits."""
    elements = array.reshape(-1)
    bits = elements.view(np.uint8).reshape(array.size, array.itemsize)
    if array.size and (bits == bits[0]).all():
        return np.broadcast_to(elements[:1].reshape(()), array.shape)
    return array


def _stored_type(dtype: np.dtype) -> np.dtype:
    """NumPy's format has no bf16, i4 or ui4, so their bits are stored."""
    is_foreign = dtype == BF16 or dtype in BYTE_TYPES
    return (np.dtype(f"u{dtype.itemsize}") if is_foreign else dtype).newbyteorder("<")


def write(archive: Archive, path: Path) -> None:
    if os.path.exists(path) and not os.path.isfile(path):
        raise Error(f"cannot write {path}: it is not a regular file")
    with replacing(path) as file:
        _write_zip(archive, file)


def _write_zip(archive: Archive, file: IO[bytes]) -> None:
    elements = {name: ELEMENT_NAMES[array.dtype] for name, array in archive.arrays.items()}
    manifest = {"format": FORMAT, "version": archive.version, "arrays": elements}
    # A plain ZipInfo is not compressed and has a fixed date, so equal programs give equal files.
    with zipfile.ZipFile(file, "w") as zipped:
        zipped.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, indent=1) + "\n")
        zipped.writestr(zipfile.ZipInfo(TEXT), archive.text)
        for name, array in archive.arrays.items():
            stored = np.ascontiguousarray(array).view(_stored_type(array.dtype))
            with zipped.open(zipfile.ZipInfo(f"arrays/{name}.npy"), "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, stored, version=(1, 0), allow_pickle=False)


def read(path: Path) -> Archive:
    try:
        file = path.open("rb")
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    try:
        with file, zipfile.ZipFile(file) as zipped:
            return _read_zip(zipped, path, os.fstat(file.fileno()).st_size)
    except Error:
        raise
    except MemoryError:
        raise Error(f"reading {path} needs more memory than there is") from None
    except Exception as error:  # zipfile, json and NumPy each raise many kinds on bad bytes
        reason = brief(error.args[0] if error.args else type(error).__name__)
        raise Error(f"{path} is damaged, or is not a saved program: {reason}") from None


def _read_zip(zipped: zipfile.ZipFile, path: Path, file_size: int) -> Archive:
    # Checked before anything is read, so that a small file cannot ask for much memory.
    def require_plain(entries: list[zipfile.ZipInfo]) -> None:
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries):
            raise Error(f"{path} is compressed, and a saved program is not: zip it with -0")
        if sum(max(entry.file_size, entry.compress_size) for entry in entries) > file_size:
            raise ValueError("its entries claim more bytes than it has")

    require_plain([zipped.getinfo(MANIFEST)])  # a later version may compress the rest
    manifest = json.loads(zipped.read(MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ValueError(f"{MANIFEST} does not name the format {FORMAT}")
    version, elements = manifest.get("version"), manifest.get("arrays")
    if type(version) is int and version > VERSION:
        raise Error(
            f"{path} has version {brief(version)} of the format, and this tinyiree reads up to "
            f"version {VERSION}: upgrade tinyiree"
        )
    if type(version) is not int or version < 1 or not isinstance(elements, dict):
        raise ValueError(f"{MANIFEST} needs a version and the arrays")
    require_plain(zipped.infolist())
    arrays = {name: _read_array(zipped, name, element) for name, element in elements.items()}
    return Archive(zipped.read(TEXT).decode("utf-8"), arrays, f"{path}/{TEXT}", version)


def _read_array(zipped: zipfile.ZipFile, name: str, element: object) -> np.ndarray:
    """`np.load` would allocate whatever the header claims. This only views the bytes there are."""
    entry = f"arrays/{name}.npy"
    if not isinstance(element, str) or element not in ELEMENT_TYPES:
        raise ValueError(f"{entry} has the unknown element type {element}")
    data, dtype = zipped.read(entry), ELEMENT_TYPES[element]
    stream = io.BytesIO(data)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError(f"{entry} is not in version 1.0 of NumPy's format")
    shape, is_column_major, stored = np.lib.format.read_array_header_1_0(stream)
    if is_column_major or stored != _stored_type(dtype):
        raise ValueError(f"{entry} does not hold {element} in row-major order")
    if TensorType(shape, dtype).nbytes != len(data) - stream.tell():
        raise ValueError(f"the size of {entry} does not match its shape")
    array = np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape)
    return read_only(array.view(np.uint8) != 0 if dtype == BOOL else array)
