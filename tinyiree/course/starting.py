"""`tinyiree course start`: copies the notebooks, the labs and the assignments to a folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tinyiree.course.assignments import FOLDER, all_assignments
from tinyiree.course.grading.assignment import Assignment
from tinyiree.course.grading.faults import PUBLIC_CHECKS
from tinyiree.course.grading.submissions import is_litter
from tinyiree.course.own import HANDED_OUT
from tinyiree.errors import Error


def notebooks_folder() -> Path:
    """A wheel has the notebooks in this package, and a checkout has them at its top."""
    packaged = Path(__file__).parent / "notebooks"
    return packaged if packaged.is_dir() else Path(__file__).parents[2] / "notebooks"


def course_files(
    lessons: Sequence[str] | None = None, own: Sequence[Assignment] = ()
) -> Iterator[tuple[Path, Path]]:
    """Each file, and its place in a student's folder. `syllabus.py` says how a lesson is named."""
    files = [*_notebook_files(), *(x for each in all_assignments(own) for x in _files_of(each))]
    known = dict.fromkeys(lesson for lesson, _, _ in files if lesson)
    if unknown := [each for each in lessons or () if each not in known]:
        raise Error(f"there is no lesson {unknown[0]!r}; choose from {', '.join(known)}")
    wanted = {*(known if lessons is None else lessons), *(each.name for each in own)}
    if lessons is None or any(lesson.isdigit() for lesson in wanted):
        wanted.add("")  # the guide, to which the notebooks link
    return ((source, place) for lesson, source, place in files if lesson in wanted)


def _notebook_files() -> Iterator[tuple[str, Path, Path]]:
    notebooks = notebooks_folder()
    if not notebooks.is_dir():
        raise Error(f"this installation has no notebooks: they should be in {notebooks}")
    for path in sorted(notebooks.rglob("*")):
        place, number = path.relative_to(notebooks), path.name.partition("_")[0]
        if path.is_file() and not any(map(is_litter, place.parts)):
            kind = "lab" if place.parts[0] == "labs" else ""
            yield f"{kind}{int(number)}" if number.isdigit() else "", path, "notebooks" / place


def _files_of(assignment: Assignment) -> Iterator[tuple[str, Path, Path]]:
    """Only these, by name, so that nothing else in an instructor's folder can slip out."""
    name, source = assignment.name, assignment.folder or FOLDER / assignment.name
    place = Path("assignments", f"{assignment.number}_{name}")
    yield name, source / "handout.md", place / "handout.md"
    yield name, source / "hints.md", place / "hints.md"
    yield name, source / "starter.py", place / f"{name}.py"
    if assignment.folder:
        yield name, source / PUBLIC_CHECKS, place / HANDED_OUT / PUBLIC_CHECKS


def start(
    folder: Path, lessons: Sequence[str] | None = None, own: Sequence[Assignment] = ()
) -> tuple[list[Path], list[Path]]:
    """Returns the places of the files that it wrote, and of those that were there already."""
    written: list[Path] = []
    kept: list[Path] = []
    try:
        contents = [(place, source.read_bytes()) for source, place in course_files(lessons, own)]
    except OSError as error:
        raise Error(f"cannot read {error.filename}: {error.strerror}") from None
    for place, data in contents:
        try:
            is_new = _create(folder / place, data)
        except OSError as error:
            reason = (
                "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
            )
            raise Error(f"cannot write {folder / place}: {reason}") from None
        (written if is_new else kept).append(place)
    return written, kept


def _create(path: Path, data: bytes) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    try:
        path.write_bytes(data)
    except BaseException:
        path.unlink()  # or the next start would keep half a file, as the student's work
        raise
    return True
