"""For the notebooks: other machines than this one, and what it takes to run a program on them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tinyiree import exporting, samples
from tinyiree.backends import backend_for
from tinyiree.codegen.generating import generate
from tinyiree.codegen.gpu.counting import bytes_read
from tinyiree.codegen.loops import Kernel
from tinyiree.compiler import compile
from tinyiree.errors import Error
from tinyiree.frontends.extras import require
from tinyiree.ir import Module
from tinyiree.ir.parser import parse
from tinyiree.passes.pipeline import Pipeline
from tinyiree.target import targeting

__all__ = ["gpu_kernel", "run_on", "runner", "why_not"]

EXTRAS = {"export": "ziglang", "jax": "jax", "onnx": "onnx", "webgpu": "wgpu"}  # and their modules


def require_extra(extra: str) -> None:
    """Raises an `Error` with the command that installs it, if it is missing."""
    require(extra, EXTRAS[extra], what="this notebook")


def why_not(machine: str) -> str | None:
    """Why nothing can run here on "webgpu", or on a target of `export`. None if it can."""
    try:
        if machine == "webgpu":
            compile(samples.load("matmul")[0], device=machine)
        else:
            require("export", EXTRAS["export"])
            runner(machine, Path())
    except Error as error:
        return "; ".join(filter(None, [error.message, error.note]))
    return None


def runner(target: str, folder: Path) -> list[str]:
    """The command that runs an exported folder here, under QEMU or Node if it must be."""
    return exporting.platform_for(target).command(folder)


def run_on(
    machine: str, source: str | Module, *arguments: Any, pipeline: Pipeline | None = None
) -> list[np.ndarray]:
    """The results of @main on "webgpu", or on a target of `export`."""
    if machine != "webgpu":
        return exporting.run_exported(parse(source), machine, arguments, pipeline)
    results = compile(source, pipeline, device=machine)(*arguments)
    return list(results) if isinstance(results, tuple) else [results]


@dataclass(frozen=True)
class GPUKernel:
    bytes_read: int  # by all its invocations, from global memory
    shared_bytes: int  # of workgroup memory
    wgsl: str


def gpu_kernel(source: str | Module, pipeline: Pipeline) -> GPUKernel:
    """The last kernel of a program, for WebGPU. This needs no GPU."""
    backend = backend_for("webgpu")
    if not (nests := nests_of(source, pipeline.for_target(backend.target))):
        raise Error("this program has no kernel")
    with targeting(backend.target):
        wgsl = backend.print_kernel(nests[-1])
    return GPUKernel(bytes_read(nests[-1]), nests[-1].shared_bytes, wgsl)


def nests_of(source: str | Module, pipeline: Pipeline) -> list[Kernel]:
    """The loop nests that a back end would be given to print."""
    found: list[Kernel] = []

    def keep(kernel: Kernel) -> str:
        found.append(kernel)
        return ""

    generate(pipeline.run(parse(source)), pipeline.target, keep)
    return found
