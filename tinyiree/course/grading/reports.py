"""A student's marks: as text, in a notebook, and as Gradescope's `results.json`."""

import json
import textwrap
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path

from tinyiree.course.grading.assignment import Assignment
from tinyiree.course.grading.marking import Mark
from tinyiree.course.grading.programs import Example
from tinyiree.errors import Error, shell_command
from tinyiree.ir import Module
from tinyiree.ir.parser import parse
from tinyiree.storage.files import write_file


@dataclass(frozen=True)
class Sheet:
    """The marks for one assignment."""

    assignment: Assignment
    marks: tuple[Mark, ...]
    file: Path | None = None

    @property
    def points(self) -> float:
        return round(float(sum(mark.points for mark in self.marks)), 1)

    @property
    def heading(self) -> str:
        title = f"Assignment {self.assignment.number}, {self.assignment.title}"
        return f"{title}: {self.points:g} of {self.assignment.points}"

    def with_counterexamples(self, *, save: bool) -> "Sheet":
        """Adds to the feedback how to run each again. They are saved beside the student's file,
        or else quoted, for feedback that is read on another machine."""
        marks = list(self.marks)
        for number, mark in enumerate(self.marks):
            if self.file and mark.counterexample:
                name = f"{self.assignment.name}_{number + 1}.mlir"
                advice = self._saved(mark, self.file, name) if save else self._quoted(mark, name)
                marks[number] = replace(mark, feedback=f"{mark.feedback}\n{advice}")
        return replace(self, marks=tuple(marks))

    def _saved(self, mark: Mark, file: Path, name: str) -> str:
        test = file.parent / "counterexamples" / name
        try:
            test.parent.mkdir(exist_ok=True)
            write_file(test, mark.counterexample)
        except (OSError, Error):  # a read-only folder must not cost the report
            return self._quoted(mark, name)
        return f"To run this case again:\n  {self._command(mark, test.as_posix(), file.as_posix())}"

    def _quoted(self, mark: Mark, name: str) -> str:
        command = self._command(mark, name, f"{self.assignment.name}.py")
        advice = f"To run this case again, save the text below as {name} and type:\n  {command}"
        return f"{advice}\n{mark.counterexample.rstrip()}"

    def _command(self, mark: Mark, test: str, file: str) -> str:
        flags = [
            f"--{'replace' if s.replaces else 'insert-after'}={s.built_in}={file}:{s.function}"
            for s in self.assignment.slots
            if not mark.only or s.function in mark.only
        ]
        flags += [f"--without={name}" for name in mark.without]
        return shell_command("tinyiree", "check", test, *(flags or [f"--load={file}"]))


@dataclass(frozen=True, repr=False)
class Report:
    """What `grade` returns. `points`, `out_of` and `counterexample` are for its caller."""

    sheets: tuple[Sheet, ...]
    notes: tuple[str, ...] = ()

    @property
    def points(self) -> float:
        return round(sum(sheet.points for sheet in self.sheets), 1)

    @property
    def out_of(self) -> int:
        return sum(sheet.assignment.points for sheet in self.sheets)

    @property
    def counterexample(self) -> Example | None:
        """The first shrunk program that went wrong, as its `module` and its `arguments`."""
        for mark in (each for sheet in self.sheets for each in sheet.marks if each.counterexample):
            *functions, test = parse(mark.counterexample).functions
            call = next(op for op in test.body.operations if op.name == "func.call")
            module = Module(tuple(replace(f, public=f.name == call["callee"]) for f in functions))
            return Example(module, tuple(value.constant for value in call.operands))
        return None

    def with_counterexamples(self, *, save: bool) -> "Report":
        return replace(self, sheets=tuple(s.with_counterexamples(save=save) for s in self.sheets))

    def text(self, verbose: bool = True) -> str:
        """One fault often fails several checks, so without `verbose` only one is told in full."""
        parts = [_sheet_text(sheet, verbose) for sheet in self.sheets]
        if self.notes:
            parts.append("\n".join(f"Note: {note}" for note in self.notes))
        if len(self.sheets) > 1:
            parts.append(f"Total: {self.points:g} of {self.out_of}")
        return "\n\n".join(parts)

    def __repr__(self) -> str:
        return self.text(verbose=False)

    def _repr_html_(self) -> str:
        parts = [_sheet_html(sheet, len(self.sheets) == 1) for sheet in self.sheets]
        parts += [f"<p>Note: {escape(note)}</p>" for note in self.notes]
        if len(self.sheets) > 1:
            parts.append(f"<p><b>Total: {self.points:g} of {self.out_of}</b></p>")
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def save_for_gradescope(self, path: Path) -> None:
        """Every format is "text", so that nothing from a submission is read as HTML."""
        tests = [
            {
                "number": f"{sheet.assignment.number}.{number}",
                "name": f"{sheet.assignment.title}: {mark.name}",
                "score": mark.points,
                "max_score": mark.out_of,
                "status": "passed" if mark.points == mark.out_of else "failed",
                "output": mark.feedback,
            }
            for sheet in self.sheets
            for number, mark in enumerate(sheet.marks, 1)
        ]
        formats = dict.fromkeys(["output_format", "test_output_format", "test_name_format"], "text")
        results = {"score": self.points, "output": "\n".join(self.notes), **formats, "tests": tests}
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, json.dumps(results, indent=2))


def _first_loss(sheet: Sheet) -> Mark | None:
    return next((mark for mark in sheet.marks if mark.points < mark.out_of), None)


def _sheet_text(sheet: Sheet, verbose: bool) -> str:
    lines, is_cut = [sheet.heading + (f" ({sheet.file})" if sheet.file else "")], False
    if not sheet.points and len({mark.feedback for mark in sheet.marks}) == 1:
        return f"{lines[0]}\n{textwrap.indent(sheet.marks[0].feedback, '  ')}"
    for mark in sheet.marks:
        feedback = mark.feedback
        if not verbose and mark is not _first_loss(sheet):
            feedback, _, rest = feedback.partition("\n")
            is_cut |= bool(rest)
        lines.append(f"{mark.points:6g}/{mark.out_of:<3} {mark.name}")
        lines += textwrap.indent(feedback, " " * 13).splitlines()
    return "\n".join(lines + ["  Mend the first loss, or see them all with --verbose."] * is_cut)


def _sheet_html(sheet: Sheet, opens_first_loss: bool) -> str:
    rows = [f'<p style="margin:0.6em 0 0.2em"><b>{escape(sheet.heading)}</b></p>']
    for mark in sheet.marks:
        colour = (
            "#2e9e5b" if mark.points == mark.out_of else "#d9822b" if mark.points else "#e05252"
        )
        is_open = opens_first_loss and mark is _first_loss(sheet)
        rows.append(
            f'<details{" open" * is_open} style="border-left:4px solid {colour};margin:2px 0;'
            'padding-left:0.6em"><summary style="cursor:pointer;display:list-item">'
            '<span style="display:inline-block;width:5em;font-weight:bold">'
            f"{mark.points:g}/{mark.out_of}</span>{escape(mark.name)}</summary>"
            '<pre style="white-space:pre-wrap;word-break:normal;margin:0.4em 1em;background:none;'
            'font:0.92em/1.35 monospace">'
            f"{escape(mark.feedback)}</pre></details>"
        )
    return "".join(rows)
