"""The device `webgpu`. Kernels are printed as WGSL, and `wgpu` runs them on any maker's GPU.

printer.py      a kernel, with the functions of `library/` that it calls
unrolling.py    its tiles, written out as single numbers
statements.py   its loops, loads and stores, with `indices.py`
scalars.py      one operation on numbers, and the types that WGSL lacks
bindings.py     how a kernel reaches its buffers
tracing.py      the functions of `tinyiree.tiles`, such as exp, as statements to print
launches.py     a task graph as buffers and dispatches, in plain data
device.py       runs those, on the GPU that `gpu.py` opens. Only these two need `wgpu`
"""

from dataclasses import asdict
from typing import Any

from tinyiree.backends import Backend, Device
from tinyiree.backends.webgpu.launches import plan_launches
from tinyiree.backends.webgpu.printer import print_kernel
from tinyiree.codegen.executable import Executable
from tinyiree.codegen.loops import Kernel
from tinyiree.errors import Error
from tinyiree.passes.progress import Progress
from tinyiree.runtime.graph import Graph
from tinyiree.system.interrupts import uninterrupted
from tinyiree.target import Target, current, named


class WebGpuBackend(Backend):
    @property
    def target(self) -> Target:
        return named("webgpu")

    def print_kernel(self, kernel: Kernel) -> str:
        if not current().is_gpu:  # a CPU's plans let two workgroups write the bytes of one word
            raise Error(f"the device webgpu cannot run kernels for the target {current().name}")
        return print_kernel(kernel)

    def load(self, executable: Executable, workers: int, progress: Progress) -> Device:
        try:
            with uninterrupted():
                from tinyiree.backends.webgpu.device import WebGpuDevice
        except ImportError as error:
            advice = "pip install 'tinyiree[webgpu]'"
            raise Error(f"the device webgpu needs the package wgpu ({error}): {advice}") from error
        return WebGpuDevice(executable, progress)

    def launches(self, graph: Graph) -> dict[str, Any]:
        """What the device would carry out, as JSON for an exported page."""
        return asdict(plan_launches(graph))


WEBGPU = WebGpuBackend()
