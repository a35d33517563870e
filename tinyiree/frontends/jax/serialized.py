"""Serialized StableHLO: MLIR bytecode, and what `jax.export` makes, which has bytecode inside."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from tinyiree.errors import Error, Location, UnsupportedError
from tinyiree.frontends.extras import require
from tinyiree.ir.model_files import BYTECODE_MAGIC
from tinyiree.ir.types import ELEMENT_NAMES, TensorType
from tinyiree.system.interrupts import uninterrupted

PATIENCE = 120  # seconds, since a damaged length can keep the reader busy for ever


def to_text(source: Any, file: str) -> str:
    """`source` is a `jax.export.Exported`, its serialized bytes, or bytecode."""
    try:
        require("jax", "jax", what="reading MLIR bytecode")
        if not isinstance(source, bytes | bytearray):
            with uninterrupted():
                from tinyiree.frontends.jax import bytecode
            return bytecode.to_text(source.mlir_module_serialized, *_convention(source))
        if source.startswith(BYTECODE_MAGIC):
            return _read_apart(source, None, [])
        exported = _deserialize(source)
        return _read_apart(exported.mlir_module_serialized, *_convention(exported))
    except Error as error:
        error.location = Location(file, 1, 1)
        raise


def _deserialize(data: bytes | bytearray) -> Any:
    require("jax", "flatbuffers", what="reading a jax.export artifact")
    with uninterrupted():
        from jax import export
    try:
        return export.deserialize(bytearray(data))
    except Exception as cause:  # it trusts its input, so a damaged one may raise anything
        message = "this looks like a jax.export artifact, but it is damaged or JAX cannot read it"
        raise Error(f"{message}: {str(cause)[:300]}") from None


def _convention(exported: Any) -> tuple[int | None, list[tuple[int, str]]]:
    """The platform to choose if there are several, and the arguments that @main leaves out."""
    platforms, kept = list(exported.platforms), exported.module_kept_var_idx
    platform = platforms.index("cpu") if "cpu" in platforms else 0
    unused = [(n, _spelled(each)) for n, each in enumerate(exported.in_avals) if n not in kept]
    return platform if len(platforms) > 1 else None, unused


def _spelled(argument: Any) -> str:
    import jax

    if jax.dtypes.issubdtype(argument.dtype, jax.dtypes.prng_key):
        argument = jax.eval_shape(jax.random.key_data, argument)
    if argument.dtype not in ELEMENT_NAMES or not all(type(n) is int for n in argument.shape):
        raise UnsupportedError(f"an unused argument of the type {argument} is not supported")
    return str(TensorType(argument.shape, argument.dtype))


def _read_apart(bytecode: bytes | bytearray, *convention: Any) -> str:
    script = Path(__file__).with_name("bytecode.py")
    command = [sys.executable, "-P", str(script), json.dumps(convention)]
    try:
        run = subprocess.run(command, input=bytecode, capture_output=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        cause = f"it gave no answer in {PATIENCE} s"
    else:
        if run.returncode == 0:
            return run.stdout.decode(errors="replace")
        lines = run.stderr.decode(errors="replace").strip().splitlines()
        cause = lines[0][:300] if lines and run.returncode > 0 else "it crashed"
    raise Error(f"this MLIR bytecode is damaged, or too new for jaxlib's reader: {cause}")
