"""A module's first call as a pure function, for tools that compare what goes in and comes out."""

from dataclasses import replace

import numpy as np

from tinyiree.interpreter import initial_values
from tinyiree.ir import Function, Module
from tinyiree.ir.globals import is_global, reads
from tinyiree.passes.thread_globals import thread_globals


def without_globals(module: Module, name: str) -> tuple[Module, list[np.ndarray]]:
    """The module with globals as ordinary last arguments and results of its functions, and the
    initial values that the named function then needs after its own arguments."""
    if not any(map(is_global, module.functions)):
        return module, []
    module = thread_globals(module)
    values = initial_values(module)
    functions = tuple(_plain(each) for each in module.functions if not is_global(each))
    return Module(functions), [values[each] for each in reads(module[name])]


def _plain(function: Function) -> Function:
    kept = {key: x for key, x in function.attributes.items() if key not in ("reads", "writes")}
    return replace(function, attributes=kept)
