"""A compiled module, whose functions are called like Python's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tinyiree.backends.cpu.building import write_source
from tinyiree.backends.cpu.objects import NativeFunction
from tinyiree.backends.cpu.sanitizer import run_sanitized
from tinyiree.backends.cpu.scheduling.execution import Execution
from tinyiree.backends.cpu.scheduling.recording import Recorder
from tinyiree.backends.python import run_as_python
from tinyiree.codegen.executable import Executable
from tinyiree.errors import Error
from tinyiree.ir import Function, Module
from tinyiree.ir.arguments import convert_arguments, convert_path, select_function
from tinyiree.ir.globals import reads, visible, writes
from tinyiree.ir.types import TupleType, Type
from tinyiree.profiling import CompileTimes, Profile, profile
from tinyiree.runtime.state import State
from tinyiree.storage import archive
from tinyiree.storage.originals import Original


@dataclass(frozen=True)
class Device:
    """How a program's kernels are run."""

    name: str
    kernels: Sequence[NativeFunction]
    workers: int
    sanitize: bool


class Program:
    """`program(*args)` calls @main or the only public function; `program["name"]` is another."""

    def __init__(
        self,
        signatures: Module,
        executable: Executable,
        device: Device,
        compile_times: CompileTimes,
        state: State | None = None,
        original: Original | None = None,
    ) -> None:
        self.compile_times = compile_times
        self._signatures, self._executable = signatures, executable
        self._state, self._original = State({}) if state is None else state, original
        self._functions = {
            each.name: CompiledFunction(each, executable, device, self._state)
            for each in signatures.functions
        }

    def __call__(self, *args: Any) -> Any:
        return self["main"](*args)

    @property
    def state(self) -> State:
        """The mutable globals, by name. They can be read and set as arrays."""
        return self._state

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the program and its present state to a file that `tinyiree.load` reads."""
        if self._original is None:
            raise Error(
                "a program with a custom pipeline cannot be saved: the file holds no code, so "
                "`load` could not run your passes. Compile it with the default pipeline"
            )
        try:
            archive.write(archive.pack(self._original(), self._state._arrays), convert_path(path))
        except MemoryError:
            raise Error("saving this program needs more memory than there is") from None

    def profile(self, *args: Any) -> Profile:
        """Calls the program a number of times, and reports on each dispatch. The state stays."""
        return self["main"].profile(*args)

    @property
    def kernel_files(self) -> dict[str, Path]:
        """Where the Python source of each kernel is."""
        for kernel in self._executable.kernels:
            write_source(kernel.source)
        return {kernel.source.name: kernel.source.path for kernel in self._executable.kernels}

    def __getitem__(self, name: str) -> "CompiledFunction":
        return self._functions[select_function(self._signatures, name).name]

    def __repr__(self) -> str:
        return f"<Program of {', '.join(f'@{name}' for name in self._functions)}>"


class CompiledFunction:
    def __init__(
        self, signature: Function, executable: Executable, device: Device, state: State
    ) -> None:
        self._signature, self._graph = visible(signature), executable.graphs[signature.name]
        self._state, self._reads, self._writes = state, reads(signature), writes(signature)
        self._infos, self._device = executable.kernels, device
        values = signature.body.arguments + signature.body.results
        self._has_tuples = any(isinstance(value.type, TupleType) for value in values)
        given = self._graph.arguments[: len(self._graph.arguments) - len(self._reads)]
        self._expected = [(np.ndarray, type.shape, type.dtype) for type in given]
        self._idle: list[Execution] = []

    def __call__(self, *args: Any) -> Any:
        try:
            results = self._update(args) if self._writes else self._run(self._prepare(args))
        except MemoryError as error:
            message = f"@{self._signature.name} needs more memory than there is. {error}".strip()
            raise Error(message, self._signature.location) from None
        if self._has_tuples:
            leaves = iter(results)
            results = [_nest(value.type, leaves) for value in self._signature.body.results]
        return results[0] if len(results) == 1 else tuple(results)

    def profile(self, *args: Any) -> Profile:
        return profile(self._graph, self._infos, self._recorder(), self._prepare(args))

    def _recorder(self) -> Recorder:
        if self._device.sanitize or self._device.name == "python":
            raise Error("only native kernels that are not sanitized can be timed")
        return Recorder(Execution(self._graph, self._device.kernels, self._device.workers))

    def _prepare(self, args: Sequence[Any]) -> list[np.ndarray]:
        """Arrays that already fit take the short way: a call may last only microseconds."""
        given = [(np.ndarray, x.shape, x.dtype) if type(x) is np.ndarray else None for x in args]
        if self._has_tuples or given != self._expected:
            args = list(_leaves(tuple(convert_arguments(self._signature, args))))
        arguments = [x if x.flags.c_contiguous else x.copy() for x in args]
        if self._reads:
            current = self._state._arrays  # read once, so that all come from the same moment
            arguments += [current[name] for name in self._reads]
        return arguments

    def _update(self, args: Sequence[Any]) -> list[np.ndarray]:
        """The last results become the state as they are. Their memory is their own."""
        with self._state._lock:
            results = self._run(self._prepare(args))
            count = len(results) - len(self._writes)
            self._state._arrays = self._state._arrays | dict(zip(self._writes, results[count:]))
        return results[:count]

    def _run(self, arguments: list[np.ndarray]) -> list[np.ndarray]:
        if self._device.sanitize:
            return run_sanitized(self._graph, self._infos, self._device.kernels, arguments)
        if self._device.name == "python":
            return run_as_python(self._graph, [k.source for k in self._infos], arguments)
        try:
            execution = self._idle.pop()
        except IndexError:
            execution = Execution(self._graph, self._device.kernels, self._device.workers)
        try:
            return execution(arguments)
        finally:
            self._idle.append(execution)


def _leaves(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, tuple):
        yield from (leaf for element in value for leaf in _leaves(element))
    else:
        yield value


def _nest(type: Type, leaves: Iterator[np.ndarray]) -> Any:
    if isinstance(type, TupleType):
        return tuple(_nest(element, leaves) for element in type.elements)
    return next(leaves)
