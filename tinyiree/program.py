"""A compiled module, whose functions are called like Python's."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

from tinyiree.backends import Device, kernel_files
from tinyiree.errors import Error
from tinyiree.ir import Function, Module
from tinyiree.ir.arguments import convert_arguments, convert_path, fixed_values, select_function
from tinyiree.ir.globals import reads, visible, writes
from tinyiree.ir.signatures import Call, Model, NeedsArguments
from tinyiree.ir.sources import OpenFunction, Source
from tinyiree.ir.types import TupleType, Type
from tinyiree.passes.interface import Interface
from tinyiree.passes.progress import CompileTimes
from tinyiree.roofline import Profile, profile
from tinyiree.runtime.journal import Journal
from tinyiree.runtime.recent import Recent
from tinyiree.runtime.state import State
from tinyiree.storage import archive

MOST_SIGNATURES = 32  # of a function; each has its own arena, and the least recently used goes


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


@dataclass(frozen=True, eq=False)
class Loaded:
    """What one compile gives: the static part of a source, or one signature of a function."""

    device: Device
    times: CompileTimes
    finished: float = field(default_factory=time.perf_counter)


# An interface holds the initial state, which may be large, so a program keeps none.
Load = Callable[[Call | None], tuple[Interface, Loaded]]


class Program(_BoundToProcess):
    """`program(*args)` calls @main or the only public function; `program["name"]` is another."""

    def __init__(self, load: Load, original: Callable[[], Source] | None) -> None:
        interface, first = load(None)
        device = first.device
        self._first, self._device, self._original = first, device, original
        self._state = State(interface.initial_state(), device.upload, device.download)
        static = {
            each.name: CompiledFunction(each, first, self._state)
            for each in interface.signatures.functions
        }
        self._open = {
            each.signature.name: DynamicFunction(each, load, self._state, static)
            for each in interface.open_functions
        }
        self._functions = static | self._open
        self._signatures = Module(tuple(each._signature for each in self._functions.values()))

    def __call__(self, *args: Any) -> Any:
        return (self._functions.get("main") or self["main"])(*args)

    @property
    def state(self) -> State:
        """The mutable globals, by name. They can be read and set as arrays."""
        return self._state

    @property
    def compile_times(self) -> CompileTimes:
        """Those of the last compile. Where shapes are open, each signature has its own."""
        return self._compiles()[-1].times

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the program and its present state to a file that `tinyiree.load` reads."""
        if self._original is None:
            raise Error(
                "a program with a custom pipeline cannot be saved: the file holds no code, so "
                "`load` could not run your passes. Compile it with the default pipeline"
            )
        try:
            module, loan = _as_stablehlo(self._original()), self._state._borrow()
            archive.write(archive.pack(module, self._state._download_all(loan)), convert_path(path))
        except MemoryError:
            raise Error("saving this program needs more memory than there is") from None

    def profile(self, *args: Any) -> Profile:
        """Calls the program a number of times, and reports on each dispatch. The state stays."""
        return self["main"].profile(*args)

    @property
    def kernel_files(self) -> dict[str, Path]:
        """Where the source of each kernel is."""
        files = {}
        for device in (each.device for each in self._compiles()):
            for kernel in device.kernels:
                kernel_files.write(kernel, device.suffix)
                files[kernel.name] = kernel_files.path(kernel, device.suffix)
        return files

    def _compiles(self) -> list[Loaded]:
        """Those that it holds, with the newest last."""
        later = [each._loaded for function in self._open.values() for each in function._compiled]
        return sorted({self._first, *later}, key=lambda each: each.finished)

    def __getitem__(self, name: str) -> "CompiledFunction | DynamicFunction":
        return self._functions[select_function(self._signatures, name).name]

    def __repr__(self) -> str:
        return f"<Program of {', '.join(f'@{name}' for name in self._functions)}>"


