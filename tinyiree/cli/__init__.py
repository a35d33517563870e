"""The `tinyiree` command. Each subcommand has a file of its name."""

import signal
import warnings
from importlib import import_module
from typing import Any

import click

from tinyiree.errors import Error

SUBCOMMANDS = (
    *("run", "compile", "export", "opt", "check", "bench"),
    *("explore", "blame", "shrink", "course"),
)


class Commands(click.Group):
    """Imports a subcommand when it is needed, and reports what goes wrong without a traceback."""

    def list_commands(self, context: click.Context) -> list[str]:
        return list(SUBCOMMANDS)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"tinyiree.cli.{name}"), name) if name in SUBCOMMANDS else None

    def invoke(self, context: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(context)
        except Error as error:
            click.echo(error, err=True)
        except MemoryError as error:
            click.echo(Error(f"out of memory. {error}".strip()), err=True)
        except BrokenPipeError:
            raise  # click ends quietly on this
        except OSError as error:  # such as a full disk under standard output
            click.echo(Error(str(error)), err=True)
        except KeyboardInterrupt:
            context.exit(128 + signal.SIGINT)
        context.exit(1)


def _show_warning(message: Warning | str, *origin: Any, **_: Any) -> None:
    click.echo(f"warning: {message}", err=True)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="tinyiree")
def main() -> None:
    """Compile and run StableHLO programs."""
