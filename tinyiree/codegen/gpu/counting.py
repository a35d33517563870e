"""What a kernel costs, counted from its loop nest. Whatever an `if` or a mask may skip counts."""

import math
from collections.abc import Iterator, Sequence

from tinyiree.codegen.loops import IfEqual, Kernel, Load, Loop, Statement
from tinyiree.errors import UnsupportedError
from tinyiree.target import Target


def bytes_read(kernel: Kernel) -> int:
    """What all the invocations together load from global memory, before any cache helps."""
    in_one = sum(
        times * math.prod(each.offset.shape) * each.buffer.dtype.itemsize
        for each, times in _executions(kernel.body)
        if isinstance(each, Load) and not (each.buffer.shared or each.buffer.scratch)
    )
    return in_one * kernel.invocations * (kernel.workgroup.high + 1)


def loop_trips(kernel: Kernel) -> int:
    """How often one invocation tests whether a loop goes on."""
    executions = _executions(kernel.body)
    return sum(times * (_trips(each) + 1) for each, times in executions if isinstance(each, Loop))


def refuse_long_loops(kernel: Kernel, target: Target) -> None:
    if target.loop_trips and (trips := loop_trips(kernel)) > target.loop_trips:
        raise UnsupportedError(
            f"one invocation of kernel @{kernel.name} would make {trips} trips through its loops, "
            f"and the target {target.name} allows {target.loop_trips}. Cut the op into smaller "
            "ones, put back any pass that was left out, or use a CPU",
            kernel.location,
        )


def _executions(body: Sequence[Statement], times: int = 1) -> Iterator[tuple[Statement, int]]:
    """Each statement, and how many times one invocation runs it."""
    for statement in body:
        yield statement, times
        if isinstance(statement, Loop):
            yield from _executions(statement.body, times * _trips(statement))
        elif isinstance(statement, IfEqual):
            yield from _executions(statement.body, times)


def _trips(loop: Loop) -> int:
    return max(0, min((stop - loop.start).high for stop in loop.stops))
