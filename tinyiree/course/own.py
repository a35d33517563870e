"""An instructor's own assignments. Each is a folder outside the package, made from `template/`.

Students get its handout, hints, starter and public checks, and nothing else that lies there.
"""

import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from keyword import iskeyword
from pathlib import Path
from types import ModuleType
from typing import Any

from tinyiree.course.assignments import all_assignments, names
from tinyiree.course.grading.assignment import Assignment, Check
from tinyiree.course.grading.faults import PRIVATE_CHECKS, PUBLIC_CHECKS, as_fault
from tinyiree.course.grading.marking import read_source, run_module
from tinyiree.errors import Error

TEMPLATE, PLACEHOLDER = Path(__file__).parent / "template", "doubling"
HANDED_OUT = Path("grader")  # where the public checks lie, in a student's folder


def create(folder: Path) -> None:
    """Copies the template. The assignment takes the folder's name."""
    name = folder.absolute().name
    _require_free_name(name)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Error(f"{folder} already exists and is not empty")
    for source in (*TEMPLATE.rglob("*.py"), *TEMPLATE.rglob("*.md")):
        copy = folder / source.relative_to(TEMPLATE)
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(source.read_text("utf-8").replace(PLACEHOLDER, name), "utf-8")
        except OSError as error:
            raise Error(f"cannot write {copy}: {error.strerror}") from None


def load_all(folders: Iterable[Path]) -> list[Assignment]:
    """A submission finds its assignment by the name of a function, so no two may share one."""
    own = [load(folder) for folder in dict.fromkeys(each.resolve() for each in folders)]
    for number, new in enumerate(own):
        for other in all_assignments(own[:number]):
            if shared := {new.name} & {other.name} or {*new.functions} & {*other.functions}:
                raise Error(f"{new.folder} and assignment {other.number} both use {min(shared)}")
    return own


def load(folder: Path) -> Assignment:
    """The assignment in `folder`, with its private checks if they are there."""
    if not (folder / PUBLIC_CHECKS).is_file():
        raise Error(f"{folder} has no {PUBLIC_CHECKS}; `tinyiree course new` makes such a folder")
    public = _run(folder / PUBLIC_CHECKS)
    if not isinstance(assignment := vars(public).get("ASSIGNMENT"), Assignment):
        raise Error(f"{folder / PUBLIC_CHECKS} must set ASSIGNMENT to an Assignment")
    _require_free_name(assignment.name)
    more: Any = ()
    if (folder / PRIVATE_CHECKS).is_file():
        sys.modules[PUBLIC_CHECKS.stem] = public  # so that those can import from these
        try:
            more = vars(_run(folder / PRIVATE_CHECKS)).get("CHECKS")
        finally:
            del sys.modules[PUBLIC_CHECKS.stem]
        if not (isinstance(more, tuple | list) and all(isinstance(each, Check) for each in more)):
            raise Error(f"{folder / PRIVATE_CHECKS} must set CHECKS to a tuple of Checks")
    return replace(assignment, checks=(*assignment.checks, *more), folder=folder)


def handed_out(path: Path) -> list[Assignment]:
    """Those that `course start` put beside this file, or in this folder of a student's."""
    folder = path if path.is_dir() else path.parent
    above = ("", "*", "assignments/*") if path.is_dir() else ("",)
    patterns = (Path(each, HANDED_OUT, PUBLIC_CHECKS).as_posix() for each in above)
    return load_all(file.parent for each in patterns for file in sorted(folder.glob(each)))


def _run(file: Path) -> ModuleType:
    try:
        return run_module(f"tinyiree_own_{file.stem}", file, read_source(file))
    except Exception as error:
        raise as_fault(f"{file} could not be loaded", error, [file]) from None


def _require_free_name(name: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", str(name)) or iskeyword(name):
        raise Error(f"an assignment needs a name like my_pass, of a to z, digits and _: {name!r}")
    if name in names():
        raise Error(f"the course has an assignment named {name} already; choose another name")
