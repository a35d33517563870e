"""A compiled module, whose functions are called like Python's."""

from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

from tinyiree.backends import Device, kernel_files
from tinyiree.errors import Error
from tinyiree.ir import Function, Module
from tinyiree.ir.arguments import convert_arguments, convert_path, select_function
from tinyiree.ir.globals import reads, visible, writes
from tinyiree.ir.types import TupleType, Type
from tinyiree.passes.interface import Interface
from tinyiree.passes.progress import CompileTimes
from tinyiree.roofline import Profile, profile
from tinyiree.runtime.state import State
from tinyiree.storage import archive


class _BoundToProcess:
    def __reduce__(self) -> NoReturn:
        raise Error(
            "a compiled program holds machine code, and cannot be pickled or deep-copied. "
            "Write it with program.save(path), and read it back with tinyiree.load(path)"
        )

    def __copy__(self) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy


class Program(_BoundToProcess):
    """`program(*args)` calls @main or the only public function; `program["name"]` is another."""

    def __init__(
        self,
        interface: Interface,
        device: Device,
        compile_times: CompileTimes,
        original: Callable[[], Module] | None,
    ) -> None:
        self.compile_times = compile_times
        self._signatures, self._device, self._original = interface.signatures, device, original
        self._state = State(interface.initial_state(), device.upload, device.download)
        self._functions = {
            each.name: CompiledFunction(each, device, self._state)
            for each in self._signatures.functions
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
            archive.write(
                archive.pack(self._original(), self._state._snapshot()), convert_path(path)
            )
        except MemoryError:
            raise Error("saving this program needs more memory than there is") from None

    def profile(self, *args: Any) -> Profile:
        """Calls the program a number of times, and reports on each dispatch. The state stays."""
        return self["main"].profile(*args)

    @property
    def kernel_files(self) -> dict[str, Path]:
        """Where the source of each kernel is."""
        for kernel in self._device.kernels:
            kernel_files.write(kernel)
        return {kernel.name: kernel_files.path(kernel) for kernel in self._device.kernels}

    def __getitem__(self, name: str) -> "CompiledFunction":
        return self._functions[select_function(self._signatures, name).name]

    def __repr__(self) -> str:
        return f"<Program of {', '.join(f'@{name}' for name in self._functions)}>"


class CompiledFunction(_BoundToProcess):
    def __init__(self, signature: Function, device: Device, state: State) -> None:
        self._signature, self._device, self._name = visible(signature), device, signature.name
        self._state, self._reads, self._writes = state, reads(signature), writes(signature)
        self._graph = device.graphs[signature.name]
        values = signature.body.arguments + signature.body.results
        self._has_tuples = any(isinstance(value.type, TupleType) for value in values)
        given = self._graph.arguments[: len(self._graph.arguments) - len(self._reads)]
        self._expected = [(np.ndarray, type.shape, type.dtype) for type in given]

    def __call__(self, *args: Any) -> Any:
        try:
            results = self._update(args) if self._writes else self._run(args)
            results = list(map(self._device.download, results))
        except MemoryError as error:
            message = f"@{self._signature.name} needs more memory than there is. {error}".strip()
            raise Error(message, self._signature.location) from None
        if self._has_tuples:
            leaves = iter(results)
            results = [_nest(value.type, leaves) for value in self._signature.body.results]
        return results[0] if len(results) == 1 else tuple(results)

    def profile(self, *args: Any) -> Profile:
        return profile(self._device, self._name, self._prepare(args))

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
        with self._state._guard.lock:
            results = self._run(args)
            count = len(results) - len(self._writes)
            self._state._arrays = self._state._arrays | dict(zip(self._writes, results[count:]))
        return results[:count]

    def _run(self, args: Sequence[Any]) -> list[np.ndarray]:
        return self._device.call(self._name, self._prepare(args))


def _leaves(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, tuple):
        yield from (leaf for element in value for leaf in _leaves(element))
    else:
        yield value


def _nest(type: Type, leaves: Iterator[np.ndarray]) -> Any:
    if isinstance(type, TupleType):
        return tuple(_nest(element, leaves) for element in type.elements)
    return next(leaves)
