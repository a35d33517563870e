"""The process's one GPU, and the one thread that talks to it.

Ctrl-C reaches only the main thread. So it never lands inside `wgpu`, and ends a wait at once.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numpy as np
import wgpu

from tinyiree.backends.webgpu.launches import INPUT_BINDINGS, whole_words
from tinyiree.errors import Error, UnsupportedError

Result = TypeVar("Result")

SIZE_LIMITS = "max-buffer-size", "max-storage-buffer-binding-size"
NO_ADAPTER = (
    "WebGPU found no adapter. Install the driver of your GPU, or a software one "
    "(on Debian and Ubuntu: apt install mesa-vulkan-drivers), or use the device local-task"
)
LOST = (
    "the GPU was lost, with the weights and state on it. A driver resets a GPU whose kernel runs "
    "for seconds. Start Python again, and try a smaller program or the device local-task"
)

_thread = ThreadPoolExecutor(1, "tinyiree-webgpu")
_process = os.getpid()


def on_gpu(work: Callable[["Gpu"], Result]) -> Result:
    """Does the work on the GPU's thread, after what other threads have asked for."""
    if os.getpid() != _process:
        raise Error("a forked process cannot use its parent's GPU. Start it with 'spawn'")
    try:
        return _thread.submit(lambda: work(_open())).result()
    except wgpu.GPUOutOfMemoryError as error:
        raise MemoryError("The GPU's memory is full.") from error
    except wgpu.GPUError as error:
        is_lost = "lost" in str(error).lower()
        raise Error(LOST if is_lost else f"WebGPU reports an error:\n{error}") from error


@cache
def _open() -> "Gpu":
    try:
        adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
        limits = {name: adapter.limits[name] for name in SIZE_LIMITS}  # the most that it has
        return Gpu(adapter.request_device_sync(required_limits=limits))
    except (RuntimeError, ValueError) as error:
        refusal = Error(NO_ADAPTER)
        refusal.note = str(error)
        raise refusal from error


class Gpu:
    """What `wgpu` calls a device, with the bindings that all kernels share."""

    def __init__(self, device: Any) -> None:
        self.device, self.queue = device, device.queue
        kinds = ["uniform", "storage", *["read-only-storage"] * INPUT_BINDINGS]
        self.bindings = device.create_bind_group_layout(
            entries=[
                {"binding": n, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
                for n, kind in enumerate(kinds)
            ]
        )
        self.layout = device.create_pipeline_layout(bind_group_layouts=[self.bindings])

    def pipeline(self, name: str, text: str, own_buffers: int) -> Any:
        module = self.device.create_shader_module(label=name, code=text)
        stage = {"module": module, "entry_point": "main", "constants": {"own_buffers": own_buffers}}
        return self.device.create_compute_pipeline(label=name, layout=self.layout, compute=stage)

    def bind_group(self, ranges: list[tuple[Any, int, int]]) -> Any:
        """Takes a buffer, an offset and a size for each binding."""
        entries = [
            {"binding": n, "resource": {"buffer": buffer, "offset": offset, "size": size}}
            for n, (buffer, offset, size) in enumerate(ranges)
        ]
        return self.device.create_bind_group(layout=self.bindings, entries=entries)

    def require_room(self, nbytes: int, what: str) -> None:
        limit = min(2**32, *(self.device.limits[name] for name in SIZE_LIMITS))  # i32 counts words
        if nbytes > limit:
            raise UnsupportedError(
                f"{what} would take {nbytes:,} bytes, and a buffer of this GPU "
                f"({self.device.adapter.info['device']}) holds at most {limit:,}"
            )

    def buffer(self, nbytes: int, usage: str = "STORAGE") -> Any:
        self.require_room(nbytes, "an array")
        usage += "|COPY_SRC|COPY_DST"
        return self.device.create_buffer(size=whole_words(nbytes), usage=usage)

    def write(self, buffer: Any, offset: int, array: np.ndarray) -> None:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        if padding := whole_words(data.size) - data.size:
            data = np.pad(data, (0, padding))
        self.queue.write_buffer(buffer, offset, data)

    def read(self, buffer: Any, offset: int, nbytes: int) -> np.ndarray:
        """Waits for all that has been submitted."""
        try:
            data = self.queue.read_buffer(buffer, offset, whole_words(nbytes))
        except RuntimeError as error:  # a valid buffer could not be mapped
            raise Error(LOST) from error
        return np.frombuffer(data, np.uint8, nbytes)
