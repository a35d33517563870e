"""`tinyiree export` writes a folder that runs without Python."""

from pathlib import Path

import click

from tinyiree import exporting
from tinyiree.cli import options
from tinyiree.cli.loading import read_source


@click.command()
@options.source
@click.option("--target", type=click.Choice(exporting.TARGETS), default="host", show_default=True)
@click.option("--cpu", metavar="LEVEL", help="The instructions to use, such as x86-64-v2.")
@click.option(
    "-o",
    "folder",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="Write the files here.",
)
def export(
    file: Path | None, sample: str | None, target: str, cpu: str | None, folder: Path
) -> None:
    """Compile a program to a library, and to a runner that calls it."""
    source = read_source([file], sample, seed=0)
    exporting.export(source.parse(), folder, target=target, cpu=cpu)
