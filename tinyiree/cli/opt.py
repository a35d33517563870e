"""`tinyiree opt` runs passes, and prints the IR or the kernels."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from tinyiree.backends import backend_for, backend_named_after
from tinyiree.cli import options
from tinyiree.cli.loading import STDIN, ProgramFile, choose_call, read_source
from tinyiree.cli.user_passes import load_pass, pipeline_options
from tinyiree.codegen.generating import generate
from tinyiree.errors import Error
from tinyiree.explore.checking import split_programs
from tinyiree.ir import Module
from tinyiree.ir.definitions import suggestion
from tinyiree.ir.printer import print_module
from tinyiree.passes.pipeline import (
    OFF_BY_DEFAULT,
    PHASES,
    Entry,
    Pipeline,
    default_pipeline,
    run_steps,
)
from tinyiree.storage.files import write_file
from tinyiree.target import Target

EXECUTABLE = "executable"
PASSES = {name: Entry(name, phase, f) for phase in PHASES for name, f in PHASES[phase].items()}
PASSES |= {name: Entry(name, "preprocessing", f) for name, f in OFF_BY_DEFAULT.items()}
# A \b keeps click from rewrapping a paragraph.
LISTING = "\n\n".join(f"\b\nPhase {phase}:\n  " + "\n  ".join(PHASES[phase]) for phase in PHASES)
LISTING += "\n\n\b\nOff by default:\n  " + "\n  ".join(OFF_BY_DEFAULT)


@click.command(epilog=LISTING)
@options.source
@pipeline_options
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="VALUE",
    help="The next argument, such as 2x3xf32. With these, open shapes are specialized first.",
)
@click.option("--function", metavar="NAME", help="The function that --input is for.")
@click.option("--passes", metavar="A,B,...", help="Run these passes: names, or FILE.py:FUNCTION.")
@click.option(
    "--compile-to",
    metavar="NAME",
    help=f"Run the pipeline through this pass or phase. '{EXECUTABLE}' prints the kernels.",
)
@click.option(
    "--print-ir-after-all",
    "--mlir-print-ir-after-all",
    "dump",
    is_flag=True,
    help="Print the IR after each pass, to standard error.",
)
@click.option("--remarks", is_flag=True, help="Print each pass's decisions, to standard error.")
@click.option(
    "--elide",
    "--mlir-elide-elementsattrs-if-larger",
    "elide",
    type=click.IntRange(min=0),
    metavar="N",
    help="Leave out constants of more than N elements. Such a text cannot be read back.",
)
@click.option("--split-input-file", is_flag=True, help="Lines of '// -----' separate programs.")
@click.option("-o", "output", type=click.Path(path_type=Path), help="Write to this file.")
def opt(
    file: Path | None,
    sample: str | None,
    inputs: tuple[str, ...],
    function: str | None,
    passes: str | None,
    compile_to: str | None,
    dump: bool,
    remarks: bool,
    elide: int | None,
    split_input_file: bool,
    output: Path | None,
    pipeline: Pipeline | None,
) -> None:
    """Run passes on a program, and print the result.

    Reads standard input if there is no FILE. With neither --passes nor --compile-to, it only
    verifies the program.
    """
    if (dump or remarks) and passes is None and compile_to is None:
        raise click.UsageError("no pass would run: add --passes or --compile-to")
    pipeline = _choose_pipeline(pipeline, passes, compile_to)
    source = read_source([file or (None if sample else STDIN)], sample, seed=0)
    parts = _split(source) if split_input_file else [source]
    texts = []
    for part in parts:
        try:
            module = choose_call(part, function, inputs, None)[0] if inputs else part.parse()
            module = _run_passes(pipeline, module, dump, remarks, elide)
            is_last_stage = compile_to == EXECUTABLE
            texts.append(
                _kernels(module, pipeline.target)
                if is_last_stage
                else print_module(module, elide=elide)
            )
        except Error as error:
            click.echo(error, err=True)
    failed = len(texts) < len(parts)
    text = "\n// -----\n\n".join(texts)
    if output in (None, Path("-")):
        click.echo(text, nl=False)
    elif output and not failed:  # it may be the input file
        write_file(output, text)
    raise SystemExit(1 if failed else 0)


def _choose_pipeline(
    changed: Pipeline | None, passes: str | None, compile_to: str | None
) -> Pipeline:
    pipeline = changed or default_pipeline()
    if passes is not None or compile_to is None:
        if pipeline._entries != default_pipeline()._entries:
            message = "--without, --replace and --insert-after go with --compile-to alone"
            raise click.UsageError(message)
        pipeline = Pipeline(tuple(_entries(passes or "")), pipeline.target)
    if compile_to in (None, EXECUTABLE):
        return pipeline
    stops = [*PHASES, EXECUTABLE, *pipeline.names]
    return pipeline.until(_known(str(compile_to), "phase or pass", stops))


def _entries(passes: str) -> Iterator[Entry]:
    for part in passes.split(","):
        if ":" in part:
            yield Entry(part.rpartition(":")[2].strip(), "input", load_pass(part.strip()))
        else:
            yield from (PASSES[_known(name, "pass", [*PASSES])] for name in part.split())


def _known(name: str, what: str, names: list[str]) -> str:
    if name not in names:
        hint = suggestion(name, names) or f"; choose from {', '.join(names)}"
        raise Error(f"there is no {what} named {name!r}{hint}")
    return name


def _split(source: ProgramFile) -> list[ProgramFile]:
    """The parts that hold more than comments."""
    if source.saved or source.model:
        return [source]
    texts = split_programs(source.text)
    return [replace(source, text=text) for text in texts if re.sub("//.*", "", text).strip()]


def _run_passes(
    pipeline: Pipeline, module: Module, dump: bool, remarks: bool, elide: int | None
) -> Module:
    for step in run_steps(pipeline, module) if pipeline.names else ():  # no pass, so `?` may stay
        module = step.after
        for remark in step.remarks if remarks else ():
            click.echo(f"{remark} [{step.name}]", err=True)
        if dump:
            click.echo(f"// -----// IR Dump After {step.name} //----- //", err=True)
            click.echo(print_module(module, elide=elide), err=True)
    return module


def _kernels(module: Module, target: Target) -> str:
    backend = backend_named_after(target) or backend_for("python")
    kernels = generate(module, target, backend.print_kernel).kernels
    return "\n\n".join(kernel.text for kernel in kernels)
