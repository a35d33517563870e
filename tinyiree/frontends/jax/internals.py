"""All that we take from JAX's private modules. If a new JAX breaks us, look here first."""

from typing import Any

from jax._src.interpreters import mlir as _mlir
from jax._src.interpreters.ad import backward_pass, jvp_jaxpr
from jax._src.interpreters.batching import batch_jaxpr2
from jax._src.interpreters.mlir import custom_call
from jax._src.interpreters.partial_eval import partial_eval_jaxpr_nounits
from jax._src.interpreters.pxla import batched_device_put, get_default_device
from jax._src.lax.control_flow.conditionals import platform_index_p
from jax._src.sharding_impls import make_single_device_sharding
from jax._src.util import weakref_lru_cache

__all__ = [
    "backward_pass",
    "batch_jaxpr2",
    "batched_device_put",
    "closed_over_tracers",
    "custom_call",
    "generic_rule",
    "get_default_device",
    "jvp_jaxpr",
    "make_single_device_sharding",
    "partial_eval_jaxpr_nounits",
    "platform_index_p",
    "weakref_lru_cache",
]


def closed_over_tracers(traced: Any) -> list[Any]:
    """What the function took from a trace around it. Its jaxpr has these as first arguments."""
    return list(traced._consts)


def generic_rule(primitive: Any) -> Any:
    """How JAX lowers `primitive` for a platform that has no rule of its own."""
    return _mlir._lowerings[primitive].rule
