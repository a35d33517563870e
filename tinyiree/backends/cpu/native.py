"""The devices `local-task` and `local-sync`: native kernels, run by the native scheduler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np

from tinyiree.backends import Backend, Device
from tinyiree.backends.cpu import building
from tinyiree.backends.cpu.objects import NativeFunction
from tinyiree.backends.cpu.sanitizer import SanitizerBackend
from tinyiree.backends.cpu.scheduling.execution import Execution
from tinyiree.backends.cpu.scheduling.recording import Recorder
from tinyiree.codegen.executable import Executable, PrintedKernel
from tinyiree.codegen.loops import Kernel, require_one_invocation
from tinyiree.codegen.python_source import print_kernel
from tinyiree.passes.progress import Progress
from tinyiree.runtime.buffers import Slab
from tinyiree.runtime.recording import Recording
from tinyiree.target import Target


@dataclass(frozen=True)
class NativeBackend(Backend):
    has_threads: bool

    def print_kernel(self, kernel: Kernel) -> str:
        require_one_invocation(kernel)
        return print_kernel(kernel)

    def prepare(self) -> None:
        building.prepare()

    def load(self, executable: Executable, workers: int, progress: Progress) -> Device:
        built = building.build(executable, progress)
        return NativeDevice(executable, built, workers if self.has_threads else 1)

    def sanitizer(self) -> Backend:
        return SanitizerBackend()

    def listings(self, kernel: PrintedKernel, target: Target) -> dict[str, str]:
        return building.listings(kernel, target)


class NativeDevice(Device):
    def __init__(self, executable: Executable, built: list[building.Object], workers: int) -> None:
        self._slab = Slab(x for graph in executable.graphs.values() for x in graph.constants)
        super().__init__(executable)
        del self._slab  # it lives on in the constants that are new
        self.kernel_seconds = {each.name: code.seconds for each, code in zip(self.kernels, built)}
        self._functions, self._workers = [_loaded(each.code) for each in built], workers
        self._idle: dict[str, list[Execution]] = {name: [] for name in self.graphs}

    def call(self, function: str, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        idle = self._idle[function]
        try:
            execution = idle.pop()
        except IndexError:  # this is the first call, or another thread is in one
            execution = self._execution(function)
        try:
            return execution(arguments)
        finally:
            idle.append(execution)

    def recorder(self, function: str) -> Callable[[Sequence[np.ndarray]], Recording]:
        return Recorder(self._execution(function))

    def _upload_constant(self, constant: np.ndarray) -> np.ndarray:
        return self._slab.copy(constant)

    def _execution(self, function: str) -> Execution:
        return Execution(self.graphs[function], self._functions, self._workers)


def _loaded(code: bytes) -> NativeFunction:
    """A kernel that another signature has too is in memory once."""
    return _LOADED.get(code) or _LOADED.setdefault(code, NativeFunction(code))


_LOADED = WeakValueDictionary[bytes, NativeFunction]()
LOCAL_TASK, LOCAL_SYNC = NativeBackend(has_threads=True), NativeBackend(has_threads=False)
