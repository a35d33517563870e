"""The proof that a kernel has the barriers that it needs, and that all invocations reach each.

Between two barriers, invocations run in any order. So if one stores to an element of workgroup
memory there, no other may touch that element. The memory is small enough to check each element.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tinyiree.codegen.indices import Index, Quotient, Remainder, Variable, Within
from tinyiree.codegen.loops import Barrier, IfEqual, Kernel, Load, Loop, Statement, Store, walk
from tinyiree.errors import Error

NOBODY, SEVERAL = -1, -2  # in place of the number of the invocation that touches an element

Access = Load | Store


def faults(kernel: Kernel) -> Iterator[Error]:
    for barrier in _divergent(kernel.body, {kernel.workgroup}):
        message = f"not all invocations of kernel @{kernel.name} are sure to reach a barrier"
        yield Error(message, barrier.location or kernel.location)
    races = _Races(kernel)
    races.follow(kernel.body, [])
    for first, second in races.found[:1]:
        verbs = ["store to" if isinstance(each, Store) else "load" for each in (first, second)]
        message = (
            f"kernel @{kernel.name} lacks a barrier: one invocation may {verbs[0]} an element of "
            f"{first.buffer.name} while another goes on to {verbs[1]} it"
        )
        yield Error(message, second.location or kernel.location)


def _variables(*indices: Index) -> set[Variable]:
    return {atom for index in indices for atom in index.atoms() if isinstance(atom, Variable)}


def _divergent(body: Sequence[Statement], uniform: set[Variable]) -> Iterator[Barrier]:
    """The barriers under a condition that is not `uniform`: the same for the whole workgroup."""
    for statement in body:
        match statement:
            case Loop(counter, start, stops, inner) if _variables(start, *stops) <= uniform:
                yield from _divergent(inner, uniform | {counter})
            case IfEqual(index, _, inner) if _variables(index) <= uniform:
                yield from _divergent(inner, uniform)
            case Loop(body=inner) | IfEqual(body=inner):
                yield from (each for each in walk(inner) if isinstance(each, Barrier))


@dataclass
class _Races:
    kernel: Kernel
    found: list[tuple[Access, Access]] = field(default_factory=list)

    def follow(self, body: Sequence[Statement], recent: list[Access]) -> list[Access]:
        """Takes the accesses since the last barrier, and gives those that are after `body`."""
        for statement in body:
            match statement:
                case Barrier():
                    recent = []
                case Load(buffer=buffer) | Store(buffer=buffer) if buffer.shared:
                    recent = [*recent, statement]  # a store can race with itself
                    self.found += [(x, statement) for x in recent if self.race(x, statement)]
                case Loop(_, start, stops, inner) if self.kernel.shared:
                    after = self.follow(inner, recent)
                    self.follow(inner, after)  # the end of one trip meets the start of the next
                    is_entered = all((stop - start).low > 0 for stop in stops)
                    recent = after if is_entered else [*recent, *after]
                case IfEqual(body=inner):
                    recent = [*recent, *self.follow(inner, recent)]
        return recent

    def race(self, first: Access, second: Access) -> bool:
        if first.buffer is not second.buffer or Store not in (type(first), type(second)):
            return False
        a, b = self.visitors(first), self.visitors(second)
        return bool(np.any((a != NOBODY) & (b != NOBODY) & ((a != b) | (a == SEVERAL))))

    def visitors(self, access: Access) -> np.ndarray:
        """For each element of the buffer, which invocation the access may touch it in."""
        variables = [*_variables(access.offset) | {self.kernel.invocation}]
        ranges = (np.arange(each.low, each.high + 1) for each in variables)
        values = dict(zip(variables, np.meshgrid(*ranges, indexing="ij")))
        who = values[self.kernel.invocation]
        offsets = np.broadcast_to(_evaluate(access.offset, values), who.shape)
        active = (offsets >= 0) & (offsets < access.buffer.size)  # the rest is for `bounds.py`
        for guard in access.offset.atoms():
            if isinstance(guard, Within):
                guarded = _evaluate(guard.of, values)
                active &= (guard.low <= guarded) & (guarded <= guard.high)
        offsets, who = offsets[active], who[active]
        visitors = np.full(access.buffer.size, NOBODY)
        visitors[offsets] = who
        visitors[offsets[visitors[offsets] != who]] = SEVERAL
        return visitors


def _evaluate(index: Index, values: dict[Variable, np.ndarray]) -> np.ndarray:
    total = np.array(index.constant)
    for atom, factor in index.terms:
        x = values[atom] if isinstance(atom, Variable) else _evaluate(atom.of, values)
        if isinstance(atom, Quotient | Remainder):
            x = x // atom.divisor if isinstance(atom, Quotient) else x % atom.divisor
        total = total + factor * x
    return total
