"""Puts several files into a folder: all of them, or none."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tinyiree.errors import Error
from tinyiree.system.interrupts import uninterrupted


def install(source: Path, folder: Path) -> None:
    """Moves the files of `source` into `folder`, in place of their namesakes. Others stay."""
    names = sorted(file.name for file in source.iterdir())
    try:
        with ExitStack() as undo:
            for missing in reversed([folder, *folder.parents]):
                if not missing.is_dir():
                    missing.mkdir()
                    undo.callback(missing.rmdir)
            # On the folder's own disk, where a rename is quick and cannot run out of room.
            with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as nearby:
                new, old = Path(shutil.move(source, Path(nearby, "new"))), Path(nearby, "old")
                old.mkdir()
                with uninterrupted():
                    _exchange(names, new, folder, old)
                    undo.pop_all()
    except (OSError, ValueError) as error:
        reason = "it is not a folder" if isinstance(error, FileExistsError) else error
        raise Error(f"cannot write {folder}: {getattr(reason, 'strerror', reason)}") from None


def _exchange(names: list[str], new: Path, folder: Path, old: Path) -> None:
    with ExitStack() as undo:
        for name in names:
            if (folder / name).is_dir():
                raise Error(f"cannot write {folder / name}: a folder has that name")
            if os.path.lexists(folder / name):
                os.rename(folder / name, old / name)
                undo.callback(os.rename, old / name, folder / name)
            os.rename(new / name, folder / name)
            undo.callback(os.remove, folder / name)
        undo.pop_all()
