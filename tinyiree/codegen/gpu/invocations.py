"""Which points of a plan's loops belong to one invocation.

All invocations make the same trips, so that all reach each barrier. Past a ragged edge they go on
with an index that is `Within` nothing, which masks their loads and stores off.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from tinyiree.codegen.elements import Position
from tinyiree.codegen.indices import Index, unflatten
from tinyiree.codegen.nest import Nest
from tinyiree.passes.plans import Plan


@dataclass(frozen=True)
class Invocation:
    plan: Plan
    number: Index  # in its workgroup. On a CPU, that is always 0.
    corner: Sequence[Index]  # the workgroup's place in the grid, in the plan's `order`

    def origin(self, d: int) -> Index:
        """The workgroup's first point along a loop."""
        return self.corner[self.plan.order.index(d)] * self.plan.workgroup[d]

    def seat(self, d: int) -> Index:
        """Which of the invocations along a loop this is."""
        counts = self.plan.invocations
        return unflatten(self.number, counts)[d] if counts[d] > 1 else Index()

    def tiles(self, nest: Nest) -> Iterator[Position]:
        """Yields the place of a tile, inside the loops over this invocation's share."""
        plan, place = self.plan, {}
        with ExitStack() as loops:
            for d in plan.order:
                size, share = plan.tile[d], plan.share[d]
                own = loops.enter_context(nest.loop("i", 0, share // size)) * size
                own += nest.numbering(lanes=size) if d == plan.lanes else nest.numbering(rows=size)
                if plan.interleaved and d == plan.lanes:
                    step = own * plan.invocations[d] + self.seat(d)
                else:
                    step = self.seat(d) * share + own
                place[d] = masked(self.origin(d) + step, plan.loops[d])
            yield tuple(place[d] for d in range(len(place)))

    def take_turns(self, nest: Nest, count: int, lanes: int = 1) -> Iterator[Index]:
        """The workgroup goes through `count` things. Neighbours get neighbouring ones."""
        width = self.plan.workgroup_invocations * lanes
        with nest.loop("turn", 0, -(-count // width)) as turn:
            yield masked(turn * width + self.number * lanes + nest.numbering(lanes=lanes), count)


def masked(index: Index, extent: int) -> Index:
    return index.within(0, extent - 1)[0]
