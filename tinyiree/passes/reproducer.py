"""When a stage of the compiler fails, its input is saved, so that the failure can be repeated."""

import hashlib
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tinyiree.errors import Error, UnsupportedError, shell_command
from tinyiree.ir import Module
from tinyiree.ir.limits import LimitError
from tinyiree.ir.mistakes.mends import explained
from tinyiree.storage import cache
from tinyiree.target import TARGETS, current

Command = Callable[[str], str]  # from the saved file's path to what the user should type


def opt_command(*flags: str) -> Command:
    def command(file: str) -> str:
        target = [f"--target={current().name}"] if current().name in TARGETS[1:] else []
        return shell_command("tinyiree", "opt", file, *flags, *target)

    return command


def command_for_pass(
    function: Callable[[Module], Module], built_in_names: Sequence[str]
) -> Command:
    """A pass from a notebook has no file that a command could load, so it gets a line of Python."""
    if built_in_names:
        return opt_command(f"--passes={built_in_names[0]}")
    name = getattr(function, "__name__", "your_pass")
    if inspect.isfunction(function) and function.__globals__.get(name) is function:
        source = function.__globals__.get("__file__")
        if source and os.path.isfile(source):
            return opt_command(f"--passes={os.path.abspath(source)}:{name}")
    return lambda file: f"{name}(tinyiree.parse(pathlib.Path({file!r})))"


@contextmanager
def reproducible(stage: str, module: Module, command: Command) -> Iterator[None]:
    """Turns a failure into an `Error` that names the stage, its input and the command."""
    try:
        yield
    except (UnsupportedError, MemoryError):
        raise  # a refusal, not a fault
    except LimitError as limit:
        message = f"this op is too large to compile. As {stage} rewrites it, {limit.message}"
        refusal = UnsupportedError(message, limit.location)
        refusal.note = "give it fewer or smaller dimensions, or fewer regions around it"
        refusal.user_lines = limit.user_lines
        raise refusal from None
    except Exception as cause:
        error = as_error(stage, cause)
        text = f"{module}// Compiled for {current()}\n".encode(errors="replace")
        name = f"reproducers/{hashlib.sha256(text).hexdigest()[:12]}.mlir"
        cache.write(name, text)
        if os.path.exists(file := str(cache.folder() / name)):
            error.note = f"the input of {stage} is in {file}. To repeat this:\n  {command(file)}"
        if error is cause:
            raise
        raise error from cause


def as_error(stage: str, cause: Exception) -> Error:
    error = explained(stage, cause)
    if not error.message.startswith(stage):
        error.message = f"{stage} failed: {error.message}"
    return error
