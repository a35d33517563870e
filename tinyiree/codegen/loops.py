"""The loop IR: what a kernel does, in no particular target language."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tinyiree.codegen.indices import Index, Shape, Variable
from tinyiree.errors import Location, UnsupportedError


@dataclass(frozen=True, eq=False)
class Buffer:
    name: str
    dtype: np.dtype
    size: int
    scratch: bool = False  # the worker's own memory, which lasts for one workgroup
    shared: bool = False  # a GPU's workgroup memory, where each element takes at least a word


@dataclass(frozen=True, eq=False)
class Register:
    """A tile of numbers. Only an accumulator is ever assigned again."""

    name: str
    dtype: np.dtype
    shape: Shape
    depth: int


@dataclass(frozen=True)
class Constant:
    bits: bytes  # compared as bits, so that 0.0 is not -0.0
    dtype: np.dtype

    shape = (1, 1)
    depth = 0

    @property
    def number(self) -> bool | int | float:
        return np.frombuffer(self.bits, self.dtype).item()


def constant(number: object, dtype: np.dtype) -> Constant:
    return Constant(np.asarray(number).astype(dtype).tobytes(), dtype)


Element = Register | Constant
Operand = Element | Index | int | str | np.dtype


@dataclass(frozen=True)
class Compute:
    """`function` is an operator, "convert", or the name of a function in `tinyiree.tiles`."""

    target: Register | Variable
    function: str
    operands: tuple[Operand, ...]


@dataclass(frozen=True)
class Load:
    target: Register
    buffer: Buffer
    offset: Index
    location: Location | None


@dataclass(frozen=True)
class Store:
    buffer: Buffer
    offset: Index
    value: Element
    location: Location | None


@dataclass(frozen=True)
class Prefetch:
    """A hint that reads nothing, and so needs no proof. Only a target that has one meets it."""

    buffer: Buffer
    offset: Index


@dataclass(frozen=True)
class Assign:
    accumulator: Register
    value: Element


@dataclass(frozen=True)
class Loop:
    """Counts from `start` up to the smallest of `stops`, which it does not reach."""

    counter: Variable
    start: Index
    stops: tuple[Index, ...]
    body: Sequence["Statement"]


@dataclass(frozen=True)
class IfEqual:
    index: Index
    number: int
    body: Sequence["Statement"]


@dataclass(frozen=True, eq=False)
class Barrier:
    """Waits for all the workgroup's invocations. After it, each sees what the others stored."""

    location: Location | None


@dataclass(frozen=True)
class Break:
    """Leaves the innermost loop. Only fused loops and attention have one, so no GPU meets it."""


Statement = Compute | Load | Store | Prefetch | Assign | Loop | IfEqual | Barrier | Break


@dataclass(frozen=True)
class Kernel:
    """The body runs once for each value of `workgroup`, in any order and on any thread.

    On a GPU it runs once for each `invocation` of each workgroup. Those run side by side.
    """

    name: str
    workgroup: Variable
    buffers: tuple[Buffer, ...]
    body: Sequence[Statement]
    location: Location | None
    invocation: Variable = field(default_factory=lambda: Variable("invocation", 0, 0))
    shared: tuple[Buffer, ...] = ()  # these are not parameters
    may_flush: bool = False  # whether it may take subnormal floats for zero, where that is faster

    @property
    def invocations(self) -> int:
        return self.invocation.high + 1

    @property
    def shared_bytes(self) -> int:
        return sum(each.size * max(each.dtype.itemsize, 4) for each in self.shared)

    @property
    def scratch_bytes(self) -> int:
        sizes = (each.size * each.dtype.itemsize for each in self.buffers if each.scratch)
        return sum(-(-size // 64) * 64 for size in sizes)

    @property
    def accesses(self) -> list[Load | Store]:
        return [each for each in walk(self.body) if isinstance(each, Load | Store)]


def require_one_invocation(kernel: Kernel) -> None:
    """For a back end that runs each workgroup as one thread."""
    if kernel.invocations > 1:
        message = f"kernel @{kernel.name} is planned for a GPU; use the device webgpu or python"
        raise UnsupportedError(message, kernel.location)


def walk(body: Sequence[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        if isinstance(statement, Loop | IfEqual):
            yield from walk(statement.body)
