"""`tinyiree explore` writes the page that steps through a compile."""

from pathlib import Path
from typing import Any

import click

from tinyiree.cli import options
from tinyiree.cli.loading import choose_call, read_source
from tinyiree.cli.user_passes import pipeline_options
from tinyiree.errors import Error
from tinyiree.explore.tracing import Trace
from tinyiree.passes.pipeline import Pipeline, default_pipeline
from tinyiree.target import TARGETS


@click.command()
@options.source
@pipeline_options
@options.device
@click.option("--function", metavar="NAME", help="The function to draw and run.  [default: main]")
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="VALUE",
    help='The next argument: 2x2xf32="1 2 3 4", 2x2xf32=0.5, @x.npy or 2x2xf32=@x.bin.',
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    metavar="N",
    help="Draw the arguments at random, in place of --input.",
)
@click.option(
    "--compare",
    type=click.Choice(["default", *TARGETS]),
    help="Also compile with the default passes, or for that target, and show both side by side.",
)
@click.option(
    "-o",
    "output",
    type=click.Path(path_type=Path, dir_okay=False),
    help="The page to write.  [default: the program's name with .html, in this folder]",
)
def explore(
    file: Path | None,
    sample: str | None,
    function: str | None,
    inputs: tuple[str, ...],
    seed: int | None,
    compare: str | None,
    output: Path | None,
    pipeline: Pipeline | None,
    device: str,
) -> None:
    """Write a web page that steps through a compile.

    With arguments, the page also shows values. If the compile fails, the page has the steps up to
    there and the error, and the exit status is 1.
    """
    source = read_source([file], sample, seed)
    name_of_program = file if file and source.saved else Path(source.file)
    output = output or Path(f"{name_of_program.stem.strip('<>')}.html")
    if file and file.is_file() and output.exists() and output.samefile(file):
        raise Error(f"the page would overwrite the program {output}: choose another name with -o")
    name = function and function.removeprefix("@")
    arguments: list[Any] = []
    if inputs or seed is not None or source.inputs is not None:
        _, entry, arguments = choose_call(source, name, inputs, seed)
        name = entry.name
    program = source.parsed, source.text, source.file, tuple(arguments)
    trace = Trace(*program, pipeline, name, device)
    if compare:
        baseline = Trace(*program, _baseline(trace.pipeline, compare), name, device)
        comparison = baseline.compare(trace)
        comparison.save(output)
        click.echo(comparison)
    else:
        trace.save(output)
    click.echo(f"wrote {output}: open it in a browser")
    trace._generate()  # the page shows a compile that failed, and the exit status says so too


def _baseline(pipeline: Pipeline, name: str) -> Pipeline:
    """It differs from `pipeline` in its passes or in its target, and never in both."""
    if name == "default":
        return default_pipeline().for_target(pipeline.target)
    return pipeline.for_target(name)
