"""Globals: tensors that keep their value from one call to the next.

A module is only a tuple of functions, so a global is held as a private function that returns its
initial value. It then survives any pass without that pass knowing of it.

    func.func private @count() -> tensor<i32> attributes {is_global = true, is_mutable = true}

Before the first pass, loads and stores become arguments and results (`passes/thread_globals.py`).
A function's attribute `reads` then names its last arguments, and `writes` its last results.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tinyiree.errors import Error, Location, UnsupportedError
from tinyiree.ir.builder import Builder
from tinyiree.ir.core import Function, Module, Operation, Region, Value
from tinyiree.ir.definitions import INTEGERS, STRING, list_of, suggestion
from tinyiree.ir.syntax.source import brief
from tinyiree.ir.types import TensorType

LOAD, STORE = "ml_program.global_load", "ml_program.global_store"
# Ops that pass their operands to a function and give its results, and the attribute that names it.
CALLS = {"func.call": "callee", "stablehlo.composite": "decomposition"}
# The regions of other ops run in no particular order, so they cannot store.
ORDERED = {"stablehlo.while", "stablehlo.if", "stablehlo.case"}


def make_global(name: str, value: np.ndarray, mutable: bool, location: Location | None) -> Function:
    builder = Builder(location)
    result = builder.constant(value)
    body = Region((), tuple(builder.operations), (result,))
    return Function(name, body, False, {"is_global": True, "is_mutable": mutable}, location)


def is_global(function: Function) -> bool:
    return function.attributes.get("is_global") is True


def is_mutable(function: Function) -> bool:
    return is_global(function) and function.attributes.get("is_mutable") is True


def is_initializer(function: Function) -> bool:
    """These run once, in order, before any call. They may store to any global."""
    return function.attributes.get("is_initializer") is True


def reads(function: Function) -> tuple[str, ...]:
    return function.attributes.get("reads", ())


def writes(function: Function) -> tuple[str, ...]:
    return function.attributes.get("writes", ())


def donated(function: Function) -> tuple[int, ...]:
    """The numbers of the arguments whose memory the caller may give up."""
    return function.attributes.get("donated", ())


def stored_back(function: Function) -> dict[int, int]:
    """For each global that it stores to, the number of its argument and that of its result."""
    body, loaded, stored = function.body, reads(function), writes(function)
    first_argument, first_result = (
        len(body.arguments) - len(loaded),
        len(body.results) - len(stored),
    )
    pairs = enumerate(stored, first_result)
    return {first_argument + loaded.index(name): n for n, name in pairs if name in loaded}


def visible(function: Function) -> Function:
    """The signature that a caller sees, which has no globals in it, and no ops."""
    body = function.body
    arguments = body.arguments[: len(body.arguments) - len(reads(function))]
    results = body.results[: len(body.results) - len(writes(function))]
    unattached = tuple(Value(value.type, value.name) for value in results)
    rest = {name: x for name, x in function.attributes.items() if name not in ("reads", "writes")}
    return replace(function, body=Region(arguments, (), unattached), attributes=rest)


@dataclass
class Accesses:
    """Which globals an op or a region touches, its callees included."""

    module: Module
    _known: dict[Region, dict[str, bool]] = field(default_factory=dict)

    def of(self, *regions: Region) -> dict[str, bool]:
        """The name of each global, and whether it is stored to."""
        for region in regions:
            if region not in self._known:
                self._known[region] = _merged([self.of_op(op) for op in region.operations])
        return _merged([self._known[region] for region in regions])

    def of_op(self, op: Operation) -> dict[str, bool]:
        if op.name in (LOAD, STORE):
            return {op["global"]: op.name == STORE}
        if op.name in CALLS:
            return self.of(self.module[op[CALLS[op.name]]].body)
        return self.of(*op.regions)


def _merged(parts: Sequence[dict[str, bool]]) -> dict[str, bool]:
    stored = {name for part in parts for name, is_stored in part.items() if is_stored}
    return {name: name in stored for part in parts for name in part}


def verify_access(module: Module, function: Function, op: Operation) -> None:
    name = op["global"]
    if name not in module or not is_global(module[name]):
        known = (f"@{each.name}" for each in module.functions if is_global(each))
        raise Error(f"undefined global @{brief(name)}{suggestion(f'@{name}', known)}")
    _require_type(module[name], op.result if op.name == LOAD else op.operands[0])
    if op.name == STORE and not (is_mutable(module[name]) or is_initializer(function)):
        raise Error(f"@{name} is not mutable, so nothing may be stored to it")


def verify_attributes(module: Module, function: Function) -> None:
    body, name = function.body, function.name
    if is_global(function) or is_initializer(function):
        types = [isinstance(value.type, TensorType) for value in body.results]
        if function.public or body.arguments or types != [True] * is_global(function):
            message = "a global returns one tensor and an initializer nothing"
            raise Error(f"@{name} must be private and take no arguments; {message}")
    numbers = (
        range(len(body.arguments) - len(reads(function)))
        if "donated" in function.attributes
        else ()
    )
    if not INTEGERS.accepts(donated(function)) or not set(donated(function)) <= set(numbers):
        raise Error(f"donated must list numbers of arguments of @{name}")
    for key, values in ("reads", body.arguments), ("writes", body.results):
        names = function.attributes.get(key, ())
        if not list_of(STRING, "").accepts(names) or len(names) > len(values):
            raise Error(f"{key} must list the globals that end the signature of @{name}")
        # A pass may drop a global. Only the interpreter would miss its initial value.
        for each, value in zip(reversed(names), reversed(values)):
            if each in module:
                _require_type(module[each], value)


def verify_order(module: Module) -> None:
    """For a module with loads or stores, whose calls are known not to recurse."""
    accesses = Accesses(module)
    for function in module.functions:
        if reads(function) or writes(function):
            message = f"@{function.name} takes globals as arguments, so none may be loaded by name"
            raise Error(message, function.location)
        if is_global(function) and accesses.of(function.body):
            message = f"the value of @{function.name} uses a global: write a util.initializer"
            raise Error(message, function.location)
        for op in function.body.walk():
            if op.name not in ORDERED and any(accesses.of(*op.regions).values()):
                message = f"the region of {op.name} runs in no fixed order, and stores to a global"
                raise UnsupportedError(f"{message}: store its result instead", op.location)


def _require_type(variable: Function, value: Value) -> None:
    if not is_global(variable) or len(variable.body.results) != 1:
        raise Error(f"@{variable.name} is a function, not a global")
    held = variable.body.results[0].tensor
    if not value.tensor.admits(held):
        raise Error(f"@{variable.name} holds {held}, but {value} is {value.type}")
