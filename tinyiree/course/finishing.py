"""The end of the course: a student's own passes, together in the real pipeline."""

import ast
from collections.abc import Iterator
from pathlib import Path

from tinyiree.course.assignments import FOLDER, all_assignments
from tinyiree.course.grading.assignment import Assignment
from tinyiree.course.grading.marking import load_work, read_source
from tinyiree.course.grading.students import Answer, existing, work_of
from tinyiree.course.grading.submissions import read_submission
from tinyiree.course.grading.work import Work
from tinyiree.errors import Error
from tinyiree.passes.pipeline import Pipeline, default_pipeline


def my_pipeline(*sources: Answer) -> Pipeline:
    """The default pipeline with your passes in it, from files, folders or functions.

    It prints which passes are yours. A starter file that you have not changed is left out.
    """
    works: dict[str, Work] = {}
    for source in sources:
        for work in [work_of(source)] if callable(source) else _works(existing(source)):
            works[work.assignment.name] = work
    pipeline, names = default_pipeline(), []
    for work in sorted(works.values(), key=lambda work: work.assignment.number):
        for slot in work.slots():
            pipeline = slot.filled(pipeline, work.function(slot.function))
            names.append(slot.built_in if slot.replaces else slot.function)
    if not works:
        raise Error("there is no solved assignment here: give your file, its folder or a function")
    print(f"Your passes: {', '.join(sorted(names, key=pipeline.names.index)) or 'none'}")
    return pipeline


def _works(path: Path) -> Iterator[Work]:
    files = read_submission(path).files
    for assignment in all_assignments():
        begun = [f for f in files.get(assignment.name, []) if not _is_starter(f, assignment)]
        if len(begun) > 1:
            both = " and ".join(map(str, begun))
            raise Error(f"{both} answer the same assignment; move all but one away, or name files")
        yield from (load_work(assignment, file) for file in begun)


def _is_starter(file: Path, assignment: Assignment) -> bool:
    """Comments and line ends do not count as a change."""
    texts = read_source(file), read_source(FOLDER / assignment.name / "starter.py")
    try:
        return len({ast.dump(ast.parse(text)) for text in texts}) == 1
    except (SyntaxError, ValueError):
        return False  # loading it will say what is wrong
