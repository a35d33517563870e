"""Ways to make a call smaller. Each gives candidates, which `shrinking.py` tries one by one."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from tinyiree.explore.stages import Stage
from tinyiree.ir import Builder, Function, Module, Operation, Region, Value, rewrite
from tinyiree.ir.core import captures
from tinyiree.ir.updating import remapped, remove_dead_code
from tinyiree.ir.verifier import callees
from tinyiree.passes.inline import inline

Candidate = tuple[Module, Sequence[Any]]  # a module, and the arguments of its function


def with_body(stage: Stage, body: Region) -> Module:
    """The function with a new body, and only the functions that it still calls."""
    kept: dict[str, Function] = {}

    def keep(function: Function) -> None:
        kept[function.name] = function
        for name in (name for op in function.body.walk() for name in callees(op)):
            if name not in kept:
                keep(replace(stage.module[name], public=False))

    keep(replace(stage.module[stage.function], body=body, attributes={}))
    return Module(tuple(kept.values()))


def without_calls(stage: Stage) -> Iterator[Candidate]:
    module = with_body(stage, inline(stage.module)[stage.function].body)
    if len(module.functions) < len(stage.module.functions):
        yield module, stage.arguments


def fewer_ops(stage: Stage) -> Iterator[Candidate]:
    """Cuts out each half of the ops, then each quarter, and so on down to each op.

    What a cut op computed becomes an argument, so the other ops see the very same numbers.
    """
    body = stage.module[stage.function].body
    seen = stage.observe(lambda name: True)
    known = {value: seen[value.name].array for op in body.operations for value in op.results}
    known.update(zip(body.arguments, stage.arguments))

    def keeping(operations: Sequence[Operation]) -> Candidate:
        region = _part(body, set(operations))
        arguments = [known[value] for value in region.arguments]
        return with_body(stage, _standalone(region)), arguments

    if len(captures(body.operations, replace(body, arguments=()))) < len(body.arguments):
        yield keeping(body.operations)  # this drops the arguments that nothing reads
    length = len(body.operations)
    while length > 1:
        length = -(-length // 2)
        for start in reversed(range(0, len(body.operations), length)):
            yield keeping(body.operations[:start] + body.operations[start + length :])


def _part(body: Region, kept: Collection[Operation]) -> Region:
    """Some of the ops. They take what they read from the rest, and return what the rest read."""
    operations = tuple(op for op in body.operations if op in kept)
    wanted = [*body.results, *(v for op in body.operations if op not in kept for v in op.inputs)]
    results = [
        value
        for value in dict.fromkeys(wanted)
        if value.producer in kept and value.constant is None
    ]
    region = remove_dead_code(Region((), operations, tuple(results)))
    return replace(region, arguments=tuple(captures(region.operations, region)))


def _standalone(region: Region) -> Region:
    """A copy whose arguments are values of their own, which no op has made."""
    mapping = {v: Value(v.type, v.name.replace("#", "_")) for v in region.arguments}
    arguments = tuple(mapping.values())
    operations = tuple(remapped(op, mapping) for op in region.operations)
    return Region(arguments, operations, tuple(mapping.get(v, v) for v in region.results))


def fewer_results(stage: Stage) -> Iterator[Candidate]:
    """Keeps one result alone, or else drops one."""
    body = stage.module[stage.function].body
    count = len(body.results)
    alone = [(result,) for result in body.results] if count > 1 else []
    others = [body.results[:n] + body.results[n + 1 :] for n in range(count)] if count > 2 else []
    for results in alone + others:
        yield with_body(stage, remove_dead_code(replace(body, results=results))), stage.arguments


def less_control_flow(stage: Stage) -> Iterator[Candidate]:
    """Puts one trip in place of a loop, or one branch in place of a choice."""
    body = stage.module[stage.function].body

    def unwrapped(target: Operation, number: int) -> Candidate:
        def rule(op: Operation, builder: Builder) -> Sequence[Value] | None:
            if op is not target:
                return None
            region = op.regions[number]
            return builder.inline(region, op.operands if region.arguments else ())

        return rewrite(with_body(stage, body), rule), stage.arguments

    for op in body.operations:
        if op.name == "stablehlo.while":
            yield unwrapped(op, 1)
        elif op.name in ("stablehlo.if", "stablehlo.case"):
            yield from (unwrapped(op, number) for number in range(len(op.regions)))
