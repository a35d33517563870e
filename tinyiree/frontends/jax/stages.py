"""Compiling ahead of a call, in JAX's three steps: `function.trace(*args).lower().compile()`."""

from typing import Any

import jax

from tinyiree.errors import Error
from tinyiree.frontends.jax.calling import Settings, compiled
from tinyiree.frontends.jax.internals import closed_over_tracers
from tinyiree.frontends.jax.lowering import lower
from tinyiree.frontends.jax.references import call_with_refs, without_refs


class Stage:
    """A function at one signature."""

    def __init__(self, traced: Any, settings: Settings) -> None:
        self._traced, self._settings = traced, settings
        self.in_tree, self.args_info = traced.in_tree, traced.args_info
        self.out_tree, self.out_info = traced.out_tree, traced.out_info

    def cost_analysis(self) -> None:
        """None is JAX's answer for whatever a compiler does not tell."""


class Traced(Stage):
    @property
    def jaxpr(self) -> Any:
        return self._traced.jaxpr

    def lower(self) -> "Lowered":
        return Lowered(self._traced, self._settings)


class Lowered(Stage):
    def __init__(self, traced: Any, settings: Settings) -> None:
        super().__init__(traced, settings)
        self._jaxpr = without_refs(traced.jaxpr)
        self._text, self._origins = lower(self._jaxpr, settings.name, settings.definition)

    def as_text(self, dialect: str | None = None, *, debug_info: bool = False) -> str:
        """The StableHLO that tinyiree is given."""
        module = self.compiler_ir(dialect)
        return module.operation.get_asm(enable_debug_info=True) if debug_info else self._text

    def compiler_ir(self, dialect: str | None = None) -> Any:
        """The same, as a module of JAX's copy of MLIR."""
        if dialect not in (None, "stablehlo"):
            raise Error(f"tinyiree takes the dialect 'stablehlo', not {dialect!r}")
        return self._origins.exported

    def compile(self) -> "Compiled":
        compiled(self._jaxpr, self._settings)
        return Compiled(self._traced, self._settings)


class Compiled(Stage):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Takes the arguments that are not static, at the types that were compiled for."""
        leaves, tree = jax.tree.flatten((args, kwargs))
        if tree != self.in_tree:
            message = f"this was compiled for the arguments {self.in_tree}, but got {tree}"
            raise Error(message, self._settings.definition)
        jaxpr, values = self._traced.jaxpr, [*closed_over_tracers(self._traced), *leaves]
        for expected, given in zip(jaxpr.in_avals, map(jax.typeof, values)):
            if (expected.shape, expected.dtype) != (given.shape, given.dtype):
                message = f"this was compiled for {expected.str_short()}, not {given.str_short()}"
                raise Error(message, self._settings.definition)
        return self.out_tree.unflatten(call_with_refs(jaxpr, values, self._settings))

    as_text = memory_analysis = Stage.cost_analysis
