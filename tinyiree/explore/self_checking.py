"""Turns a call into a test that `tinyiree check` runs."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from tinyiree.explore.rounding import MARGIN, PATIENCE, last_bits
from tinyiree.explore.stages import Stage
from tinyiree.ir import Builder, Function, Module, Region, Value
from tinyiree.ir.constants import read_only
from tinyiree.ir.types import TupleType, Type


def as_test(stage: Stage) -> Module:
    """A function that calls the stage's on constants, and expects what the interpreter got."""
    function, builder = stage.module[stage.function], Builder()

    def constant(argument: Any, type: Type) -> Value:
        if isinstance(type, TupleType):
            return builder.op("tuple", *map(constant, argument, type.elements))
        return builder.op("constant", type=type, value=read_only(argument))

    def tensors(value: Value) -> Iterator[Value]:
        if not isinstance(value.type, TupleType):
            yield value
            return
        for index in range(len(value.type.elements)):
            yield from tensors(builder.op("get_tuple_element", value, index=index))

    types = [result.type for result in function.body.results]
    given = map(constant, stage.arguments, (each.type for each in function.body.arguments))
    called = builder.ops("func.call", *given, types=types, callee=function.name)
    results = [tensor for value in called for tensor in tensors(value)]
    for result, expected, tolerance in zip(results, stage.results, _tolerances(stage)):
        pair = result, constant(expected, result.type)
        if tolerance:
            builder.ops("check.expect_almost_eq", *pair, tolerance=tolerance)
        else:
            builder.ops("check.expect_eq", *pair)

    name = f"test_{function.name}"
    while name in stage.module:
        name += "_"
    test = Function(name, Region((), tuple(builder.operations), ()))
    return Module((*(replace(each, public=False) for each in stage.module.functions), test))


def _tolerances(stage: Stage) -> list[float]:
    """For each result, the most that `blame` would put down to rounding."""
    clean = stage.labelled(stage.results)
    allowed = {name: last_bits(seen.array) for name, seen in clean.items()}
    for effects in islice(stage.noise_effects(clean, set(clean)), PATIENCE):
        for name, moved in effects.items():
            allowed[name] = np.maximum(allowed[name], MARGIN * moved)
    largest = (np.max(each, where=np.isfinite(each), initial=0.0) for each in allowed.values())
    return [float(f"{each:.2g}") for each in largest]
