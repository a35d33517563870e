"""All that the explorer shows, as lists and dictionaries.

A line of code is `[text, indent, origins]`. `text` is a position in the one table of highlighted
texts, since most lines live through many passes. `origins` are the source lines that it came from.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any

from pygments.lexer import Lexer
from pygments.lexers.python import PythonLexer
from pygments.lexers.wgsl import WgslLexer
from pygments.token import STANDARD_TYPES

from tinyiree.backends import backend_named_after
from tinyiree.codegen import python_source
from tinyiree.codegen.executable import Executable, PrintedKernel
from tinyiree.codegen.generating import generate
from tinyiree.errors import Error
from tinyiree.explore import pictures
from tinyiree.explore.lexer import MlirLexer
from tinyiree.explore.listing import Line, Listing, align, listing
from tinyiree.explore.page.numbers import first_numbers
from tinyiree.explore.page.origins import Origins, origins
from tinyiree.explore.page.remarks import remarks_by_step
from tinyiree.explore.page.roles import roles
from tinyiree.explore.pictures.stages import refuse_endless
from tinyiree.explore.stages import with_tasks
from tinyiree.explore.steps import Steps, count
from tinyiree.ir import Module, Operation, Value
from tinyiree.ir.memory import arena_range, inputs_and_outputs
from tinyiree.ir.model_files import is_model, outline
from tinyiree.passes.reproducer import as_error

Json = dict[str, Any]

TIMED_PICTURES = "timeline", "roofline"
PICTURES = "dataflow", "arena", "tasks", "tiles", *TIMED_PICTURES
LONGEST_SOURCE_LINE = 2000
WEIGHTS = re.compile(r'"0x[0-9A-Fa-f]{130,}"|(?<=dense<)\[[^>]{200,}')


class Texts:
    """Each distinct line once, as a list of `[Pygments class, text]`."""

    def __init__(self) -> None:
        self.table: list[list[tuple[str, str]]] = []
        self._positions: dict[tuple[Lexer, str], int] = {}
        self.mlir, self.python, self.wgsl = MlirLexer(), PythonLexer(), WgslLexer()

    def lines(self, text: str, lexer: Lexer) -> list[list[Any]]:
        return [self.line(each, [], lexer) for each in text.splitlines()]

    def line(self, text: str, lines: Sequence[int], lexer: Lexer | None = None) -> list[Any]:
        key = lexer, stripped = lexer or self.mlir, text.strip()
        if key not in self._positions:
            self._positions[key] = len(self.table)
            tokens = lexer.get_tokens_unprocessed(stripped)
            self.table.append([(STANDARD_TYPES.get(type, ""), word) for _, type, word in tokens])
        return [self._positions[key], len(text) - len(text.lstrip()), lines]


def page_data(trace: Steps) -> Json:
    modules = [trace._first, *(step.after for step in trace)]
    listings, came_from, texts = list(map(listing, modules)), origins(modules), Texts()
    stages = [_stage(trace, *each, came_from, texts) for each in zip(modules, listings)]
    steps = zip(stages[1:], trace, pairwise(listings), remarks_by_step(trace))
    for stage, step, (before, after), remarks in steps:
        old, new = ({line: n for n, line in enumerate(_flat(side))} for side in (before, after))
        stage |= {
            "name": step.name,
            "phase": step.phase,
            "explanation": step.explanation,
            "seconds": step.seconds,
            "remarks": remarks,
            "rows": [[a and old[a], b and new[b]] for a, b in align(before, after)],
        }
    text = trace._text or (outline(trace.module) if is_model(trace._file) else trace._text)
    data = {
        "file": trace._file if text and trace._file != "<string>" else f"@{trace.function}",
        "cpu": target.cpu if (target := trace.pipeline.target).name == "host" else target.name,
        "source": list(_source(text, listings[0], came_from, texts)),
        "roles": roles(trace.module),
        "stages": stages,
        "pictures": {name: _picture(trace, name) for name in PICTURES},
        "tiles": list(_tiles(trace)),
        **_executable(trace, listings[-1], came_from, texts),
        "texts": texts.table,
    }
    if trace.error:
        data["failure"] = {
            "name": trace.pipeline.names[len(trace) - (trace._first is not trace.module)],
            "error": str(trace.error),
            "line": trace.error.location and trace.error.location.line,
        }
    return data


def _flat(listing: Listing) -> list[Line]:
    return [line for lines in listing.values() for line in lines]


def _named(line: Line) -> str:
    """An op of an imported model says which node or layer it is a part of."""
    name = line.op and line.op.location and line.op.location.name
    return f"{line.text}  // {name}" if name and line.text.lstrip().startswith("%") else line.text


def _origins(line: Line, came_from: Origins) -> list[int]:
    if line.op:
        return came_from[line.op]
    is_header, location = line.text.startswith("func.func"), line.function.location
    return [location.line] if is_header and location else []


def _stage(
    trace: Steps, module: Module, listing: Listing, came_from: Origins, texts: Texts
) -> Json:
    lines, numbers = _flat(listing), first_numbers(trace, module)
    return {
        "counts": asdict(count(module)),
        "lines": [texts.line(_named(line), _origins(line, came_from)) for line in lines],
        "numbers": {
            position: [numbers[value] for value in line.op.results if value in numbers]
            for position, line in enumerate(lines)
            if numbers and line.op and line.text.lstrip().startswith("%")
        },
    }


def _source(text: str | None, parsed: Listing, came_from: Origins, texts: Texts) -> Iterator[Json]:
    """The user's text. A `Module` has none, so its own lines stand in, with their old numbers."""
    if text is None:
        for line in _flat(parsed):
            lines = _origins(line, came_from)[:1]
            yield {"number": lines[0] if lines else None, "line": texts.line(_named(line), lines)}
        return
    starts = {number for line in _flat(parsed) for number in _origins(line, came_from)}
    lines = []
    for number, written in enumerate(text.removeprefix("\ufeff").rstrip().split("\n"), 1):
        if number in starts:
            lines = [number]
        elif re.match(r"\s*($|//|}|(\w+\.)?return\b)", written):
            lines = []  # any other line continues the op above it
        yield {"number": number, "line": texts.line(_shortened(written), lines)}


