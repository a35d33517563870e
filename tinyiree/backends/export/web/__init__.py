"""The target `web`: the files of `wasm32`, the same program for WebGPU, and a page that runs both.

`page/` is copied as it is. Its `webgpu.js` is the runtime, and follows the plan written here.
"""

import json
import shutil
from pathlib import Path
from typing import Any

from tinyiree.backends import DEVICES, backend_for
from tinyiree.backends.export.model import lay_out
from tinyiree.backends.export.platforms import Job, Platform
from tinyiree.backends.export.wasm import WASM32, describe
from tinyiree.errors import Error, UnsupportedError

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
        model = lay_out(*job.translate(backend))
    except UnsupportedError as error:
        error.note = "; ".join(filter(None, [error.note, INSTEAD]))
        raise

    plan = {
        "checksum": describe(model)["checksum"],
        "weights_bytes": len(model.constants),
        "globals": [
            {"name": each.name, "nbytes": each.type.nbytes, "initial": each.initial}
            for each in model.globals
        ],
        "functions": [
            {
                "name": function.name,
                "reads": [each.name for each in function.reads],
                "writes": [each.name for each in function.writes],
                "constants": function.constants,
                "launches": backend.launches(function.graph),
            }
            for function in model.functions
        ],
    }
    (job.folder / "webgpu.json").write_text(json.dumps(plan), "utf-8")
    (job.folder / "webgpu.bin").write_bytes(model.constants)
    sources = "\n// -----\n".join(kernel.text for kernel in model.kernels.values())
    (job.folder / "webgpu.wgsl").write_text(sources, "utf-8")


WEB = Web()
