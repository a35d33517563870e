"""Branches and loops, whose bodies are graphs that see the names around them.

StableHLO needs one shape for both branches, and for all trips. Where they differ, the condition
must be known at import: then only one branch is built, and a loop is written out.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tinyiree.errors import Error, UnsupportedError
from tinyiree.frontends.arrays.checks import axis_of, refuse_if, require
from tinyiree.frontends.arrays.known import known
from tinyiree.frontends.arrays.shapes import at_least, constant, flip, full, moveaxis
from tinyiree.frontends.onnx.ops.table import Call, Item, number_of, rule
from tinyiree.frontends.onnx.records import Graph
from tinyiree.ir import Builder, Region, TensorType, Value
from tinyiree.ir.types import BOOL, I64
from tinyiree.passes.decompose.notation import Tensor, loop, stack

MOST_TRIPS = 1000  # of a loop that is written out; each costs kernels of its own


def _values(items: Sequence[Item]) -> list[Value]:
    values = [x.value for x in items if isinstance(x, Tensor)]
    refuse_if(len(values) < len(items), "a sequence that depends on data")
    return values


def _region(call: Call, graph: Graph, types: Sequence[Any]) -> Region:
    def fill(inner: Builder, *arguments: Value) -> list[Value]:
        return _values(call.run_graph(graph, inner, [Tensor(inner, x) for x in arguments]))

    return call.builder.region(types, fill)


def _types(values: Sequence[Value]) -> list[Any]:
    return [value.type for value in values]


def _inlined(body: Region, *arguments: Tensor) -> list[Tensor]:
    builder = arguments[0].builder
    return [Tensor(builder, x) for x in builder.inline(body, _values(arguments))]


@rule("If")
def branch(call: Call, condition: Tensor, then_branch: Graph, else_branch: Graph) -> list[Item]:
    if (choice := known(condition)) is None:
        try:
            regions = [_region(call, graph, []) for graph in (then_branch, else_branch)]
            differ = _types(regions[0].results) != _types(regions[1].results)
            refuse_if(differ, "a choice between two shapes that depends on data")
            results = call.builder.ops("if", condition.reshape().value, regions=regions)
            return [*map(condition.wrap, results)]
        except Error:
            # A decoder has an argument that says whether to use its cache, and shapes to match.
            if (choice := known(condition, may_ask=True)) is None:
                raise
    return call.run_graph(then_branch if choice.item() else else_branch, call.builder, [])


def _collect(
    call: Call,
    count: int,
    step: Callable[..., list[Tensor]],
    state: Sequence[Tensor],
    rows: Sequence[Value],
) -> list[Tensor]:
    """A loop whose `step(trip, *state)` gives the new state, and then a row for each output."""

    def trip(number: Tensor, *carried: Tensor) -> list[Tensor]:
        results, kept = step(number, *carried[: len(state)]), len(state)
        pairs = zip(carried[kept:], results[kept:])
        return results[:kept] + [x.put(0, number, at_least(row, x.rank)) for x, row in pairs]

    refuse_if(count >= 2**31, f"a loop of {count:,} trips that keeps a row from each")
    outputs = [full(call.builder, [count, *row.shape], 0, row.dtype) for row in rows]
    return loop(count, trip, *state, *outputs)


@rule("Scan")
def scan(
    call: Call,
    *operands: Tensor,
    body: Graph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> list[Tensor]:
    refuse_if(call.node.version < 9, "Scan before opset 9")
    require(0 < num_scan_inputs <= len(operands), f"it cannot scan {num_scan_inputs} operands")
    kept, inputs = len(operands) - num_scan_inputs, []
    for x, axis, backward in _with_options(operands[kept:], scan_input_axes, scan_input_directions):
        inputs.append(flip(moveaxis(x, [axis_of(axis, x.rank)], 0), [0] * backward))
    require(len({x.shape[0] for x in inputs}) == 1, "the scanned operands differ in length")
    state = _types(_values(operands[:kept]))
    region = _region(call, body, state + [TensorType(x.shape[1:], x.dtype) for x in inputs])
    require(_types(region.results[:kept]) == state, "the body changes the type of its state")

    def step(trip: Tensor, *state: Tensor) -> list[Tensor]:
        rows = [trip.wrap(x.value).take(0, trip).reshape(*x.shape[1:]) for x in inputs]
        return _inlined(region, *state, *rows)

    results = _collect(call, inputs[0].shape[0], step, operands[:kept], region.results[kept:])
    outputs = _with_options(results[kept:], scan_output_axes, scan_output_directions)
    return results[:kept] + [
        moveaxis(flip(y, [0] * backward), [0], axis_of(axis, y.rank))
        for y, axis, backward in outputs
    ]


def _with_options(
    tensors: Sequence[Tensor], axes: Sequence[int], directions: Sequence[int]
) -> list[tuple[Tensor, int, bool]]:
    zeros = [0] * len(tensors)
    return list(zip(tensors, axes or zeros, map(bool, directions or zeros), strict=True))


@rule("Loop")
def repeat(
    call: Call, limit: Tensor | None, condition: Tensor | None, *state: Item, body: Graph
) -> list[Any]:
    """The body takes the trip's number, the condition and the state.

    It gives the condition, the state, and a row for each further result.
    """
    limit = constant(call.builder, 2**63 - 1, I64) if limit is None else limit.reshape()
    condition = constant(call.builder, True, BOOL) if condition is None else condition
    try:
        types = _types(_values([limit, condition, *state]))
        region = _region(call, body, types)
        changes = _types(region.results[1 : 1 + len(state)]) != types[2:]
        refuse_if(changes, "a loop that changes a shape for as long as its data says")
        if len(region.results) == 1 + len(state):
            return _while(call, region, limit, _values([condition, *state]))
        return _for(call, region, limit, condition, state)
    except UnsupportedError:
        if (results := _written_out(call, body, limit, condition, state)) is None:
            raise
        return results


def _while(call: Call, body: Region, limit: Tensor, carried: list[Value]) -> list[Tensor]:
    def goes_on(inner: Builder, trip: Value, condition: Value, *state: Value) -> Value:
        return ((Tensor(inner, trip) < limit) & Tensor(inner, condition).reshape()).value

    def step(inner: Builder, trip: Value, *rest: Value) -> list[Value]:
        condition, *state = inner.inline(body, [trip, *rest])
        return [inner.op("add", trip, 1), inner.reshape(condition, rest[0].shape), *state]

    carried = [limit.like(0).value, *carried]
    regions = [call.builder.region(_types(carried), fill) for fill in (goes_on, step)]
    return [*map(limit.wrap, call.builder.ops("while", *carried, regions=regions)[2:])]


def _for(
    call: Call, body: Region, limit: Tensor, condition: Tensor, state: Sequence[Any]
) -> list[Tensor]:
    """Each trip adds a row to some results, so the number of trips is a shape."""
    goes_on = known(limit.wrap(body.results[0]))
    stays_true = body.results[0] is body.arguments[1] or (goes_on is not None and goes_on.all())
    refuse_if(not stays_true, "a loop that adds rows for as long as its data says")
    count = number_of(limit, "the number of trips") * number_of(condition, "the condition")

    def step(trip: Tensor, *state: Tensor) -> list[Tensor]:
        return _inlined(body, trip.astype(I64), condition, *state)[1:]

    return _collect(call, max(count, 0), step, state, body.results[1 + len(state) :])


def _written_out(
    call: Call, body: Graph, limit: Tensor, condition: Tensor, state: Sequence[Any]
) -> list[Any] | None:
    """None if the number of trips depends on data."""
    count, kept, rows = known(limit, may_ask=True), len(state), []
    for number in itertools.count():
        if count is None or (goes_on := known(condition, may_ask=True)) is None:
            return None
        if number >= count or not goes_on.item():
            break
        refuse_if(number == MOST_TRIPS, f"writing out more than {MOST_TRIPS:,} trips")
        trip, condition = constant(call.builder, number, I64), constant(call.builder, goes_on)
        condition, *results = call.run_graph(body, call.builder, [trip, condition, *state])
        state = results[:kept]
        rows.append(results[kept:])
    if not rows and len(call.node.outputs) > kept:
        return None  # no trip has shown the shape of a row
    return [*state, *(stack(each, 0) for each in zip(*rows))]
