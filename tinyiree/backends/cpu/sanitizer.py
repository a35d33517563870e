"""`sanitize=True`: kernels that check each access, run on one thread and on poisoned memory."""

from collections.abc import Sequence

import numpy as np

from tinyiree.backends import Backend, Device, kernel_files
from tinyiree.backends.cpu import building
from tinyiree.backends.cpu.objects import NativeFunction
from tinyiree.codegen.executable import Executable, PrintedKernel
from tinyiree.codegen.loops import Kernel, require_one_invocation
from tinyiree.codegen.python_source import print_kernel
from tinyiree.errors import Error, Location
from tinyiree.passes.progress import Progress
from tinyiree.runtime.buffers import address, allocate
from tinyiree.runtime.graph import Task
from tinyiree.runtime.stepping import POISON, step_through


class SanitizerBackend(Backend):
    is_sanitizer = True

    def print_kernel(self, kernel: Kernel) -> str:
        require_one_invocation(kernel)
        return print_kernel(kernel, sanitize=True)

    def load(self, executable: Executable, workers: int, progress: Progress) -> Device:
        built = building.build(executable, progress)
        return SanitizerDevice(executable, built)


class SanitizerDevice(Device):
    def __init__(self, executable: Executable, built: list[building.Object]) -> None:
        super().__init__(executable)
        self.kernel_seconds = {each.name: code.seconds for each, code in zip(self.kernels, built)}
        self._functions = [NativeFunction(each.code) for each in built]

    def _shared(self, constant: np.ndarray) -> np.ndarray:
        return self.upload(constant)  # a faulty plan may overwrite it, and must harm no other

    def call(self, function: str, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        graph = self.graphs[function]
        scratch, fault = allocate(graph.scratch_bytes), np.zeros(2, np.int64)

        def run_task(task: Task, buffers: list[np.ndarray]) -> None:
            kernel = self.kernels[task.kernel]
            # An element that the kernel forgets to write must not look right by luck.
            for unwritten in (scratch, *(buffers[number] for number in kernel.outputs)):
                if unwritten.flags.writeable:
                    unwritten.fill(POISON)
            table = np.array([address(buffer) for buffer in (*buffers, fault)], np.int64)
            addresses = address(table), address(scratch)
            for workgroup in range(task.workgroups):
                self._functions[task.kernel].call(workgroup, *addresses)
                if fault[0]:
                    raise _out_of_bounds(kernel, task, *fault)

        return step_through(graph, arguments, run_task)


def _out_of_bounds(kernel: PrintedKernel, task: Task, number: int, index: int) -> Error:
    access = kernel.accesses[number - 1]
    message = (
        f"out of bounds in dispatch @{kernel.name}: a {access.description} at index {index}, "
        f"where there are {access.size} elements (see {kernel_files.path(kernel)})"
    )
    error = Error(
        message, access.location or (task.origin if isinstance(task.origin, Location) else None)
    )
    error.dispatch = kernel.dispatch
    return error
