"""The layouts of packed operands. Each is a value equal to the operand, behind a barrier."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tinyiree.ir import Builder, Operation, TensorType, Value, remark
from tinyiree.ir.definitions import is_elementwise
from tinyiree.ir.types import I32
from tinyiree.passes.decompose.notation import Tensor, iota
from tinyiree.passes.layout import strides
from tinyiree.passes.moving_views import REARRANGEMENTS, computed, viewed
from tinyiree.passes.narrow_weights import are_narrow_weights, is_widened

NIBBLES = 4  # in a word of 16 bits


@dataclass(frozen=True)
class Panels:
    """Memory in the order [other dimensions, panel, summed dimensions, lane]."""

    builder: Builder
    axis: int  # the operand's dimension that runs along the lanes
    width: int
    summed: list[int]
    depth: int = 1  # how many terms of the sum each lane holds side by side

    def pack(self, operand: Value, store: Callable[[Value], Value] | None = None) -> Value:
        builder, axis, width, shape = self.builder, self.axis, self.width, operand.shape
        panels = -(-shape[axis] // width)
        extra = [panels * width - size if d == axis else 0 for d, size in enumerate(shape)]
        padded = builder.pad(operand, [0] * operand.rank, extra)
        split = builder.reshape(padded, [*shape[:axis], panels, width, *shape[axis + 1 :]])

        others = [d for d in range(operand.rank) if d != axis and d not in self.summed]
        order = [*(d + (d > axis) for d in [*others, axis, *self.summed]), axis + 1]
        packed = (store or self.stored)(builder.transpose(split, order))

        restored = builder.transpose(packed, [order.index(d) for d in range(split.rank)])
        return builder.slice(builder.reshape(restored, padded.shape), [0] * operand.rank, shape)

    def stored(self, panels: Value) -> Value:
        builder, depth, width = self.builder, self.depth, self.width
        if depth == 1:
            return builder.op("optimization_barrier", panels)
        terms = builder.reshape(panels, [panels.size // (depth * width), depth, width])
        words = builder.op("optimization_barrier", builder.transpose(terms, [0, 2, 1]))
        return builder.reshape(builder.transpose(words, [0, 2, 1]), panels.shape)

    def stored_in_nibbles(self, panels: Value) -> Value:
        """Four terms share 16 bits. A shift to the left and one back bring each out, as an i32."""
        builder, terms = self.builder, computed(panels).reshape(-1, NIBBLES, self.width)
        bits = np.zeros_like(terms[:, 0], np.uint16)
        for term in range(NIBBLES):
            bits |= (terms[:, term] & 15).astype(np.uint16) << 4 * (NIBBLES - 1 - term)
        words = Tensor(builder, builder.op("optimization_barrier", builder.constant(bits)))
        shifts = iota(builder, [32], 0).slice(0, 16, 32, 4).broadcast(terms.shape, [1])
        topmost = words.astype(I32).broadcast(terms.shape, [0, 2]) << shifts
        back = "shift_right_arithmetic" if panels.dtype.kind == "i" else "shift_right_logical"
        return topmost.apply(back, 28).reshape(*panels.shape).value

    def pack_recipe(self, value: Value) -> tuple[Value, list[int]]:
        """Makes a widened `value` again, from packed weights and packed scales.

        Views move beneath the arithmetic, so that the weights have the shape of `value`. Also
        returns how many terms share a word, or a scale.
        """
        builder, runs = self.builder, list[int]()
        terms = value.shape[self.summed[-1]] if self.summed else 1
        can_share_words = self.depth == 1 and terms % NIBBLES == 0

        def rebuild(value: Value, views: list[Operation], is_converted: bool = False) -> Value:
            op, known = value.producer, value.constant
            if op and op.name in REARRANGEMENTS:
                return rebuild(op.operands[0], [op, *views], is_converted)
            if op and is_elementwise(op) and all(x.shape == value.shape for x in op.operands):
                operands = [rebuild(x, views, op.name == "stablehlo.convert") for x in op.operands]
                type = TensorType(operands[0].shape, value.dtype)
                return builder.op(op.name, *operands, type=type, **op.attributes)
            whole = viewed(builder, value, views)
            if op and known is not None and are_narrow_weights(known):
                if not (is_converted and can_share_words and fit_nibbles(known)):
                    return self.pack(whole)
                remark(op, f"{value} needs only four bits, and is stored so")
                runs.append(NIBBLES)
                return self.pack(whole, self.stored_in_nibbles)
            if op and (scales := self.packed_scales(op, whole)):
                runs.append(value.size // scales.size)
                return viewed(builder, scales, [op, *views])
            return whole

        return rebuild(value, []), runs if self.depth == 1 else []

    def packed_scales(self, op: Operation, whole: Value) -> Value | None:
        """If `op` spreads a number for each block to the `whole` operand: those numbers."""
        if op.name != "stablehlo.broadcast_in_dim" or (scales := op.operands[0]).rank < 2:
            return None
        lanes = strides(whole)[self.axis], whole.shape[self.axis]
        if lanes not in (dimensions := list(zip(strides(scales), scales.shape))):
            return None
        axis = dimensions.index(lanes)
        panels = replace(
            self, axis=axis, summed=[d for d in range(scales.rank) if d != axis], depth=1
        )
        return panels.pack_recipe(scales)[0] if is_widened(scales) else panels.pack(scales)


def fit_nibbles(weights: np.ndarray) -> bool:
    if weights.dtype not in (np.int8, np.uint8):
        return False
    low = -8 if weights.dtype == np.int8 else 0
    return all(low <= part.min() and part.max() < low + 16 for part in (weights[:1], weights))
