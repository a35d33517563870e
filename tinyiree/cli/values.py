"""The values of `--input` and `--expected_output`, and the files of `--output`.

In front of a file's name, `@` means its start and `+` means where the last flag stopped.
"""

import io
import os
import reprlib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tinyiree.cli.notation import format_type, parse_elements, parse_type, starts_with_number
from tinyiree.errors import Error
from tinyiree.ir.syntax.source import brief
from tinyiree.ir.types import BF16, BYTE_TYPES, ELEMENT_NAMES, TensorType
from tinyiree.storage.files import append_file, write_file

NPY_MAGIC, ZIP_MAGIC = np.lib.format.MAGIC_PREFIX, b"PK\x03\x04"


def read_values(flag: str, spellings: Sequence[str]) -> list[np.ndarray]:
    files, arrays = dict[str, _File](), list[np.ndarray]()
    for spelling in spellings:
        try:
            arrays += _read(spelling.strip(), files)
        except Error as error:
            shown = spelling if len(spelling) < 200 else reprlib.repr(spelling)
            raise Error(f"{flag}={shown}: {error.message}") from None
    for name, file in files.items():
        file.check_rest(f"{flag}: {name}")
    return arrays


def _read(spelling: str, files: dict[str, "_File"]) -> Iterator[np.ndarray]:
    if spelling.startswith(("@", "+", "*")):
        file = _open(spelling, files)
        yield file.read_npy()
        while spelling.startswith("*") and file.peek(1):
            yield file.read_npy()
        return
    if spelling.endswith(".npy") and "=" not in spelling:
        raise Error(f"to read a file, write @{spelling}")
    type_text, equals, contents = spelling.partition("=")
    type = parse_type(type_text)
    if not (equals or type.shape):
        raise Error(f"a scalar needs a value, as in {spelling}=1")
    goes_on = contents[:1] == "+" and (contents[1:] in files or not starts_with_number(contents))
    if contents.startswith("@") or goes_on:
        yield _open(contents, files).read_typed(type)
    else:
        yield parse_elements(contents, type)


def _open(spelling: str, files: dict[str, "_File"]) -> "_File":
    if not (name := spelling[1:]):
        raise Error(f"the name of a file must follow {spelling}")
    if name not in files:
        try:
            files[name] = _File(io.BytesIO(Path(os.path.expanduser(name)).read_bytes()))
        except (OSError, ValueError) as error:
            raise Error(f"cannot read {name}: {getattr(error, 'strerror', error)}") from None
        if name.lower().endswith(".npz") and files[name].peek(4) == ZIP_MAGIC:
            raise Error("a .npz file is a zip of .npy files: unzip it, and give one flag for each")
    if spelling.startswith("@"):
        files[name].stream.seek(0)
    return files[name]


@dataclass
class _File:
    stream: io.BytesIO
    used: int = 0  # the furthest that any flag has read
    is_raw: bool = False

    def peek(self, count: int) -> bytes:
        return self.stream.getvalue()[self.stream.tell() : self.stream.tell() + count]

    def is_at_npy(self) -> bool:
        return self.peek(len(NPY_MAGIC)) == NPY_MAGIC

    def read_typed(self, type: TensorType) -> np.ndarray:
        if self.is_at_npy():
            array = self.read_npy()
            if TensorType(array.shape, array.dtype) != type:
                raise Error(f"the file holds {format_type(array)}")
            return array
        data = self.stream.read(type.nbytes)
        if len(data) < type.nbytes:
            raise Error(f"this needs {type.nbytes} bytes, but the file has only {len(data)}")
        self.used, self.is_raw = max(self.used, self.stream.tell()), True
        return _normalized(np.frombuffer(data, type.dtype).reshape(type.shape))

    def read_npy(self) -> np.ndarray:
        if not self.peek(1):
            raise Error("there is no array left in the file")
        if self.stream.tell() and not self.is_at_npy():
            raise Error(f"the file has bytes left over at {self.stream.tell()}, which are no array")
        if not self.is_at_npy():
            advice = "write it with numpy.save, or give raw bytes a type, as in 2x3xf32=@x.bin"
            raise Error(f"this is not a .npy file: {advice}")
        try:
            array = np.lib.format.read_array(self.stream, allow_pickle=False)
        except Exception as error:  # the header is Python text, which fails in many ways
            reason = brief(error.args[0] if isinstance(error, ValueError) else "a damaged header")
            raise Error(f"NumPy cannot read the file: {reason}") from None
        self.used = max(self.used, self.stream.tell())
        if array.dtype == "V2":  # the format has no name for bf16
            return array.view(BF16)
        if array.dtype.newbyteorder("=") not in ELEMENT_NAMES:
            raise Error(f"the file holds {array.dtype}, which is not an element type")
        return _normalized(array)

    def check_rest(self, name: str) -> None:
        """A wrong size is the only sign of a wrong type for raw bytes, or of a wrong header."""
        extra = self.stream.seek(0, io.SEEK_END) - self.stream.seek(self.used)
        if extra and not self.is_raw and self.is_at_npy():
            warnings.warn(f"{name} holds more arrays than were read", stacklevel=1)
        elif extra:
            whose = "its shape and type need" if self.is_raw else "its header declares"
            raise Error(f"{name} has {extra} bytes more than {whose}")


def _normalized(array: np.ndarray) -> np.ndarray:
    """Kernels count on this machine's byte order, and on a true being 1."""
    if array.dtype == bool:
        return array.view(np.uint8).astype(bool)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def write_values(outputs: Iterable[tuple[str, np.ndarray]]) -> None:
    """NumPy's format if a name ends in .npy, and otherwise the bare bytes.

    All that goes to one file is written in one step.
    """
    pending: dict[str, tuple[Path, bool, io.BytesIO]] = {}
    for spelling, array in outputs:
        path, appends = Path(os.path.expanduser(spelling[1:])), spelling.startswith("+")
        key = os.path.realpath(path)
        is_pipe = os.path.exists(path) and not os.path.isfile(path)  # which `@` cannot rewind
        if key not in pending or not (appends or is_pipe):
            pending[key] = path, appends, io.BytesIO()
        if path.suffix.lower() == ".npy":
            wide = BYTE_TYPES.get(array.dtype, array.dtype)  # the format has no i4 or ui4
            np.save(pending[key][2], array.astype(wide, copy=False))
        else:
            pending[key][2].write(array.tobytes())
    for path, appends, data in pending.values():
        (append_file if appends else write_file)(path, data.getvalue())
