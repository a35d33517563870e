"""Printed kernels to machine code: from the cache, or compiled here and in helper processes."""

import json
import struct
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tinyiree.backends import kernel_files
from tinyiree.backends.cpu import helpers, objects
from tinyiree.backends.cpu.machines import as_run_here
from tinyiree.backends.cpu.scheduling import workers
from tinyiree.codegen.executable import Executable, PrintedKernel
from tinyiree.errors import Error, shell_command
from tinyiree.ir.garbage import collector_paused
from tinyiree.passes.progress import Progress
from tinyiree.storage import cache
from tinyiree.system.limits import cores, memory_bytes
from tinyiree.target import TARGETS, Target, named, targeting

# A helper takes a second to start, in which time this much source could have been compiled.
CHARACTERS_WORTH_A_HELPER = 12_000
CHARACTERS_WORTH_A_STARTED_HELPER = 3_000  # or one that starts once for many signatures
BYTES_FOR_A_PROCESS = 2**29


@dataclass(frozen=True)
class Object:
    code: bytes
    seconds: float  # that it took to compile, here or in whichever process filled the cache


def build(executable: Executable, progress: Progress) -> list[Object]:
    """Dispatches of different shapes often print the same loops, and then share their code."""
    target, distinct, built = as_run_here(executable.target), dict[str, PrintedKernel](), {}
    for kernel in executable.kernels:
        kernel_files.write(kernel)
        distinct.setdefault(_body(kernel), kernel)
    kernels = list(distinct.values())
    missing = [kernel for kernel in kernels if not cache.get(_entry(kernel, target, "o"))]
    progress.begin("kernels", len(kernels))
    count = _helpers_worth_having(missing, executable.is_one_of_many)
    with helpers.helping(missing, target, count, executable.is_one_of_many), collector_paused():
        for kernel in kernels:
            try:
                built[_body(kernel)] = _object_code(kernel, target)
            except Exception as cause:
                raise _failure(kernel, target, cause) from cause
            progress.advance(kernel.name)
    return [
        built[body] if distinct[body] is kernel else Object(built[body].code, seconds=0.0)
        for kernel, body in zip(executable.kernels, map(_body, executable.kernels))
    ]


def _body(kernel: PrintedKernel) -> str:
    return kernel.text.replace(f"def {kernel.name}(", "def kernel(", 1)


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


def _helpers_worth_having(missing: Sequence[PrintedKernel], more_follow: bool) -> int:
    characters = sum(len(each.text) for each in missing)
    worth_it = characters // CHARACTERS_WORTH_A_HELPER
    if (more_follow or helpers.is_ready()) and characters >= CHARACTERS_WORTH_A_STARTED_HELPER:
        worth_it = max(worth_it, 1)
    return min(worth_it, _room_for_helpers())


def _room_for_helpers() -> int:
    return int(min(cores(), memory_bytes() / BYTES_FOR_A_PROCESS)) - 1


def prepare() -> None:
    if _room_for_helpers() > 0:
        helpers.start_early()


def _main(file: str = "", target_name: str = "host") -> None:
    """Compiles one file, to repeat a failure. Without one, this process is a helper."""
    if file:
        target = named(target_name)
        objects.assemble(_to_llvm(Path(file).read_text(), Path(file), target), target)
    else:
        import tinyiree.backends.cpu.tiles.compiling  # noqa: F401 (before any order comes)

        for name in "lead", "work", "assist":  # the first call will need these
            workers.object_code(name)
        helpers.serve(_object_code)


if __name__ == "__main__":
    _main(*sys.argv[1:])
