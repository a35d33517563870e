"""Branches and loops, whose bodies are other graphs of the file, and resource variables."""

from collections.abc import Sequence

from tinyiree.errors import UnsupportedError
from tinyiree.frontends.arrays.checks import refuse_if
from tinyiree.frontends.arrays.known import folded, known
from tinyiree.frontends.arrays.shapes import full
from tinyiree.frontends.tflite.ops.table import Call, Operand, rule
from tinyiree.ir import Builder, Region, Value
from tinyiree.ir.constants import splat
from tinyiree.ir.globals import STORE
from tinyiree.ir.types import I32
from tinyiree.passes.decompose.notation import Tensor


def _run(call: Call, graph: int, builder: Builder, values: Sequence[Value]) -> list[Value]:
    return [x.value for x in call.run_graph(graph, builder, [Tensor(builder, v) for v in values])]


@rule("IF")
def branch(call: Call, condition: Operand, *operands: Operand) -> list[Tensor]:
    def region(side: str) -> Region:
        graph, values = call.options("If")[f"{side}_subgraph_index"], [x.value for x in operands]
        return call.builder.region([], lambda inner: _run(call, graph, inner, values))

    results = call.builder.ops(
        "if", condition.reshape().value, regions=[region("then"), region("else")]
    )
    return [*map(condition.wrap, results)]


@rule("WHILE")
def repeat(call: Call, *state: Operand) -> list[Tensor]:
    options, values = call.options("While"), [x.value for x in state]

    def condition(inner: Builder, *carried: Value) -> Value:
        [goes_on] = _run(call, options["cond_subgraph_index"], inner, carried)
        return inner.reshape(goes_on, ())

    def body(inner: Builder, *carried: Value) -> list[Value]:
        return _run(call, options["body_subgraph_index"], inner, carried)

    builder, types = call.builder, [x.type for x in values]
    try:
        regions = [builder.region(types, fill) for fill in (condition, body)]
        refuse_if([x.type for x in regions[1].results] != types, "a loop that changes a shape")
        values = list(builder.ops("while", *values, regions=regions))
    except UnsupportedError:
        # Keras's recurrent layers cut their outputs at the counter, so shapes differ on each trip.
        # If the counter is known, the trips can be written out.
        while (goes_on := known(Tensor(builder, condition(builder, *values)))) is not None:
            if not goes_on:
                break
            values = [_folded(builder, x) for x in body(builder, *values)]
        else:
            raise
    return [Tensor(builder, x) for x in values]


def _folded(builder: Builder, x: Value) -> Value:
    """A counter becomes a constant, so that no trip has to work it out from the start."""
    return folded(Tensor(builder, x)).value if x.dtype.kind == "i" and x.size == 1 else x


@rule("CALL_ONCE")
def initialize(call: Call) -> list[Tensor]:
    """The graph runs here, and what it assigns is what the variables start with."""
    builder = Builder(call.builder.location)
    call.run_graph(call.options("CallOnce")["init_subgraph_index"], builder, [])
    for op in Region((), tuple(builder.operations), ()).walk():
        if op.name == STORE:
            value = op.operands[0]
            array = known(Tensor(builder, value)) if op in builder.operations else None
            if array is None:
                raise UnsupportedError(f"the first value of {op['global']} must be a constant")
            call.variables.initial[op["global"]] = array
    return []


@rule("VAR_HANDLE")
def handle(call: Call) -> Tensor:
    options = call.options("VarHandle")
    key = options["container"] or b"", options["shared_name"] or b""
    call.variables.name(key, key[1][:200].decode(errors="replace"))
    return full(call.builder, (), list(call.variables.names).index(key), I32)


def _variable(call: Call, handle: Operand) -> str:
    if (place := known(handle)) is None:
        raise UnsupportedError("a variable's handle must be known before the model runs")
    return list(call.variables.names.values())[place]


@rule("READ_VARIABLE")
def read_variable(call: Call, handle: Operand) -> Tensor:
    return call.variables.load(call.builder, _variable(call, handle))


@rule("ASSIGN_VARIABLE")
def assign_variable(call: Call, handle: Operand, x: Operand) -> list[Tensor]:
    name = _variable(call, handle)
    call.variables.initial.setdefault(name, splat(0, x.shape, x.dtype))
    call.variables.store(x, name)
    return []
