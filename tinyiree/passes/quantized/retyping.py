"""`rewrite` for a pass that changes the types of values, those of regions' arguments included."""

from collections.abc import Callable
from dataclasses import replace

from tinyiree.ir import Builder, Operation, Region, Value
from tinyiree.ir.builder import Names, Results, as_tuple
from tinyiree.ir.types import Type
from tinyiree.ir.updating import remove_dead_code

# It gets an op as it was, and the same op with the new types. None keeps the latter.
Rule = Callable[[Operation, Operation, Builder], Results | None]


def values_in(body: Region) -> list[Value]:
    values = list(body.arguments)
    for op in body.walk():
        values += [*op.results, *(value for region in op.regions for value in region.arguments)]
    return values


def retype(body: Region, new_type: Callable[[Type], Type], rule: Rule) -> Region:
    """A function's body, in which each value has its `new_type`."""
    if all(new_type(value.type) is value.type for value in values_in(body)):
        return body
    names, current = Names(body), dict[Value, Value]()

    def changed(values: tuple[Value, ...]) -> tuple[Value, ...]:
        return tuple(Value(new_type(value.type), value.name) for value in values)

    def visit(region: Region) -> Region:
        builder, arguments = Builder(names=names), changed(region.arguments)
        current.update(zip(region.arguments, arguments))
        for op in region.operations:
            operands = tuple(current[value] for value in op.operands)
            regions = tuple(map(visit, op.regions))
            new = replace(op, operands=operands, results=changed(op.results), regions=regions)
            builder.location, count = op.location, len(builder.operations)
            answer = rule(op, new, builder)
            results = builder.insert(new) if answer is None else as_tuple(answer)
            if len(builder.operations) > count and builder.operations[-1].results == results:
                # The last op takes over the names, so that a value can be followed across the pass.
                results = builder.insert(replace(builder.operations.pop(), results=new.results))
            current.update(zip(op.results, results))
        results = tuple(current[value] for value in region.results)
        return Region(arguments, tuple(builder.operations), results)

    return remove_dead_code(visit(body))
