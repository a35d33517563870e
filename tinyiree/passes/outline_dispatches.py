"""outline-dispatches: turn each dispatch into a function, and identical ones into the same one."""

from collections.abc import Hashable
from dataclasses import replace

from tinyiree.errors import Error
from tinyiree.ir import Function, Module, Operation, Region, Value, remark
from tinyiree.ir.constants import is_splat
from tinyiree.ir.core import captures
from tinyiree.ir.queries import CONTRACTIONS, CONTROL_FLOW, UPDATES, VIEWS
from tinyiree.ir.rewriting import map_bodies
from tinyiree.ir.updating import remapped


def outline_dispatches(module: Module) -> Module:
    """Needs core ops. Leaves only `flow.dispatch`, constants and control flow in public functions.

    An op that is in no `flow.region` becomes a dispatch by itself.

    Before:  %2 = flow.region { ... %x ... %w ... }
    After:   %2 = flow.dispatch @matmul_8x16_add(%x, %w)
             func.func private @matmul_8x16_add(%x, %w) { ... }
    """
    outlined: dict[Hashable, Function] = {}
    names = {function.name for function in module.functions}

    def dispatch(op: Operation) -> Operation:
        is_region = op.name == "flow.region"
        operands, body = isolate(op.regions[0] if is_region else Region((), (op,), op.results), op)
        key = structure(body, {})
        if key in outlined:
            remark(op, f"shares the kernel @{outlined[key].name}")
        else:
            name = stem = describe(body)
            while name in names:
                name = f"{stem}_{len(outlined)}" if name == stem else f"{name}_"
            names.add(name)
            outlined[key] = Function(name, body, public=False, location=op.location)
        callee = {"callee": outlined[key].name}
        return Operation("flow.dispatch", operands, op.results, callee, (), op.location)

    def outline(region: Region, mapping: dict[Value, Value]) -> Region:
        operations = []
        for op in region.operations:
            if op.name in CONTROL_FLOW:
                regions = tuple(outline(inner, mapping) for inner in op.regions)
                operands = tuple(mapping.get(value, value) for value in op.operands)
                new = replace(op, operands=operands, regions=regions)
            elif op.name == "stablehlo.optimization_barrier":
                mapping.update(zip(op.results, (mapping.get(v, v) for v in op.operands)))
                continue
            else:
                new = op if op.name == "stablehlo.constant" else remapped(dispatch(op), mapping)
            operations.append(new)
            mapping.update(zip(op.results, new.results))
        results = tuple(mapping.get(value, value) for value in region.results)
        return Region(region.arguments, tuple(operations), results)

    callers = map_bodies(module, lambda function: outline(function.body, {}))
    return Module(callers.functions + tuple(outlined.values()))


def isolate(region: Region, op: Operation) -> tuple[tuple[Value, ...], Region]:
    """What a region mentions from outside, and a copy of it that takes those as arguments."""
    outer = captures(region.operations, region)
    splats = [v.producer for v in outer if v.producer and is_plain_splat(v.producer)]
    operands = tuple(value for value in outer if value.producer not in splats)
    mapping = {value: Value(value.type, value.name) for value in operands}
    operations = []
    for inner in (*splats, *region.operations):
        if inner.name in CONTROL_FLOW or (
            inner.name == "stablehlo.constant" and not is_plain_splat(inner)
        ):
            raise Error(f"{inner!r} must stay outside the dispatches", inner.location)
        operations.append(remapped(replace(inner), mapping))
        mapping.update(zip(inner.results, operations[-1].results))
    results = tuple(mapping[value] for value in region.results)
    for update in (each for each in operations if each.name in UPDATES):
        if results != update.results:  # a sort needs room for its keys, even if nobody wants them
            raise Error(f"a dispatch must return exactly the results of {update!r}", op.location)
    return operands, Region(tuple(mapping[value] for value in operands), tuple(operations), results)


def is_plain_splat(op: Operation) -> bool:
    return op.name == "stablehlo.constant" and is_splat(op["value"]) and op.result.dtype.kind != "c"


def structure(region: Region, numbers: dict[Value, int]) -> Hashable:
    """Everything about a region but its names and locations."""
    parts: list[Hashable] = [tuple(argument.type for argument in region.arguments)]
    for argument in region.arguments:
        numbers[argument] = len(numbers)
    for op in region.operations:
        is_constant = op.name == "stablehlo.constant"
        attributes = op["value"].flat[0].tobytes() if is_constant else repr(dict(op.attributes))
        operands = tuple(numbers[value] for value in op.operands)
        regions = tuple(structure(inner, numbers) for inner in op.regions)
        parts.append((op.name, attributes, operands, regions, tuple(v.type for v in op.results)))
        for result in op.results:
            numbers[result] = len(numbers)
    return (*parts, tuple(numbers[value] for value in region.results))


def describe(body: Region) -> str:
    """A name such as conv_112x112x16_add_maximum: the main op, its shape and a few of the rest."""
    names = [op.name for op in body.operations if op.name != "stablehlo.constant"]
    roots = [name for name in names if name in (*CONTRACTIONS, *UPDATES, "stablehlo.reduce")]
    work = [name for name in names if name not in VIEWS] or names[::-1] or ["stablehlo.fill"]
    main, *rest = (name.partition(".")[2] for name in dict.fromkeys(roots + work))
    if roots and roots[0] in CONTRACTIONS:
        main = "conv" if {"tinyiree.windows", "stablehlo.convolution"} & set(names) else "matmul"
    sizes = [str(size) for size in body.results[0].shape if size != 1] if body.results else []
    return "_".join([main, "x".join(sizes) or "1", *rest[:3]])
