"""What a kernel's Python becomes: LLVM IR, and then assembly."""

import json
import re
from typing import TypedDict

from tinyiree.backends.cpu import objects
from tinyiree.backends.cpu.building import Source
from tinyiree.storage import cache


class MachineCode(TypedDict):
    llvm: str
    assembly: str


def machine_code(source: Source) -> MachineCode:
    """The steps of `objects.assemble`, stopped before each turns into something unreadable."""
    name = f"{source.stem}.listing"
    if not (entry := cache.get(name)):
        from tinyiree.backends.cpu.tiles.compiling import to_llvm  # imports Numba

        module = objects.optimize(to_llvm(source.text, str(source.path)))
        code = MachineCode(llvm=str(module), assembly=objects._machines()[1].emit_assembly(module))
        cache.put(name, entry := json.dumps(code).encode())
    return json.loads(entry)


def vector_lanes(llvm: str) -> int:
    """How many elements the widest vector holds, or 1 if the code has no vectors."""
    return max(map(int, re.findall(r"<(\d+) x \w+>", llvm)), default=1)
