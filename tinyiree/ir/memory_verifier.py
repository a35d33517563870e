"""Checks that the buffers of the stream stage are planned soundly, and that no two tasks race."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator

from tinyiree.errors import Error
from tinyiree.ir.core import Function, Module, Value
from tinyiree.ir.globals import donated, stored_back
from tinyiree.ir.memory import (
    ALIGNMENT,
    arena_range,
    can_overwrite,
    hazards,
    inputs_and_outputs,
    lifetimes,
    straight_runs,
)
from tinyiree.ir.types import BufferType


def verify_dispatches(module: Module) -> None:
    """Each dispatch must pass what its kernel was written for, and write only to buffers."""
    for op in module.walk():
        if op.name in ("flow.dispatch", "stream.dispatch"):
            body = module[op["callee"]].body
            given, wanted = (
                ", ".join(value.tensor.shape_and_element for value in side)
                for side in (op.operands + op.results, body.arguments + body.results)
            )
            if given != wanted:
                raise Error(f"@{op['callee']} works on ({wanted}), not ({given})", op.location)
            for output in inputs_and_outputs(module, op)[1]:
                if not isinstance(output.type, BufferType):
                    message = f"@{op['callee']} writes to {output}, an argument or a constant"
                    raise Error(message, op.location)


def memory_faults(module: Module) -> Iterator[Error]:
    for function in module.functions:
        if any(op.name.startswith("stream.") for op in function.body.operations):
            yield from _shared_results(function)
            yield from _stolen_arguments(module, function)
            yield from _unsafe_overwrites(module, function)
            yield from _bad_placements(function)
            yield from _races(module, function)


def _shared_results(function: Function) -> Iterator[Error]:
    seen = set()
    for value in function.body.results:
        if (
            value in seen
            or not value.made_by("stream.alloc", "stream.take")
            or arena_range(value) is not None
        ):
            message = f"the result {value} of @{function.name} does not have memory of its own"
            yield Error(message, function.location)
        seen.add(value)


def _stolen_arguments(module: Module, function: Function) -> Iterator[Error]:
    """Only a donated argument may be written, or a global whose old elements go to a journal."""
    body = function.body
    if not (takes := [op for op in body.operations if op.name == "stream.take"]):
        return
    ops, state = list(body.walk()), stored_back(function)
    uses = Counter(value for op in ops for value in op.operands)
    journals = Counter(op.attributes.get("journal_of") for op in body.operations)
    dispatches = (op for op in ops if op.name == "stream.dispatch")
    writers = Counter(value for op in dispatches for value in inputs_and_outputs(module, op)[1])
    for op in takes:
        [argument], buffer = op.operands, op.result
        number = body.arguments.index(argument) if argument in body.arguments else None
        is_own_state = number in state and body.results[state[number]] is buffer
        if not is_own_state and not (number in donated(function) and buffer in body.results):
            yield Error(f"{argument} is overwritten, but is not donated to a result", op.location)
        elif uses[argument] > 1:
            yield Error(f"{argument} is still used after {buffer} took its memory", op.location)
        elif is_own_state and journals[number] != 2 * writers[buffer]:
            yield Error(f"the global {argument} is overwritten without a journal", op.location)


def _unsafe_overwrites(module: Module, function: Function) -> Iterator[Error]:
    for op in function.body.walk():
        if op.name == "stream.dispatch":
            inputs, outputs = inputs_and_outputs(module, op)
            for result, output in enumerate(outputs):
                if outputs.count(output) > 1:
                    yield Error(f"@{op['callee']} writes two results to {output}", op.location)
                for argument in (n for n, value in enumerate(inputs) if value is output):
                    if not can_overwrite(module[op["callee"]], argument, result):
                        message = f"@{op['callee']} overwrites {output} while it still reads it"
                        yield Error(message, op.location)


def _bad_placements(function: Function) -> Iterator[Error]:
    size = function.attributes.get("arena_size", 0)
    placed: list[tuple[range, int, Value]] = []  # what last lay where, in the order of the offsets
    for value, (start, end) in sorted(lifetimes(function.body).items(), key=lambda item: item[1]):
        if not (place := arena_range(value)):
            continue
        where = value.producer.location if value.producer else None
        if place.start % ALIGNMENT:
            yield Error(f"{value} at offset {place.start} is not {ALIGNMENT}-byte aligned", where)
        if place.stop > size:
            yield Error(f"{value} ends at byte {place.stop} of an arena of {size}", where)
        first = bisect_right(placed, place.start, key=lambda entry: entry[0].stop)
        last = bisect_left(placed, place.stop, key=lambda entry: entry[0].start)
        for _, other_end, other in placed[first:last]:
            if other_end >= start:
                yield Error(f"{value} overlaps {other} in the arena while both are live", where)
        placed[first:last] = [(place, end, value)]


def _races(module: Module, function: Function) -> Iterator[Error]:
    for run in straight_runs(function.body):
        if not all("task" in op.attributes and "after" in op.attributes for op in run):
            continue  # not scheduled yet
        earlier: dict[int, list[int]] = {}
        for op, conflicts in zip(run, hazards(module, run)):
            if op["task"] in earlier or not earlier.keys() >= set(op["after"]):
                message = (
                    f"task {op['task']} needs a new number, and may wait only for earlier tasks"
                )
                yield Error(message, op.location)
                return
            earlier[op["task"]] = op["after"]
            for other, value in conflicts.items():
                if not _waits_for(earlier, op["task"], other["task"]):
                    message = (
                        f"missing dependency: task {op['task']} (@{op['callee']}) must come after "
                        f"task {other['task']} (@{other['callee']}), since both touch the memory "
                        f"of {value} and one of them writes it"
                    )
                    yield Error(message, op.location)


def _waits_for(after: dict[int, list[int]], task: int, other: int) -> bool:
    frontier, seen = {task}, {task}
    while frontier and other not in seen:
        frontier = {earlier for each in frontier for earlier in after[each]} - seen
        seen |= frontier
    return other in seen
