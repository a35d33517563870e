"""What `jit` returns. Each call asks JAX for the function's jaxpr, and calls that."""

import functools
import inspect
import reprlib
from collections.abc import Callable
from types import MethodType
from typing import Any

import jax

from tinyiree.errors import Error, UnsupportedError
from tinyiree.frontends.jax import internals, shortcuts, transforming
from tinyiree.frontends.jax.calling import Settings
from tinyiree.frontends.jax.donating import donating
from tinyiree.frontends.jax.references import call_with_refs, without_refs
from tinyiree.frontends.jax.stages import Lowered, Traced
from tinyiree.frontends.jax.values import to_jax
from tinyiree.frontends.users_code import definition

transforming.register()

# What we take of `jax.jit`'s. The last two only allow XLA a saving, and we make no use of them.
OPTIONS = (
    *("static_argnums", "static_argnames"),
    *("donate_argnums", "donate_argnames", "inline", "keep_unused"),
)


class Jitted:
    def __init__(
        self,
        function: Callable[..., Any],
        device: str = "local-task",
        workers: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        if not callable(function):
            raise Error(f"expected a function, but got {reprlib.repr(function)}")
        functools.update_wrapper(self, function, updated=())
        self._function, location = function, definition(inspect.unwrap(function))
        self._settings = Settings(name_of(function), location, device, workers)
        options = {name: value for name, value in (options or {}).items() if value is not None}
        self._options = options
        if refused := [name for name in options if name not in OPTIONS]:
            error = UnsupportedError(f"tinyiree.jit has no option `{refused[0]}`", location)
            error.note = f"of jax.jit's, it takes {', '.join(OPTIONS)}"
            raise error
        try:
            self._jitted = jax.jit(function, **options)
        except (TypeError, ValueError) as cause:
            raise Error(str(cause), location) from None

    def __repr__(self) -> str:
        return f"<tinyiree.jit of {inspect.unwrap(self)!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or a pickle, compiles for itself."""
        settings = self._settings
        return Jitted, (self._function, settings.device, settings.workers, self._options)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if jax.config.jax_disable_jit:
            return self._function(*args, **kwargs)
        try:  # JAX runs the function only for a new signature, so its idea of a signature is ours
            shortcut, arrays = shortcuts.find(self._jitted, args, kwargs)
            if shortcut and shortcut.run:
                return shortcut.run(arrays)
            jaxpr, values, tree, is_donated = internals.trace(self._jitted, args, kwargs)
        except (TypeError, ValueError, OverflowError):
            self._explain(args, kwargs)
            raise
        donated = tuple(number for number, flag in enumerate(is_donated) if flag)
        if shortcut and len(values) == len(arrays):  # or else it has closed over more
            shortcut.run = shortcuts.runner(jaxpr, tree, self._settings, donated)
        if donated and shortcuts.is_plain_call() and without_refs(jaxpr) is jaxpr:
            results = donating(jaxpr, self._settings, donated)(values)
            return tree.unflatten(to_jax(results, jaxpr.out_avals))
        try:
            return tree.unflatten(call_with_refs(jaxpr, values, self._settings))
        except FloatingPointError as found:
            error = found
        # That came from `jax_debug_nans`. Op by op, JAX stops at the line that makes the NaN.
        self._function(*args, **kwargs)
        raise error

    def trace(self, /, *args: Any, **kwargs: Any) -> Traced:
        try:
            return Traced(self._jitted.trace(*args, **kwargs), self._settings)
        except (TypeError, ValueError, OverflowError):
            self._explain(args, kwargs)
            raise

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        return self.trace(*args, **kwargs).lower()

    def eval_shape(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.trace(*args, **kwargs).out_info

    def clear_cache(self) -> None:
        self._jitted.clear_cache()
        shortcuts.forget(self._jitted)

    def _explain(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Raises what is wrong with the arguments. If nothing is, the error was the function's."""
        if mistake := self._mistake(args, kwargs):
            raise Error(mistake, self._settings.definition) from None

    def _mistake(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
        numbers, names = internals.static_arguments(self._jitted)
        marked = {*names, *numbers, *(len(args) + number for number in numbers if number < 0)}
        given = [*enumerate(args), *kwargs.items()]
        static = {name: value for name, value in given if name in marked}
        traced = [value for name, value in given if name not in marked]
        for name, value in static.items():
            try:
                hash(value)
            except TypeError:
                return f"static argument {name} must be hashable, but is {reprlib.repr(value)}"
        for leaf in jax.tree.leaves(traced):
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
