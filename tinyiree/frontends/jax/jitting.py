"""What `jit` returns. Each call asks JAX for the function's jaxpr, and calls that."""

import functools
import inspect
import reprlib
from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any

import jax

from tinyiree.errors import Error, UnsupportedError
from tinyiree.frontends.jax import transforming
from tinyiree.frontends.jax.calling import Settings
from tinyiree.frontends.jax.internals import closed_over_tracers
from tinyiree.frontends.jax.references import call_with_refs
from tinyiree.frontends.jax.stages import Lowered, Traced
from tinyiree.frontends.users_code import definition

transforming.register()

# These allow XLA a saving, and change no result. JAX checks them, and we make no use of them.
HINTS = "donate_argnums", "donate_argnames", "inline", "keep_unused"


class Jitted:
    def __init__(
        self,
        function: Callable[..., Any],
        static_argnums: int | Iterable[int] | None,
        static_argnames: str | Iterable[str] | None,
        device: str,
        workers: int | None,
        options: dict[str, Any],
    ) -> None:
        if not callable(function):
            raise Error(f"expected a function, but got {reprlib.repr(function)}")
        functools.update_wrapper(self, function, updated=())
        self._function, location = function, definition(inspect.unwrap(function))
        self._settings = Settings(name_of(function), location, device, workers)
        options = {name: value for name, value in options.items() if value is not None}
        if refused := [name for name in options if name not in HINTS]:
            error = UnsupportedError(f"tinyiree.jit has no option `{refused[0]}`", location)
            error.note = (
                f"of jax.jit's, it takes static_argnums, static_argnames, {', '.join(HINTS)}"
            )
            raise error
        self._numbers, self._names = _static_arguments(function, static_argnums, static_argnames)
        static = {"static_argnums": self._numbers, "static_argnames": self._names}
        try:
            self._jitted = jax.jit(function, **static, **options)
        except (TypeError, ValueError) as cause:
            raise Error(str(cause), location) from None

    def __repr__(self) -> str:
        return f"<tinyiree.jit of {inspect.unwrap(self)!r}>"

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if jax.config.jax_disable_jit:
            return self._function(*args, **kwargs)
        traced = self._trace(args, kwargs)
        values = closed_over_tracers(traced) + self._leaves(args, kwargs)
        try:
            return traced.out_tree.unflatten(call_with_refs(traced.jaxpr, values, self._settings))
        except FloatingPointError as found:
            error = found
        # That came from `jax_debug_nans`. Op by op, JAX stops at the line that makes the NaN.
        self._function(*args, **kwargs)
        raise error

    def trace(self, /, *args: Any, **kwargs: Any) -> Traced:
        return Traced(self._trace(args, kwargs), self._settings)

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        return self.trace(*args, **kwargs).lower()

    def eval_shape(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.trace(*args, **kwargs).out_info

    def clear_cache(self) -> None:
        self._jitted.clear_cache()

    def _trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """JAX runs the function only for a new signature, so its idea of a signature is ours."""
        try:
            return self._jitted.trace(*args, **kwargs)
        except (TypeError, ValueError, OverflowError):
            if mistake := self._mistake(args, kwargs):
                raise Error(mistake, self._settings.definition) from None
            raise

    def _leaves(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """The arrays in the arguments that are not static."""
        if self._numbers or self._names:
            args = tuple(value for n, value in enumerate(args) if not self._is_static(n, len(args)))
            kwargs = {name: value for name, value in kwargs.items() if name not in self._names}
        return jax.tree_util.tree_leaves((args, kwargs))

    def _is_static(self, position: int, count: int) -> bool:
        return position in self._numbers or position - count in self._numbers

    def _mistake(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
        """What is wrong with the arguments. If nothing is, the function itself raised the error."""
        static = {str(n): value for n, value in enumerate(args) if self._is_static(n, len(args))}
        static |= {name: value for name, value in kwargs.items() if name in self._names}
        for name, value in static.items():
            try:
                hash(value)
            except TypeError:
                return f"static argument {name} must be hashable, but is {reprlib.repr(value)}"
        for leaf in self._leaves(args, kwargs):
            try:
                jax.typeof(leaf)
            except TypeError:
                return (
                    f"{reprlib.repr(leaf)} is not an array or a number that JAX can trace; "
                    "name its argument in static_argnums or static_argnames"
                )
            except OverflowError:
                return f"{leaf} is too large for JAX's default integer type"
        return None


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", "function")


def _static_arguments(
    function: Callable[..., Any],
    numbers: int | Iterable[int] | None,
    names: str | Iterable[str] | None,
) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """As in `jax.jit`, one of the two implies the other, for an argument passed the other way."""
    found_numbers = (numbers,) if isinstance(numbers, int) else tuple(numbers or ())
    found_names = (names,) if isinstance(names, str) else tuple(names or ())
    if (numbers is None) != (names is None):
        parameters = enumerate(inspect.signature(function).parameters.values())
        either = {n: each.name for n, each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD}
        if names is None:
            found_names = tuple(name for n, name in either.items() if n in found_numbers)
        else:
            found_numbers = tuple(n for n, name in either.items() if name in found_names)
    return found_numbers, found_names
