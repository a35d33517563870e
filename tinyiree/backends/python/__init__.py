"""The device `python`: the generated kernels run uncompiled, so that a debugger can stop in one."""

import linecache
from collections.abc import Callable, Sequence

import numpy as np

from tinyiree.backends import Backend, Device, kernel_files
from tinyiree.codegen.executable import Executable, PrintedKernel
from tinyiree.codegen.loops import Kernel
from tinyiree.codegen.python_source import print_kernel
from tinyiree.passes.progress import Progress
from tinyiree.runtime.graph import Task
from tinyiree.runtime.stepping import step_through
from tinyiree.tiles.loading import load_function, run_workgroups


class PythonBackend(Backend):
    def print_kernel(self, kernel: Kernel) -> str:
        return print_kernel(kernel)

    def load(self, executable: Executable, workers: int, progress: Progress) -> Device:
        return PythonDevice(executable)


class PythonDevice(Device):
    def call(self, function: str, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        loaded: dict[int, Callable[..., None]] = {}

        def run_task(task: Task, buffers: list[np.ndarray]) -> None:
            if task.kernel not in loaded:
                loaded[task.kernel] = _load(self.kernels[task.kernel])
            run_workgroups(loaded[task.kernel], task.workgroups, buffers)

        return step_through(self.graphs[function], arguments, run_task)


def _load(kernel: PrintedKernel) -> Callable[..., None]:
    """Reads the kernel from its file, where a student may have added a `breakpoint()`."""
    text, file = kernel_files.read(kernel), str(kernel_files.path(kernel))
    linecache.checkcache(file)
    return load_function(text, file)


PYTHON = PythonBackend()
