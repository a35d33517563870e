"""What a target of `tinyiree export` is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tinyiree.backends import Backend, Device
from tinyiree.backends.export import kernels
from tinyiree.backends.export.model import Model, lay_out
from tinyiree.codegen.executable import Executable
from tinyiree.codegen.loops import Kernel
from tinyiree.errors import Error
from tinyiree.passes.interface import Interface
from tinyiree.passes.progress import Progress
from tinyiree.target import Target


@dataclass(frozen=True)
class Job:
    """One export in progress."""

    translate: Callable[[Backend], tuple[Interface, Executable]]  # the compiler, on the source
    cpu: str | None
    folder: Path  # it is empty. Its files reach the user's folder only if all goes well
    progress: Progress

    def model(self, target: Target) -> Model:
        return lay_out(*self.translate(LLVMBackend(target)))


class Platform(ABC):
    @abstractmethod
    def write(self, job: Job) -> None:
        """Fills `job.folder`."""

    @abstractmethod
    def command(self, folder: Path) -> list[str]:
        """What starts the folder's runner on this machine. It is an `Error` if nothing can."""


class LLVMBackend(Backend):
    def __init__(self, target: Target) -> None:
        self._target = target

    @property
    def target(self) -> Target:
        return self._target

    def print_kernel(self, kernel: Kernel) -> str:
        return kernels.print_kernel(kernel)

    def load(self, executable: Executable, workers: int, progress: Progress) -> Device:
        raise Error("exported kernels run in a process of their own")
