"""A compiled module, laid out for a caller that brings all the memory."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tinyiree.codegen.executable import Executable, PrintedKernel
from tinyiree.ir.arguments import fixed_values
from tinyiree.ir.globals import reads, writes
from tinyiree.ir.memory import aligned
from tinyiree.passes.interface import Interface
from tinyiree.runtime.graph import Array, Graph
from tinyiree.target import Target


@dataclass(frozen=True)
class Global:
    name: str
    type: Array
    offset: int  # in the state
    initial: int | None  # where its first value is among the constants, unless that is all zeros


@dataclass(frozen=True)
class Function:
    """A public function. Its graph has more arguments and results: `reads`, and `writes`."""

    name: str
    graph: Graph
    reads: tuple[Global, ...]
    writes: tuple[Global, ...]
    constants: tuple[int, ...]  # where each of the graph's is
    fixed: dict[int, np.ndarray]  # the arguments whose value fixed a shape, by position

    @property
    def arguments(self) -> tuple[Array, ...]:
        return self.graph.arguments[: len(self.graph.arguments) - len(self.reads)]

    @property
    def results(self) -> tuple[Array, ...]:
        return self.graph.results[: len(self.graph.results) - len(self.writes)]

    @property
    def arena_offsets(self) -> list[int]:
        """New values of globals wait behind the graph's own buffers, as the old may yet be read.

        This is where each starts, and where the last ends.
        """
        return list(offsets([each.type for each in self.writes], self.graph.arena_bytes))


@dataclass
class Constants:
    """All weights in one block. Equal ones are kept once, whichever functions use them."""

    data: bytearray = field(default_factory=bytearray)
    _offsets: dict[bytes, int] = field(default_factory=dict)

    def add(self, array: np.ndarray) -> int:
        content = array.tobytes()
        if (digest := hashlib.sha256(content).digest()) not in self._offsets:
            self.data += bytes(aligned(len(self.data)) - len(self.data))
            self._offsets[digest] = len(self.data)
            self.data += content
        return self._offsets[digest]


@dataclass(frozen=True)
class Model:
    target: Target
    kernels: dict[str, PrintedKernel]  # by symbol, in the order that tasks number them
    functions: tuple[Function, ...]
    globals: tuple[Global, ...]
    constants: bytearray

    @property
    def arena_bytes(self) -> int:
        return max((each.arena_offsets[-1] for each in self.functions), default=0)

    @property
    def state_bytes(self) -> int:
        return max(offsets([each.type for each in self.globals]))

    @property
    def scratch_bytes(self) -> int:
        """For each worker."""
        return max((each.scratch_bytes for each in self.kernels.values()), default=0)


def lay_out(interface: Interface, executable: Executable) -> Model:
    constants, state = Constants(), interface.initial_state()
    types = [Array(value.shape, value.dtype) for value in state.values()]
    globals = {}
    for (name, value), type, offset in zip(state.items(), types, offsets(types)):
        is_zero = not value.tobytes().strip(b"\0")
        globals[name] = Global(name, type, offset, None if is_zero else constants.add(value))
    functions = [
        Function(
            each.name,
            graph := executable.graphs[each.name],
            tuple(globals[name] for name in reads(each)),
            tuple(globals[name] for name in writes(each)),
            tuple(map(constants.add, graph.constants)),
            fixed_values(each),
        )
        for each in interface.signatures.functions
    ]
    kernels = {f"tinyiree_{n}_{each.name}": each for n, each in enumerate(executable.kernels)}
    return Model(executable.target, kernels, tuple(functions), (*globals.values(),), constants.data)


def offsets(arrays: Sequence[Array], start: int = 0) -> Iterator[int]:
    """Where each array starts, on a cache line of its own, and where the last ends."""
    yield start
    for array in arrays:
        yield (start := start + aligned(array.nbytes))
