"""Kernel sources to machine code: from the cache, or compiled here and in helper processes.

Threads cannot help, since Numba holds the GIL. `multiprocessing` would run the user's script again.
"""

import os
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tinyiree.backends.cpu import objects
from tinyiree.errors import Error, shell_command
from tinyiree.storage import cache
from tinyiree.target import cores

# A helper takes a second to start, in which time this much source could have been compiled.
CHARACTERS_WORTH_A_HELPER = 12_000


@dataclass(frozen=True)
class Source:
    name: str  # an identifier
    text: str

    @cached_property
    def stem(self) -> str:
        return f"kernels/{self.name}_{cache.key(self.text, 'tiles')}"

    @property
    def path(self) -> Path:
        return cache.folder() / f"{self.stem}.py"


@dataclass(frozen=True)
class Object:
    code: bytes
    seconds: float  # that it took to compile, here or in whichever process filled the cache


def build(
    sources: Sequence[Source], advance: Callable[[Source], None] = lambda source: None
) -> dict[Source, Object]:
    """The object code of each source. `advance` is called as each one becomes ready."""
    for source in sources:
        write_source(source)
    missing = [source for source in sources if not cache.get(f"{source.stem}.o")]
    codes = {}
    with _helpers(missing):
        for source in sources:
            try:
                codes[source] = _object_code(source.text, source.stem)
            except Exception as cause:
                error = Error(f"the kernel {source.name} failed to compile: {cause}")
                command = shell_command(sys.executable, "-m", __name__, str(source.path))
                error.note = f"its source is in {source.path}. To repeat this:\n  {command}"
                raise error from cause
            advance(source)
    return codes


def write_source(source: Source) -> None:
    """Replaces a file that is missing or cut short, and keeps one that a student has edited."""
    text, found = source.text.encode(), b""
    with suppress(OSError):
        found = source.path.read_bytes()
    if found != text and text.startswith(found):
        cache.write(f"{source.stem}.py", text)


def _object_code(text: str, stem: str) -> Object:
    if entry := cache.get(f"{stem}.o"):
        return Object(entry[8:], *struct.unpack_from("d", entry))
    from tinyiree.backends.cpu.tiles.compiling import to_llvm  # imports Numba

    start = time.perf_counter()
    code = objects.assemble(to_llvm(text, str(cache.folder() / f"{stem}.py")))
    seconds = time.perf_counter() - start
    cache.put(f"{stem}.o", struct.pack("d", seconds) + code)
    return Object(code, seconds)


@contextmanager
def _helpers(missing: Sequence[Source]) -> Iterator[None]:
    """Helpers fill the cache from the end of the list, while this process works from the front.

    Nothing waits for them, so it does no harm if one fails, or if the cache is read-only.
    """
    count = min(cores() - 1, sum(len(each.text) for each in missing) // CHARACTERS_WORTH_A_HELPER)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    helpers = []
    try:
        for number in range(count):
            with suppress(OSError):
                helper = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],  # -P: no imports from the user's folder
                    stdin=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env=environment,
                    text=True,
                )
                helpers.append(helper)
                assert helper.stdin
                with helper.stdin:
                    helper.stdin.write(" ".join(each.stem for each in missing[::-1][number::count]))
        yield
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


def _help() -> None:
    for stem in sys.stdin.read().split():
        text = (cache.folder() / f"{stem}.py").read_text()
        if stem.endswith(cache.key(text, "tiles")):  # a student may have edited the file
            _object_code(text, stem)


if __name__ == "__main__":
    if files := sys.argv[1:]:
        from tinyiree.backends.cpu.tiles.compiling import to_llvm

        objects.assemble(to_llvm(Path(files[0]).read_text(), files[0]))
    else:
        _help()
