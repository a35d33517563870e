"""The compiler's own objects as HTML, with inline colours that read on light and on dark."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from itertools import groupby
from typing import ClassVar

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.style import Style
from pygments.token import Comment, Keyword, Name, Number, String

from tinyiree.explore.lexer import MlirLexer
from tinyiree.explore.listing import listing
from tinyiree.explore.quantities import byte_size, duration, shortened
from tinyiree.explore.steps import explain
from tinyiree.ir import Function, Module
from tinyiree.ir.remarks import counted
from tinyiree.passes.pipeline import Pipeline
from tinyiree.passes.progress import CompileTimes
from tinyiree.program import CompiledFunction, Program
from tinyiree.roofline import Profile

MOST_LINES = 1000  # a notebook's file keeps every output
# A notebook that is exported as HTML would give a `pre` the font of its prose.
CODE_STYLE = (
    "font:13px/1.4 ui-monospace,Menlo,Consolas,monospace;white-space:pre;margin:0;background:none"
)


class MidTones(Style):
    styles: ClassVar = {
        Comment: "italic #80858d",
        Keyword: "bold",
        Keyword.Type: "nobold #2b9155",
        Name.Builtin: "#2f81d6",
        Name.Function: "bold #9d62cf",
        Number: "#c4691a",
        String: "#c4691a",
    }


def ir_text(ir: Module | Function) -> str:
    functions = listing(ir if isinstance(ir, Module) else Module((ir,))).values()
    lines = [line.text for function in functions for line in function]
    if (rest := len(lines) - MOST_LINES) > 0:
        lines[MOST_LINES:] = [f"// and {counted(rest, 'more line')}; print(module) shows them all"]
    return "\n".join(lines)


def ir_html(ir: Module | Function) -> str:
    formatter = HtmlFormatter(style=MidTones, noclasses=True, nowrap=True)
    code = highlight(ir_text(ir), MlirLexer(), formatter)
    return _scrolling(f'<pre style="{CODE_STYLE};overflow:visible">{code}</pre>')


def pipeline_html(pipeline: Pipeline) -> str:
    rows = []
    for phase, entries in groupby(pipeline._entries, key=lambda entry: entry.phase):
        for number, entry in enumerate(entries):
            summary = " ".join(explain(entry.function).partition("\n\n")[0].split())
            rows.append([_text("" if number else phase), _code(entry.name), _prose(summary)])
    return _table([_text("phase"), _text("pass"), _text("what it does")], rows)


def program_html(program: Program) -> str:
    rows = []
    for name, function in program._functions.items():
        body = function._signature.body
        sides = (", ".join(str(v.type) for v in side) for side in (body.arguments, body.results))
        types = [_code(shortened(side, 120), wraps=True) for side in sides]
        arena = "by signature"
        if isinstance(function, CompiledFunction):
            arena = byte_size(function._graph.arena_bytes)
        rows.append([_code(f"@{name}"), *types, _number(arena)])
    kernels = sum(len(each.device.kernels) for each in program._compiles())
    heading = f"A compiled program with {counted(kernels, 'kernel')}."
    columns = [_text("function"), _text("takes"), _text("returns"), _number("arena")]
    return _paragraph(heading) + _table(columns, rows)


def profile_html(profile: Profile) -> str:
    busy = sum(each.seconds for each in profile.dispatches)
    rows = [
        [
            _code(each.name),
            _share(each.seconds / busy),
            _number(duration(each.seconds * 1e9)),
            _number(f"{each.runs:,}"),
            _number(f"{each.gflops:.1f}"),
            _number(byte_size(each.bytes_moved)),
            _number(f"{each.share_of_peak:.0%}"),
            _number(str(each.location.line) if each.location else ""),
        ]
        for each in sorted(profile.dispatches, key=lambda each: -each.seconds)
    ]
    numbers = map(_number, ["share", "time", "runs", "GFLOP/s", "moved", "of peak", "line"])
    return _paragraph(profile.summary) + _scrolling(_table([_text("dispatch"), *numbers], rows))


def compile_times_html(times: CompileTimes) -> str:
    slowest_first = dict(sorted(times.kernels.items(), key=lambda item: -item[1]))
    tables = []
    for title, part in ("pass", times.passes), ("kernel", slowest_first):
        total = sum(part.values())
        rows = [
            [_code(name), _share(seconds / (total or 1)), _number(f"{seconds * 1e3:.1f}")]
            for name, seconds in part.items()
        ]
        rows.append([_text("in all"), _text(""), _number(f"{total * 1e3:.1f}")])
        tables.append(_scrolling(_table([_text(title), _number("share"), _number("ms")], rows)))
    side_by_side = f'<div style="display:flex;flex-wrap:wrap;gap:2em">{"".join(tables)}</div>'
    return _paragraph(times.summary) + side_by_side


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    head = f'<thead style="font-weight:bold"><tr>{"".join(heading)}</tr></thead>'
    style = "margin:0;table-layout:auto;color:inherit"
    return f'<table style="{style}">{head}<tbody>{body}</tbody></table>'


def _cell(text: str, style: str) -> str:
    return f'<td style="padding:0.2em 0.6em;{style}">{escape(text)}</td>'


def _text(text: str) -> str:
    return _cell(text, "text-align:left")


def _prose(docstring: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", _text(docstring))


def _code(text: str, wraps: bool = False) -> str:
    spacing = "normal" if wraps else "nowrap"
    return _cell(text, f"text-align:left;font-family:monospace;white-space:{spacing}")


def _number(text: str) -> str:
    return _cell(text, "text-align:right;white-space:nowrap")


def _share(share: float) -> str:
    bar = f"linear-gradient(to right,#3b8ede66 {share:.1%},transparent 0)"
    return _cell(f"{share:.1%}", f"text-align:right;min-width:7em;background:{bar}")


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _scrolling(html: str) -> str:
    return f'<div style="overflow:auto;max-height:36em">{html}</div>'
