"""`tinyiree blame` names the first pass or kernel that gets a program wrong."""

from pathlib import Path
from typing import Any

import click

from tinyiree.cli import options
from tinyiree.cli.loading import choose_call, read_source
from tinyiree.cli.user_passes import pipeline_options
from tinyiree.explore.blaming import find_fault, first_stage, require_kernels
from tinyiree.explore.stages import Stage
from tinyiree.passes.pipeline import Pipeline

call_options = options.combined(
    options.source,
    click.option(
        "--function",
        metavar="NAME",
        help="The function to call.  [default: main, or the only public one]",
    ),
    click.option(
        "--input",
        "inputs",
        multiple=True,
        metavar="VALUE",
        help="The next argument, as for `run`.  [default: random ones]",
    ),
    click.option(
        "--seed",
        type=click.IntRange(min=0),
        default=0,
        metavar="N",
        help="For the random arguments, or a sample's weights.",
    ),
    options.device,
    click.option(
        "--tolerance",
        type=click.FloatRange(min=0),
        default=0.0,
        metavar="T",
        help="Let a pass move a float x by T * (1 + |x|), if it approximates on purpose.",
    ),
    pipeline_options,
)


def read_call(
    file: Path | None, sample: str | None, function: str | None, inputs: tuple[str, ...], seed: int
) -> Stage:
    source = read_source([file], sample, seed)
    module, entry, arguments = choose_call(source, function, inputs, seed)
    is_given = inputs or source.inputs is not None
    return first_stage(module, arguments if is_given else (), entry.name, seed)


@click.command()
@call_options
def blame(pipeline: Pipeline | None, device: str, tolerance: float, **call: Any) -> None:
    """Name the first pass or kernel that gets a program wrong.

    Exits with 1 if there is one.
    """
    fault = find_fault(read_call(**call), pipeline, device, tolerance)
    if not fault:
        require_kernels(pipeline, "blame")
    click.echo(fault or "nothing to blame: every pass and kernel agrees with the interpreter")
    raise SystemExit(1 if fault else 0)
