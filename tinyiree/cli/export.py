"""`tinyiree export` writes a folder that runs without Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from tinyiree import exporting
from tinyiree.cli import options
from tinyiree.cli.comparing import difference, rounding_tolerance
from tinyiree.cli.loading import given_arguments, leaves, read_source
from tinyiree.errors import Error
from tinyiree.interpreter import interpret
from tinyiree.ir import Function, Module
from tinyiree.ir.arguments import convert_arguments, fixed_values, select_function
from tinyiree.samples.drawing import draw_arguments
from tinyiree.storage.folders import install


@click.command()
@options.source
@click.option("--target", type=click.Choice(exporting.TARGETS), default="host", show_default=True)
@click.option(
    "--cpu",
    metavar="LEVEL",
    help="Which instructions to use, such as x86-64-v2 or armv8.2-a.  [default: the target's]",
)
@click.option(
    "-o",
    "folder",
    required=True,
    type=click.Path(path_type=Path, file_okay=False),
    metavar="FOLDER",
    help="Write the files here.",
)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="VALUE",
    help="The next example argument, such as 1x128xi64=0. These fix any shapes that are open.",
)
@click.option("--function", default="main", metavar="NAME", help="The one that --input is for.")
@click.option(
    "--verify",
    is_flag=True,
    help="First run each exported function, on --input or on random arguments, and compare its "
    "results with the interpreter's.",
)
def export(
    file: Path | None,
    sample: str | None,
    target: str,
    cpu: str | None,
    folder: Path,
    inputs: tuple[str, ...],
    function: str,
    verify: bool,
) -> None:
    """Compile a program to files that run without Python: a library, and a runner for it.

    Any machine builds for any target. If the export fails, FOLDER stays as it was.
    """
    platform, source = exporting.platform_for(target), read_source([file], sample, seed=0)
    if verify:
        platform.command(folder)  # fails now, and not after compiling, if nothing here can run it
    function = function.removeprefix("@")
    arguments = given_arguments(source, function, inputs) or source.inputs or ()
    module = exporting.static_module(source.parsed, arguments, function)
    is_named = arguments or function != "main"
    examples = {select_function(module, function).name: arguments} if is_named else {}
    with exporting.built(module, platform, cpu) as staging:
        for each in module.functions:
            if verify and each.public:
                _verify(platform.command(staging), module, each, examples.get(each.name))
        install(staging, folder)


def _verify(
    command: list[str], module: Module, function: Function, example: Sequence[Any] | None
) -> None:
    from tinyiree.backends.export.calling import call

    drawn = dict(enumerate(draw_arguments(function, seed=0))) | fixed_values(function)
    arguments = convert_arguments(function, example or list(drawn.values()))
    right = list(leaves(interpret(module, *arguments, function=function.name)))
    results = call(command, function.name, list(leaves(tuple(arguments))), right)
    for number, (result, wanted) in enumerate(zip(results, right)):
        if fault := difference(result, wanted, rounding_tolerance(module, wanted)):
            message = f"result {number} of the exported @{function.name} is not the interpreter's"
            raise Error(f"{message}: {fault}", function.location)
    click.echo(f"[SUCCESS] all outputs of @{function.name} matched the interpreter's values.")
