"""What every target does first: a model's parts go into a workshop, where zig links them.

zig is a C compiler and a linker for all targets, with their C libraries, in one Python package.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tinyiree.backends.export.graphs import print_graphs
from tinyiree.backends.export.model import Model
from tinyiree.backends.export.objects import object_code
from tinyiree.errors import Error
from tinyiree.passes.progress import Progress

PATIENCE = 5  # seconds that zig may take before the user is told why


def find_zig() -> Path:
    if not (package := find_spec("ziglang")) or not package.origin:
        raise Error('exporting needs a linker, which pip install "tinyiree[export]" brings')
    return Path(package.origin).with_name("zig")


@dataclass(frozen=True)
class Workshop:
    """A temporary folder. In it, a target's own C includes `context.h`, and then `graphs.c`."""

    folder: Path

    def zig(self, *arguments: str | Path) -> None:
        """Runs in the folder. Among the arguments, `@kernels` stands for the kernels' objects."""
        # Only the C libraries are worth a place in zig's lasting cache, and not the weights.
        environment = os.environ | {"ZIG_LOCAL_CACHE_DIR": str(self.folder / "cache")}
        with subprocess.Popen(
            [find_zig(), *arguments],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            try:
                output = _wait_for(process)
            finally:
                process.kill()  # after a Ctrl-C
        if process.returncode:
            error = Error(f"zig {arguments[0]} failed with status {process.returncode}")
            error.note = output.decode(errors="replace").strip()[-2000:]
            raise error


def _wait_for(process: subprocess.Popen[bytes]) -> bytes:
    try:
        return process.communicate(timeout=PATIENCE)[0]
    except subprocess.TimeoutExpired:
        message = "linking: on its first use of a target, zig builds libc, in a minute or two"
        print(message, file=sys.stderr, flush=True)
        return process.communicate()[0]


@contextmanager
def workshop(model: Model, progress: Progress) -> Iterator[Workshop]:
    with tempfile.TemporaryDirectory(prefix="tinyiree-") as name:
        folder = Path(name)
        progress.begin("kernels", len(model.kernels))
        for symbol, kernel in model.kernels.items():
            (folder / f"{symbol}.o").write_bytes(object_code(kernel.text, symbol, model.target))
            progress.advance(kernel.name)
        (folder / "kernels").write_text("".join(f"{symbol}.o\n" for symbol in model.kernels))
        (folder / "constants.bin").write_bytes(model.constants)
        (folder / "graphs.c").write_text(print_graphs(model))
        for file in Path(__file__).with_name("c").iterdir():
            shutil.copyfile(file, folder / file.name)
        yield Workshop(folder)
