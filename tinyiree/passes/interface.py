"""What a caller sees of a module, which a program keeps when the ops are gone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tinyiree.errors import Error
from tinyiree.interpreter import initial_values
from tinyiree.ir import Function, Module, Region, Value
from tinyiree.ir.constants import stored
from tinyiree.ir.globals import is_mutable, reads, writes
from tinyiree.ir.sources import OpenFunction


@dataclass(frozen=True)
class Interface:
    signatures: Module  # the public functions without their ops, and so without their weights
    # The shape and elements of each mutable global. A pickle would spread a splat out.
    state: dict[str, tuple[tuple[int, ...], np.ndarray]]
    open_functions: Sequence[OpenFunction] = ()  # those compiled for each signature

    def initial_state(self) -> dict[str, np.ndarray]:
        return {name: np.broadcast_to(array, shape) for name, (shape, array) in self.state.items()}


def interface_of(module: Module, still_open: Sequence[OpenFunction] = ()) -> Interface:
    """Needs a module whose globals have been threaded through its functions."""
    values = {name: x for name, x in initial_values(module).items() if is_mutable(module[name])}
    for function in module.functions:
        if missing := {*reads(function), *writes(function)}.difference(values):
            message = f"@{function.name} uses @{min(missing)}, which is not a mutable global"
            raise Error(message, function.location)
    signatures = Module(tuple(_signature(each) for each in module.functions if each.public))
    return Interface(
        signatures, {name: (x.shape, stored(x)) for name, x in values.items()}, still_open
    )


def _signature(function: Function) -> Function:
    results = tuple(Value(value.type, value.name) for value in function.body.results)
    return replace(function, body=Region(function.body.arguments, (), results))
