"""The short way through a call, for plain arrays and numbers of a signature seen before.

Binding a primitive takes JAX longer than a small program takes to run. It is needed only under a
transformation, or for values that must be converted, such as refs and random keys.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from tinyiree.frontends.jax import internals
from tinyiree.frontends.jax.calling import Settings, compiled
from tinyiree.frontends.jax.donating import donating
from tinyiree.frontends.jax.references import without_refs
from tinyiree.frontends.jax.values import is_key


@dataclass(slots=True)
class Shortcut:
    """Empty until a call has gone the long way."""

    run: Callable[[Sequence[Any]], Any] | None = None


def is_plain_call() -> bool:
    """Whether nothing transforms or watches it."""
    config = jax.config
    is_debugging = config.jax_debug_nans or config.jax_debug_infs
    return not (is_debugging or config.jax_transfer_guard_host_to_device) and internals.is_eager()


def find(jitted: Any, args: Any, kwargs: Any) -> tuple[Shortcut | None, list[Any]]:
    """The shortcut for these arguments, if they can have one, and the arrays among them."""
    if not is_plain_call():
        return None, []
    signature, values = internals.parse_arguments(jitted, args, kwargs)
    types = []
    for x in values:
        if type(x) is internals.ArrayImpl and type(x.sharding) is internals.SingleDeviceSharding:
            types.append(x.aval)
        elif type(x) is np.ndarray:
            types.append((x.shape, x.dtype))
        elif type(x) in (bool, int, float) or isinstance(x, np.number):
            types.append(type(x))
        else:
            return None, []
    return _shortcut(jitted, signature, *types), values


@internals.weakref_lru_cache  # whose key includes every option that tracing depends on
def _shortcut(jitted: Any, *signature: Any) -> Shortcut:
    return Shortcut()


def forget(jitted: Any) -> None:
    _shortcut.evict_weakref(jitted)


def runner(
    jaxpr: Any, tree: Any, settings: Settings, donated: tuple[int, ...]
) -> Callable[[Sequence[Any]], Any] | None:
    """What `call` does on arrays, with all that is the same for each call done beforehand."""
    if without_refs(jaxpr) is not jaxpr:
        return None
    given, returned = jaxpr.in_avals, jaxpr.out_avals
    if any(is_key(type) or type.dtype == jax.dtypes.float0 for type in (*given, *returned)):
        return None
    dtypes = [type.dtype for type in given]
    if donated:
        call = donating(jaxpr, settings, donated)
    else:
        program = compiled(jaxpr, settings)

        def call(values: Sequence[Any]) -> Any:
            return program(*map(np.asarray, values, dtypes))

    devices, put = [internals.get_default_device()], internals.put_on_device
    sharding = internals.make_single_device_sharding(devices[0])

    def run(values: Sequence[Any]) -> Any:
        results = zip(returned, call(values))
        return tree.unflatten([put(type, sharding, [x], devices, False) for type, x in results])

    return run
