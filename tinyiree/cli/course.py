"""`tinyiree course`: copy out the course, and grade its assignments."""

import timeit
from pathlib import Path

import click

from tinyiree import samples
from tinyiree.cli.comparing import difference, rounding_tolerance
from tinyiree.cli.options import combined
from tinyiree.compiler import compile
from tinyiree.course import starting
from tinyiree.course.assignments import assignment_named
from tinyiree.course.finishing import my_pipeline
from tinyiree.course.grading import classes, students
from tinyiree.course.grading.isolation import TIME_LIMIT
from tinyiree.course.grading.submissions import read_submission
from tinyiree.errors import Error, shell_command
from tinyiree.interpreter import interpret
from tinyiree.ir.parser import parse

PATH = click.Path(path_type=Path)
SEED = click.IntRange(min=0)

grading_options = combined(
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
def start(folder: Path) -> None:
    """Copy the notebooks, labs and assignments to FOLDER.

    A file that is already there is kept. To get a fresh copy, move it away and start again.
    """
    written, kept = starting.start(folder)
    click.echo(f"Wrote {len(written)} file{'s' * (len(written) != 1)} to {folder}.")
    if kept:
        click.echo("".join(f"  {place}\n" for place in written), nl=False)
        click.echo(f"Left {len(kept)} that {'was' if len(kept) == 1 else 'were'} already there.")
    root, tour, first = (
        shell_command((folder / place).as_posix())
        for place in (".", "notebooks/01_tour.ipynb", "assignments/1_new_op")
    )
    # Otherwise JupyterLab shows only the notebook's own folder, and none of the assignments.
    click.echo(f"\nBegin with the tour:\n  jupyter lab --notebook-dir {root} {tour}")
    click.echo("Each assignment has a handout.md. To have the first one graded:")
    click.echo(f"  tinyiree course grade {first}")


@course.command()
@click.argument("path", type=PATH, default=".")
@grading_options
@click.option("--seed", type=SEED, default=0, metavar="N", help="For other random programs.")
@click.option("--verbose", "-v", is_flag=True, help="Explain every loss, not only the first.")
@click.option("--gradescope", type=PATH, metavar="FILE", help="Write Gradescope's results.json.")
def grade(
    path: Path,
    names: tuple[str, ...],
    time_limit: float,
    seed: int,
    verbose: bool,
    gradescope: Path | None,
) -> None:
    """Grade one student's file, or the files in a folder."""
    students.check_settings(seed, time_limit)
    assignments = [assignment_named(name) for name in dict.fromkeys(names)]
    submission = read_submission(students.existing(path))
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
    folder: Path, names: tuple[str, ...], time_limit: float, seed: int, output: Path
) -> None:
    """Grade a class: each file or folder in FOLDER is one student's.

    Writes grades.csv, and for each student feedback.txt and Gradescope's results.json.
    """
    students.check_settings(seed, time_limit)
    assignments = [assignment_named(name) for name in dict.fromkeys(names)]
    classes.grade_class(folder, output, assignments, seed, time_limit, click.echo)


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
