"""`tinyiree bench` times a compile, and a call."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click
import numpy as np

from tinyiree.cli import options
from tinyiree.cli.flags import IreeCommand
from tinyiree.cli.loading import choose_call, read_source
from tinyiree.cli.user_passes import pipeline_options
from tinyiree.compiler import compile
from tinyiree.passes.pipeline import Pipeline

FEWEST_CALLS = 5
T = TypeVar("T")


@click.command(cls=IreeCommand)
@options.call
@pipeline_options
@click.option(
    "--seconds",
    type=click.FloatRange(min=0),
    default=1.0,
    metavar="X",
    help="Keep calling for this long (1).",
)
@click.option("--profile", is_flag=True, help="Also time each dispatch, pass and kernel compile.")
def bench(
    file: Path | None,
    sample: str | None,
    module_file: Path | None,
    function: str | None,
    inputs: tuple[str, ...],
    seed: int | None,
    device: str,
    workers: int | None,
    seconds: float,
    profile: bool,
    pipeline: Pipeline | None,
) -> None:
    """Time the compile of a program, and a call of one function.

    Without --input, the arguments are drawn at random.
    """
    source = read_source([file, module_file], sample, seed)
    call, parsing = _timed(lambda: choose_call(source, function, inputs, seed or 0))
    module, entry, arguments = call
    # A splat is stored as one element, which each call would have to spread out again.
    arguments = [np.array(x, order="C") if isinstance(x, np.ndarray) else x for x in arguments]
    program, compiling = _timed(lambda: compile(module, pipeline, device, workers))
    compiled = program[entry.name]

    _, first = _timed(lambda: compiled(*arguments))  # this one sets up memory and threads
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < FEWEST_CALLS:
        compiled(*arguments)
        times.append(time.perf_counter() - start)

    spread = f"median of {len(times)}; the fastest took {_duration(min(times))}"
    click.echo(f"parse       {_duration(parsing):>10}")
    click.echo(f"compile     {_duration(compiling):>10}")
    click.echo(f"first call  {_duration(first):>10}")
    click.echo(f"call        {_duration(statistics.median(times)):>10}  ({spread})")
    if profile:
        click.echo(f"\n{compiled.profile(*arguments)}\n\n{program.compile_times}")


def _timed(action: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    result = action()
    return result, time.perf_counter() - start


def _duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} us"
    return f"{seconds * 1e3:.2f} ms" if seconds < 1 else f"{seconds:.2f} s"
