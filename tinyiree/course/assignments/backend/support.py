"""The dull parts of assignment 12: they make a device of a student's two functions."""

import linecache
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinyiree.backends import Backend, Device
from tinyiree.codegen.executable import Executable, PrintedKernel
from tinyiree.codegen.indices import Index, Quotient, Remainder, Variable, Within
from tinyiree.codegen.loops import (
    Assign,
    Compute,
    Constant,
    IfEqual,
    Kernel,
    Load,
    Loop,
    Register,
    Store,
)
from tinyiree.course.machines import nests_of
from tinyiree.errors import Error
from tinyiree.ir import Function, Module
from tinyiree.passes.pipeline import Pipeline, default_pipeline
from tinyiree.passes.progress import Progress
from tinyiree.passes.tile_dispatches import choose_plan, tile_dispatches
from tinyiree.runtime.graph import Case, Graph, Run, While
from tinyiree.target import Target

__all__ = [
    "Assign", "Case", "Compute", "Constant", "Graph", "IfEqual", "Index", "Kernel", "Load", "Loop",
    "NumPyBackend", "Quotient", "Register", "Remainder", "Run", "Store", "Variable", "While",
    "Within", "loop_nests", "pipeline",
]  # fmt: skip

TARGET = Target("numpy", vector_bytes=8, registers=8)
WORKGROUPS = 3  # even for a small kernel, so that a printer meets them

Printer = Callable[[Kernel], str]
Runner = Callable[[Graph, Sequence[np.ndarray], Sequence[Callable[..., None]]], list[np.ndarray]]


def pipeline() -> Pipeline:
    """Keeps a program's loops in its task graph, and cuts every kernel into workgroups."""

    def cut(function: Function) -> Function:
        is_kernel = "loops" in function.attributes
        plan = choose_plan(function.body, WORKGROUPS) if is_kernel else None
        return function.with_attributes(**plan.attributes) if plan else function

    def tile(module: Module) -> Module:
        return Module(tuple(map(cut, tile_dispatches(module).functions)))

    plain = default_pipeline().without("unroll-loops").without("fuse-loops")
    return plain.replace("tile-dispatches", tile).for_target(TARGET)


def loop_nests(source: str | Module) -> list[Kernel]:
    """What a printer is given for this program."""
    return nests_of(source, pipeline())


@dataclass(frozen=True)
class NumPyBackend(Backend):
    printer: Printer
    runner: Runner

    @property
    def target(self) -> Target:
        return TARGET

    def print_kernel(self, kernel: Kernel) -> str:
        if not isinstance(text := self.printer(kernel), str):
            raise Error(f"print_numpy must return a str, and returned {type(text).__name__}")
        return text

    def load(self, executable: Executable, workers: int, progress: Progress) -> Device:
        return NumPyDevice(executable, self.runner)


class NumPyDevice(Device):
    def __init__(self, executable: Executable, runner: Runner) -> None:
        super().__init__(executable)
        self.runner, self.functions = runner, [_load(each) for each in executable.kernels]

    def call(self, function: str, arguments: Sequence[Any]) -> list[Any]:
        with np.errstate(all="ignore"):
            return self.runner(self.graphs[function], arguments, self.functions)


def _load(kernel: PrintedKernel) -> Callable[..., None]:
    file, names = f"<the kernel {kernel.name}>", dict[str, Any](np=np)
    linecache.cache[file] = 0, None, kernel.text.splitlines(True), file  # for tracebacks
    exec(compile(kernel.text, file, "exec"), names)
    if not callable(function := names.get("kernel")):
        raise Error("the text from print_numpy must define a function named kernel")
    return function
