"""Deciding which ops share a kernel. `form_dispatches.py` builds the IR for these decisions.

Views cost nothing, so they belong to no group: each reader gets its own copy. Every other op starts
as a group of one, and tries to merge with the groups that it reads. Nothing is ever computed twice.

A group is open until another group reads it, and only open groups merge. That one rule keeps the
groups free of cycles.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from tinyiree.ir import Operation, Value, remark
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.queries import CONTRACTIONS, UPDATES, named, only_adds_border
from tinyiree.passes.layout import reduces_rows
from tinyiree.target import current

MOST_OPS = 200  # in one kernel: its compile time grows faster than its length
LONGEST_ROW = 32768  # a row is one worker's job, and should stay in its cache
# Ops that compute each element of their first operand at most once, so it need not be stored.
READS_ONCE = named("reduce pad reshape transpose slice reverse dynamic_slice")


class Access(IntEnum):
    """How a reader visits a value, through the views between them. From best to worst."""

    SAME = 0  # its element n reads element n, as in tanh(x)
    ONCE = 1  # it reads each element at most once, in some order, as in transpose(x)
    ROW = 2  # all of its row n reads element n, as a softmax reads each row's sum
    MANY = 3  # it may read any element again and again, as a matrix product does


@dataclass(frozen=True)
class Loops:
    """What a group's kernel iterates over: `size` steps, each for one element or one row."""

    size: int
    root: Operation | None = None  # the op that dictates the loops; None if any order will do
    row: int = 1  # if the root reduces rows, their length

    def join(self, other: "Loops") -> "Loops | None":
        """Loops that serve both groups, if there are any."""
        if self.root and other.root:
            # Two roots agree only if they reduce rows alike, as those of a softmax do.
            same_rows = self.row > 1 and (self.size, self.row) == (other.size, other.row)
            return self if same_rows else None
        leader, follower = (self, other) if self.root else (other, self)
        if leader.root and leader.root.name in UPDATES:
            return None  # a scatter or a sort does not finish its elements one by one
        # At each of the leader's steps, the follower computes one element, or one whole row.
        return leader if follower.size in (leader.size, leader.size * leader.row) else None


@dataclass(eq=False)
class Group:
    members: list[Operation]
    loops: Loops
    closed_by: Operation | None = None  # the first op outside the group that reads it

    @property
    def is_open(self) -> bool:
        return self.closed_by is None

    @property
    def main_op(self) -> Operation:
        return self.loops.root or self.members[-1]


