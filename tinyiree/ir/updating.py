"""New ops and regions from old ones: with other operands, or without what nothing needs."""

from tinyiree.ir.core import Operation, Region, Value


def updated(op: Operation, operands: tuple[Value, ...], regions: tuple[Region, ...]) -> Operation:
    if operands == op.operands and regions == op.regions:
        return op
    return Operation(op.name, operands, op.results, op.attributes, regions, op.location)


def remapped(op: Operation, mapping: dict[Value, Value]) -> Operation:
    """`op`, reading the values in `mapping` and keeping its names. Maps its results too."""
    regions = []
    for region in op.regions:
        operations = tuple(remapped(inner, mapping) for inner in region.operations)
        results = tuple(mapping.get(value, value) for value in region.results)
        regions.append(updated_region(region, operations, results))
    new = updated(op, tuple(mapping.get(value, value) for value in op.operands), tuple(regions))
    mapping.update(zip(op.results, new.results))
    return new


def updated_region(
    region: Region, operations: tuple[Operation, ...], results: tuple[Value, ...]
) -> Region:
    unchanged = operations == region.operations and results == region.results
    return region if unchanged else Region(region.arguments, operations, results)


def remove_dead_code(region: Region) -> Region:
    """Drops the ops whose results nothing needs. An op without results is there for its effect."""
    needed: set[Value] = set()
    dead: set[Operation] = set()

    def mark(region: Region) -> None:
        needed.update(region.results)
        for op in reversed(region.operations):
            if has_effect(op) or not needed.isdisjoint(op.results):
                needed.update(op.operands)
                for inner in op.regions:
                    mark(inner)
            else:
                dead.add(op)

    # An op that loses part of a region is a new op with new results, and so are its users.
    renewed: dict[Value, Value] = {}

    def sweep(region: Region) -> Region:
        kept = []
        for op in region.operations:
            if op not in dead:
                operands = tuple(renewed.get(value, value) for value in op.operands)
                kept.append(updated(op, operands, tuple(map(sweep, op.regions))))
                renewed.update(zip(op.results, kept[-1].results))
        results = tuple(renewed.get(value, value) for value in region.results)
        return updated_region(region, tuple(kept), results)

    mark(region)
    return sweep(region) if dead else region


def has_effect(op: Operation) -> bool:
    return not op.results or any(
        has_effect(inner) for region in op.regions for inner in region.operations
    )
