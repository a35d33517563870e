"""The device `python`: the generated kernels run uncompiled, so that a debugger can stop in one."""

import linecache
from collections.abc import Callable, Sequence

import numpy as np

from tinyiree.backends.cpu.building import Source, write_source
from tinyiree.runtime.graph import Graph, Task
from tinyiree.runtime.stepping import step_through
from tinyiree.tiles.loading import load_function
from tinyiree.tiles.primitives import Memory, Scratch


def load(source: Source) -> Callable[..., None]:
    """Reads the kernel from its file, where a student may have added a `breakpoint()`."""
    write_source(source)
    file = str(source.path)
    linecache.checkcache(file)
    return load_function("".join(linecache.getlines(file)) or source.text, file)


def run_as_python(
    graph: Graph, sources: Sequence[Source], arguments: Sequence[np.ndarray]
) -> list[np.ndarray]:
    kernels = [load(source) for source in sources]

    def run_task(task: Task, buffers: list[np.ndarray]) -> None:
        kernel, given = kernels[task.kernel], iter(buffers)
        parameters = []
        for type in kernel.__annotations__.values():
            dtype, is_scratch = type.element.dtype, isinstance(type, Scratch)
            array = np.zeros(type.size, dtype) if is_scratch else next(given).view(dtype)
            parameters.append(Memory(array))
        for workgroup in range(task.workgroups):
            kernel(workgroup, *parameters)

    with np.errstate(all="ignore"):
        return step_through(graph, arguments, run_task)
