"""Keeps what the default pipeline made of a source, so that the next compile skips the passes.

A student's edit must always run. So the key holds tinyiree's own source, and nothing is kept or
found once that source has changed under a running process, or for a back end from outside it.
"""

import io
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any

from tinyiree.ir.model_files import ModelFile
from tinyiree.storage import cache
from tinyiree.storage.originals import Original
from tinyiree.target import Target

SHORTEST_TEXT = 10_000  # characters; the passes are done with a shorter one in a moment
MOST_BYTES = 2**30  # for all entries, which hold weights; the oldest go first


def _own_source() -> bytes:
    return cache.fingerprint(Path(__file__).parents[1])


_IMPORTED_SOURCE = _own_source()


def entry_name(original: Original, target: Target, backend: object) -> str | None:
    """None if the work must not be kept."""
    text, printer = original.fingerprint(), type(backend)
    is_quick = len(text) < SHORTEST_TEXT and not isinstance(original.content, ModelFile)
    if is_quick or not printer.__module__.startswith("tinyiree."):
        return None
    if _own_source() != _IMPORTED_SOURCE:
        return None
    tools = _IMPORTED_SOURCE, sys.version, printer
    return f"programs/{cache.key(text, original.file, target, tools)}.pickle"


def recall_or_make(name: str | None, make: Callable[[], Any]) -> Any:
    """The cache holds machine code already, so a pickle there asks for no more trust."""
    if name and (data := cache.get(name)):
        return pickle.loads(data)
    translation = make()
    if name and translation.constant_bytes <= MOST_BYTES // 2:
        _keep(name, translation)
    return translation


def _keep(name: str, translation: Any) -> None:
    data = io.BytesIO()
    pickler = pickle.Pickler(data, pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {MappingProxyType: lambda attributes: (dict, (dict(attributes),))}
    pickler.dump(translation)
    cache.put(name, data.getvalue())
    with suppress(OSError):
        entries = [(path.stat(), path) for path in cache.folder().glob("programs/*.pickle")]
        room = MOST_BYTES
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            if (room := room - status.st_size) < 0:
                path.unlink()
