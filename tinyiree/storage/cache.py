"""The cache folder. Nothing depends on it: an entry that is missing or damaged is made again."""

import hashlib
import os
import sys
import uuid
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import platformdirs

from tinyiree.target import host


def folder() -> Path:
    return Path(os.environ.get("TINYIREE_CACHE_DIR") or platformdirs.user_cache_dir("tinyiree"))


@cache
def fingerprint(*packages: str) -> bytes:
    """Changes with the CPU, Python and Numba, and with the source of these folders of tinyiree."""
    digest = hashlib.sha256(
        repr((host(), sys.version, version("numba"), version("llvmlite"))).encode()
    )
    for package in packages:
        for path in sorted((Path(__file__).parents[1] / package).rglob("*")):
            if path.suffix in (".py", ".lark"):
                digest.update(path.read_bytes())
    return digest.digest()


def key(source: str, *packages: str) -> str:
    """A name for what `packages` make of `source`."""
    return hashlib.sha256(fingerprint("backends/cpu", *packages) + source.encode()).hexdigest()[:24]


def write(name: str, data: bytes) -> None:
    """Renames a finished file into place, so that another process never sees half of one."""
    path = folder() / name
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def put(name: str, data: bytes) -> None:
    write(name, hashlib.sha256(data).digest() + data)


def get(name: str) -> bytes | None:
    with suppress(OSError):
        entry = (folder() / name).read_bytes()
        checksum, data = entry[:32], entry[32:]
        if hashlib.sha256(data).digest() == checksum:
            return data
    return None
