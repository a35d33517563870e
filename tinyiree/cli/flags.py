"""Flags as IREE's tools read them: from a `--flagfile` too, and with values in double quotes."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from tinyiree.errors import Error, Location
from tinyiree.ir.definitions import suggestion
from tinyiree.ir.parser import read_text
from tinyiree.ir.syntax.source import brief

FLAGFILE = "--flagfile"


class IreeCommand(click.Command):
    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        known = [name for parameter in self.get_params(context) for name in parameter.opts]
        return super().parse_args(context, list(_expanded(args, known)))


def _expanded(args: Sequence[str], known: list[str], within: tuple[str, ...] = ()) -> Iterator[str]:
    """A file's flags stand where the file is named, so a later flag overrides them."""
    remaining = (re.sub(r'(?s)\A(--[\w-]+=)"([^"]*)"\Z', r"\1\2", arg) for arg in args)
    for arg in remaining:
        name, equals, value = arg.partition("=")
        if name != FLAGFILE:
            yield arg
            continue
        if not (file := value if equals else next(remaining, "")):
            raise click.UsageError(f"{FLAGFILE} needs the name of a file")
        path = Path(os.path.expanduser(file))
        if (real := os.path.realpath(path)) in within:
            raise Error(f"the flag file {file} includes itself")
        yield from _expanded(list(_flags_in(path, known)), known, (*within, real))


def _flags_in(path: Path, known: list[str]) -> Iterator[str]:
    for number, line in enumerate(read_text(path).removeprefix("\ufeff").split("\n"), 1):
        if not line.strip() or line.lstrip().startswith(("#", "//")):
            continue
        name, equals, value = map(str.strip, line.partition("="))
        location = Location(str(path), number, 1, line)
        if not re.fullmatch(r"--[\w-]+", name) or re.search(r"\s(--[a-z]|# |\\$)", value):
            raise Error("a flag file has one --flag=value on each line, and no more", location)
        if name not in known:
            raise Error(f"there is no flag {brief(name)}{suggestion(name, known)}", location)
        yield name + equals + value
