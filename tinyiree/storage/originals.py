"""Keeps what a program was compiled from, in case it is saved.

The source's file may change, and its weights are too large to hold in memory beside the packed
ones. So a large source goes into a temporary file, which has no name and goes with the program.
"""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable

from tinyiree.errors import Error
from tinyiree.ir import Module
from tinyiree.ir.constants import stored
from tinyiree.ir.parser import parse
from tinyiree.storage import archive
from tinyiree.storage.archive import Archive

MOST_BYTES_IN_MEMORY = 4 * 2**20

Source = str | Module | Archive
Original = Callable[[], Module]


def to_module(source: Source, file: str) -> Module:
    return source.parse() if isinstance(source, Archive) else parse(source, file=file)


def keep(source: Source, file: str) -> Original:
    if _size(source) > MOST_BYTES_IN_MEMORY:
        try:
            return _on_disk(
                archive.pack(source, {}) if isinstance(source, Module) else source, file
            )
        except (Error, OSError):
            pass  # it cannot be saved, or there is no room: neither is a reason not to run it
    return lambda: to_module(source, file)


def _size(source: Source) -> int:
    if isinstance(source, Archive):
        return sum(array.nbytes for array in source.arrays.values())
    if isinstance(source, Module):
        constants = (op["value"] for op in source.walk() if op.name == "stablehlo.constant")
        return sum(stored(array).nbytes for array in constants)
    return len(source)


def _on_disk(source: str | Archive, file: str) -> Original:
    # Only this process can reach the file, and a pickle is written without a copy in memory.
    spool, lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115

    def original() -> Module:
        with lock:
            spool.seek(0)
            return to_module(pickle.load(spool), file)

    weakref.finalize(original, spool.close)
    pickle.dump(source, spool, pickle.HIGHEST_PROTOCOL)
    spool.flush()
    return original
