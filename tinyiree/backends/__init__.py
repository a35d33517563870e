"""What a back end is, and the table of devices. `docs/extending.md` builds one.

A `Backend` is the compiler's side: it has a target, prints each kernel, and loads the `Executable`.
Loading gives a `Device`, the runtime's side, which moves arrays and makes calls.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from tinyiree.codegen.executable import Executable, PrintedKernel
from tinyiree.codegen.loops import Kernel
from tinyiree.errors import Error
from tinyiree.ir.constants import digest
from tinyiree.passes.progress import Progress
from tinyiree.runtime.buffers import aligned_copy
from tinyiree.runtime.recording import Recording
from tinyiree.system.interrupts import uninterrupted
from tinyiree.target import Target, host

DEFAULT_DEVICE = "local-task"
# A back end, or where to import it from when it is first used.
DEVICES: dict[str, "Backend | str"] = {
    "local-task": "tinyiree.backends.cpu.native:LOCAL_TASK",
    "local-sync": "tinyiree.backends.cpu.native:LOCAL_SYNC",
    "python": "tinyiree.backends.python:PYTHON",
    "webgpu": "tinyiree.backends.webgpu:WEBGPU",
}

_UPLOADED = WeakValueDictionary[tuple[type, str], Any]()  # each for as long as a device has it


def backend_for(device: str) -> "Backend":
    if not isinstance(device, str) or device not in DEVICES:
        raise Error(f"there is no device {device!r}; choose from {', '.join(DEVICES)}")
    entry = DEVICES[device]
    try:
        with uninterrupted():
            return resolve_name(entry) if isinstance(entry, str) else entry
    except ImportError as error:
        message = f"the device {device} cannot be loaded: {error}. The device python needs nothing"
        raise Error(message) from error


def backend_named_after(target: Target) -> "Backend | None":
    """Such a back end prints that target's kernels in a language of its own."""
    return backend_for(target.name) if target.name in DEVICES else None


class Backend(ABC):
    # Whether kernels check each access as they run, so that an unproven one does no harm.
    is_sanitizer = False

    @property
    def target(self) -> Target:
        """What to compile for, unless the pipeline names another."""
        return host()

    @abstractmethod
    def print_kernel(self, kernel: Kernel) -> str:
        """A loop nest, in this back end's language."""

    @abstractmethod
    def load(self, executable: Executable, workers: int, progress: Progress) -> "Device":
        """Makes the printed kernels ready to run."""

    def prepare(self) -> None:  # noqa: B027 (most have nothing to do)
        """Hears that a large source is being translated, so kernels will follow in a moment."""

    def sanitizer(self) -> "Backend | None":
        """The back end that runs the same kernels with each access checked, if there is one."""
        return None

    def listings(self, kernel: PrintedKernel, target: Target) -> dict[str, str]:
        """What else a printed kernel becomes, for people to read, by the name of each language."""
        return {}


class Device(ABC):
    """An executable, loaded. Unless a subclass moves arrays elsewhere, they stay NumPy's."""

    suffix = ".py"  # of a file that holds one of its kernels

    def __init__(self, executable: Executable) -> None:
        self.kernels = executable.kernels
        self.graphs = {
            name: replace(graph, constants=tuple(map(self._shared, graph.constants)))
            for name, graph in executable.graphs.items()
        }
        self.kernel_seconds: dict[str, float] = {}  # what compiling each one took

    def _shared(self, constant: np.ndarray) -> Any:
        """Equal constants are uploaded once, for all functions and all devices of this class."""
        constant = np.asarray(constant, order="C")
        key = type(self), digest(constant)
        if (uploaded := _UPLOADED.get(key)) is None:
            uploaded = _UPLOADED.setdefault(key, self._upload_constant(constant))
        return uploaded

    def _upload_constant(self, constant: np.ndarray) -> Any:
        return self.upload(constant)

    def upload(self, array: np.ndarray) -> Any:
        """A copy that stays on the device, such as a weight. It has a `shape` and a `dtype`."""
        return aligned_copy(array)

    def download(self, array: Any) -> np.ndarray:
        return array

    @abstractmethod
    def call(self, function: str, arguments: Sequence[Any]) -> list[Any]:
        """Takes contiguous NumPy arrays or uploaded ones. The results are still on the device."""

    def recorder(self, function: str) -> Callable[[Sequence[Any]], Recording]:
        """Like `call`, but it times each workgroup."""
        raise Error("only native kernels that are not sanitized can be timed")
