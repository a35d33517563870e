"""The frameworks are optional, so each frontend imports its own only when it is called."""

from importlib.util import find_spec
from pathlib import Path

from tinyiree.errors import Error, shell_command


def require(extra: str, *modules: str, what: str = "this") -> None:
    """Says how to install `extra`, if any of the modules that it brings is missing."""
    if missing := [name for name in modules if find_spec(name) is None]:
        error = Error(f"{what} needs {' and '.join(missing)}, from tinyiree's extra `{extra}`")
        checkout = Path(__file__).parents[2]
        if (checkout / "pyproject.toml").exists():
            command = shell_command("pip", "install", "-e", f"{checkout}[{extra}]")
            error.note = f"install it with: {command}"
        else:
            # pip finds the installed tinyiree, wherever that came from, and adds what it lacks.
            error.note = f'install it with: pip install "tinyiree[{extra}]"'
        raise error
