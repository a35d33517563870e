"""The oracle: runs a module of any stage, op by op, in NumPy.

What each op means is written in `ir/ops/`. This file only moves values between them. A tensor or
a buffer is an array, and a tuple is a Python tuple. Arrays are shared freely, since no op writes
to a tensor.
"""

from collections.abc import MutableMapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tinyiree.errors import Error
from tinyiree.ir.arguments import convert_arguments, convert_state, select_function
from tinyiree.ir.core import Function, Module, Operation, Region, Value
from tinyiree.ir.definitions import definition
from tinyiree.ir.dynamic import specialize
from tinyiree.ir.globals import is_global, is_initializer, is_mutable, reads, writes
from tinyiree.ir.types import TensorType

# For an op, the values that nothing needs after it. None stands for the region's `return`.
LastUses = dict[Operation | None, list[Value]]


def interpret(
    source: str | Path | Module,
    *args: Any,
    function: str = "main",
    state: MutableMapping[str, Any] | None = None,
) -> Any:
    """Runs a function, and returns its one result as an array, or else a tuple of them.

    Mutable globals start from their initial values, unless the dictionary `state` has others.
    After a call that succeeds, it holds them all.
    """
    module = specialize(source, *args, function=function)
    entry = select_function(module, function)
    arguments = convert_arguments(entry, args)
    frame, mutable = Frame(module, entry), [f.name for f in module.functions if is_mutable(f)]
    try:
        if state is not None:
            initial = {name: frame.globals()[name] for name in mutable}
            frame.globals().update(convert_state(initial, state))
        with np.errstate(all="ignore"):  # overflow and NaN are results like any other
            results = _owned(tuple(frame.enter(arguments)))
        if state is not None:
            state.update({name: _owned(frame.globals()[name]) for name in mutable})
    except MemoryError:
        raise Error(f"out of memory for the results of @{entry.name}", entry.location) from None
    except RecursionError:
        raise Error(f"the calls under @{entry.name} nest too deeply", entry.location) from None
    return results[0] if len(results) == 1 else results


def evaluate(op: Operation, operands: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
    """The results of one op that mentions no outer values. They may be views of the operands."""
    frame = Frame(Module(()), Function("", Region(op.operands, (op,), op.results)))
    with np.errstate(all="ignore"):
        return tuple(frame.evaluate(op, operands))


def initial_values(module: Module) -> dict[str, np.ndarray]:
    """What each global holds before the first call. The arrays must not be written."""
    with np.errstate(all="ignore"):
        variables = filter(is_global, module.functions)
        values = {each.name: Frame(module, each).run(each.body, [])[0] for each in variables}
        for initializer in filter(is_initializer, module.functions):
            Frame(module, initializer, _globals=values).run(initializer.body, [])
    return values


@dataclass
class Frame:
    """One call of a function. `definitions.Frame` says what ops can do with it."""

    module: Module
    function: Function
    # Shared by all frames, so that a loop's body is analysed once.
    last_uses: dict[Region, LastUses] = field(default_factory=dict)
    values: dict[Value, Any] = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)
    _globals: dict[str, np.ndarray] = field(default_factory=dict)  # shared by all frames too

    def globals(self) -> dict[str, np.ndarray]:
        if not self._globals:
            self._globals.update(initial_values(self.module))
        return self._globals

    def enter(self, arguments: Sequence[Any]) -> list[Any]:
        """Runs the function for a caller outside, who sees no globals in its signature."""
        read, written = reads(self.function), writes(self.function)
        if missing := [name for name in read if name not in self.globals()]:
            message = f"@{self.function.name} reads @{missing[0]}, which the module does not have"
            raise Error(message, self.function.location)
        results = self.run(self.function.body, [*arguments, *(self.globals()[n] for n in read)])
        count = len(results) - len(written)
        self._globals.update(zip(written, results[count:]))
        return results[:count]

    def run(self, region: Region, arguments: Sequence[Any]) -> list[Any]:
        values = self.values
        values.update(zip(region.arguments, arguments))
        for op in region.operations:
            operands = [values[value] for value in op.operands]
            values.update(zip(op.results, self.evaluate(op, operands)))
            self._forget_dead_values(region, after=op)
        results = [values[value] for value in region.results]
        self._forget_dead_values(region, after=None)
        return results

    def call(self, name: str, arguments: Sequence[Any]) -> list[Any]:
        callee = self.module[name]
        frame = Frame(self.module, callee, self.last_uses, _globals=self._globals)
        return frame.run(callee.body, arguments)

    def map(self, region: Region, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        arrays = np.broadcast_arrays(*arguments)
        shape = arrays[0].shape
        if self._works_on_arrays(region):
            return [np.broadcast_to(result, shape) for result in self.run(region, arrays)]
        results = [np.empty(shape, value.dtype) for value in region.results]
        for index in np.ndindex(shape):
            scalars = self.run(region, [np.asarray(array[index]) for array in arrays])
            for result, scalar in zip(results, scalars):
                result[index] = scalar
        return results

    def evaluate(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        entry = definition(op.name)
        try:
            if entry.uses_frame:
                answer = entry.evaluate(op, self, *operands)
            elif op.results and all(map(_is_empty_tensor, op.results)):
                answer = [np.empty(result.shape, result.dtype) for result in op.results]
            else:
                answer = entry.evaluate(op, *operands)
        except Error as error:
            error.location = error.location or op.location
            raise
        except MemoryError as error:
            raise Error(f"{op.name} ran out of memory. {error}".strip(), op.location) from None
        results = answer if isinstance(answer, list) else [] if answer is None else [answer]
        # NumPy gives a scalar where we want an array of rank 0.
        return [np.asarray(each) if isinstance(each, np.generic) else each for each in results]

    def _forget_dead_values(self, region: Region, after: Operation | None) -> None:
        """Only saves memory: a large model's arrays need not all exist at once."""
        if region not in self.last_uses:
            self.last_uses[region] = _last_uses(region)
        for value in self.last_uses[region].get(after, ()):
            del self.values[value]

    def _works_on_arrays(self, region: Region) -> bool:
        """Whether a region on scalars can be given whole arrays instead."""
        for op in region.operations:
            if op.name == "func.call":
                fits = self._works_on_arrays(self.module[op["callee"]].body)
            else:
                fits = definition(op.name).elementwise or op.name == "stablehlo.constant"
            if not (fits and all(map(_is_scalar, (*op.operands, *op.results)))):
                return False
        return True


def _last_uses(region: Region) -> LastUses:
    """Covers the region's own values. Those from outside it may be needed again."""
    last: dict[Value, Operation | None] = dict.fromkeys(region.arguments)
    for op in region.operations:
        last.update((value, op) for value in op.inputs if value in last)
        last.update((result, op) for result in op.results)
    last.update((value, None) for value in region.results if value in last)
    dead: LastUses = {}
    for value, user in last.items():
        dead.setdefault(user, []).append(value)
    return dead


def _is_empty_tensor(value: Value) -> bool:
    return type(value.type) is TensorType and 0 in value.type.shape


def _is_scalar(value: Value) -> bool:
    return type(value.type) is TensorType and not value.type.shape


def _owned(result: Any) -> Any:
    """A copy that shares no memory with arguments, constants or other results."""
    return tuple(map(_owned, result)) if isinstance(result, tuple) else np.array(result, order="C")
