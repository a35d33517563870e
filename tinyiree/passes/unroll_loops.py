"""unroll-loops: write out short loops whose number of trips is known."""

from tinyiree.ir import Builder, Module, Operation, Value, remark, rewrite
from tinyiree.ir.builder import Results
from tinyiree.ir.remarks import counted

MOST_TRIPS = 8
MOST_OPS = 600  # in all the copies together


def unroll_loops(module: Module) -> Module:
    """Needs inlined calls. Leaves no short counted loop, so that its trips can share a kernel.

    Before:  while (%i = 0, %y = %x) %i < 2 { %i + 1, f(%y) }        After:  f(f(%x))
    """
    return rewrite(module, unroll)


def unroll(op: Operation, builder: Builder) -> Results | None:
    if op.name != "stablehlo.while":
        return None
    body, trips = op.regions[1], count_trips(op)
    if trips is None:
        remark(op, "not unrolled: it is not a loop from one constant to another in steps of 1")
        return None
    size = sum(1 for _ in body.walk())
    if trips > MOST_TRIPS or trips * size > MOST_OPS or any(o.regions for o in body.operations):
        remark(op, f"not unrolled: {trips} trips of {size} ops are too much code")
        return None
    remark(op, f"unrolled: {counted(trips, 'trip')} of {counted(size, 'op')}")
    values = op.operands
    for _ in range(trips):
        values = builder.inline(body, values)
    return values


def count_trips(op: Operation) -> int | None:
    """Recognizes `for i in range(start, stop)`, as JAX writes it."""
    condition, body = op.regions
    test = condition.results[0].made_by("stablehlo.compare")
    if (
        not test
        or test["comparison_direction"] != "LT"
        or test.operands[0] not in condition.arguments
    ):
        return None
    slot = condition.arguments.index(test.operands[0])
    step = body.results[slot].made_by("stablehlo.add")
    if not step or step.operands[0] is not body.arguments[slot] or integer(step.operands[1]) != 1:
        return None
    start, stop = integer(op.operands[slot]), integer(test.operands[1])
    return None if start is None or stop is None else max(0, stop - start)


def integer(value: Value) -> int | None:
    array = value.constant
    return int(array) if array is not None and array.dtype.kind in "iu" else None
