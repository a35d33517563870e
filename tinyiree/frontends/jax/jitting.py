"""`jit` and `from_jax`. JAX traces the function and writes the StableHLO, and we do the rest."""

import functools
import inspect
import reprlib
import threading
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from types import MethodType
from typing import Any

from tinyiree.compiler import compile
from tinyiree.errors import Error
from tinyiree.frontends.extras import require
from tinyiree.frontends.jax.lowering import lower, transformed
from tinyiree.frontends.jax.values import to_jax, to_numpy
from tinyiree.frontends.locations import definition
from tinyiree.ir import Module
from tinyiree.ir.parser import parse
from tinyiree.program import Program

# The options of JAX that change what a function computes.
SETTINGS = "jax_enable_x64", "jax_default_prng_impl", "jax_threefry_partitionable"


def jit(
    function: Callable[..., Any] | None = None,
    *,
    static_argnums: int | Iterable[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    device: str = "local-task",
    workers: int | None = None,
) -> Any:
    """Like `jax.jit`, but tinyiree compiles and runs the function, once for each signature.

    `device` and `workers` are those of `compile`.
    """
    require("jax", "jax")

    def decorate(function: Callable[..., Any]) -> Jitted:
        return Jitted(function, static_argnums, static_argnames, device, workers)

    return decorate if function is None else decorate(function)


def from_jax(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Module:
    """The module of `function` for such arguments, whose ops point at the lines that made them.

    Its @main takes the leaves of the arguments and returns the leaves of the result. For static
    arguments, pass a function that `jit` or `jax.jit` has decorated.
    """
    require("jax", "jax")
    import jax
    from jax.extend.core import jaxpr_as_fun

    decorated = Jitted, jax.stages.Wrapped
    if isinstance(function, MethodType) and isinstance(function.__func__, decorated):
        args, function = (function.__self__, *args), function.__func__
    if isinstance(function, jax.stages.Wrapped):
        # Its own lowering would drop unused arguments, so trace its jaxpr once more.
        jaxpr = function.trace(*args, **kwargs).jaxpr
        traced = jax.jit(jaxpr_as_fun(jaxpr), keep_unused=True).trace(*jaxpr.in_avals)
    else:
        traced = (function if isinstance(function, Jitted) else jit(function))._trace(args, kwargs)
    text, origins = lower(traced, definition(inspect.unwrap(function)))
    with origins.in_errors():
        module = parse(text)
    return origins.locate(module)


@dataclass(frozen=True)
class _Compiled:
    program: Program
    result_tree: Any
    result_types: list[Any]


class Jitted:
    """A function, and the programs that have been compiled from it."""

    def __init__(
        self,
        function: Callable[..., Any],
        static_argnums: int | Iterable[int] | None,
        static_argnames: str | Iterable[str] | None,
        device: str,
        workers: int | None,
    ) -> None:
        import jax

        if not callable(function):
            raise Error(f"expected a function, but got {reprlib.repr(function)}")
        functools.update_wrapper(self, function, updated=())
        self._definition = definition(inspect.unwrap(function))
        self._numbers, self._names = _static_arguments(function, static_argnums, static_argnames)
        try:
            self._jitted = jax.jit(
                function,
                static_argnums=self._numbers,
                static_argnames=self._names,
                keep_unused=True,
            )
        except (TypeError, ValueError) as cause:
            raise Error(str(cause), self._definition) from None
        self._device, self._workers = device, workers
        self._compiled: dict[Hashable, _Compiled] = {}
        self._lock = threading.RLock()

    def __repr__(self) -> str:
        return f"<tinyiree.jit of {inspect.unwrap(self)!r}>"

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        leaves, types, signature = self._flatten(args, kwargs)
        if (compiled := self._compiled.get(signature)) is None:
            with self._lock:
                if (compiled := self._compiled.get(signature)) is None:
                    compiled = self._compiled[signature] = self._compile(args, kwargs)
        results = compiled.program(*to_numpy(leaves, types))
        results = results if isinstance(results, tuple) else (results,)
        return compiled.result_tree.unflatten(to_jax(results, compiled.result_types))

    def _compile(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Compiled:
        traced = self._trace(args, kwargs)
        text, origins = lower(traced, self._definition)
        with origins.in_errors():  # a text, unlike a module, can skip the passes the next time
            program = compile(text, device=self._device, workers=self._workers)
        return _Compiled(program, traced.out_tree, traced.jaxpr.out_avals)

    def _trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._flatten(args, kwargs)  # for its errors
        return self._jitted.trace(*args, **kwargs)

    def _flatten(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[list[Any], tuple[Any, ...], Hashable]:
        """The leaves of the traced arguments, their types, and all that the program depends on."""
        import jax

        positional, keywords = list(args), dict(kwargs)
        static = [(name, keywords.pop(name)) for name in self._names if name in keywords]
        for number in self._numbers:
            if -len(args) <= number < len(args):
                static.append((str(number), args[number]))
                positional[number] = None
        leaves, tree = jax.tree_util.tree_flatten((positional, keywords))
        types = tuple(map(self._type_of, leaves))
        settings = tuple(getattr(jax.config, name) for name in SETTINGS)
        return leaves, types, (tree, types, settings, *(self._key(*each) for each in static))

    def _type_of(self, leaf: Any) -> Any:
        import jax

        if isinstance(leaf, jax.core.Tracer):
            raise transformed(self._definition)
        try:
            return jax.typeof(leaf)
        except TypeError:
            message = (
                f"{reprlib.repr(leaf)} is not an array or a number that JAX can trace; "
                "name its argument in static_argnums or static_argnames"
            )
        except OverflowError:
            message = f"{leaf} is too large for JAX's default integer type"
        raise Error(message, self._definition)

    def _key(self, name: str, value: Any) -> tuple[str, type, Any]:
        try:
            hash(value)
        except TypeError:
            message = f"static argument {name} must be hashable, but is {reprlib.repr(value)}"
            raise Error(message, self._definition) from None
        return name, type(value), value  # 1, 1.0 and True are equal, but trace differently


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
