"""`compile`: parse, run the passes, generate kernels, and load it all as a `Program`."""

import time
import warnings
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np

from tinyiree.backends.cpu.building import build
from tinyiree.backends.cpu.objects import NativeFunction
from tinyiree.codegen.executable import Executable, generate
from tinyiree.errors import Error
from tinyiree.interpreter import initial_values
from tinyiree.ir import Module, Region, Value
from tinyiree.ir.constants import stored
from tinyiree.ir.globals import is_mutable, reads, writes
from tinyiree.ir.parser import read_text
from tinyiree.passes.pipeline import Pipeline, default_pipeline, refuse, run_steps
from tinyiree.passes.progress import Progress, progress_bar
from tinyiree.passes.thread_globals import thread_globals
from tinyiree.profiling import CompileTimes
from tinyiree.program import Device, Program
from tinyiree.runtime.buffers import aligned_copy, require_memory
from tinyiree.runtime.state import State
from tinyiree.storage import originals, warm_start
from tinyiree.storage.archive import Archive
from tinyiree.target import cores

DEVICES = "local-task", "local-sync", "python"
MOST_WORKERS = 1024


def compile(
    source: str | Path | Module | Archive,
    pipeline: Pipeline | None = None,
    device: str = "local-task",
    workers: int | None = None,
    sanitize: bool = False,
) -> Program:
    """Compiles every public function of `source` to native kernels.

    `local-sync` runs on the calling thread. `local-task` uses `workers` threads, by default one for
    each core. `python` runs the kernels' source without compiling it, for a debugger.

    With `sanitize`, every access is checked at run time, and what the compiler cannot prove safe
    is a warning in place of an error.
    """
    if device not in DEVICES:
        raise Error(f"there is no device {device!r}; choose from {', '.join(DEVICES)}")
    if sanitize and device == "python":
        raise Error("the sanitizer checks native kernels, and the device `python` has none")
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= MOST_WORKERS):
        raise Error(f"workers must be a number from 1 to {MOST_WORKERS}, not {workers!r}")
    if pipeline is not None and not isinstance(pipeline, Pipeline):
        raise Error("a pipeline is made from default_pipeline(), with its methods")
    start = time.perf_counter()
    try:
        with progress_bar() as progress:
            translation, original = _translate_once(source, pipeline, sanitize, progress)
            sources = [kernel.source for kernel in translation.executable.kernels]
            sources = [] if device == "python" else sources
            progress.begin("kernels", len(sources))
            objects = build(sources, lambda source: progress.advance(source.name))
        require_memory(translation.constant_bytes)
        graphs = {
            name: replace(graph, constants=tuple(map(aligned_copy, graph.constants)))
            for name, graph in translation.executable.graphs.items()
        }
        state = State(translation.initial_state())
    except MemoryError as error:
        raise Error(f"compiling this needs more memory than there is. {error}".strip()) from None
    kernels = [NativeFunction(objects[source].code) for source in sources]
    by_kernel = {source.name: each.seconds for source, each in objects.items()}
    return Program(
        translation.signatures,
        replace(translation.executable, graphs=graphs),
        Device(device, kernels, (workers or cores()) if device == "local-task" else 1, sanitize),
        CompileTimes(time.perf_counter() - start, translation.seconds, by_kernel),
        state,
        original,
    )


@dataclass(frozen=True)
class Translation:
    """All of a compile that comes before machine code."""

    signatures: Module
    executable: Executable
    seconds: dict[str, float]
    # The shape and elements of each mutable global. A pickle would spread a splat out.
    state: dict[str, tuple[tuple[int, ...], np.ndarray]] = field(default_factory=dict)

    def initial_state(self) -> dict[str, np.ndarray]:
        return {name: np.broadcast_to(array, shape) for name, (shape, array) in self.state.items()}

    @property
    def constant_bytes(self) -> int:
        graphs = self.executable.graphs.values()
        constants = [constant for graph in graphs for constant in graph.constants]
        return sum(array.nbytes for array in (*constants, *self.initial_state().values()))


def _translate_once(
    source: Path | originals.Source, pipeline: Pipeline | None, sanitize: bool, progress: Progress
) -> tuple[Translation, originals.Original | None]:
    """Only the default pipeline's work on a text is cached. Any other pass always runs."""
    file, entry = "<string>", None
    if isinstance(source, PathLike):
        source, file = read_text(Path(source)), str(source)
    if isinstance(source, str) and pipeline is None and not sanitize:
        entry = warm_start.entry_name(source, file)
    elif isinstance(source, Archive) and pipeline is None and not sanitize:
        entry = warm_start.entry_name(source.fingerprint(), source.file)
    if entry and (known := warm_start.recall(entry)):
        return known, originals.keep(source, file)
    start = time.perf_counter()
    module = originals.to_module(source, file)
    seconds = {"parse": time.perf_counter() - start}
    translation = translate(module, pipeline or default_pipeline(), sanitize, progress, seconds)
    if entry:
        warm_start.keep(entry, translation, translation.constant_bytes)
    can_be_saved = pipeline in (None, default_pipeline())
    return translation, originals.keep(source, file) if can_be_saved else None


def translate(
    module: Module,
    pipeline: Pipeline,
    sanitize: bool,
    progress: Progress,
    seconds: dict[str, float] | None = None,
) -> Translation:
    module = thread_globals(module)
    interface, on_fault = signatures(module), _warn if sanitize else refuse
    state = _initial_state(module)
    seconds = {} if seconds is None else seconds
    progress.begin("passes", len(pipeline.names))
    for step in run_steps(pipeline, module, on_fault):
        module, seconds[step.name] = step.after, step.seconds
        progress.advance(step.name)
    start = time.perf_counter()
    executable = generate(module, sanitize, on_fault)
    seconds["generate"] = time.perf_counter() - start
    return Translation(interface, executable, seconds, state)


def _initial_state(module: Module) -> dict[str, tuple[tuple[int, ...], np.ndarray]]:
    values = {name: x for name, x in initial_values(module).items() if is_mutable(module[name])}
    for function in module.functions:
        if missing := {*reads(function), *writes(function)}.difference(values):
            message = f"@{function.name} uses @{min(missing)}, which is not a mutable global"
            raise Error(message, function.location)
    return {name: (array.shape, stored(array)) for name, array in values.items()}


def _warn(error: Error) -> None:
    warnings.warn(str(error).replace("error: ", "", 1), RuntimeWarning, stacklevel=2)


def signatures(module: Module) -> Module:
    """The public functions without their ops, so that a program does not keep its weights twice."""
    functions = []
    for function in module.functions:
        if function.public:
            results = tuple(Value(value.type, value.name) for value in function.body.results)
            functions.append(replace(function, body=Region(function.body.arguments, (), results)))
    return Module(tuple(functions))
