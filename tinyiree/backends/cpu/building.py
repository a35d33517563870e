"""Printed kernels to machine code: from the cache, or compiled here and in helper processes.

Threads cannot help, since Numba holds the GIL. `multiprocessing` would run the user's script again.
"""

import json
import os
import pickle
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tinyiree.backends import kernel_files
from tinyiree.backends.cpu import objects
from tinyiree.backends.cpu.machines import as_run_here
from tinyiree.codegen.executable import PrintedKernel
from tinyiree.errors import Error, shell_command
from tinyiree.passes.progress import Progress
from tinyiree.storage import cache
from tinyiree.system.limits import cores, memory_bytes
from tinyiree.target import TARGETS, Target, named, targeting

# A helper takes a second to start, in which time this much source could have been compiled.
CHARACTERS_WORTH_A_HELPER = 12_000
BYTES_FOR_A_PROCESS = 2**29


@dataclass(frozen=True)
class Object:
    code: bytes
    seconds: float  # that it took to compile, here or in whichever process filled the cache


def build(kernels: Sequence[PrintedKernel], target: Target, progress: Progress) -> list[Object]:
    target, built = as_run_here(target), []
    for kernel in kernels:
        kernel_files.write(kernel)
    missing = [kernel for kernel in kernels if not cache.get(_entry(kernel, target, "o"))]
    progress.begin("kernels", len(kernels))
    with _helpers(missing, target):
        for kernel in kernels:
            try:
                built.append(_object_code(kernel, target))
            except Exception as cause:
                raise _failure(kernel, target, cause) from cause
            progress.advance(kernel.name)
    return built


def listings(kernel: PrintedKernel, target: Target) -> dict[str, str]:
    """The steps of `objects.assemble`, stopped before each turns into something unreadable."""
    if not (entry := cache.get(name := _entry(kernel, target, "listing"))):
        with objects.exclusively():
            text = _to_llvm(kernel.text, kernel_files.path(kernel), target)
            module = objects.optimize(text, target)
            code = {"llvm": str(module)}
            code["assembly"] = objects.machine_for(target).emit_assembly(module)
        objects.keep(name, entry := json.dumps(code).encode())
    return json.loads(entry)


def _entry(kernel: PrintedKernel, target: Target, suffix: str) -> str:
    return f"kernels/{kernel.name}_{objects.key(kernel.text, target)}.{suffix}"


def _object_code(kernel: PrintedKernel, target: Target) -> Object:
    if entry := cache.get(name := _entry(kernel, target, "o")):
        return Object(entry[8:], *struct.unpack_from("d", entry))
    with objects.exclusively():
        import tinyiree.backends.cpu.tiles.compiling  # noqa: F401 (Numba's import is not timed)

        start = time.perf_counter()
        code = objects.assemble(_to_llvm(kernel.text, kernel_files.path(kernel), target), target)
        seconds = time.perf_counter() - start
    objects.keep(name, struct.pack("d", seconds) + code)
    return Object(code, seconds)


def _to_llvm(text: str, file: Path, target: Target) -> str:
    from tinyiree.backends.cpu.tiles.compiling import to_llvm

    with targeting(target):
        return to_llvm(text, str(file))


def _failure(kernel: PrintedKernel, target: Target, cause: Exception) -> Error:
    error, file = (
        Error(f"the kernel {kernel.name} failed to compile: {cause}"),
        kernel_files.path(kernel),
    )
    name = target.name if target.name in TARGETS else "host"
    command = shell_command(sys.executable, "-m", __name__, str(file), name)
    error.note = f"its source is in {file}. To repeat this:\n  {command}"
    error.dispatch = kernel.dispatch
    return error


@contextmanager
def _helpers(missing: Sequence[PrintedKernel], target: Target) -> Iterator[None]:
    """Helpers fill the cache from the end of the list, while this process works from the front.

    Nothing waits for them, so it does no harm if one fails, or if the cache is read-only.
    """
    worth_it = sum(len(each.text) for each in missing) // CHARACTERS_WORTH_A_HELPER
    count = int(min(worth_it, cores() - 1, memory_bytes() / BYTES_FOR_A_PROCESS - 1))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    command = [sys.executable, "-P", "-m", __name__]  # -P: no imports from the user's folder
    helpers = []
    try:
        for number in range(count):
            # A pipe would hold up this process until the helper had started.
            with suppress(OSError), tempfile.TemporaryFile() as orders:
                pickle.dump((missing[::-1][number::count], target), orders)
                orders.seek(0)
                helpers.append(
                    subprocess.Popen(
                        command, stdin=orders, stderr=subprocess.DEVNULL, env=environment
                    )
                )
        yield
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


def _main(file: str = "", target_name: str = "host") -> None:
    """Compiles one file, to repeat a failure. Without one, this process is a helper."""
    if file:
        target = named(target_name)
        objects.assemble(_to_llvm(Path(file).read_text(), Path(file), target), target)
    else:
        kernels, target = pickle.load(sys.stdin.buffer)
        for kernel in kernels:
            _object_code(kernel, target)


if __name__ == "__main__":
    _main(*sys.argv[1:])
