"""`compile`: read the source, specialize it, run the passes, generate kernels, and load them."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from tinyiree.backends import DEFAULT_DEVICE, Backend, backend_for
from tinyiree.codegen.executable import Executable
from tinyiree.codegen.generating import generate
from tinyiree.errors import Error
from tinyiree.ir import Module
from tinyiree.ir.arguments import convert_path
from tinyiree.ir.signatures import Call
from tinyiree.ir.sources import open_functions, static_for, static_part
from tinyiree.passes.extensions import has_extensions
from tinyiree.passes.interface import Interface, interface_of
from tinyiree.passes.pipeline import Pipeline, checked, refuse, run_steps
from tinyiree.passes.progress import CompileTimes, Progress, Stopwatch, progress_bar
from tinyiree.passes.thread_globals import thread_globals
from tinyiree.program import Loaded, Program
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
    original: Original,
    pipeline: Pipeline,
    backend: Backend,
    progress: Progress,
    call: Call | None = None,
) -> Translation:
    """The compiler, from a source to printed kernels and task graphs.

    Given a call, it compiles for that signature. Without one, it compiles all that needs none.
    """
    on_fault, watch = _warn if backend.is_sanitizer else refuse, Stopwatch()

    source = original.parse()
    if call:
        module, still_open = static_for(source, call.function, call.arguments), []
    else:
        module = static_part(source)
        still_open = open_functions(source, module)
    del source  # so that each weight is freed once a pass has replaced it
    module = thread_globals(module)
    interface = interface_of(module, still_open)
    watch.lap("specialize" if call else "parse")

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

    One whose shapes are open is compiled when it is called, for each new signature.

    `local-sync` runs on the calling thread. `local-task` uses `workers` threads, by default one for
    each core. `python` runs the kernels' source without compiling it, for a debugger. `webgpu`
    runs on a GPU.

    With `sanitize`, every access is checked at run time, and what the compiler cannot prove safe
    is a warning in place of an error.
    """
    backend = _choose_backend(device, workers, sanitize)
    passes = checked(pipeline, backend.target)
    with _reporting_memory():
        original, entry = originals.read(source), None
        # A user's own passes always run, and the sanitizer always warns.
        if not (pipeline or backend.is_sanitizer):
            entry = warm_start.entry_name(original, passes.target, backend)
        compiler = _Compiler(original, entry, passes, backend, workers or cores())
        return Program(compiler.load, original.parse if compiler.can_be_saved else None)


def load(
    path: str | PathLike[str],
    *,
    device: str = DEFAULT_DEVICE,
    workers: int | None = None,
    sanitize: bool = False,
) -> Program:
    """Compiles a saved program for this machine. Its state is as it was when it was saved."""
    return compile(archive.read(convert_path(path)), None, device, workers, sanitize)


@dataclass(frozen=True)
class _Compiler:
    """All that a program needs to compile one more signature."""

    original: Original
    entry: str | None  # its name in the cache
    pipeline: Pipeline
    backend: Backend
    workers: int

    @property
    def can_be_saved(self) -> bool:
        return self.pipeline == checked(None, self.pipeline.target)

    def load(self, call: Call | None) -> tuple[Interface, Loaded]:
        start = time.perf_counter()
        with _reporting_memory(), progress_bar() as progress:
            translation = self._translate_once(call, progress)
            is_open = bool(translation.interface.open_functions)
            if not call and (is_open or self.can_be_saved):
                self.original.put_away(is_open)  # before kernels need the memory
            require_memory(translation.constant_bytes)
            device = self.backend.load(translation.executable, self.workers, progress)
        seconds = time.perf_counter() - start
        times = CompileTimes(seconds, translation.seconds, device.kernel_seconds)
        return translation.interface, Loaded(device, times)

    def _translate_once(self, call: Call | None, progress: Progress) -> Translation:
        """`translate`, with the cache around it."""

        def make() -> Translation:
            if self.entry:
                self.backend.prepare()
            return translate(self.original, self.pipeline, self.backend, progress, call)

        entry = None if has_extensions() else self.entry
        return warm_start.recall_or_make(entry, self.original, call, make)


@contextmanager
def _reporting_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise Error(f"compiling this needs more memory than there is. {error}".strip()) from None


def _choose_backend(device: str, workers: int | None, sanitize: bool) -> Backend:
    backend = backend_for(device).sanitizer() if sanitize else backend_for(device)
    if backend is None:
        raise Error(f"the sanitizer checks native kernels, and the device `{device}` has none")
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= MOST_WORKERS):
        raise Error(f"workers must be a number from 1 to {MOST_WORKERS}, not {workers!r}")
    return backend


def _warn(error: Error) -> None:
    warnings.warn(str(error).replace("error: ", "", 1), RuntimeWarning, stacklevel=2)
