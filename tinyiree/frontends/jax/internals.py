"""All that we take from JAX's private modules. If a new JAX breaks us, look here first."""

from collections.abc import Sequence
from typing import Any

from jax._src import checkify
from jax._src.array import ArrayImpl
from jax._src.config import explicit_device_put_scope
from jax._src.core import eval_trace, internal_mutable_array_effect, trace_ctx
from jax._src.interpreters import mlir as _mlir
from jax._src.interpreters.ad import backward_pass, jvp_jaxpr
from jax._src.interpreters.batching import batch_jaxpr2
from jax._src.interpreters.mlir import custom_call
from jax._src.interpreters.partial_eval import partial_eval_jaxpr_nounits
from jax._src.interpreters.pxla import get_default_device
from jax._src.lax.control_flow.conditionals import platform_index_p
from jax._src.lax.linalg import _lu_blocked as lu_in_panels
from jax._src.lib import jax_jit, xla_client
from jax._src.pjit import _infer_params
from jax._src.sharding_impls import SingleDeviceSharding, make_single_device_sharding
from jax._src.tree_util import tracing_registry
from jax._src.util import weakref_lru_cache

__all__ = [
    "ArrayImpl",
    "SingleDeviceSharding",
    "backward_pass",
    "batch_jaxpr2",
    "checkify",
    "closed_over_tracers",
    "collect_garbage",
    "custom_call",
    "explicit_device_put_scope",
    "generic_rule",
    "get_default_device",
    "internal_mutable_array_effect",
    "is_eager",
    "jvp_jaxpr",
    "lu_in_panels",
    "make_single_device_sharding",
    "parse_arguments",
    "partial_eval_jaxpr_nounits",
    "platform_index_p",
    "put_on_device",
    "static_arguments",
    "trace",
    "weakref_lru_cache",
]

put_on_device = xla_client.batched_device_put
collect_garbage = xla_client._xla.collect_garbage


def is_eager() -> bool:
    """Whether no transformation, such as `grad` or an outer `jit`, is under way."""
    return trace_ctx.trace is eval_trace


def parse_arguments(jitted: Any, args: Any, kwargs: Any) -> tuple[Any, list[Any]]:
    """The arguments' trees and the static arguments, as one key, and the leaves of the others."""
    names, values = tuple(kwargs), tuple(kwargs.values())
    return jax_jit.parse_arguments(args, values, names, *static_arguments(jitted), tracing_registry)


def trace(jitted: Any, args: Any, kwargs: Any) -> tuple[Any, list[Any], Any, Sequence[bool]]:
    """The jaxpr, its arguments, its results' tree, and whether each argument is donated.

    `jitted.trace` takes three times as long.
    """
    found, values = _infer_params(jitted._fun, jitted._jit_info, args, kwargs)
    return found.params["jaxpr"], values, found.out_tree, found.params["donated_invars"]


def static_arguments(jitted: Any) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """Their numbers and their names. `jax.jit` works out either from the other."""
    return jitted._jit_info.static_argnums, jitted._jit_info.static_argnames


def closed_over_tracers(traced: Any) -> list[Any]:
    """What the function took from a trace around it. Its jaxpr has these as first arguments."""
    return list(traced._consts)


def generic_rule(primitive: Any) -> Any:
    """How JAX lowers `primitive` for a platform that has no rule of its own."""
    return _mlir._lowerings[primitive].rule