def _shortened(text: str) -> str:
    text = WEIGHTS.sub(lambda match: f'"{len(match[0]):,} characters of data"', text)
    return text if len(text) <= LONGEST_SOURCE_LINE else f"{text[:LONGEST_SOURCE_LINE]} …"


def _picture(trace: Steps, name: str) -> Json:
    try:
        if name in TIMED_PICTURES:
            refuse_endless(trace)
        picture = getattr(pictures, name)(trace)
    except Error as error:
        return {"missing": error.message}
    return {"svg": picture.svg, "caption": picture.caption}


def _tiles(trace: Steps) -> Iterator[Json]:
    """The picture of each dispatch, the costliest first."""
    tiled = [function for function in trace._last.functions if "loops" in function.attributes]
    for function in sorted(tiled, key=lambda function: -function.attributes.get("cost", 0)):
        picture = pictures.tiles(trace, function.name)
        yield {"name": function.name, "svg": picture.svg, "caption": picture.caption}


def _executable(trace: Steps, last: Listing, came_from: Origins, texts: Texts) -> Json:
    """The kernels, and the tasks that call them."""
    module = trace._last
    nothing: Json = {"kernels": [], "tasks": []}
    if trace.error:
        return nothing | {"whyNoKernels": "A pass failed, so the compiler did not get this far."}
    try:
        executable, kernels = _kernels(trace, texts)
    except Error as error:
        return nothing | {"whyNoKernels": str(error)}
    if not executable.kernels:
        return nothing | {"whyNoKernels": "The program computes nothing, so there is no task."}
    tasks = []
    for name, graph in executable.graphs.items():
        for op, task in with_tasks(module[name].body, graph):
            lines = [
                texts.line(_named(each), _origins(each, came_from)) for each in last[op["callee"]]
            ]
            kernels[task.kernel] |= {"function": op["callee"], "dispatch": lines}
            tasks.append(_task(module, op, task.kernel, came_from) | {"function": name})
    return {"kernels": kernels, "tasks": tasks}


def _kernels(trace: Steps, texts: Texts) -> tuple[Executable, list[Json]]:
    """Each kernel as Python, and beside that as machine code or, on a GPU, as WGSL."""
    executable = trace._generate()
    if backend_named_after(executable.target):
        others = [{"wgsl": texts.lines(kernel.text, texts.wgsl)} for kernel in executable.kernels]
        executable = generate(trace._last, executable.target, python_source.print_kernel)
    else:
        others = [_machine_code(trace, kernel) for kernel in executable.kernels]
    return executable, [_kernel(k, texts) | other for k, other in zip(executable.kernels, others)]


def _kernel(kernel: PrintedKernel, texts: Texts) -> Json:
    return {
        "name": kernel.name,
        "workgroups": kernel.workgroups,
        "operations": kernel.operations,
        "bytesMoved": kernel.bytes_moved,
        "python": texts.lines(kernel.text, texts.python),
    }


def _machine_code(trace: Steps, kernel: PrintedKernel) -> Json:
    try:
        code = trace._backend.listings(kernel, trace.pipeline.target)
    except Exception as cause:
        return {"error": str(as_error(f"compiling {kernel.name}", cause))}
    if "llvm" not in code:
        return {"error": f"The device {trace._device} makes no machine code."}
    widest = max(map(int, re.findall(r"<(\d+) x \w+>", code["llvm"])), default=1)
    return {**code, "lanes": widest}


def _task(module: Module, op: Operation, kernel: int, came_from: Origins) -> Json:
    buffers = list(map(_buffer, inputs_and_outputs(module, op)[1]))
    return {"number": op["task"], "kernel": kernel, "origins": came_from[op], "buffers": buffers}


def _buffer(value: Value) -> Json:
    span = arena_range(value)
    return {
        "name": str(value),
        "type": value.tensor.shape_and_element,
        "bytes": value.tensor.nbytes,
        "offset": None if span is None else span.start,
    }
