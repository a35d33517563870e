"""How a convolution or a pooling slides over the last axes of a tensor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tinyiree.frontends.arrays.shapes import Padding


@dataclass(frozen=True)
class Window:
    sizes: Sequence[int]
    strides: Sequence[int]
    padding: Padding
    dilations: Sequence[int]

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def spans(self) -> list[int]:
        """From a window's first element to its last."""
        return [(size - 1) * dilation + 1 for size, dilation in zip(self.sizes, self.dilations)]

    def places(self, shape: Sequence[int]) -> list[int]:
        """How often the window fits along each axis."""
        axes = zip(shape[-self.rank :], self.padding, self.spans, self.strides)
        return [(size + sum(edges) - span) // stride + 1 for size, edges, span, stride in axes]

    def reached(self, places: Sequence[int]) -> list[int]:
        """The sizes of the smallest image on which the window has so many `places`."""
        axes = zip(places[-self.rank :], self.strides, self.spans, self.padding)
        return [(count - 1) * stride + span - sum(edges) for count, stride, span, edges in axes]

    def fitted(self, shape: Sequence[int], places: Sequence[int]) -> "Window":
        """With the padding at the end that makes the last of so many `places` just fit.

        That is less than before if the stride leaves some over, and more if a count is rounded up.
        """
        axes = zip(shape[-self.rank :], places[-self.rank :], self.strides, self.spans)
        needed = [(count - 1) * stride + span - size for size, count, stride, span in axes]
        padding = [(low, both - low) for (low, _), both in zip(self.padding, needed)]
        return replace(self, padding=padding)

    def covering(self, shape: Sequence[int], places: Sequence[int]) -> "Window":
        """Like `fitted`, but it never takes padding away."""
        pairs = zip(self.padding, self.fitted(shape, places).padding)
        return replace(self, padding=[max(pair) for pair in pairs])

    @property
    def backward_padding(self) -> Padding:
        """For sliding over the results, spread out by the strides, to reach every element again."""
        edges = zip(self.spans, self.padding)
        return [(span - 1 - low, span - 1 - high) for span, (low, high) in edges]

    def attributes(self, rank: int) -> dict[str, Any]:
        """Those of a `reduce_window` over a tensor of this rank."""
        ones = [1] * (rank - self.rank)
        return {
            "window_dimensions": [*ones, *self.sizes],
            "window_strides": [*ones, *self.strides],
            "window_dilations": [*ones, *self.dilations],
            "padding": [*[(0, 0)] * len(ones), *self.padding],
        }
