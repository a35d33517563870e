"""Each kernel's source as a file in the cache, for people to read, edit and debug."""

import ast
import warnings
from contextlib import suppress
from pathlib import Path

from tinyiree.codegen.executable import PrintedKernel
from tinyiree.storage import cache


def _name(kernel: PrintedKernel, suffix: str = ".py") -> str:
    return f"kernels/{kernel.name}_{cache.key(kernel.text)}{suffix}"


def path(kernel: PrintedKernel, suffix: str = ".py") -> Path:
    return cache.folder() / _name(kernel, suffix)


def write(kernel: PrintedKernel, suffix: str = ".py") -> bytes:
    """Replaces a file that is missing or cut short, and keeps one that a student has edited."""
    text, found = kernel.text.encode(), b""
    with suppress(OSError):
        found = path(kernel, suffix).read_bytes()
    if not text.startswith(found):
        return found
    if found != text:
        cache.write(_name(kernel, suffix), text)
    return text


def read(kernel: PrintedKernel) -> bytes:
    """The source with a student's edits. Nothing tells those from damage, so both get a warning."""
    found, text, file = write(kernel), kernel.text.encode(), path(kernel)
    if found == text:
        return text
    if _defines(found, kernel.name):
        warnings.warn(f"running {file} as it was edited; delete it to undo that", stacklevel=2)
        return found
    cache.write(f"{_name(kernel)}.damaged", found)
    cache.write(_name(kernel), text)
    warnings.warn(f"{file} was damaged, and is made again. See {file}.damaged", stacklevel=2)
    return text


def _defines(source: bytes, name: str) -> bool:
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError):
        return False
    return any(isinstance(each, ast.FunctionDef) and each.name == name for each in statements)
