"""Ops that work across devices, in a program for one device: it gets back what it sends."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.builder import Builder
from tinyiree.ir.core import Operation, Value
from tinyiree.ir.definitions import INTEGER, INTEGERS, PAIRS, list_of
from tinyiree.ir.ops.constraints import reducer_types, require, require_dimensions
from tinyiree.ir.syntax.expecting import Translation, expect

GROUPS = list_of(INTEGERS, "a list of lists of devices")
NO_DEVICE = -1  # fills up a group that is shorter than the others
# These say how to reach other devices.
ROUTES = ("replica_groups", "channel_handle", "use_global_device_ids")
# A reducer is never applied to a single value, but it may ask for a wider type.
REDUCING = {f"stablehlo.{name}" for name in ("all_reduce", "collective_reduce", "reduce_scatter")}


def several_devices(op: Operation) -> UnsupportedError:
    return UnsupportedError(
        f"this {op.name} works across several devices; export the program for a single device"
    )


def _require_alone(op: Operation, groups: Sequence[Sequence[int]]) -> None:
    if any(device not in (0, NO_DEVICE) for group in groups for device in group):
        raise several_devices(op)


def _exchange(dimensions: tuple[str, ...], op: Operation, builder: Builder) -> Sequence[Value]:
    """`dimensions` names the attributes that say where the op would split or join."""
    count = len(op.results)
    roots = bool(op.attributes.get("has_dynamic_root"))  # an operand that can only name device 0
    expect(op, count + roots, count, *ROUTES, *dimensions, "split_count", "has_dynamic_root")
    require(count, "", f"{op.name} needs an operand")
    require("replica_groups" in op.attributes, "", f"{op.name} needs replica_groups")
    groups, operands = op["replica_groups"], op.operands[:count]
    if not GROUPS.accepts(groups):
        raise UnsupportedError(f"give the replica_groups of {op.name} as a dense matrix of devices")
    _require_alone(op, groups)
    means_all = not groups and not op.attributes.get("use_global_device_ids")
    is_once = means_all or sum(group.count(0) for group in groups) == 1
    require(is_once, "", f"the replica_groups of {op.name} must name each device once")
    if op.attributes.get("split_count", 1) != 1:
        raise several_devices(op)
    for name in dimensions:
        require(INTEGER.accepts(op.attributes.get(name)), "", f"{op.name} needs an integer {name}")
        require_dimensions("", name, [op[name]], min(each.rank for each in operands))
    if op.name not in REDUCING:
        return operands
    require(len(op.regions) == 1, "", f"{op.name} needs one region")
    dtypes = [reducer_types("", "the computation", op.regions[0], [x])[0] for x in operands]
    return list(map(builder.convert, operands, dtypes))


def _permute(op: Operation, builder: Builder) -> Sequence[Value]:
    """A device to which nothing is sent gets zeros."""
    expect(op, 1, 1, "source_target_pairs", "channel_handle")
    if not PAIRS.accepts(op.attributes.get("source_target_pairs")):
        raise Error(f"{op.name} needs source_target_pairs, a list of pairs of devices")
    pairs = op["source_target_pairs"]
    _require_alone(op, pairs)
    require(pairs in ((), ((0, 0),)), "", f"{op.name} may name device 0 in one pair, and no other")
    return op.operands if pairs else [builder.like(op.operands[0], 0)]


def _own_number(op: Operation, builder: Builder) -> None:
    expect(op, 0, 1)
    builder.full((), 0, np.dtype(np.uint32))


COLLECTIVES: dict[str, Translation] = {
    "stablehlo.all_gather": partial(_exchange, ("all_gather_dim",)),
    "stablehlo.all_reduce": partial(_exchange, ()),
    "stablehlo.all_to_all": partial(_exchange, ("split_dimension", "concat_dimension")),
    "stablehlo.collective_broadcast": partial(_exchange, ()),
    "stablehlo.collective_permute": _permute,
    "stablehlo.collective_reduce": partial(_exchange, ()),
    "stablehlo.cross-replica-sum": partial(_exchange, ()),
    "stablehlo.partition_id": _own_number,
    "stablehlo.reduce_scatter": partial(_exchange, ("scatter_dimension",)),
    "stablehlo.replica_id": _own_number,
}