@dataclass
class Fusion:
    """The groups of one region. `place` is given its ops in program order."""

    views: set[Operation]
    # Who reads each value, through any views. None is a reader that needs it in memory.
    readers: dict[Value, list[Operation | None]] = field(default_factory=dict)
    group_of: dict[Value, Group] = field(default_factory=dict)
    chains: dict[Value, int] = field(default_factory=dict)  # see `_chain`

    def reads(self, op: Operation) -> Iterator[tuple[Value, Access]]:
        """The values that `op` reads through views, and how."""
        for position, value in enumerate(op.inputs):
            yield from self._trace(value, _access(op, position))

    def _trace(self, value: Value, access: Access) -> Iterator[tuple[Value, Access]]:
        view = value.producer
        if view is None or view not in self.views:
            yield value, access
            return
        for position, operand in enumerate(view.operands):
            step = _access(view, position)
            # The worse step counts, but rows are no longer rows once they are reordered.
            clash = Access.ROW in (step, access) and Access.SAME not in (step, access)
            yield from self._trace(operand, Access.MANY if clash else max(step, access))

    def _chain(self, op: Operation) -> int:
        """How many ops in a row lead to `op`, views included. Code generation recurses as deep."""
        lengths = [0]
        for value in op.inputs:
            if value.producer and value.producer in self.views:
                lengths.append(self._chain(value.producer))
            elif value in self.chains and self.group_of[value].is_open:
                lengths.append(self.chains[value])
        return 1 + max(lengths)

    def keep_apart(self, op: Operation, inputs: Iterable[Value]) -> None:
        """Gives `op` a group that nothing can join. What it reads must be in memory by then."""
        for value in dict.fromkeys(inputs):
            if (other := self.group_of.get(value)) and value.constant is None:
                remark(op, f"not fused: {op.result} with {value}, since {_apart(op)}")
                other.closed_by = other.closed_by or op
        self.group_of.update(dict.fromkeys(op.results, Group([op], Loops(0, op), closed_by=op)))

    def place(self, op: Operation) -> None:
        """Gives `op` a group, and tries each group that it reads: that one merges, or closes."""
        group = Group([op], _loops(op))
        by_group: dict[Group, list[tuple[Value, Access]]] = {}
        for value, access in self.reads(op):
            if value in self.group_of and value.constant is None:  # that is in memory anyway
                by_group.setdefault(self.group_of[value], []).append((value, access))
        # A root has the most to gain: its result would make a round trip through memory.
        for other in sorted(by_group, key=lambda each: each.loops.root is None):
            outcome = self._merged_loops(op, group, other, by_group[other])
            value = by_group[other][0][0]
            if isinstance(outcome, Loops):
                remark(op, f"fused: {op.result} with {value}")
                other.members += group.members
                other.loops = outcome
                for member in group.members:
                    self.group_of.update(dict.fromkeys(member.results, other))
                group = other
            else:
                remark(op, f"not fused: {op.result} with {value}, {outcome}")
                other.closed_by = other.closed_by or op
        self.group_of.update(dict.fromkeys(op.results, group))
        self.chains.update(dict.fromkeys(op.results, self._chain(op)))

    def _merged_loops(
        self, op: Operation, group: Group, other: Group, reads: list[tuple[Value, Access]]
    ) -> Loops | str:
        """The loops of the two groups together, or the reason why they stay apart."""
        accesses = {access for _, access in reads}
        if other.closed_by is other.main_op:
            return f"since {_apart(other.main_op)}"
        if other.closed_by:
            return (
                f"whose dispatch is closed: {other.closed_by.result} already reads it from memory"
            )
        if max(len(group.members) + len(other.members), self._chain(op)) > MOST_OPS:
            return f"whose dispatch would have more than {MOST_OPS} ops"
        if current().is_gpu and _has_border([*group.members, *other.members]):
            return "since one invocation would have to fill the whole border"

        # Both walk their elements in step: a bias after a matmul, or the parts of a softmax.
        in_step = {Access.SAME, Access.ROW} if other.loops.row > 1 else {Access.SAME}
        per_row = all(v.size == other.loops.size for v, access in reads if access == Access.ROW)
        if accesses <= in_step and per_row and (loops := group.loops.join(other.loops)):
            return loops
        # A contraction can write straight into the middle of a larger buffer.
        is_contraction = other.loops.root and other.loops.root.name in CONTRACTIONS
        if is_contraction and only_adds_border(op) and group.members == [op]:
            middle = list(self._trace(op.operands[0], Access.SAME))
            is_whole = middle == [(value, Access.SAME) for value, _ in reads]
            if is_whole and op.operands[0].size == other.loops.size:
                return other.loops
        # The other group is a map that only this op needs, so it can be computed on demand.
        if len(reads) == 1 and accesses <= {Access.SAME, Access.ONCE} and not other.loops.root:
            insiders = {op, *other.members}
            if all(insiders.issuperset(self.readers.get(m.result, ())) for m in other.members):
                return group.loops
            return "which has other users"
        if accesses <= {Access.SAME, Access.ONCE}:
            return "since the two need different loops"
        return "whose elements would be computed more than once"


def _has_border(members: list[Operation]) -> bool:
    return any(op.name in CONTRACTIONS for op in members) and any(map(only_adds_border, members))


def _apart(op: Operation) -> str:
    return f"what enters or leaves a {op.name} must be in memory"


def _loops(op: Operation) -> Loops:
    size = op.result.size
    if reduces_rows(op) and (length := op.operands[0].size // size) <= LONGEST_ROW:
        return Loops(size, op, length)
    is_root = op.name in CONTRACTIONS or op.name in UPDATES or op.name == "stablehlo.reduce"
    return Loops(size, op if is_root else None)


def _access(op: Operation, position: int) -> Access:
    """How `op` visits its input at `position`."""
    if is_elementwise(op) or op.name == "stablehlo.reshape":
        return Access.SAME
    if op.name == "stablehlo.reduce" and position < len(op.results):
        return Access.SAME if _loops(op).row > 1 else Access.ONCE
    if op.name == "stablehlo.broadcast_in_dim":
        pairs = zip(op["broadcast_dimensions"], op.operands[0].shape)
        kept = [d for d, size in pairs if size > 1]
        leading = math.prod(op.result.shape[: max(kept, default=-1) + 1]) == op.operands[0].size
        return Access.ROW if leading and kept == sorted(kept) else Access.MANY
    return Access.ONCE if position == 0 and op.name in READS_ONCE else Access.MANY
