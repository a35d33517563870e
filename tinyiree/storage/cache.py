"""The cache folder. Nothing depends on it: an entry that is missing or damaged is made again."""

import hashlib
import os
import uuid
from contextlib import suppress
from pathlib import Path

import platformdirs


def folder() -> Path:
    return Path(os.environ.get("TINYIREE_CACHE_DIR") or platformdirs.user_cache_dir("tinyiree"))


def fingerprint(source_folder: Path) -> bytes:
    """Changes with the source in one of tinyiree's folders."""
    paths = sorted([*source_folder.rglob("*.py"), *source_folder.rglob("*.lark")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


def key(text: str, *circumstances: object) -> str:
    """A name for what is made of `text`, under circumstances that their `repr` describes."""
    digest = hashlib.sha256(repr(circumstances).encode())
    digest.update(text.encode(errors="surrogatepass"))
    return digest.hexdigest()[:24]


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
