"""`export`: compile for another machine, and write a folder that runs there without Python."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from tinyiree.backends import Backend
from tinyiree.codegen.executable import Executable
from tinyiree.compiler import translate
from tinyiree.errors import Error
from tinyiree.ir import Module
from tinyiree.ir.arguments import convert_path
from tinyiree.passes.interface import Interface
from tinyiree.passes.pipeline import checked
from tinyiree.passes.progress import progress_bar
from tinyiree.storage import originals
from tinyiree.system.interrupts import uninterrupted

if TYPE_CHECKING:
    from tinyiree.backends.export.platforms import Platform

# Where to import each one's `Platform` from, when it is first used.
TARGETS = {
    "host": "tinyiree.backends.export.native:HOST",
    "x86_64-linux": "tinyiree.backends.export.native:X86_64_LINUX",
    "aarch64-linux": "tinyiree.backends.export.native:AARCH64_LINUX",
    "aarch64-macos": "tinyiree.backends.export.native:AARCH64_MACOS",
    "x86_64-windows": "tinyiree.backends.export.native:X86_64_WINDOWS",
}


def platform_for(target: str) -> "Platform":
    if not isinstance(target, str) or target not in TARGETS:
        raise Error(f"there is no target {target!r} to export to; choose from {', '.join(TARGETS)}")
    try:
        with uninterrupted():
            return resolve_name(TARGETS[target])
    except ImportError as error:
        raise Error(f"the target {target} cannot be loaded: {error}") from error


def export(
    source: str | Path | Module,
    folder: str | PathLike[str],
    *args: Any,
    target: str = "host",
    cpu: str | None = None,
) -> None:
    """Writes the files for `target` into `folder`. A failure leaves the folder as it was."""
    platform, original = platform_for(target), originals.read(source)
    from tinyiree.backends.export.platforms import Job

    with _staged(convert_path(folder)) as staging, progress_bar() as progress:

        def translate_for(backend: Backend) -> tuple[Interface, Executable]:
            translation = translate(original, checked(None, backend.target), backend, progress)
            return translation.interface, translation.executable

        platform.write(Job(translate_for, cpu, staging, progress))


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        yield Path(name).absolute()
        folder.mkdir(exist_ok=True)
        for file in Path(name).iterdir():
            os.replace(file, folder / file.name)
