"""What the labs share: a program, a compiler that fails on it, and a check of a student's fix."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib.resources import files
from typing import Any

from tinyiree.course.grading.failures import advice, describe, with_oversights
from tinyiree.course.verdicts import RepairVerdict, Verdict
from tinyiree.errors import Error
from tinyiree.explore.blaming import blame
from tinyiree.ir import Module
from tinyiree.ir.mistakes.oversights import collect_oversights
from tinyiree.ir.parser import parse
from tinyiree.passes.pipeline import Pipeline, default_pipeline

Part = Callable[..., Any]  # the function of a pass that a student edits


@dataclass(frozen=True, repr=False)
class Lab:
    program: str
    replaces: str  # the name of a built-in pass
    suspect: Part
    run: Callable[[Part, Module], Module]  # the planted pass, given the suspect or a fix of it
    # What the pass left undone. Switching a pass off also makes its bug go away.
    undone: Callable[[Module], str | None]
    others: Mapping[str, str] = field(default_factory=dict)  # more programs, by description
    checks_kernels: bool = False
    base: Pipeline = field(default_factory=default_pipeline)
    model: str = ""  # what the program was cut down from, if the lab shows that

    def planted(self, module: Module, fix: Part | None = None) -> Module:
        """The pass that stands in for the built-in one."""
        return self.run(fix or self.suspect, module)

    def pipeline(self, fix: Part | None = None) -> Pipeline:
        """The lab's compiler, with the bug or else with `fix` in its place."""
        if fix is not None and not callable(fix):
            raise Error(f"a fix is a function like {self.suspect.__name__}, not {fix!r}")
        planted: Any = partial(self.planted, fix=fix)
        planted.__name__ = "lab.planted"  # as a notebook spells it, for the crash reproducer's note
        return self.base.replace(self.replaces, planted)

    def check(self, fix: Part) -> Verdict:
        """Tries `fix` on the lab's program, and on some that the lab does not show."""
        whole = self.pipeline(fix)
        for description, text in {"the lab's program": self.program, **self.others}.items():
            with collect_oversights() as oversights:
                complaint = self._complaint(text, whole)
            if complaint:
                return RepairVerdict(with_oversights(f"On {description}:\n{complaint}", oversights))
        return RepairVerdict(None)

    def _complaint(self, text: str, whole: Pipeline) -> str | None:
        early = whole.until(self.replaces)
        try:
            if fault := blame(text, pipeline=whole if self.checks_kernels else early):
                return f"{fault.message}\n{advice(fault.error)}".strip()
            return self.undone(early.run(parse(text)))
        except Error as error:
            return describe(error)


def read(name: str) -> str:
    return (files(__package__) / "programs" / f"{name}.mlir").read_text("utf-8")
