"""`tinyiree check` runs files of tests that check themselves."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from tinyiree.backends import backend_for
from tinyiree.cli import options
from tinyiree.cli.user_passes import pipeline_options
from tinyiree.errors import Error, shell_command
from tinyiree.explore.checking import Outcome, run_tests
from tinyiree.ir.model_files import is_model
from tinyiree.ir.parser import read_text
from tinyiree.passes.pipeline import Pipeline


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--split-input-file", is_flag=True, help="Lines of '// -----' separate programs.")
@click.option("--verbose", "-v", is_flag=True, help="List the tests that pass as well.")
@options.device
@pipeline_options
def check(
    files: tuple[Path, ...],
    split_input_file: bool,
    verbose: bool,
    device: str,
    pipeline: Pipeline | None,
) -> None:
    """Run self-checking tests, in the interpreter and as kernels.

    Each public function without arguments is a test. Exits with 1 if any test fails.
    """
    backend_for(device)  # a wrong name is one error, and not one for each test
    counts: Counter[str] = Counter()
    for path in files:
        for outcome in _outcomes(path, split_input_file, pipeline, device):
            counts[outcome.verdict] += 1
            if outcome.error:
                click.echo(f"{outcome.verdict}: {outcome.name} ({outcome.stage})\n{outcome.error}")
            elif verbose:
                click.echo(f"passed: {outcome.name} in {path}")
    click.echo(", ".join(f"{counts[each]} {each}" for each in ("passed", "failed", "unsupported")))
    raise SystemExit(1 if counts["failed"] else 0)


def _outcomes(path: Path, split: bool, pipeline: Pipeline | None, device: str) -> Iterator[Outcome]:
    try:
        if is_model(path):
            command = shell_command("tinyiree", "run", str(path), "--seed=0", "--verify")
            raise Error(f"a model holds no tests. To check its kernels, use: {command}")
        text = read_text(path)
    except Error as error:
        return iter([Outcome(str(path), "parser", error)])
    return run_tests(text, file=str(path), split=split, pipeline=pipeline, device=device)
