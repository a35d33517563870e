"""`tinyiree course`: copy out the course, and grade its assignments."""

import timeit
from pathlib import Path

import click

from tinyiree import samples
from tinyiree.cli.comparing import difference, rounding_tolerance
from tinyiree.cli.options import combined
from tinyiree.compiler import compile
from tinyiree.course import own, starting, syllabus
from tinyiree.course.assignments import assignment_named
from tinyiree.course.finishing import my_pipeline
from tinyiree.course.grading import classes, students
from tinyiree.course.grading.faults import SOLUTION
from tinyiree.course.grading.isolation import TIME_LIMIT
from tinyiree.course.grading.submissions import read_submission
from tinyiree.errors import Error, shell_command
from tinyiree.interpreter import interpret
from tinyiree.ir.parser import parse

PATH = click.Path(path_type=Path)
SEED = click.IntRange(min=0)

own_option = click.option(
    "--with",
    "own_folders",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="An assignment of your own, as `course new` makes it.",
)
grading_options = combined(
    own_option,
    click.option(
        "--assignment",
        "names",
        multiple=True,
        metavar="NAME",
        help="Grade this one, with no marks if it is missing.  [default: all that are found]",
    ),
    click.option(
        "--time-limit",
        type=float,
        default=TIME_LIMIT,
        metavar="SECONDS",
        help=f"For each check ({TIME_LIMIT}).",
    ),
)


@click.group()
def course() -> None:
    """Start the course, or grade its assignments."""


@course.command()
@click.argument("folder", type=PATH)
@click.option("--week", type=int, metavar="N", help="Only the lessons of the weeks 1 to N.")
@click.option("--terms", type=click.IntRange(1, 2), default=2, help="Of --week's syllabus (2).")
@click.option(
    "--only", multiple=True, metavar="LESSON", help="Only this one, such as 9, lab2 or padding."
)
@own_option
def start(
    folder: Path, week: int | None, terms: int, only: tuple[str, ...], own_folders: tuple[Path, ...]
) -> None:
    """Copy the notebooks, labs and assignments to FOLDER.

    A file that is already there is kept. To get a fresh copy, move it away and start again.
    """
    lessons = [*only, *(() if week is None else syllabus.lessons_until(week, terms))]
    written, kept = starting.start(folder, lessons or None, own.load_all(own_folders))
    click.echo(f"Wrote {len(written)} file{'s' * (len(written) != 1)} to {folder}.")
    if kept or lessons:
        click.echo("".join(f"  {place}\n" for place in written), nl=False)
    if kept:
        click.echo(f"Left {len(kept)} that {'was' if len(kept) == 1 else 'were'} already there.")
    tour, first = folder / "notebooks/01_tour.ipynb", folder / "assignments/1_new_op"
    if tour.exists():
        # Otherwise JupyterLab shows only the notebook's own folder, and none of the assignments.
        root, page = (shell_command(path.as_posix()) for path in (folder, tour))
        click.echo(f"\nBegin with the tour:\n  jupyter lab --notebook-dir {root} {page}")
    if first.exists():
        click.echo("Each assignment has a handout.md. To have the first one graded:")
        click.echo(f"  tinyiree course grade {shell_command(first.as_posix())}")


@course.command()
@click.argument("folder", type=PATH)
def new(folder: Path) -> None:
    """Begin an assignment of your own in FOLDER, from a template that works as it is."""
    own.create(folder)
    option, solution = f"--with={folder.as_posix()}", (folder / SOLUTION).as_posix()
    click.echo(f"Wrote {folder}. Students get nothing from its folder `private`. To try it:")
    click.echo(f"  {shell_command('tinyiree', 'course', 'grade', solution, option)}")
    click.echo("To hand it out:")
    only = f"--only={folder.absolute().name}"
    click.echo(f"  {shell_command('tinyiree', 'course', 'start', 'handout', option, only)}")


@course.command()
@click.argument("path", type=PATH, default=".")
@grading_options
@click.option("--seed", type=SEED, default=0, metavar="N", help="For other random programs.")
@click.option("--verbose", "-v", is_flag=True, help="Explain every loss, not only the first.")
@click.option("--gradescope", type=PATH, metavar="FILE", help="Write Gradescope's results.json.")
def grade(
    path: Path,
    own_folders: tuple[Path, ...],
    names: tuple[str, ...],
    time_limit: float,
    seed: int,
    verbose: bool,
    gradescope: Path | None,
) -> None:
    """Grade one student's file, or the files in a folder."""
    students.check_settings(seed, time_limit)
    # When an instructor grades, the checks that a submission brings must not count.
    is_instructor, path = own_folders or gradescope, students.existing(path)
    added = own.load_all(own_folders) if is_instructor else own.handed_out(path)
    assignments = [assignment_named(name, added) for name in dict.fromkeys(names)]
    submission = read_submission(path, added)
    report = students.grade_submission(submission, assignments, seed, time_limit)
    report = report.with_counterexamples(save=not gradescope)
    if gradescope:
        report.save_for_gradescope(gradescope)
    elif not report.sheets:
        raise students.nothing_to_grade(path, report.notes)
    click.echo(report.text(verbose))


@course.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@grading_options
@click.option("--seed", type=SEED, required=True, metavar="N", help="Keep it from the students.")
@click.option(
    "--output", "-o", type=PATH, default="grades", help="A new folder for the results (grades)."
)
def grade_class(
    folder: Path,
    own_folders: tuple[Path, ...],
    names: tuple[str, ...],
    time_limit: float,
    seed: int,
    output: Path,
) -> None:
    """Grade a class: each file or folder in FOLDER is one student's.

    Writes grades.csv, and for each student feedback.txt and Gradescope's results.json.
    """
    students.check_settings(seed, time_limit)
    added = own.load_all(own_folders)
    assignments = [assignment_named(name, added) for name in dict.fromkeys(names)]
    classes.grade_class(folder, output, assignments, seed, time_limit, click.echo, added)


@course.command()
@click.argument("paths", nargs=-1, type=PATH)
def finish(paths: tuple[Path, ...]) -> None:
    """Compile MobileNetV3 with all your passes, and check it against the oracle."""
    pipeline = my_pipeline(*(paths or ["."]))
    text, inputs = samples.load("mobilenet_v3_small")
    module = parse(text)
    program = compile(module, pipeline)
    expected = interpret(module, *inputs)
    if wrong := difference(program(*inputs), expected, rounding_tolerance(module, expected)):
        error = Error(f"MobileNetV3 compiled, but its result is wrong: {wrong}")
        error.note = "`tinyiree.blame` with `pipeline=my_pipeline(...)` names the pass at fault"
        raise error
    seconds = min(timeit.repeat(lambda: program(*inputs), number=1, repeat=10))
    click.echo(f"MobileNetV3 matches the oracle. One image takes {seconds * 1e3:.2f} ms.")
    click.echo("For the built-in passes' time: tinyiree bench --sample=mobilenet_v3_small")
