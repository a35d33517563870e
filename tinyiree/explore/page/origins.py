"""Which source lines an op came from."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from tinyiree.ir import Module, Operation, Region
from tinyiree.ir.queries import VIEWS

Origins = dict[Operation, list[int]]

CONSTANT = "stablehlo.constant"
COPIED = {*VIEWS, "stablehlo.iota"}  # into each dispatch that reads them


def origins(stages: Sequence[Module]) -> Origins:
    """An op's own line comes first. The others are those of ops that it replaced or contains.

    Identical dispatches share one function, whose ops remember only the first of them. So each
    call takes its lines from the `flow.region` that it was before.
    """
    found: Origins = {}
    by_name: dict[tuple[str, str], list[int]] = {}
    fused: dict[Hashable, list[list[int]]] = {}
    for module in stages:
        inherited, by_name = by_name, {}
        for function in module.functions:
            for op in function.body.walk():
                # An op that takes the name of another, such as an inlined call, stands for it.
                names = [(function.name, value.name) for value in op.results]
                found[op] = _lines(op, [line for name in names for line in inherited.get(name, ())])
                by_name.update(dict.fromkeys(names, found[op]))

        regions, calls = defaultdict(list), Counter[Hashable]()
        working = {line for op in module.walk() if _works(op) for line in found[op]}
        for op in module.walk():
            if op.name == "flow.region":
                _give_constants_to_readers(op.regions[0], working, found)
                found[op] = _lines(op, _held(op.regions[0], working, found))
                regions[_likeness(op, op.regions[0])].append(found[op])
            elif op.name in ("flow.dispatch", "stream.dispatch"):
                body = module[op["callee"]].body
                _give_constants_to_readers(body, working, found)
                likeness = _likeness(op, body)
                if calls[likeness] < len(fused.get(likeness, ())):
                    found[op] = fused[likeness][calls[likeness]]
                calls[likeness] += 1
        fused.update(regions)
    return found


def _works(op: Operation) -> bool:
    return op.name not in COPIED and op.name != CONSTANT


def _held(body: Region, working: set[int], found: Origins) -> list[int]:
    """The lines that a dispatch runs. `working` are the lines that compute something, anywhere.

    Passes give such a line views and constants, which `simplify` then shares with other lines.
    A dispatch that only has a copy of those does none of that line's work.
    """
    stored = {value.producer for value in body.results}
    return [
        line
        for op in body.walk()
        for line in found[op]
        if _works(op) or op in stored or (op.name in COPIED and line not in working)
    ]


def _give_constants_to_readers(body: Region, working: set[int], found: Origins) -> None:
    """The zero that pads one convolution comes to serve them all, and keeps the first's line."""
    readers: dict[Operation | None, list[int]] = defaultdict(list)
    for op in body.walk():
        for value in op.operands:
            readers[value.producer] += found[op][:1]
    for op in body.walk():
        if op.name == CONSTANT and readers[op] and working.intersection(found[op]):
            found[op] = list(dict.fromkeys(readers[op]))


def _lines(op: Operation, others: list[int]) -> list[int]:
    own = [op.location.line] if op.location else []
    return own + sorted(set(others).difference(own))


def _likeness(op: Operation, body: Region) -> Hashable:
    """What outlining keeps of a dispatch. It keeps their order too, which settles any tie."""
    return op.location, *(each.name for each in body.walk() if each.name != CONSTANT)
