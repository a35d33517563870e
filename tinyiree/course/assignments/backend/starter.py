"""Assignment 12: a small back end. The task is in handout.md."""

from collections.abc import Callable, Sequence

import numpy as np

from tinyiree.backends import DEVICES
from tinyiree.course.assignments.backend import support as s


def print_numpy(kernel: s.Kernel) -> str:
    """The source of `def kernel(workgroup, *buffers)`. Each buffer comes as an array of bytes."""
    raise NotImplementedError("print a line for each statement of kernel.body")


def run_graph(
    graph: s.Graph, arguments: Sequence[np.ndarray], kernels: Sequence[Callable[..., None]]
) -> list[np.ndarray]:
    """Runs the steps of `graph`, and returns its results."""
    raise NotImplementedError("make the memory, and call kernels[task.kernel] for each workgroup")


DEVICES["numpy"] = s.NumPyBackend(print_numpy, run_graph)
