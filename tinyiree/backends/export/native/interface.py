"""The C interface: `model.h`, `model.c` behind it, and the table of functions that `run` reads."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

import jinja2

from tinyiree.backends.export.model import Model
from tinyiree.backends.export.native.cpus import Cpu
from tinyiree.ir.types import ELEMENT_NAMES, TensorType
from tinyiree.runtime.graph import Array

SOURCES = Path(__file__).with_name("c")
C_TYPES = {
    **{f"i{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}_t" for bits in (8, 16, 32, 64)},
    **{"f32": "float", "complex<f32>": "float", "f64": "double", "complex<f64>": "double"},
    **{"i1": "uint8_t", "i4": "uint8_t", "ui4": "uint8_t", "f16": "uint16_t", "bf16": "uint16_t"},
}
TAKEN = {"context", "initialize", "piece", "status", "message"}  # after `model_`, in the header


def write_sources(model: Model, cpu: Cpu, folder: Path) -> None:
    environment = jinja2.Environment(
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "comment": _comment,
        "string": _string,
        "spelled": _spelled,
        "declared": _declared,
    }
    names = identifiers(each.name for each in model.functions)
    functions = list(zip(names, model.functions))
    context = (folder / "context.h").read_text()
    for file in SOURCES.iterdir():
        if file.suffix == ".jinja":
            template = environment.from_string(file.read_text())
            text = template.render(model=model, cpu=cpu, functions=functions, context=context)
            (folder / file.stem).write_text(text)
        else:
            shutil.copyfile(file, folder / file.name)


def identifiers(names: Iterable[str]) -> list[str]:
    """With their prefix, none is a keyword. A name that needs no change is served first."""
    stems = {name: re.sub(r"[^A-Za-z0-9_]", "_", name)[:80] for name in names}
    taken, chosen = set(TAKEN), {}
    for name in sorted(stems, key=lambda name: name != stems[name] or name in TAKEN):
        stem, number = stems[name], 1
        while stem in taken:
            stem = f"{stems[name]}_{(number := number + 1)}"
        taken.add(stem)
        chosen[name] = f"model_{stem}"
    return [chosen[name] for name in stems]


def _comment(name: str) -> str:
    """Nothing that could end a comment or a line."""
    return re.sub(r"[^A-Za-z0-9_.$ -]", "_", name)[:80]


def _string(data: bytes) -> str:
    escaped = (f"\\{byte:03o}" for byte in data)
    return f'"{"".join(escaped)}"'


def _spelled(array: Array) -> str:
    return TensorType(array.shape, array.dtype).shape_and_element


def _declared(array: Array, name: str) -> str:
    """`float x[6]`. C has no arrays of no elements, and a complex number is two floats."""
    count = array.nbytes // array.dtype.itemsize * (2 if array.dtype.kind == "c" else 1)
    return f"{C_TYPES[ELEMENT_NAMES[array.dtype]]} {name}[{count or ''}]"
