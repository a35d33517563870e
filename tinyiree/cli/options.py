"""Options that several subcommands share."""

from collections.abc import Callable
from pathlib import Path

import click

from tinyiree import samples
from tinyiree.backends import DEFAULT_DEVICE, DEVICES
from tinyiree.compiler import MOST_WORKERS

Decorator = Callable[[Callable], Callable]


def combined(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable) -> Callable:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


source = combined(
    click.argument("file", required=False, type=click.Path(path_type=Path)),
    click.option(
        "--sample", type=click.Choice(samples.NAMES), help="A bundled program, in place of FILE."
    ),
)

# Not a Choice, since a file that --load runs may add a device.
device = click.option(
    "--device",
    metavar=f"[{'|'.join(DEVICES)}]",
    default=DEFAULT_DEVICE,
    show_default=True,
    callback=lambda _context, _option, name: name.removesuffix("://"),  # as IREE lists its devices
)

# The second spelling of a flag is the one that older releases of IREE used.
call = combined(
    source,
    click.option(
        "--module",
        "--module_file",
        "module_file",
        type=click.Path(path_type=Path),
        help="IREE's way to give FILE.",
    ),
    click.option(
        "--function",
        "--entry_function",
        "function",
        metavar="NAME",
        help="The function to call.  [default: main, or the only public one]",
    ),
    click.option(
        "--input",
        "--function_input",
        "inputs",
        multiple=True,
        metavar="VALUE",
        help='The next argument: 2x2xf32="1 2 3 4", 2x2xf32=0.5, @x.npy or 2x2xf32=@x.bin.',
    ),
    click.option(
        "--seed",
        type=click.IntRange(min=0),
        metavar="N",
        help="Draw the arguments at random, in place of --input. Also seeds a sample's weights.",
    ),
    device,
    click.option(
        "--workers",
        type=click.IntRange(1, MOST_WORKERS),
        metavar="N",
        help="Threads for local-task.  [default: one for each core]",
    ),
    click.option(  # only for --help: `IreeCommand` has read the file by the time click looks
        "--flagfile", metavar="FILE", expose_value=False, help="More flags, one on each line."
    ),
)
