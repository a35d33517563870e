"""`jit` and `from_jax`. JAX traces the function and writes the StableHLO, and we do the rest.

    function  --jitting-->  jaxpr  --lowering-->  StableHLO  --compile-->  Program
                              |                                              |
              transforming: grad, jvp and vmap make new jaxprs       calling: runs it

The other files of this folder import JAX, so they are imported only once it is known to be there.
"""

from collections.abc import Callable, Iterable
from typing import Any

from tinyiree.frontends.extras import require
from tinyiree.ir import Module
from tinyiree.system.interrupts import uninterrupted


def jit(
    function: Callable[..., Any] | None = None,
    *,
    static_argnums: int | Iterable[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    device: str = "local-task",
    workers: int | None = None,
    **options: Any,
) -> Any:
    """Like `jax.jit`, but tinyiree compiles and runs the function, once for each signature.

    `device` and `workers` are those of `compile`. Other options, such as `donate_argnums`, are
    those of `jax.jit`.
    """
    require("jax", "jax")
    with uninterrupted():
        from tinyiree.frontends.jax.jitting import Jitted

    options |= {"static_argnums": static_argnums, "static_argnames": static_argnames}

    def decorate(function: Callable[..., Any]) -> Jitted:
        return Jitted(function, device, workers, options)

    return decorate if function is None else decorate(function)


def from_jax(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Module:
    """The module of `function` for such arguments, whose ops point at the lines that made them.

    Its @main takes the leaves of the arguments and returns the leaves of the result. For static
    arguments, pass a function that `jit` or `jax.jit` has decorated.
    """
    require("jax", "jax")
    with uninterrupted():
        from tinyiree.frontends.jax.importing import import_function

    return import_function(function, args, kwargs)
