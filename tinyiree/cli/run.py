"""`tinyiree run`, which follows `iree-run-module` in its flags, its output and its exit status."""

import re
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from tinyiree.cli import options
from tinyiree.cli.comparing import difference, real_type, rounding_tolerance
from tinyiree.cli.flags import IreeCommand
from tinyiree.cli.loading import choose_call, leaf_types, leaves, read_source
from tinyiree.cli.notation import format_array
from tinyiree.cli.user_passes import pipeline_options
from tinyiree.cli.values import read_values, write_values
from tinyiree.errors import Error
from tinyiree.interpreter import interpret
from tinyiree.ir import Function
from tinyiree.ir.syntax.source import brief
from tinyiree.ir.types import ELEMENT_NAMES
from tinyiree.passes.pipeline import Pipeline

IGNORED = "(ignored)"
THRESHOLDS = {"f16": 1e-3, "bf16": 1e-2, "f32": 1e-4, "f64": 1e-4}  # IREE's defaults


def _tolerance_option(name: str, default: float, help: str) -> options.Decorator:
    type = click.FloatRange(min=0)
    return click.option(name, type=type, default=default, metavar="X", help=f"{help} ({default}).")


@click.command(cls=IreeCommand)
@options.call
@pipeline_options
@click.option(
    "--output",
    "outputs",
    multiple=True,
    metavar="PLACE",
    help="Where the next result goes: - prints it, @x.npy or @x.bin writes it, +x.npy appends it, "
    "and nothing drops it.",
)
@click.option(
    "--expected_output",
    "expectations",
    multiple=True,
    metavar="VALUE",
    help=f"What the next result must be, spelled like an input, or '{IGNORED}'.",
)
@click.option(
    "--equality_mode",
    type=click.Choice(["approximate", "exact"]),
    default="approximate",
    help="Whether an expected float gets a tolerance (the default), or must have the same bits.",
)
@click.option("--verify", is_flag=True, help="Compare the results with the interpreter's.")
@click.option("--interpret", "use_interpreter", is_flag=True, help="Interpret; compile nothing.")
@click.option("--sanitize", is_flag=True, help="Check every load and store, on one thread.")
@click.option(
    "--output_max_element_count",
    "most",
    type=click.IntRange(min=0),
    default=1024,
    metavar="N",
    help="Print this many elements of a result (1024).",
)
@options.combined(
    *(
        _tolerance_option(f"--expected_{name}_threshold", default, f"Absolute tolerance for {name}")
        for name, default in THRESHOLDS.items()
    ),
    _tolerance_option("--expected_rtol", 1e-5, "Relative tolerance, added to those"),
)
def run(
    file: Path | None,
    sample: str | None,
    module_file: Path | None,
    function: str | None,
    inputs: tuple[str, ...],
    seed: int | None,
    device: str,
    workers: int | None,
    outputs: tuple[str, ...],
    expectations: tuple[str, ...],
    equality_mode: str,
    verify: bool,
    use_interpreter: bool,
    sanitize: bool,
    most: int,
    pipeline: Pipeline | None,
    **tolerances: float,
) -> None:
    """Compile a program, call one function and print its results.

    FILE holds StableHLO text or is a saved .tiree, and - is standard input. Exits with 1 if a
    result is not as expected.
    """
    if use_interpreter and (verify or sanitize):
        raise click.UsageError("--verify and --sanitize test kernels, and --interpret makes none")
    source = read_source([file, module_file], sample, seed)
    module, entry, arguments = choose_call(source, function, inputs, seed)
    expected = _read_expectations(expectations)
    _check_count("--expected_output", expected, entry)
    _check_count("--output", outputs, entry)
    for place in outputs:
        if place in ("@", "+"):
            raise Error(f"--output={place}: the name of a file must follow {place}")
        if place not in ("", "-") and not place.startswith(("@", "+")):
            raise Error(f"--output={place}: to write a file, say --output=@{place}")

    def oracle() -> list[np.ndarray]:
        return list(leaves(interpret(module, *arguments, function=entry.name)))

    if not use_interpreter:
        program = source.compile(
            module, pipeline, device=device, workers=workers, sanitize=sanitize
        )
    click.echo(f"EXEC @{entry.name}")
    results = oracle() if use_interpreter else list(leaves(program[entry.name](*arguments)))

    for place, result in zip(outputs, results):
        if place == "-":
            click.echo(f"hal.buffer_view\n{format_array(result, most)}")
    write_values((place, x) for place, x in zip(outputs, results) if place not in ("", "-"))
    if not (outputs or expected or verify):
        for number, result in enumerate(results):
            click.echo(f"result[{number}]: hal.buffer_view\n{format_array(result, most)}")

    verdicts = []
    if expected:
        names = [ELEMENT_NAMES[real_type(result.dtype)] for result in results]
        absolute = [tolerances.get(f"expected_{name}_threshold", 0.0) for name in names]
        allowed = [None] * len(names) if equality_mode == "exact" else absolute
        relative = tolerances["expected_rtol"]
        verdicts.append(_judge(results, expected, allowed, relative, "their expected", most))
    if verify:
        right = oracle()
        absolute = [rounding_tolerance(module, each) for each in right]
        verdicts.append(_judge(results, right, absolute, 0.0, "the interpreter's", most))
    raise SystemExit(0 if all(verdicts) else 1)


def _read_expectations(spellings: Sequence[str]) -> list[np.ndarray | None]:
    given = [spelling for spelling in spellings if spelling != IGNORED]
    for spelling in given:
        if signed := re.match(r"\s*([0-9]+x)*s(i[0-9]+)", spelling):
            advice = f"write {signed[2]}, which is the type of a signed result"
            raise Error(f"--expected_output={brief(spelling)}: {advice}")
    expected: list[np.ndarray | None] = [*read_values("--expected_output", given)]
    if IGNORED in spellings and len(expected) != len(given):
        raise Error(f"{IGNORED} cannot be mixed with *FILE: use @FILE and +FILE")
    for position, spelling in enumerate(spellings):
        if spelling == IGNORED:
            expected.insert(position, None)
    return expected


def _check_count(flag: str, given: Sequence[object], function: Function) -> None:
    count = len(leaf_types(value.type for value in function.body.results))
    if given and len(given) != count:
        message = f"give one {flag} for each result: @{function.name} has {count}, not {len(given)}"
        raise Error(message, function.location)


def _judge(
    results: Sequence[np.ndarray],
    expected: Sequence[np.ndarray | None],
    absolute: Sequence[float | None],
    relative: float,
    whose: str,
    most: int,
) -> bool:
    """Prints the verdict, and returns whether it is a success."""
    success = True
    for number, (result, wanted, tolerance) in enumerate(zip(results, expected, absolute)):
        if wanted is not None and (fault := difference(result, wanted, tolerance, relative)):
            click.echo(f"[FAILED] result[{number}]: {fault}")
            click.echo(f"  expected:\n{format_array(wanted, most)}")
            click.echo(f"  actual:\n{format_array(result, most)}")
            success = False
    if success:
        click.echo(f"[SUCCESS] all function outputs matched {whose} values.")
    return success
