"""Prints a kernel as WGSL: its `main`, then its memory, then the functions that it calls."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files

from tinyiree import tiles
from tinyiree.backends.webgpu.bindings import declarations
from tinyiree.backends.webgpu.indices import require_32_bits
from tinyiree.backends.webgpu.launches import LONGEST_GRID
from tinyiree.backends.webgpu.scalars import type_name
from tinyiree.backends.webgpu.statements import Call, Printer
from tinyiree.backends.webgpu.tracing import trace
from tinyiree.backends.webgpu.unrolling import unroll
from tinyiree.codegen.loops import Kernel
from tinyiree.codegen.python_source import identifier
from tinyiree.errors import UnsupportedError


def print_kernel(kernel: Kernel) -> str:
    body = unroll(kernel.body)
    printer = Printer(body)
    try:
        lines = [*_place_in_grid(kernel), *printer.block(body)]
    except OverflowError as error:
        raise UnsupportedError(f"in kernel @{kernel.name}, {error}", kernel.location) from None
    header = [
        f"// {identifier(kernel.name)}, for workgroups 0 to {kernel.workgroup.high}",
        *(
            f"var<workgroup> {b.name}: array<{type_name(b.dtype)}, {b.size}>;"
            for b in kernel.shared
        ),
        f"@compute @workgroup_size({kernel.invocations})",
        "fn main(",
        "    @builtin(workgroup_id) group: vec3u,",
        *["    @builtin(num_workgroups) grid: vec3u,"] * (kernel.workgroup.high >= LONGEST_GRID),
        "    @builtin(local_invocation_index) local: u32,",
        ")",
    ]
    parts = [_function("\n".join(header), lines), *declarations(kernel)]
    parts += [_traced(name, call) for name, call in printer.calls.items() if name not in _library()]
    return "\n\n".join([*parts, *_from_library(parts)]) + "\n"


def _place_in_grid(kernel: Kernel) -> Iterator[str]:
    require_32_bits(kernel.workgroup.high)
    if kernel.workgroup.high < LONGEST_GRID:
        yield "let workgroup = i32(group.x);"
    else:
        yield "let workgroup = i32(group.y * grid.x + group.x);  // a long grid is folded"
        yield f"if u32(workgroup) > {kernel.workgroup.high}u {{ return; }}"
    yield "let invocation = i32(local);"


def _function(header: str, lines: Iterable[str]) -> str:
    return "\n".join([f"{header} {{", *(f"    {line}" for line in lines), "}"])


@cache
def _traced(name: str, call: Call) -> str:
    """A function of the tile language, for one type. WGSL's own exp and log are less accurate."""
    function, dtypes, settings = call
    parameters, body, result = trace(getattr(tiles, function), dtypes, *settings)
    listed = ", ".join(f"{each.name}: {type_name(each.dtype)}" for each in parameters)
    printer = Printer(body)
    lines = [*printer.block(body), f"return {printer.operand(result)};"]
    return _function(f"fn {name}({listed}) -> {type_name(result.dtype)}", lines)


@cache
def _library() -> dict[str, str]:
    """Each paragraph of the files in `library/` declares one name."""
    paths = sorted((files(__package__) / "library").iterdir(), key=str)
    paragraphs = [each.strip() for path in paths for each in path.read_text("utf-8").split("\n\n")]
    declared = (re.search(r"^(?:fn|alias|const) (\w+)", each, re.MULTILINE) for each in paragraphs)
    return {found[1]: found.string for found in declared if found}


def _from_library(parts: list[str]) -> list[str]:
    """The paragraphs that these parts use, and those that they use in turn."""
    used: set[str] = set()
    unread = list(parts)
    while unread:
        names = set(re.findall(r"\w+", re.sub("//.*", "", unread.pop()))) & _library().keys()
        unread += [_library()[name] for name in names - used]
        used |= names
    return [paragraph for name, paragraph in _library().items() if name in used]
