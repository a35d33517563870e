"""`load`, the other half of `Program.save`. The file's format is in `archive.py`."""

from os import PathLike

from tinyiree.compiler import compile
from tinyiree.ir.arguments import convert_path
from tinyiree.program import Program
from tinyiree.storage import archive


def load(
    path: str | PathLike[str],
    *,
    device: str = "local-task",
    workers: int | None = None,
    sanitize: bool = False,
) -> Program:
    """Compiles a saved program for this machine. Its state is as it was when it was saved."""
    return compile(archive.read(convert_path(path)), None, device, workers, sanitize)
