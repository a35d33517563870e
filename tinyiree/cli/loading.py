"""From the command line to a program's text, and to a call of one of its functions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import click
import numpy as np

from tinyiree import compiler, samples
from tinyiree.cli.notation import format_type
from tinyiree.cli.values import read_values
from tinyiree.errors import Error
from tinyiree.ir import Function, Module
from tinyiree.ir.arguments import convert_arguments, select_function
from tinyiree.ir.globals import visible
from tinyiree.ir.model_files import ModelFile, read_model
from tinyiree.ir.parser import parse, read_text
from tinyiree.ir.signatures import Model
from tinyiree.ir.sources import Source, as_written, static_for
from tinyiree.ir.types import TensorType, TupleType, Type
from tinyiree.passes.pipeline import Pipeline
from tinyiree.program import Program
from tinyiree.samples.drawing import draw_arguments
from tinyiree.storage import archive

STDIN = Path("-")
SAVED = ".tiree"


@dataclass(frozen=True)
class ProgramFile:
    text: str
    file: str  # its name in messages
    inputs: Sequence[Any] | None = None  # a sample brings its own
    path: Path | None = None  # only a file that can be read again, which a pipe cannot
    saved: archive.Archive | None = None
    model: ModelFile | None = None

    @cached_property
    def parsed(self) -> Source:
        if self.model:
            return self.model.read()
        return self.saved.parse() if self.saved else parse(self.text, file=self.file)

    def parse(self) -> Module:
        """A model is imported for the shapes that its file gives."""
        return self.parsed.specialize() if isinstance(self.parsed, Model) else self.parsed

    def compile(
        self, module: Module | None = None, pipeline: Pipeline | None = None, **options: Any
    ) -> Program:
        """Given a file, the compiler may find the work of its passes in the cache."""
        source = self.saved or self.path or module or self.parse()
        return compiler.compile(source, pipeline, **options)


def read_source(files: Iterable[Path | None], sample: str | None, seed: int | None) -> ProgramFile:
    paths = [path for path in files if path]
    if len(paths) + bool(sample) != 1:
        raise click.UsageError("give one program: a file, - for standard input, or --sample=NAME")
    if sample:
        text, inputs = samples.load(sample, seed or 0)
        return ProgramFile(text, f"{sample}.mlir", inputs)
    (path,) = paths
    if path.suffix == ".vmfb":
        raise Error(f"{path} was compiled by IREE: give the .mlir file that it came from")
    if path.suffix.lower() == SAVED:
        saved = archive.read(path)
        return ProgramFile(saved.text, saved.file, saved=saved)
    if model := read_model(path):
        return ProgramFile("", model.file, path=path if path.is_file() else None, model=model)
    if path != STDIN:
        return ProgramFile(read_text(path), str(path), path=path if path.is_file() else None)
    try:
        return ProgramFile(click.open_file("-", encoding="utf-8").read(), "<stdin>")
    except UnicodeDecodeError:
        raise Error("standard input is not UTF-8 text") from None


def choose_call(
    source: ProgramFile, name: str | None, inputs: Sequence[str], seed: int | None
) -> tuple[Module, Function, list[Any]]:
    """The static module, its function and the arguments, checked before any time is spent on
    compiling. Where the source leaves shapes open, they are those of the inputs."""
    name = name.removeprefix("@") if name else None
    arguments = given_arguments(source, name, inputs)
    module = static_for(source.parsed, name, arguments)
    function = visible(select_function(module, name))
    if not inputs:
        arguments = _default_arguments(source, function, seed)
    return module, function, convert_arguments(function, arguments)


def given_arguments(source: ProgramFile, name: str | None, inputs: Sequence[str]) -> list[Any]:
    if not inputs:
        return []
    written = visible(select_function(as_written(source.parsed), name))
    return _fitted(written, read_values("--input", inputs))


def _default_arguments(source: ProgramFile, function: Function, seed: int | None) -> list[Any]:
    if source.inputs is not None:
        return list(source.inputs)
    if seed is not None:
        return list(draw_arguments(function, seed))
    if function.body.arguments:
        first = next(iter(leaf_types(value.type for value in function.body.arguments)), None)
        example = f" such as --input={format_type(first)}=1" if first else ""
        message = f"@{function.name} needs arguments: give a flag{example} for each, or --seed=0"
        raise Error(message, function.location)
    return []


def _fitted(function: Function, arrays: list[np.ndarray]) -> list[Any]:
    """The arrays, grouped into the function's tuples. As in IREE, `i32` also spells `ui32`."""
    types = [value.type for value in function.body.arguments]
    if len(arrays) != len(leaf_types(types)):
        listed = ", ".join(type.shape_and_element for type in leaf_types(types)[:8])
        more = ", ..." if len(leaf_types(types)) > 8 else ""
        takes = f"takes {len(leaf_types(types))} ({listed}{more})"
        message = f"wrong number of inputs: got {len(arrays)}, but @{function.name} {takes}"
        raise Error(message, function.location)
    remaining = iter(arrays)

    def take(type: Type) -> Any:
        if isinstance(type, TupleType):
            return tuple(map(take, type.elements))
        array = next(remaining)
        return array.view(type.dtype) if f"u{array.dtype}" == type.dtype.name else array

    return [take(type) for type in types]


def leaf_types(types: Iterable[Type]) -> list[TensorType]:
    """On the command line a tuple is its tensors, in order."""
    return [
        leaf
        for type in types
        for leaf in (leaf_types(type.elements) if isinstance(type, TupleType) else [type])
    ]


def leaves(results: Any) -> Iterator[np.ndarray]:
    if isinstance(results, tuple):
        yield from (leaf for result in results for leaf in leaves(result))
    else:
        yield results
