"""The target `web`: the files of `wasm32`, the same program for WebGPU, and a page that runs both.

`page/` is copied as it is. Its `webgpu.js` is the runtime, and follows the plan written here.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from tinyiree.backends import DEVICES, backend_for
from tinyiree.backends.export.model import Constants
from tinyiree.backends.export.platforms import Job, Platform
from tinyiree.backends.export.wasm import WASM32
from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.globals import reads, writes

INSTEAD = "the target wasm32 runs in a page too, and needs no WebGPU"


class Web(Platform):
    def write(self, job: Job) -> None:
        _write_for_webgpu(job)  # first, since it refuses more programs
        WASM32.write(job)
        # A browser imports only what is served as JavaScript, and some hosts do not know .mjs.
        shutil.copyfile(job.folder / "model.mjs", job.folder / "wasm.js")
        for file in Path(__file__).with_name("page").iterdir():
            shutil.copyfile(file, job.folder / file.name)

    def command(self, folder: Path) -> list[str]:
        return WASM32.command(folder)


def _write_for_webgpu(job: Job) -> None:
    if "webgpu" not in DEVICES:
        raise Error(f"the target web needs the device webgpu, which is missing; {INSTEAD}")
    backend: Any = backend_for("webgpu")
    try:
        interface, executable = job.translate(backend)
    except UnsupportedError as error:
        error.note = error.note or INSTEAD
        raise

    weights = Constants()

    def stored(array: np.ndarray) -> dict[str, int]:
        return {"offset": weights.add(array), "nbytes": array.nbytes}

    functions = [
        {
            "name": function.name,
            "launches": backend.launches(graph := executable.graphs[function.name]),
            "constants": [stored(array) for array in graph.constants],
            "reads": reads(function),
            "writes": writes(function),
        }
        for function in interface.signatures.functions
    ]
    state = interface.initial_state()
    plan = {
        "functions": functions,
        "globals": [{"name": name, "value": stored(value)} for name, value in state.items()],
        "weights_bytes": len(weights.data),
    }
    (job.folder / "webgpu.json").write_text(json.dumps(plan), "utf-8")
    (job.folder / "webgpu.bin").write_bytes(weights.data)
    sources = "\n// -----\n".join(kernel.text for kernel in executable.kernels)
    (job.folder / "webgpu.wgsl").write_text(sources, "utf-8")


WEB = Web()
