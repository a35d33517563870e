"""What a program is compiled from, and how that is kept for saving it, or for a new signature.

The source's file may change, and its weights are too large to hold in memory beside the packed
ones. So a large source goes into a temporary file, which has no name and goes with the program.
Only a source with open shapes stays parsed, since each new signature starts from there.
"""

import hashlib
import mmap
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from tinyiree.errors import Error
from tinyiree.ir import Module
from tinyiree.ir.constants import stored
from tinyiree.ir.model_files import ModelFile, decoded, read_model
from tinyiree.ir.parser import parse, read_text
from tinyiree.ir.signatures import Model
from tinyiree.ir.sources import Source, is_open
from tinyiree.storage.archive import Archive, pack
from tinyiree.system.forks import Guard

MOST_BYTES_IN_MEMORY = 4 * 2**20

Content = str | Module | Archive | ModelFile


class Original:
    def __init__(self, content: Content, file: str = "<string>") -> None:
        self.file = file  # its name in messages
        # Where a model is, since it may have weights beside it. Other sources have no place.
        self.place = Path(file).absolute() if isinstance(content, ModelFile) else None
        # The hash of each file in which a model has weights, once it is known which those are.
        self.other_files: dict[Path, str] | None = None
        self._content: Callable[[], Content] = lambda: content
        self._parsed: Source | None = None
        self._is_used_again = False
        self._guard = Guard()

    def parse(self) -> Source:
        with self._guard.lock:
            parsed = self._parse() if self._parsed is None else self._parsed
            if self._is_used_again or is_open(parsed):
                self._parsed = parsed
            return parsed

    def _parse(self) -> Source:
        content = self._content()
        if isinstance(content, ModelFile):
            if Path(self.file).absolute() != self.place:  # the working folder has changed since
                content = replace(content, file=str(self.place))
            parsed: Source = content.read()
        elif isinstance(content, Archive):
            parsed = content.parse()
        else:
            parsed = parse(content, file=self.file)
        found = hashes(parsed.other_files if isinstance(parsed, Model) else ())
        if self.other_files not in (None, found):
            raise Error(f"the weights of {self.file} have changed since it was compiled")
        self.other_files = found
        return parsed

    def fingerprint(self) -> str:
        """A text that differs whenever the program does. It is empty for a `Module`."""
        content = self._content()
        if isinstance(content, Archive | ModelFile):
            return content.fingerprint()
        return content if isinstance(content, str) else ""

    def put_away(self, has_open_functions: bool) -> None:
        """From now on it holds little memory, or else the parsed source and nothing more."""
        self._is_used_again = has_open_functions
        if has_open_functions and self._parsed is not None:
            self._content = lambda: ""
            return
        content, self._parsed = self._content(), None
        if _size(content) > MOST_BYTES_IN_MEMORY:
            # That it cannot be saved, or that there is no room, is no reason not to run it.
            with suppress(Error, OSError):
                self._content = _on_disk(
                    pack(content, {}) if isinstance(content, Module) else content
                )


def read(source: str | Path | Module | Archive) -> Original:
    if model := read_model(source):
        return Original(model, model.file)
    if isinstance(source, PathLike):
        return Original(read_text(Path(source)), str(source))
    if isinstance(source, Archive):
        return Original(source, source.file)
    return Original(decoded(source))


def hashes(files: Iterable[Path]) -> dict[Path, str]:
    """A file that cannot be read has an empty hash."""
    found = dict.fromkeys((path.absolute() for path in files), "")
    for path in found:
        with suppress(OSError), path.open("rb") as file:
            found[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def _size(content: Content) -> int:
    if isinstance(content, ModelFile):
        return len(content.data)
    if isinstance(content, Archive):
        return sum(array.nbytes for array in content.arrays.values())
    if isinstance(content, Module):
        constants = (op["value"] for op in content.walk() if op.name == "stablehlo.constant")
        return sum(stored(array).nbytes for array in constants)
    return len(content)


def _on_disk(content: Content) -> Callable[[], Content]:
    # Only this process can reach the file, and a pickle is written without a copy in memory.
    spool = tempfile.TemporaryFile()  # noqa: SIM115

    def read_from_disk() -> Content:
        # A map has a position of its own. The file's is shared by threads and forked children.
        with mmap.mmap(spool.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            return pickle.load(mapped)

    weakref.finalize(read_from_disk, spool.close)
    pickle.dump(content, spool, pickle.HIGHEST_PROTOCOL)
    spool.flush()
    return read_from_disk
