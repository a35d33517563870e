"""`torch.cond` and `torch.while_loop`, and Python's numbers where they depend on data.

A branch or a body comes as a function, of the builder of a region and then of the operands.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tinyiree.frontends.arrays.arithmetic import floor_divide, modulo, nonzero, truncate
from tinyiree.frontends.arrays.shapes import constant
from tinyiree.frontends.torch.ops.table import Call, Number, rule
from tinyiree.ir import Builder, Value
from tinyiree.passes.decompose.notation import Tensor, maximum, minimum

Graph = Callable[..., list[Any]]


def _tensor(builder: Builder, x: Number) -> Tensor:
    return x if isinstance(x, Tensor) else constant(builder, x)


def _values(builder: Builder, results: Sequence[Number]) -> list[Value]:
    return [_tensor(builder, x).value for x in results]


def _truth(builder: Builder, x: Number) -> Value:
    return nonzero(_tensor(builder, x)).reshape().value


@rule("cond")
def cond(call: Call, test: Number, yes: Graph, no: Graph, operands: Sequence[Any]) -> list[Tensor]:
    def fill(inner: Builder, branch: Graph) -> list[Value]:
        return _values(inner, branch(inner, *operands))

    regions = [call.builder.region([], partial(fill, branch=each)) for each in (yes, no)]
    results = call.builder.ops("if", _truth(call.builder, test), regions=regions)
    return [Tensor(call.builder, value) for value in results]


@rule("while_loop")
def while_loop(
    call: Call, test: Graph, body: Graph, carried: Sequence[Number], fixed: Sequence[Any]
) -> list[Tensor]:
    def run(graph: Graph, inner: Builder, values: Sequence[Value]) -> list[Any]:
        return graph(inner, *(Tensor(inner, value) for value in values), *fixed)

    initial = _values(call.builder, carried)
    types = [value.type for value in initial]
    regions = [
        call.builder.region(types, lambda inner, *now: _truth(inner, run(test, inner, now)[0])),
        call.builder.region(types, lambda inner, *now: _values(inner, run(body, inner, now))),
    ]
    return [Tensor(call.builder, x) for x in call.builder.ops("while", *initial, regions=regions)]


@rule("_local_scalar_dense")
def item(call: Call, x: Tensor) -> Tensor:
    """`x.item()`, which PyTorch also calls to index with a scalar tensor."""
    return x


def on_numbers(call: Call, *numbers: Number, function: Callable[..., Tensor]) -> Tensor:
    tensors = [_tensor(call.builder, x) for x in numbers]
    dtype = np.result_type(call.dtype, *(x.dtype for x in tensors))
    return function(*(x.astype(dtype) for x in tensors))


for name, function in {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "pow", "neg")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{name: getattr(operator, name) for name in ("and_", "or_", "abs")},
    "floordiv": floor_divide,
    "mod": modulo,
    "trunc": truncate,
    "sym_not": operator.invert,
    "sym_float": lambda x: x,
    "sym_max": maximum,
    "sym_min": minimum,
}.items():
    rule(f"operator.{name}")(partial(on_numbers, function=function))
