"""What a program is compiled from, and how that is kept in case the program is saved.

The source's file may change, and its weights are too large to hold in memory beside the packed
ones. So a large source goes into a temporary file, which has no name and goes with the program.
"""

import mmap
import pickle
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from tinyiree.errors import Error
from tinyiree.ir import Module
from tinyiree.ir.constants import stored
from tinyiree.ir.model_files import ModelFile, read_model
from tinyiree.ir.parser import parse, read_text
from tinyiree.storage.archive import Archive, pack

MOST_BYTES_IN_MEMORY = 4 * 2**20


@dataclass(frozen=True)
class Original:
    content: str | Module | Archive | ModelFile
    file: str = "<string>"  # its name in messages

    def parse(self) -> Module:
        if isinstance(self.content, Archive | ModelFile):
            return self.content.parse()
        return parse(self.content, file=self.file)

    def fingerprint(self) -> str:
        """A text that differs whenever the program does. It is empty for a `Module`."""
        if isinstance(self.content, Archive | ModelFile):
            return self.content.fingerprint()
        return self.content if isinstance(self.content, str) else ""

    def kept(self) -> Callable[[], Module]:
        """A function that parses it later, and holds little memory until then."""
        content = self.content
        if _size(content) > MOST_BYTES_IN_MEMORY:
            # That it cannot be saved, or that there is no room, is no reason not to run it.
            with suppress(Error, OSError):
                content = pack(content, {}) if isinstance(content, Module) else content
                return _on_disk(Original(content, self.file))
        return self.parse


def read(source: str | Path | Module | Archive) -> Original:
    if model := read_model(source):
        return Original(model, model.file)
    if isinstance(source, PathLike):
        return Original(read_text(Path(source)), str(source))
    return Original(source, source.file) if isinstance(source, Archive) else Original(source)


def _size(content: str | Module | Archive | ModelFile) -> int:
    if isinstance(content, ModelFile):
        return len(content.data)
    if isinstance(content, Archive):
        return sum(array.nbytes for array in content.arrays.values())
    if isinstance(content, Module):
        constants = (op["value"] for op in content.walk() if op.name == "stablehlo.constant")
        return sum(stored(array).nbytes for array in constants)
    return len(content)


def _on_disk(original: Original) -> Callable[[], Module]:
    # Only this process can reach the file, and a pickle is written without a copy in memory.
    spool = tempfile.TemporaryFile()  # noqa: SIM115

    def parse_from_disk() -> Module:
        # A map has a position of its own. The file's is shared by threads and forked children.
        with mmap.mmap(spool.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            return pickle.load(mapped).parse()

    weakref.finalize(parse_from_disk, spool.close)
    pickle.dump(original, spool, pickle.HIGHEST_PROTOCOL)
    spool.flush()
    return parse_from_disk
