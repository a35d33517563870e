"""Where the compiler ends, and a back end takes over: printed kernels, and task graphs."""

from dataclasses import dataclass

from tinyiree.errors import Location
from tinyiree.runtime.graph import Graph
from tinyiree.target import Target


@dataclass(frozen=True)
class Access:
    """A load or a store, as a sanitizer reports it."""

    description: str
    size: int
    location: Location | None


@dataclass(frozen=True)
class PrintedKernel:
    name: str  # an identifier
    text: str  # in the back end's language
    dispatch: str = ""  # the function that it was made from
    workgroups: int = 1
    scratch_bytes: int = 0
    outputs: tuple[int, ...] = ()  # the parameters that it only writes
    accesses: tuple[Access, ...] = ()
    operations: int = 0
    bytes_moved: int = 0


@dataclass(frozen=True)
class Executable:
    target: Target
    kernels: tuple[PrintedKernel, ...]
    graphs: dict[str, Graph]  # one for each public function
    is_one_of_many: bool = False  # whether other signatures of the same source may follow
