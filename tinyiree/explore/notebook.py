"""What importing tinyiree adds to IPython: `%%mlir`, rich displays, and short errors."""

import keyword
import sysconfig
import traceback
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any

from tinyiree.errors import Error
from tinyiree.explore import displays
from tinyiree.ir import Function, Module
from tinyiree.ir.parser import parse
from tinyiree.passes.pipeline import Pipeline
from tinyiree.passes.progress import CompileTimes
from tinyiree.program import Program
from tinyiree.roofline import Profile

PACKAGE = Path(__file__).parents[1]
LIBRARIES = [str(PACKAGE), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))]


def register(shell: Any) -> None:
    formatters = shell.display_formatter.formatters
    for type in Module, Function:
        formatters["text/html"].for_type(type, displays.ir_html)
        formatters["text/plain"].for_type(type, lambda ir, out, _: out.text(displays.ir_text(ir)))
    formatters["text/html"].for_type(Pipeline, displays.pipeline_html)
    formatters["text/html"].for_type(Program, displays.program_html)
    formatters["text/html"].for_type(Profile, displays.profile_html)
    formatters["text/html"].for_type(CompileTimes, displays.compile_times_html)
    # IPython asks an exception for this. Its `set_custom_exc` has room for only one handler.
    Error._render_traceback_ = lambda error: _report(shell, error)  # type: ignore[attr-defined]
    _register_magic(shell)


def _register_magic(shell: Any) -> None:
    lines_above = 1

    def count_lines_above(info: Any) -> None:
        """A magic is told neither of its own line nor of blank ones above that."""
        nonlocal lines_above
        blank = takewhile(lambda line: not line.strip(), info.raw_cell.splitlines())
        lines_above = 1 + len(list(blank))

    def mlir(line: str, cell: str) -> Module | None:
        """Parses the cell. `%%mlir` shows the module, and `%%mlir name` assigns it."""
        name = line.partition("#")[0].strip()
        if name and (not name.isidentifier() or keyword.iskeyword(name)):
            raise Error(f"%%mlir takes the name of a variable, or nothing, but got {name!r}")
        module = parse("\n" * lines_above + cell, file="<cell>")
        if not name:
            return module
        shell.user_ns[name] = module
        return None

    shell.events.register("pre_run_cell", count_lines_above)
    shell.register_magic_function(mlir, "cell")


def _report(shell: Any, error: Error) -> list[str]:
    """The message, after the frames of any of the user's code that tinyiree was running."""
    if shell.InteractiveTB.mode == "Verbose":
        return shell.InteractiveTB.structured_traceback(type(error), error, error.__traceback__)
    # IPython 7, which Colab has, knows a cell only by the name of its file.
    name_of_cell = getattr(shell.compile, "format_code_name", lambda file: None)
    lines = []
    for frame in () if error.user_lines else _frames_called_back(error.__cause__ or error):
        cell = name_of_cell(frame.filename)
        place = " ".join(cell) if cell else frame.filename
        lines += [f"{place}, line {frame.lineno}, in {frame.name}", f"    {frame.line}"]
    return [*lines, *str(error).replace("error:", "\x1b[1merror:\x1b[0m", 1).split("\n")]


def _frames_called_back(error: BaseException) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(error.__traceback__)
    inside = dropwhile(lambda frame: not Path(frame.filename).is_relative_to(PACKAGE), frames)
    return [frame for frame in inside if not _is_in_library(frame.filename)]


def _is_in_library(file: str) -> bool:
    return file.startswith("<frozen") or any(Path(file).is_relative_to(f) for f in LIBRARIES)
