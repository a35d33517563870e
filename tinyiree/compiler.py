"""`compile`: read the source, run the passes, generate kernels, and load them on a device."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from tinyiree.backends import DEFAULT_DEVICE, Backend, backend_for
from tinyiree.codegen.executable import Executable
from tinyiree.codegen.generating import generate
from tinyiree.errors import Error
from tinyiree.ir import Module
from tinyiree.ir.arguments import convert_path
from tinyiree.passes.extensions import has_extensions
from tinyiree.passes.interface import Interface, interface_of
from tinyiree.passes.pipeline import Pipeline, checked, refuse, run_steps
from tinyiree.passes.progress import CompileTimes, Progress, Stopwatch, progress_bar
from tinyiree.passes.thread_globals import thread_globals
from tinyiree.program import Program
from tinyiree.runtime.buffers import require_memory
from tinyiree.storage import archive, originals, warm_start
from tinyiree.storage.originals import Original
from tinyiree.target import cores

MOST_WORKERS = 1024


@dataclass(frozen=True)
class Translation:
    """All of a compile that comes before machine code."""

    interface: Interface
    executable: Executable
    seconds: dict[str, float]

    @property
    def constant_bytes(self) -> int:
        constants = [each for graph in self.executable.graphs.values() for each in graph.constants]
        return sum(array.nbytes for array in (*constants, *self.interface.initial_state().values()))


def translate(
    original: Original, pipeline: Pipeline, backend: Backend, progress: Progress
) -> Translation:
    """The compiler, from a source to printed kernels and task graphs."""
    on_fault, watch = _warn if backend.is_sanitizer else refuse, Stopwatch()

    module = thread_globals(original.parse())
    interface = interface_of(module)
    watch.lap("parse")

    progress.begin("passes", len(pipeline.names))
    for run in run_steps(pipeline, module, on_fault):
        module = run.after
        watch.lap(run.name)
        progress.advance(run.name)

    executable = generate(module, pipeline.target, backend.print_kernel, on_fault)
    watch.lap("generate")
    return Translation(interface, executable, watch.laps)


def compile(
    source: str | Path | Module | archive.Archive,
    pipeline: Pipeline | None = None,
    device: str = DEFAULT_DEVICE,
    workers: int | None = None,
    sanitize: bool = False,
) -> Program:
    """Compiles every public function of `source` to native kernels.

    `local-sync` runs on the calling thread. `local-task` uses `workers` threads, by default one for
    each core. `python` runs the kernels' source without compiling it, for a debugger.

    With `sanitize`, every access is checked at run time, and what the compiler cannot prove safe
    is a warning in place of an error.
    """
    start, backend = time.perf_counter(), _choose_backend(device, workers, sanitize)
    try:
        with progress_bar() as progress:
            translation, original = _translate_once(source, pipeline, backend, progress)
            require_memory(translation.constant_bytes)
            loaded = backend.load(translation.executable, workers or cores(), progress)
        times = CompileTimes(
            time.perf_counter() - start, translation.seconds, loaded.kernel_seconds
        )
        return Program(translation.interface, loaded, times, original)
    except MemoryError as error:
        raise Error(f"compiling this needs more memory than there is. {error}".strip()) from None


def load(
    path: str | PathLike[str],
    *,
    device: str = DEFAULT_DEVICE,
    workers: int | None = None,
    sanitize: bool = False,
) -> Program:
    """Compiles a saved program for this machine. Its state is as it was when it was saved."""
    return compile(archive.read(convert_path(path)), None, device, workers, sanitize)


def _translate_once(
    source: str | Path | Module | archive.Archive,
    pipeline: Pipeline | None,
    backend: Backend,
    progress: Progress,
) -> tuple[Translation, Callable[[], Module] | None]:
    """`translate`, with the cache around it. The source is put away before kernels need memory."""
    passes, original = checked(pipeline, backend.target), originals.read(source)
    # A user's own code always runs, and the sanitizer always warns.
    is_custom = pipeline or has_extensions() or backend.is_sanitizer
    entry = None if is_custom else warm_start.entry_name(original, passes.target, backend)
    translation = warm_start.recall_or_make(
        entry, lambda: translate(original, passes, backend, progress)
    )
    can_be_saved = passes == checked(None, passes.target)
    return translation, original.kept() if can_be_saved else None


def _choose_backend(device: str, workers: int | None, sanitize: bool) -> Backend:
    backend = backend_for(device).sanitizer() if sanitize else backend_for(device)
    if backend is None:
        raise Error(f"the sanitizer checks native kernels, and the device `{device}` has none")
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= MOST_WORKERS):
        raise Error(f"workers must be a number from 1 to {MOST_WORKERS}, not {workers!r}")
    return backend


def _warn(error: Error) -> None:
    warnings.warn(str(error).replace("error: ", "", 1), RuntimeWarning, stacklevel=2)
