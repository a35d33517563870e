"""How every output file is written: whole or not at all, and with the permissions it had."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import IO

from tinyiree.errors import Error


def write_file(path: str | PathLike[str], data: str | bytes) -> None:
    """Text is written as UTF-8."""
    with replacing(path) as file:
        file.write(data.encode(errors="replace") if isinstance(data, str) else data)


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file, which takes the place of `path` unless the block raises."""
    place = Path(path)
    with (
        _reporting(path),
        place.open("wb") if _cannot_be_renamed_over(place) else _renamed_over(place) as file,
    ):
        yield file


def append_file(path: Path, data: bytes) -> None:
    """After a failure, the file is cut back to what it held."""
    if not os.path.exists(path):
        return write_file(path, data)
    with _reporting(path):
        size = path.stat().st_size
        try:
            with path.open("ab") as file:
                file.write(data)
        except BaseException:
            with suppress(OSError):  # a pipe cannot be cut
                os.truncate(path, size)
            raise


@contextmanager
def _reporting(path: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise Error(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from None


def _cannot_be_renamed_over(path: Path) -> bool:
    """True of a pipe or a device, and of a file that may be written in a folder that may not."""
    if not os.path.exists(path):
        return False
    if not (path.is_file() and os.access(path.resolve().parent, os.W_OK)):
        return True
    # /dev/stdout can lead to a plain file, but whoever opened that would not see a new one.
    while path.is_symlink() and not _is_descriptor(path):
        path = path.parent / path.readlink()
    return _is_descriptor(path)


def _is_descriptor(path: Path) -> bool:
    return path.parent.resolve() == Path("/dev/fd").resolve()


@contextmanager
def _renamed_over(path: Path) -> Iterator[IO[bytes]]:
    target = Path(os.path.realpath(path))  # a symbolic link stays one
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    exists = os.path.lexists(target)
    if exists:
        os.close(os.open(target, os.O_WRONLY))  # a rename would ignore that it is read-only
    try:
        partial.touch(0o600 if exists else 0o666, exist_ok=False)
        with partial.open("wb") as file:
            if exists:
                _copy_permissions(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        try:
            partial.replace(target)
        except OSError as error:
            # A file that is mounted into a container, or another user's in /tmp, keeps its place.
            if error.errno not in (errno.EBUSY, errno.EPERM):
                raise
            shutil.copyfile(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    """As far as this user may, and the file system can."""
    if hasattr(os, "chown"):
        for owner, group in (-1, old.stat().st_gid), (old.stat().st_uid, -1):
            with suppress(OSError):
                os.chown(new, owner, group)
    with suppress(OSError):
        shutil.copystat(old, new)  # the mode and any access control list, but the old times too
        os.utime(new)
