"""`tinyiree shrink` cuts a failing program down to a small test."""

from pathlib import Path
from typing import Any

import click

from tinyiree.cli.blame import call_options, read_call
from tinyiree.explore.shrinking import shrink_stage
from tinyiree.passes.pipeline import Pipeline


@click.command()
@call_options
@click.option("-o", "output", type=click.Path(path_type=Path), help="Write to this file.")
def shrink(
    pipeline: Pipeline | None, output: Path | None, device: str, tolerance: float, **call: Any
) -> None:
    """Cut a program down while the same pass gets it wrong.

    Prints a test that `tinyiree check` fails, given the same passes, until the fault is mended.
    """
    file = call["file"]
    if output and file and output.is_file() and file.is_file() and output.samefile(file):
        raise click.UsageError(f"-o would overwrite {output}, which is the program to shrink")
    if output and not output.parent.is_dir():
        raise click.UsageError(f"cannot write {output}: there is no folder {output.parent}")
    stage = read_call(**call)
    shrunk = shrink_stage(stage, pipeline, device, tolerance)
    if output:
        shrunk.save(output)
    else:
        click.echo(shrunk.test, nl=False)
    before, after = (len(list(module.walk())) for module in (stage.module, shrunk.module))
    click.echo(f"{shrunk.blame}\nshrunk from {before} ops to {after}", err=True)
