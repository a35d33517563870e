"""Keeps what the default pipeline made of a source, so that the next compile skips the passes.

A student's edit must always run. So the key holds tinyiree's own source, and nothing is kept or
found once that source has changed under a running process, or for a back end from outside it.

Each signature has an entry of its own. Weights are stored apart, under their digests, so that
those entries are small. The cache holds machine code already, so a pickle asks for no more trust.
"""

import io
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from tinyiree.ir.arguments import fixed_values, select_function
from tinyiree.ir.constants import digest
from tinyiree.ir.signatures import Arguments, Call
from tinyiree.storage import cache
from tinyiree.storage.originals import Original, hashes
from tinyiree.target import Target

SHORTEST_TEXT = 10_000  # characters; the passes are done with a shorter one in a moment
SMALLEST_WEIGHTS = 2**14  # bytes; a smaller array stays in the entry
MOST_BYTES = 2**30  # for all entries and weights; the oldest go first


def _own_source() -> bytes:
    return cache.fingerprint(Path(__file__).parents[1])


_IMPORTED_SOURCE = _own_source()


def entry_name(original: Original, target: Target, backend: object) -> str | None:
    """None if the work must not be kept."""
    text, printer = original.fingerprint(), type(backend)
    is_quick = len(text) < SHORTEST_TEXT and not original.place
    if is_quick or not printer.__module__.startswith("tinyiree."):
        return None
    tools = _IMPORTED_SOURCE, sys.version, printer
    return cache.key(text, original.file, original.place, target, tools)


def recall_or_make(
    name: str | None, original: Original, call: Call | None, make: Callable[[], Any]
) -> Any:
    """The translation for `call`, or without one, that of the source's static part."""
    if not name or _own_source() != _IMPORTED_SOURCE:
        return make()
    if call:
        name = cache.key(name, call.function, list(map(str, Arguments.of(call.arguments).types)))
    while translation := _recall(name, original):
        if not call or not (values := _other_values(translation, call)):
            return translation
        name = cache.key(name, values)  # the shapes were right, but a fixed value was not
    translation = make()
    if translation.constant_bytes <= MOST_BYTES // 2:
        _keep(name, (original.other_files, translation))
    return translation


def _other_values(translation: Any, call: Call) -> dict[int, bytes]:
    """The call's arguments that differ from the values that the translation was made for."""
    fixed = fixed_values(select_function(translation.interface.signatures, call.function))
    given = {position: call.arguments[position].tobytes() for position in fixed}
    return {n: value for n, value in given.items() if value != fixed[n].tobytes()}


def _recall(name: str, original: Original) -> Any:
    if not (data := cache.get(f"programs/{name}.pickle")):
        return None
    try:
        other_files, translation = _Unpickler(io.BytesIO(data)).load()
    except FileNotFoundError:
        return None
    known = original.other_files
    if other_files != (hashes(other_files) if known is None else known):
        return None
    original.other_files = other_files
    return translation


def _keep(name: str, entry: Any) -> None:
    _Pickler(data := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(entry)
    cache.put(f"programs/{name}.pickle", data.getvalue())
    with suppress(OSError):
        paths = [*cache.folder().glob("programs/*.pickle"), *cache.folder().glob("weights/*.bin")]
        room = MOST_BYTES
        for status, path in sorted(((p.stat(), p) for p in paths), key=lambda e: -e[0].st_mtime):
            if (room := room - status.st_size) < 0:
                path.unlink()


class _Pickler(pickle.Pickler):
    dispatch_table = {MappingProxyType: lambda attributes: (dict, (dict(attributes),))}  # noqa: RUF012

    def persistent_id(self, thing: Any) -> Any:
        if type(thing) is not np.ndarray or thing.nbytes < SMALLEST_WEIGHTS:
            return None
        array = np.asarray(thing, order="C")
        name = f"weights/{digest(array)}.bin"
        try:
            os.utime(cache.folder() / name)  # it is there, and now it is new again
        except OSError:
            cache.put(name, array.tobytes())
        return name, array.shape, array.dtype


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, reference: Any) -> np.ndarray:
        name, shape, dtype = reference
        if not (data := cache.get(name)):
            with suppress(OSError):
                (cache.folder() / name).unlink()  # it is damaged, and must be written again
            raise FileNotFoundError(name)
        return np.frombuffer(data, dtype).reshape(shape)
