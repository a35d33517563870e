"""Runs kernels that check each access, on one thread and on poisoned memory."""

from collections.abc import Sequence

import numpy as np

from tinyiree.backends.cpu.objects import NativeFunction
from tinyiree.codegen.executable import KernelInfo
from tinyiree.errors import Error, Location
from tinyiree.runtime.buffers import allocate
from tinyiree.runtime.graph import Graph, Task
from tinyiree.runtime.stepping import POISON, run_workgroups, step_through


def run_sanitized(
    graph: Graph,
    kernels: Sequence[KernelInfo],
    functions: Sequence[NativeFunction],
    arguments: Sequence[np.ndarray],
) -> list[np.ndarray]:
    scratch, fault = allocate(graph.scratch_bytes), np.zeros(2, np.int64)

    def run_task(task: Task, buffers: list[np.ndarray]) -> None:
        kernel = kernels[task.kernel]
        # An element that the kernel forgets to write must not look right by luck.
        for unwritten in (scratch, *(buffers[number] for number in kernel.outputs)):
            if unwritten.flags.writeable:
                unwritten.fill(POISON)
        run_workgroups(functions[task.kernel], task, [*buffers, fault], scratch, fault.any)
        if fault[0]:
            access = kernel.accesses[fault[0] - 1]
            message = (
                f"out of bounds in dispatch @{kernel.source.name}: a {access.description} at "
                f"index {fault[1]}, where there are {access.size} elements "
                f"(see {kernel.source.path})"
            )
            origin = task.origin if isinstance(task.origin, Location) else None
            raise Error(message, access.location or origin)

    return step_through(graph, arguments, run_task)
