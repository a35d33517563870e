"""Passes from a user's own file, and the flags that put them into the pipeline."""

import sys
from collections.abc import Callable
from functools import cache, wraps
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import click

from tinyiree.cli.options import combined
from tinyiree.errors import Error
from tinyiree.ir.definitions import suggestion
from tinyiree.ir.mistakes.mends import explained
from tinyiree.passes.pipeline import OFF_BY_DEFAULT, Pass, Pipeline, default_pipeline
from tinyiree.target import TARGETS


@cache
def load_file(file: str) -> dict[str, Any]:
    """Runs a Python file, as an import would, with its folder on the path."""
    if not Path(file).is_file():
        raise Error(f"cannot read {file}: there is no such file")
    sys.path.append(str(Path(file).resolve().parent))
    module = ModuleType(f"tinyiree_user_{Path(file).stem}")
    module.__file__, sys.modules[module.__name__] = file, module
    try:
        SourceFileLoader(module.__name__, file).exec_module(module)
    except Exception as cause:
        error = explained(file, cause)
        raise error from (None if error is cause else cause)
    return vars(module)


def load_pass(spelling: str) -> Pass:
    file, _, name = spelling.rpartition(":")
    if not file:
        raise Error(f"a pass from a file is spelled FILE.py:FUNCTION, not {spelling!r}")
    names = load_file(file)
    if not callable(names.get(name)):
        raise Error(f"{file} defines no function {name}{suggestion(name, names)}")
    return names[name]


def _changed_pipeline(
    without: tuple[str, ...], replace: tuple[str, ...], insert_after: tuple[str, ...]
) -> Pipeline | None:
    if not (without or replace or insert_after):
        return None
    pipeline = default_pipeline()
    for name, _, spelling in (each.partition("=") for each in replace):
        pipeline = pipeline.replace(name, load_pass(spelling))
    for name, _, spelling in (each.partition("=") for each in insert_after):
        new = spelling if spelling in OFF_BY_DEFAULT else load_pass(spelling)
        pipeline = pipeline.insert_after(name, new)
    for name in without:
        pipeline = pipeline.without(name)
    return pipeline


def pipeline_options(command: Callable) -> Callable:
    """Gives the command a `pipeline`, which is None if no flag changes the default one."""

    @wraps(command)
    def with_pipeline(load: tuple[str, ...], target: str | None, **given: Any) -> Any:
        for file in load:
            load_file(file)
        changes = (given.pop(name) for name in ("without", "replace", "insert_after"))
        pipeline = _changed_pipeline(*changes)
        if target:
            pipeline = (pipeline or default_pipeline()).for_target(target)
        return command(**given, pipeline=pipeline)

    def option(flag: str, metavar: str, help: str) -> Callable:
        return click.option(flag, multiple=True, metavar=metavar, help=help)

    return combined(
        option("--without", "PASS", "Leave this pass out."),
        option("--replace", "PASS=FILE.py:FUNCTION", "Run your function in place of a pass."),
        option("--insert-after", "PASS=FILE.py:FUNCTION", "Add your pass, or one that is off."),
        option("--load", "FILE.py", "First run this file, which defines ops or devices."),
        click.option("--target", type=click.Choice(TARGETS), help="Choose tiles for this machine."),
    )(with_pipeline)
