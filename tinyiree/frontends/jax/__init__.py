"""`jit` and `from_jax`. JAX traces the function and writes the StableHLO, and we do the rest."""

from tinyiree.frontends.jax.jitting import from_jax, jit

__all__ = ["from_jax", "jit"]