class CompiledFunction(_BoundToProcess):
    def __init__(self, signature: Function, loaded: Loaded, state: State) -> None:
        self._loaded, device = loaded, loaded.device
        self._signature, self._device, self._name = visible(signature), device, signature.name
        self._state, self._reads, self._writes = state, reads(signature), writes(signature)
        self._graph = graph = device.graphs[signature.name]
        values = signature.body.arguments + signature.body.results
        self._has_tuples = any(isinstance(value.type, TupleType) for value in values)
        count = len(graph.arguments) - 2 * len(graph.journals) - len(self._reads)
        self._expected = [(np.ndarray, type.shape, type.dtype) for type in graph.arguments[:count]]
        self._fixed = {position: x.tobytes() for position, x in fixed_values(signature).items()}
        self._donated = [number for _, number in graph.in_place if number < count]
        updated = [self._reads[number - count] for number in graph.journals]
        self._new_journal = partial(Journal, updated, graph.arguments[count + len(self._reads) :])
        self._journal = self._new_journal() if updated else None

    def __call__(self, *args: Any) -> Any:
        return self._call(args, is_donating=False)

    def profile(self, *args: Any) -> Profile:
        return profile(self._device, self._name, self._prepare(args))

    def _call(self, args: Sequence[Any], is_donating: bool) -> Any:
        """A caller that `is_donating` is the only owner of the arrays in `_donated`."""
        try:
            arguments = self._convert(args)
            for number in () if is_donating else self._donated:
                arguments[number] = self._device.upload(arguments[number])
            results = self._update(arguments) if self._writes else self._read(arguments)
            results = list(map(self._device.download, results))
        except MemoryError as error:
            message = f"@{self._signature.name} needs more memory than there is. {error}".strip()
            raise Error(message, self._signature.location) from None
        if self._has_tuples:
            leaves = iter(results)
            results = [_nest(value.type, leaves) for value in self._signature.body.results]
        return results[0] if len(results) == 1 else tuple(results)

    def _convert(self, args: Sequence[Any]) -> list[np.ndarray]:
        """Arrays that already fit take the short way: a call may last only microseconds."""
        given = [(np.ndarray, x.shape, x.dtype) if type(x) is np.ndarray else None for x in args]
        if self._has_tuples or given != self._expected or (self._fixed and not self._fits(args)):
            args = list(_leaves(tuple(convert_arguments(self._signature, args))))
        return [x if x.flags.c_contiguous else x.copy() for x in args]

    def _fits(self, args: Sequence[Any]) -> bool:
        """Whether arrays of the right types also have the values that its shapes were made for."""
        return all(args[position].tobytes() == value for position, value in self._fixed.items())

    def _prepare(self, args: Sequence[Any]) -> list[np.ndarray]:
        """All of the graph's arguments, for calls that are timed and must change nothing."""
        loan = self._state._borrow()
        arguments = self._convert(args) + [loan.arrays[name] for name in self._reads]
        for _, number in self._graph.in_place:
            arguments[number] = self._device.upload(arguments[number])
        return arguments + self._new_journal().arrays

    def _read(self, arguments: list[np.ndarray]) -> list[np.ndarray]:
        if self._reads:
            loan = self._state._borrow()
            arguments += [loan.arrays[name] for name in self._reads]
        return self._run(arguments)

    def _update(self, arguments: list[np.ndarray]) -> list[np.ndarray]:
        """The last results become the state as they are."""
        results, count = list[np.ndarray](), len(self._writes)

        def call(state: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
            journal = self._journal.arrays if self._journal else []
            results.extend(self._run([*arguments, *map(state.__getitem__, self._reads), *journal]))
            return dict(zip(self._writes, results[-count:]))

        self._state._change(call, self._journal)
        return results[:-count]

    def _run(self, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        results = self._device.call(self._name, arguments)
        for position, number in self._graph.in_place:
            results.insert(position, arguments[number])
        return results


class DynamicFunction(_BoundToProcess):
    """A function with open shapes. It holds a `CompiledFunction` for each recent signature."""

    def __init__(
        self, function: OpenFunction, load: Load, state: State, static: dict[str, CompiledFunction]
    ) -> None:
        self._signature, self._convert = function.signature, function.convert
        self._load, self._state = load, state
        self._compiled = Recent[CompiledFunction](MOST_SIGNATURES)
        if suggested := static.get(function.signature.name):  # a model file may suggest sizes
            arguments = suggested._signature.body.arguments
            self._compiled.add(tuple((x.shape, x.dtype) for x in arguments), suggested)

    def __call__(self, *args: Any) -> Any:
        function, arguments = self._choose(args)
        return function(*arguments)

    def profile(self, *args: Any) -> Profile:
        function, arguments = self._choose(args)
        return function.profile(*arguments)

    def _choose(self, args: Sequence[Any]) -> tuple[CompiledFunction, Sequence[Any]]:
        """Arrays of a known signature take the short way. All else is checked before a compile."""
        if known := self._compiled.find(_types(args), lambda each: each._fits(args)):
            return known, args
        arrays = self._convert(args)
        function = self._compiled.find_or_make(
            _types(arrays), lambda each: each._fits(arrays), lambda: self._compile(arrays)
        )
        return function, arrays

    def _compile(self, arrays: Sequence[Any]) -> CompiledFunction:
        interface, loaded = self._load(call := Call(self._signature.name, arrays))
        self._state._extend(interface.initial_state())
        return CompiledFunction(interface.signatures[call.function], loaded, self._state)


def _types(args: Sequence[Any]) -> tuple[Any, ...]:
    """What is not an array yet, such as a list, matches no signature until it is converted."""
    return tuple(
        (x.shape, x.dtype) if type(x) is np.ndarray else _types(x) if type(x) is tuple else None
        for x in args
    )


def _as_stablehlo(source: Source) -> Module:
    try:
        return source.specialize() if isinstance(source, Model) else source
    except NeedsArguments as error:
        error.note = (
            "a saved program is StableHLO, which this model becomes only for given shapes. Keep "
            "the model's file, or save tinyiree.compile(tinyiree.specialize(source, *args))"
        )
        raise


def _leaves(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, tuple):
        yield from (leaf for element in value for leaf in _leaves(element))
    else:
        yield value


def _nest(type: Type, leaves: Iterator[np.ndarray]) -> Any:
    if isinstance(type, TupleType):
        return tuple(_nest(element, leaves) for element in type.elements)
    return next(leaves)
