"""From text to a verified module. The steps are in syntax/, and the grammar in grammar.lark."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from tinyiree.errors import Error, Location
from tinyiree.ir.core import Function, Module
from tinyiree.ir.garbage import collector_paused
from tinyiree.ir.model_files import IMPORTERS, decoded, read_model
from tinyiree.ir.syntax.declarations import GLOBALS
from tinyiree.ir.syntax.outline import function_texts
from tinyiree.ir.syntax.reader import read
from tinyiree.ir.syntax.records import Document, OpSyntax, Signature
from tinyiree.ir.syntax.resolver import resolve
from tinyiree.ir.syntax.source import Source, brief
from tinyiree.ir.verifier import Seen, callees, verify

BYTECODE = "this is MLIR bytecode that was read as text: give its bytes, or the Path of its file"
DEVICE_COUNTS = ("mhlo.num_replicas", "mhlo.num_partitions")
TFLITE = "this is a TFLite model, not text: give it as a file whose name ends in .tflite"
INITIALIZER = "util.initializer"
ZIP = "this is a zip file, not text: open a saved program with `tinyiree.load`, or name it *.tiree"


def parse(source: str | Path | Module, *, file: str = "<string>") -> Module:
    """The verified module that a text, or the file at a `Path`, holds. Errors name `file`."""
    if isinstance(source, Module):
        verify(source)
        return source
    if model := read_model(source):
        return model.parse()
    if isinstance(source, PathLike):
        source, file = read_text(Path(source)), str(source)
    return parse_with_resources(decoded(source, file), {}, file=file)


@collector_paused()
def parse_with_resources(text: str, arrays: Mapping[str, np.ndarray], *, file: str) -> Module:
    """Here `dense_resource<NAME>` may also stand for one of the read-only `arrays`."""
    source = _as_source(text, file)
    document = read(source)
    document.resources.update(arrays)
    functions = _functions(source, document)
    module = Module(tuple(resolve(source, document, each) for each in functions))
    if not document.statements:
        raise Error("there is no function here: expected `func.func @main`", source.location(0))
    verify(module)
    return module


def parse_each(text: str, *, file: str = "<string>") -> dict[str, Module | Error]:
    """For each public function, a verified module of it and what it calls, or else its error.

    A fault that lies outside every function is raised.
    """
    source = _as_source(text, file)
    functions: dict[str, Function | Error] = {}
    public: dict[str, int] = {}  # and where each begins
    try:
        document = read(source)
    except Error:
        # Read each function alone, and then the text without those that fail.
        pieces, position = [], 0
        for name, is_public, start, end in function_texts(source.text):
            try:
                read(source, start, end)
            except Error as error:
                functions[name] = error
                public.update({name: start} if is_public else {})
                blank = re.sub(".+", lambda line: " " * len(line[0]), source.text[start:end])
                pieces += [source.text[position:start], blank]
                position = end
        source = Source("".join([*pieces, source.text[position:]]), file)
        document = read(source)

    for syntax in _functions(source, document):
        name = syntax.attributes["sym_name"]
        is_private = syntax.attributes.get("sym_visibility") in ("private", "nested")
        if not is_private and syntax.name not in GLOBALS:
            public[name] = syntax.start
        try:
            if name in functions:
                raise Error(f"redefinition of @{name}", source.location(syntax.start))
            functions[name] = resolve(source, document, syntax)
        except Error as error:
            functions[name] = error
    seen: Seen = set()
    return {
        name: _extract(name, functions, seen) for name in sorted(public, key=public.__getitem__)
    }


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except UnicodeDecodeError as error:
        data, start = error.object, error.start
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if data.startswith(b"PK\x03\x04"):
        message = ZIP
    elif data[4:8] == b"TFL3":
        message = TFLITE
    elif isinstance(text := decoded(data, str(path)), str):
        return text
    else:
        message = "this is not UTF-8 text: save the file as UTF-8"
    raise Error(message, Location(str(path), data.count(b"\n", 0, start) + 1, 1))


def _as_source(text: object, file: str) -> Source:
    if isinstance(text, str) and text[:4] in ("ML\xefR", "ML\ufffdR"):
        raise Error(BYTECODE, Location(file, 1, 1))
    if not isinstance(text, str):
        raise Error(f"a program is a str of text, a Path or a Module, not {type(text).__name__}")
    source = Source(text.removeprefix("\ufeff"), file)
    endings = "|".join(map(re.escape, [".tiree", ".txt", *IMPORTERS]))
    if len(text) < 4096 and re.fullmatch(
        rf"(?!//)[^\n{{}}%@]*(\.mlir\w*|{endings}|[/\\][\w.-]+)", text
    ):
        message = f"a str is the program's text: to read a file, pass Path({text!r})"
        if text.endswith(".tiree"):
            message = f"a str is the program's text: to open a saved one, use load({text!r})"
        raise Error(message, source.location(0))
    return source


def _functions(source: Source, document: Document) -> list[OpSyntax]:
    """The functions and globals of the text, whether or not a module encloses them."""
    statements = document.statements
    while len(statements) == 1 and statements[0].name in ("builtin.module", "module"):
        counts = [statements[0].attributes.get(name, 1) for name in DEVICE_COUNTS]
        document.has_several_devices |= counts != [1, 1]
        statements = [each for block in statements[0].regions for each in block.statements]
    statements = [each for each in statements if each.name != "sdy.mesh"]  # as in the grammar
    for number, each in enumerate(statements):
        location = source.location(each.start)
        if each.name == "builtin.module":
            message = "a text holds one module: put each in a file, or use --split-input-file"
            raise Error(message, location)
        if each.name == INITIALIZER:
            each.attributes = {
                "sym_name": f"{INITIALIZER}.{number}",
                "sym_visibility": "private",
                "function_type": Signature([], []),
                "is_initializer": True,
            }
        elif each.name not in ("func.func", "func", "util.func", *GLOBALS):
            raise Error(f"{brief(each.name)} must stand inside a function", location)
        if not isinstance(each.attributes.get("sym_name"), str):
            raise Error(
                f"a {'global' if each.name in GLOBALS else 'function'} needs a sym_name", location
            )
    return statements


def _extract(name: str, functions: dict[str, Function | Error], seen: Seen) -> Module | Error:
    """The module of one function, in which it alone is public."""
    needed = []
    for function in _reachable(name, functions):
        if isinstance(function, Error):
            return function
        needed.append(replace(function, public=function.name == name))
    module = Module(tuple(needed))
    try:
        verify(module, seen)
    except Error as error:
        return error
    return module


def _reachable(name: str, functions: dict[str, Function | Error]) -> Iterator[Function | Error]:
    initializers = [each for each in functions if each.startswith(f"{INITIALIZER}.")]
    waiting, found = [*reversed(initializers), name], {name, *initializers}
    while waiting:
        function = functions[waiting.pop()]
        yield function
        for op in function.body.walk() if isinstance(function, Function) else ():
            for callee in (*callees(op), op.attributes.get("global")):
                if isinstance(callee, str) and callee in functions and callee not in found:
                    found.add(callee)
                    waiting.append(callee)
