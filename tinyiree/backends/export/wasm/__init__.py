"""The target `wasm32`: a module with SIMD128 and no imports, and the JavaScript that calls it.

Its memory has a fixed size, and holds in this order:

    stack | constants | arena, scratch and state | `buffers`: a call's arguments and results

`model.mjs` copies arguments into `buffers`, calls `call_N`, and copies the results out.
"""

import json
import shutil
import zlib
from pathlib import Path
from typing import Any

from jinja2 import Template

from tinyiree import target
from tinyiree.backends.export.building import workshop
from tinyiree.backends.export.kernels import print_kernel
from tinyiree.backends.export.model import Function, Model, lay_out, offsets
from tinyiree.backends.export.platforms import Job, LLVMBackend, Platform
from tinyiree.backends.export.wasm.emitting import WasmEmitter
from tinyiree.codegen.loops import Kernel
from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.types import ELEMENT_NAMES
from tinyiree.runtime.graph import Array

HERE = Path(__file__).parent
STACK_BYTES = 2**20
LARGEST_FILE = 2**30  # JavaScript engines refuse a larger module
LARGEST_MEMORY = 2**31  # beyond it, an offset is a negative 32-bit number
RESERVE = 2**24  # of either, for the code and the stack


class WasmBackend(LLVMBackend):
    def print_kernel(self, kernel: Kernel) -> str:
        return print_kernel(kernel, WasmEmitter)


class Wasm(Platform):
    def write(self, job: Job) -> None:
        if job.cpu is not None:
            raise Error(f"Wasm is the same on every CPU, so it has no level {job.cpu!r}")
        model = lay_out(*job.translate(WasmBackend(target.named("wasm"))))
        buffer_bytes = max(_buffer_offsets(each)[-1] for each in model.functions)
        _require_room(model, buffer_bytes)

        description = describe(model)
        entry = Template((HERE / "entry.c.jinja").read_text(), trim_blocks=True).render(
            model=model, buffer_bytes=buffer_bytes, **description
        )
        with workshop(model, job.progress) as shop:
            (shop.folder / "entry.c").write_text(entry)
            # WASI's C library has `pow` and its kind. A "reactor" has no `main`, and so no imports.
            flags = "-target", "wasm32-wasi", "-mexec-model=reactor", "-std=gnu23", "-Os", "-s"
            # The kernels are exported only so that a profile can name them.
            linking = f"-z,stack-size={STACK_BYTES}", *(f"--export={x}" for x in model.kernels)
            (shop.folder / "linking").write_text("".join(f"-Wl,{flag}\n" for flag in linking))
            shop.zig("cc", *flags, "@linking", "entry.c", "@kernels", "-o", "model.wasm")
            shutil.copyfile(shop.folder / "model.wasm", job.folder / "model.wasm")

        # Names are only ever strings in JSON. Without `<`, none can end a page's script either.
        data = json.dumps(description).replace("<", "\\u003c")
        script = (HERE / "model.mjs").read_text().replace("{/* the export fills this in */}", data)
        (job.folder / "model.mjs").write_text(script)
        shutil.copyfile(HERE / "run.mjs", job.folder / "run.mjs")

    def command(self, folder: Path) -> list[str]:
        if not (node := shutil.which("node")):
            raise Error("running Wasm here takes Node, which is not installed")
        return [node, str(folder.absolute() / "run.mjs")]


WASM32 = Wasm()


def _buffer_offsets(function: Function) -> list[int]:
    return list(offsets(function.arguments + function.results))


def _require_room(model: Model, buffer_bytes: int) -> None:
    weights = len(model.constants)
    memory = weights + model.arena_bytes + model.scratch_bytes + model.state_bytes + buffer_bytes
    for what, nbytes, limit in (
        ("weights", weights, LARGEST_FILE),
        ("memory", memory, LARGEST_MEMORY),
    ):
        if nbytes > (room := limit - RESERVE):
            raise UnsupportedError(
                f"this program needs {nbytes:,} bytes of {what}, and wasm32 has room for {room:,}"
            )


def describe(model: Model) -> dict[str, Any]:
    """All that JavaScript knows of the model. By its checksum, it knows its own `model.wasm`."""
    description = {
        "functions": [_signature(each) for each in model.functions],
        "globals": [{"name": x.name, **_tensor(x.type, x.offset)} for x in model.globals],
    }
    return description | {"checksum": zlib.crc32(json.dumps(description).encode()) >> 1}


def _signature(function: Function) -> dict[str, Any]:
    tensors = list(map(_tensor, function.arguments + function.results, _buffer_offsets(function)))
    for position, value in function.fixed.items():
        tensors[position]["fixed"] = list(value.tobytes())  # JSON's numbers cannot hold an i64
    count = len(function.arguments)
    return {"name": function.name, "arguments": tensors[:count], "results": tensors[count:]}


def _tensor(array: Array, offset: int) -> dict[str, Any]:
    return {"type": ELEMENT_NAMES[array.dtype], "shape": array.shape, "offset": offset}
