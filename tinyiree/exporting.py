"""`export`: compile for another machine, and write a folder that runs there without Python."""

import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from tinyiree.backends import Backend
from tinyiree.codegen.executable import Executable
from tinyiree.compiler import translate
from tinyiree.errors import Error
from tinyiree.ir import Module
from tinyiree.ir.arguments import convert_arguments, convert_path, select_function
from tinyiree.ir.dynamic import require_static, specialize
from tinyiree.ir.signatures import Model
from tinyiree.ir.sources import Source
from tinyiree.passes.interface import Interface
from tinyiree.passes.pipeline import Pipeline, checked
from tinyiree.passes.progress import progress_bar
from tinyiree.runtime.buffers import require_memory
from tinyiree.storage import originals
from tinyiree.storage.folders import install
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
    "wasm32": "tinyiree.backends.export.wasm:WASM32",
    "web": "tinyiree.backends.export.web:WEB",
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
    """Writes the files for `target` into `folder`. A failure leaves the folder as it was.

    Shapes that the source leaves open are those of `args`, which are arguments for @main.
    """
    platform, place = platform_for(target), convert_path(folder)
    module = static_module(originals.read(source).parse(), args)
    with built(module, platform, cpu) as staging:
        install(staging, place)


def static_module(source: Source, args: Sequence[Any], function: str = "main") -> Module:
    """There will be no compiler at hand to make more signatures."""
    if isinstance(source, Model):
        return source.specialize(args)
    module = specialize(source, *args, function=function) if args else require_static(source)
    exported = {each.name for each in module.functions if each.public}
    if not exported:
        raise Error("there is no public function to export")
    for each in source.functions:
        if each.public and each.name not in exported:
            warnings.warn(f"@{each.name} is not exported, as its shapes are open", stacklevel=3)
    return module


def run_exported(
    module: Module, target: str, args: Sequence[Any], pipeline: Pipeline | None
) -> list[np.ndarray]:
    """Builds for `target` in a temporary folder, and calls @main there. It takes only tensors."""
    from tinyiree.backends.export.calling import call

    platform, function = platform_for(target), select_function(module, "main")
    arguments = convert_arguments(function, args)
    like = [np.empty(result.shape, result.dtype) for result in function.body.results]
    with built(module, platform, None, pipeline) as folder:
        return call(platform.command(folder), function.name, arguments, like)


@contextmanager
def built(
    module: Module, platform: "Platform", cpu: str | None, pipeline: Pipeline | None = None
) -> Iterator[Path]:
    """A temporary folder with all the files."""
    from tinyiree.backends.export.platforms import Job

    def translate_for(backend: Backend) -> tuple[Interface, Executable]:
        passes = checked(pipeline, backend.target)
        translation = translate(originals.read(module), passes, backend, progress)
        require_memory(translation.constant_bytes)
        return translation.interface, translation.executable

    with tempfile.TemporaryDirectory(prefix="tinyiree-") as folder:
        try:
            with progress_bar() as progress:
                platform.write(Job(translate_for, cpu, Path(folder), progress))
        except (OSError, MemoryError) as error:
            raise Error(f"the export failed: {str(error) or 'out of memory'}") from None
        yield Path(folder)
